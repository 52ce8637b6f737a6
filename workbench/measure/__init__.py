"""Timing, sweeps, tuning and tables."""

from workbench.measure.columns import Row, Status, axes_of, to_table
from workbench.measure.csv_files import csv_text, read_csv, to_csv
from workbench.measure.grid import Configuration, configurations, policy_from_row
from workbench.measure.runner import Options, Runner
from workbench.measure.sweeping import sweep
from workbench.measure.tuning import tune

__all__ = [
    "Configuration",
    "Options",
    "Row",
    "Runner",
    "Status",
    "axes_of",
    "configurations",
    "csv_text",
    "policy_from_row",
    "read_csv",
    "sweep",
    "to_csv",
    "to_table",
    "tune",
]
