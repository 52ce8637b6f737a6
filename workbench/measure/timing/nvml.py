"""What NVIDIA's management library says of a GPU."""

from functools import cache
from typing import Any

# The power cap, the hardware's own slowdown, both kinds of thermal slowdown and the power brake.
_THROTTLING = 0x04 | 0x08 | 0x20 | 0x40 | 0x80


@cache
def _nvml() -> Any:
    import pynvml

    pynvml.nvmlInit()
    return pynvml


@cache
def _handle(pci_bus_id: str) -> Any:
    """CUDA and NVML number the GPUs differently, but agree on their places on the bus."""
    return _nvml().nvmlDeviceGetHandleByPciBusId(pci_bus_id)


def identify(pci_bus_id: str) -> tuple[str, str]:
    """The GPU's UUID and the driver's version."""
    uuid = _nvml().nvmlDeviceGetUUID(_handle(pci_bus_id))
    return uuid, f"NVIDIA {_nvml().nvmlSystemGetDriverVersion()}"


def is_throttled(pci_bus_id: str) -> bool | None:
    """Whether power or heat is holding the clocks down. None on a GPU that does not tell."""
    try:
        reasons = _nvml().nvmlDeviceGetCurrentClocksThrottleReasons(_handle(pci_bus_id))
    except _nvml().NVMLError_NotSupported:
        return None
    return bool(reasons & _THROTTLING)
