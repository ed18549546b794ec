//! Draws profiles as SVG, PNG and HTML.
