"""Other work on the GPU, which leaves a kernel fewer SMs than it was planned for."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import numpy as np

from workbench.runtime import Program

FREE_SMS = 2
_SIEGE_SECONDS = 15


def new_stream(gpu):
    from workbench.runtime.driver import checked, cu

    with gpu.activated():
        return int(checked(cu.cuStreamCreate(int(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))))


def program(gpu):
    source = Program.from_header("occupy.cuh", SHARED_BYTES=gpu.model.max_shared_bytes).source
    return Program(source, (Path(__file__).parent,))


class Rivals:
    def __init__(self, gpu):
        self._gpu = gpu
        self._kernel = gpu.kernel(program(gpu), "occupy")
        self._streams = new_stream(gpu), new_stream(gpu)

    @contextmanager
    def coming_and_going(self):
        """Two streams each take up to all of the SMs, for up to a millisecond at a time."""
        done = Event()

        def harass(number, stream):
            rng = np.random.default_rng(number)
            with self._gpu.queue(stream) as queue:
                siege = queue.to_device(np.zeros(3, np.uint32))
                while not done.is_set():
                    for _ in range(20):
                        blocks = int(rng.integers(1, self._gpu.model.sm_count))
                        queue.launch(self._kernel, blocks, 1, siege, int(rng.integers(10**6)))
                    queue.synchronize()

        with ThreadPoolExecutor() as threads:
            rivals = [threads.submit(harass, *each) for each in enumerate(self._streams)]
            try:
                yield
            finally:
                done.set()
        for rival in rivals:
            rival.result()

    @contextmanager
    def besieging(self):
        """Holds all but FREE_SMS until the end. Work that needs more blocks resident cannot end."""
        blocks = self._gpu.model.sm_count - FREE_SMS
        holding, watching = map(self._gpu.queue, self._streams)
        with watching, holding:
            siege = watching.to_device(np.zeros(3, np.uint32))
            holding.launch(self._kernel, blocks, 1, siege, _SIEGE_SECONDS * 10**9)
            while watching.to_host(siege, 3, np.uint32)[1] < blocks:
                pass
            try:
                yield
            finally:
                watching.upload(siege, np.ones(1, np.uint32))
                holding.synchronize()
            if watching.to_host(siege, 3, np.uint32)[2]:
                raise TimeoutError(f"the calls did not end on {FREE_SMS} SMs in {_SIEGE_SECONDS} s")
