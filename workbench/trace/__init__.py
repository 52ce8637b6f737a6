"""The emulator's record of a kernel's memory requests, and a model of what they cost."""

from workbench.trace.model import COLUMNS, Summary, Trace
from workbench.trace.recorder import TracingEmulator
from workbench.trace.steps import Step, steps

__all__ = ["COLUMNS", "Step", "Summary", "Trace", "TracingEmulator", "steps"]
