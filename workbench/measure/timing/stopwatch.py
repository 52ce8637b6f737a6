"""Times work on the GPU, one sample at a time, with the host's overhead kept out."""

import ctypes
import random
import time
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING

from workbench.runtime import Program

if TYPE_CHECKING:
    from workbench.runtime.cuda import CudaQueue

_PROGRAM = Program.from_header("harness/stopwatch.cuh")
# On an H100 the gap between two kernels depends, by about a microsecond, on how many launches came
# before, in a cycle of this length. So a sample starts with a random number of empty launches.
_LAUNCH_CYCLE = 4


class Stopwatch:
    """Use it inside the `with` block of its queue, which must be on the default stream."""

    def __init__(self, queue: "CudaQueue") -> None:
        import pycuda.driver

        from workbench.runtime.driver import checked, cu

        self._queue, self._random = queue, random.Random(0)
        self._module = queue.backend.load(_PROGRAM)
        self._zero_bytes = 3 * queue.backend.model.l2_bytes
        self._zeros = queue.allocate(self._zero_bytes)
        queue.fill(self._zeros, 0, self._zero_bytes)
        # PyCUDA's events, since cuda-bindings 13 cannot read a time from a driver before 570.
        with queue.backend.activated():
            self._events = [pycuda.driver.Event() for _ in range(2)]
        self._flag = int(checked(cu.cuMemHostAlloc(4, cu.CU_MEMHOSTALLOC_DEVICEMAP)))
        weakref.finalize(self, cu.cuMemFreeHost, self._flag)

    def sample(self, run: Callable[[], object], *, warm: bool = False) -> float:
        """Milliseconds of device time for the work that `run` queues, after flushing L2 unless
        `warm`. The stream is held until all of it is queued, so `run` must not wait for the
        device, as compiling, loading or downloading would: call it once beforehand."""
        queue, (start, stop) = self._queue, self._events
        flush, blocks = self._module.kernel("flush_cache"), 8 * queue.backend.model.sm_count
        if not warm:
            queue.launch(flush, blocks, 256, zeros=self._zeros, count=self._zero_bytes // 16)
        for _ in range(self._random.randrange(_LAUNCH_CYCLE)):
            queue.launch(flush, 1, 1, zeros=self._zeros, count=0)
        released = ctypes.c_uint32.from_address(self._flag)
        released.value = 0
        try:
            queue.launch(self._module.kernel("hold_stream"), 1, 1, released=self._flag)
            start.record()
            run()
            stop.record()
        finally:
            released.value = 1
        return float(stop.synchronize().time_since(start))

    def wall_sample(self, run: Callable[[], object]) -> float:
        """Milliseconds by the clock, from an idle device until it is idle again."""
        self._queue.synchronize()
        start = time.perf_counter()
        run()
        self._queue.synchronize()
        return 1000 * (time.perf_counter() - start)
