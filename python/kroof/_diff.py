"""`kroof.diff`."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Union

from . import _command, _display, _tables
from ._command import StrPath
from ._profile import Profile
from ._tables import Row

if TYPE_CHECKING:
    import pandas

Side = Union[StrPath, Iterable[StrPath]]


class Diff:
    """What `kroof diff` makes of two results."""

    def __init__(self, data: Row, text: str, svg: bytes | None) -> None:
        #: What `kroof diff --format json` prints.
        self.data = data
        self._text, self._svg = text, svg

    @property
    def changes(self) -> pandas.DataFrame:
        """A row for each region and kernel, with its verdict."""
        return _tables.frame("changes", self.rows())

    def rows(self, table: Literal["changes"] = "changes") -> list[Row]:
        """The changes as dictionaries, which needs no pandas."""
        return [_tables.flat(change) for change in self.data[table]]

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return _display.text_and_plot(self._text, self._svg, "The change on the roofline")


def diff(before: Side, after: Side, *, by: Literal["time", "instructions"] = "time") -> Diff:
    """Compares two results or paths. Those of a list, and the runs in a folder, count as repeats."""
    with tempfile.TemporaryDirectory() as folder:
        words: list[StrPath] = ["diff", "-o", folder]
        words += [] if by == "time" else [f"--by={by}"]
        words += [_side(before, Path(folder, "before")), _side(after, Path(folder, "after"))]
        data, text = json.loads(_command.run(*words, "--format=json")), _command.run(*words)
        plot = Path(folder, "roofline-diff.svg")
        return Diff(data, text, plot.read_bytes() if plot.exists() else None)


def _side(given: Side, spare: Path) -> Path:
    """One path that holds a side's runs and no others. It makes the folder `spare` if need be."""
    paths = []
    for one in [given] if isinstance(given, (str, os.PathLike)) else given:
        if isinstance(one, Profile):
            # A block's profile gets its roofs, and so its diagnoses, when it is first studied.
            one.explain()
            paths += one._files
        else:
            paths.append(_command.absolute(one))
    if len(paths) == 1:
        return paths[0]
    if not paths:
        raise ValueError(f"`{spare.name}` has no result to compare")
    for number, path in enumerate(paths):
        place = spare / str(number)
        if path.is_dir():
            shutil.copytree(path, place)
        else:
            place.mkdir(parents=True)
            shutil.copy(path, place)
    return spare
