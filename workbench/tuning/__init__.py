"""The search for what is fastest. Were it named `tune`, it would hide `workbench.tune`."""

from workbench.tuning.tuner import tune

__all__ = ["tune"]
