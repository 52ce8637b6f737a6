"""Widgets, tables and charts that show which choice wins, and why."""
