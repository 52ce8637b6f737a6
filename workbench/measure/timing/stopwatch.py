"""Times work on the GPU, one sample at a time, with the host's overhead kept out."""

import ctypes
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from workbench.runtime import Program

if TYPE_CHECKING:
    from workbench.runtime.cuda import CudaQueue

_PROGRAM = Program.from_header("harness/stopwatch.cuh")


class Stopwatch:
    """Use it inside its queue's `with` block."""

    def __init__(self, queue: "CudaQueue") -> None:
        from workbench.runtime.driver import checked, cu

        self._queue = queue
        self._hold = queue.backend.kernel(_PROGRAM, "hold_stream", "P")
        self._flush = queue.backend.kernel(_PROGRAM, "flush_cache", "PQ")
        self._zero_bytes = 3 * queue.backend.l2_bytes
        self._zeros = queue.allocate(self._zero_bytes)
        queue.fill(self._zeros, 0, self._zero_bytes)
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
            queue.launch(
                self._flush, 8 * queue.backend.sm_count, 256, self._zeros, self._zero_bytes // 16
            )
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
