"""A user's kernel in the emulator, in a worker: its result and its races, and one block's trace.

Each function returns a status, and as the cell `race` the gravest that it found, or None.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import cast

from workbench.measure.timing.trials import attempt
from workbench.policies import Policy
from workbench.runtime import DeviceError, open_backend
from workbench.subjects import Input, Kernel, Workload
from workbench.subjects.base import Launch
from workbench.tables.columns import Row
from workbench.trace import TracingEmulator
from workbench.trace.tracer import TracingQueue

_MOST_BYTES = 4 << 30  # that the arguments of a real problem may take


def verify(kernel: Kernel, policy: Policy, workload: Workload) -> Row:
    watcher = TracingEmulator(records=False, finds_races=True)

    def fill(row: Row) -> None:
        with watcher.queue() as queue:
            kernel.trial(queue, policy, _input(workload)).verify()

    return attempt(fill) | {"race": max(watcher.races, default=None)}


def trace_one_block(
    kernel: Kernel, policy: Policy, workload: Workload, *, finds_races: bool, keep_trace: bool
) -> Row:
    """The modelled columns of the block in the middle of the grid, which is clear of its edges.

    If that one is idle, or waits for others, they are the first block's.
    """
    tracer = TracingEmulator(finds_races=finds_races)

    def fill(row: Row) -> None:
        x, y, z = cast(Launch, kernel.build(policy, workload).launch).grid
        with TracingQueue(tracer) as queue:
            with _memory_limit():
                trial = kernel.unchecked().trial(queue, policy, _input(workload))
            for block in dict.fromkeys([x // 2 + x * (y // 2 + y * (z // 2)), 0]):
                queue.only_block = block
                trial.reset()
                try:
                    trial.run()
                except DeviceError as error:
                    if block == 0 or "deadlock" not in str(error):
                        raise
                else:
                    if tracer.traces[-1].writes_global_memory:
                        break
        row |= tracer.columns(kernel.name)
        row |= {"trace": tracer.trace(kernel.name)} if keep_trace else {}

    return attempt(fill) | {"race": max(tracer.races, default=None)}


@lru_cache(maxsize=2)  # Consecutive rows share their small problem and their real one.
def _input(workload: Workload) -> Input:
    return Input(open_backend("emulator").queue(), workload)


@contextmanager
def _memory_limit() -> Iterator[None]:
    """A problem that is meant for a GPU may not fit here, which should be a MemoryError."""
    import resource  # Windows lacks it.

    before = resource.getrlimit(resource.RLIMIT_DATA)
    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    limits = {in_use + _MOST_BYTES, before[0]} - {resource.RLIM_INFINITY}
    resource.setrlimit(resource.RLIMIT_DATA, (min(limits), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
