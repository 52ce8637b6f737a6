"""Rows as HTML and SVG, for the widgets and the lessons alike."""
