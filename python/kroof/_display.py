"""What a notebook shows. Labels and source lines are the user's, so nothing goes in as markup."""

from __future__ import annotations

import base64
import html

_TEXT_STYLE = "white-space: pre; overflow-x: auto; line-height: 1.3; margin: 0 0 1em"
_PLOT_STYLE = "max-width: 100%; background: white"


def text_and_plot(text: str, svg: bytes | None, description: str) -> str:
    parts = [f'<pre style="{_TEXT_STYLE}">{html.escape(text.strip())}</pre>']
    if svg:
        # As an image, the plot shares no style or id with the notebook or with another plot.
        source = "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
        parts.append(f'<img alt="{description}" style="{_PLOT_STYLE}" src="{source}">')
    # The classes keep a label with dollar signs from being typeset as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
