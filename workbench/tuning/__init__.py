"""The search for the fastest policy. Were it named `tune`, it would hide `workbench.tune`."""

from workbench.tuning.search import tune

__all__ = ["tune"]
