"""Kernels that are wrong on purpose."""

from pathlib import Path

from workbench.runtime import Program

CANARIES = Program("#include <canaries.cuh>\n", (Path(__file__).parent,))


def launch_canary(backend, name):
    with backend.queue() as queue:
        queue.launch(backend.kernel(CANARIES, name), 1, 64, queue.allocate(256))
        queue.synchronize()
