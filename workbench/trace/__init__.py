"""The emulator's record of a kernel's memory requests, and a model of what they cost."""

from workbench.trace.model import COLUMNS, Summary, Trace
from workbench.trace.steps import Step, steps
from workbench.trace.tracer import TracingEmulator

__all__ = ["COLUMNS", "Step", "Summary", "Trace", "TracingEmulator", "steps"]
