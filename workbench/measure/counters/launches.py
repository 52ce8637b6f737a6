"""What runs under ncu: the launches that a row times, once."""

from collections.abc import Sequence
from itertools import groupby

from workbench.measure.sweeps.grid import Configuration
from workbench.runtime import Program, open_cuda
from workbench.subjects import Input

END_OF_ROW = "end_of_row"
MARKER = Program(f'extern "C" __global__ void {END_OF_ROW}() {{}}\n')


def launch_each(grid: Sequence[Configuration], device: int, *, marked: bool) -> None:
    """If `marked`, an empty kernel follows each row's launches, to tell the rows apart."""
    gpu = open_cuda(device)
    from workbench.runtime.driver import checked, cu

    for workload, rows in groupby(grid, lambda each: each.workload):
        with gpu.queue() as inputs:
            source = Input(inputs, workload)
            for each in rows:
                with gpu.queue() as queue:
                    trial = each.primitive.trial(queue, each.policy(), source)
                    trial.reset()
                    trial.run()  # It loads its kernels, and fills L2 for a warm row.
                    trial.reset()
                    queue.synchronize()
                    checked(cu.cuProfilerStart())
                    trial.run()
                    if marked:
                        queue.launch(gpu.kernel(MARKER, END_OF_ROW), 1, 1)
                    queue.synchronize()
                    checked(cu.cuProfilerStop())
