"""Measuring: `timing` makes one row, and `sweeps` makes many."""

from workbench.measure.counters.report import profile
from workbench.measure.sweeps.grid import Configuration, configurations, policy_from_row
from workbench.measure.sweeps.runner import Options, Runner
from workbench.measure.sweeps.sweep import sweep

__all__ = [
    "Configuration",
    "Options",
    "Runner",
    "configurations",
    "policy_from_row",
    "profile",
    "sweep",
]
