"""What NVIDIA's management library says of a GPU."""

from functools import cache
from typing import Any

# The power cap, the hardware's own slowdown, both kinds of thermal slowdown and the power brake.
_THROTTLING = 0x04 | 0x08 | 0x20 | 0x40 | 0x80


def identify(pci_bus_id: str) -> tuple[str, str]:
    """The GPU's UUID and the driver's version. Either is empty if NVML refuses it."""
    driver = _ask("SystemGetDriverVersion")
    return _ask("DeviceGetUUID", pci_bus_id) or "", f"NVIDIA {driver}" if driver else ""


def is_throttled(pci_bus_id: str) -> bool | None:
    """Whether power or heat is holding the clocks down. None on a GPU that does not tell."""
    reasons = _ask("DeviceGetCurrentClocksThrottleReasons", pci_bus_id)
    return None if reasons is None else bool(reasons & _THROTTLING)


def _ask(query: str, *pci_bus_id: str) -> Any:
    """None where NVML refuses, as it does much under MIG, WSL2 and in some containers."""
    import pynvml

    try:
        return getattr(pynvml, f"nvml{query}")(
            *map(_nvml().nvmlDeviceGetHandleByPciBusId, pci_bus_id)
        )
    except pynvml.NVMLError:
        return None


@cache
def _nvml() -> Any:
    import pynvml

    pynvml.nvmlInit()
    return pynvml
