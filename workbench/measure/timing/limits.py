"""The bandwidth that a GPU cannot pass, to tell a fast kernel from one that skipped its bytes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from workbench.runtime.cuda import Cuda

_L2_BYTES_PER_CLOCK = 64  # to one multiprocessor
_MARGIN = 1.1  # for clocks above their nominal rates


@dataclass(frozen=True)
class Limits:
    memory_gb_per_s: float
    l2_gb_per_s: float
    l2_bytes: int

    @classmethod
    def of(cls, gpu: "Cuda", copy_gb_per_s: float) -> "Limits":
        """The copy's speed stands in where the driver understates the memory's."""
        device = gpu.device  # Its rates are in kHz, and memory moves data twice in a clock.
        memory = 2 * device.memory_clock_rate * device.global_memory_bus_width / 8 / 1e6
        l2 = _L2_BYTES_PER_CLOCK * gpu.model.sm_count * device.clock_rate / 1e6
        return cls(max(memory, copy_gb_per_s), max(l2, copy_gb_per_s), gpu.model.l2_bytes)

    def note(self, nbytes: int, time_ms: float, *, warm: bool) -> str:
        """Empty if that many different bytes can be read or written in that time."""
        # Stores may still be in L2 at the end, and in a warm run loads may be there at the start.
        uncached = nbytes - (1 + warm) * self.l2_bytes
        least_ms = max(uncached / self.memory_gb_per_s, nbytes / self.l2_gb_per_s) / 1e6
        if _MARGIN * time_ms >= least_ms:
            return ""
        return (
            f"this GPU cannot reach this bandwidth: moving {nbytes:,} bytes takes it at least "
            f"{1e3 * least_ms:,.1f} us, so the kernel touches fewer bytes than are counted"
        )
