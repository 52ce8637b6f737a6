"""Times work on the GPU, one sample at a time, with the host's overhead kept out."""

import ctypes
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from workbench.runtime import Program

if TYPE_CHECKING:
    from workbench.runtime.cuda import CudaQueue

_HOLD = Program.from_header("kernels/delay.cuh")


class Stopwatch:
    """Use it inside its queue's `with` block."""

    def __init__(self, queue: "CudaQueue") -> None:
        from workbench.runtime.driver import checked, cu

        self._queue = queue
        self._hold = queue.backend.kernel(_HOLD, "hold_stream", "P")
        self._flush_bytes = 2 * queue.backend.l2_bytes
        self._flush = queue.allocate(self._flush_bytes)
        self._events = [checked(cu.cuEventCreate(0)) for _ in range(2)]
        self._flag = int(checked(cu.cuMemHostAlloc(4, cu.CU_MEMHOSTALLOC_DEVICEMAP)))
        weakref.finalize(self, cu.cuMemFreeHost, self._flag)
        for event in self._events:
            weakref.finalize(self, cu.cuEventDestroy, event)

    def sample(self, run: Callable[[], object], *, warm: bool = False) -> float:
        """Milliseconds of device time for the work that `run` queues, after flushing L2 unless
        `warm`. The stream is held until all of it is queued, so `run` must not wait for the
        device, as compiling, loading or downloading would: call it once beforehand."""
        from workbench.runtime.driver import checked, cu

        queue, (start, stop) = self._queue, self._events
        if not warm:
            queue.fill(self._flush, 0, self._flush_bytes)
        released = ctypes.c_uint32.from_address(self._flag)
        released.value = 0
        try:
            queue.launch(self._hold, 1, 1, self._flag)
            checked(cu.cuEventRecord(start, queue.stream))
            run()
            checked(cu.cuEventRecord(stop, queue.stream))
        finally:
            released.value = 1
        checked(cu.cuEventSynchronize(stop))
        return float(checked(cu.cuEventElapsedTime(start, stop)))
