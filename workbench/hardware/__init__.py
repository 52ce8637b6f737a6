"""GPU models and occupancy. Pure functions: they need no GPU and no compiler."""

from workbench.hardware.calculator import Occupancy, occupancy
from workbench.hardware.models import GPU_MODELS, GpuModel, gpu_model

__all__ = ["GPU_MODELS", "GpuModel", "Occupancy", "gpu_model", "occupancy"]
