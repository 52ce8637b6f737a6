"""Widgets, tables and charts that show which choice wins, and why."""

from workbench.explorer.widgets.app import Explorer, explore

__all__ = ["Explorer", "explore"]
