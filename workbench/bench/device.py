"""The suites timed by device events beside CUB: the sort's grid, its worst cases, and the scan.

Both sides work out of place with their scratch allocated, in turns, after a flush of L2. Each
output is poisoned and then checked before it is timed.
"""

import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from workbench.arrays.rearrange import number_items
from workbench.bench.hostile import HostileKeys
from workbench.bench.operations import Operation
from workbench.bench.results import Result
from workbench.cub.device import CubPeer
from workbench.measure.timing.stopwatch import Stopwatch
from workbench.runtime import DeviceError, Program, Queue
from workbench.scan.job import ScanProblem, plan_scan
from workbench.sort import tuning
from workbench.sort.job import SortArrays
from workbench.sort.plan import plan_sort
from workbench.subjects.inputs import generate, suits

if TYPE_CHECKING:
    from workbench.runtime.cuda import Cuda

SCAN_DTYPE = np.dtype(np.uint32)
_POISON = 0x5A
_Run = Callable[[], object]
_Fill = Callable[[Queue, int], None]  # writes keys at an address


def checker(operation: Operation) -> Program:
    index = np.dtype(f"u{operation.value_bytes or 4}")
    return Program.from_header("harness/check_sort.cuh", Item=operation.dtype, Index=index)


def is_sorted(
    queue: Queue, operation: Operation, size: int, keys_in: int, keys_out: int, indices: int
) -> bool:
    """Whether the outputs, of which either may be null, are the stable sort of the input."""
    findings = queue.to_device(np.zeros(2, np.uint64))
    kernel = queue.backend.kernel(checker(operation), "check_sort", "PPPQP")
    queue.launch(
        kernel, 8 * queue.backend.sm_count, 256, keys_in, keys_out, indices, size, findings
    )
    return not queue.to_host(findings, 2, np.uint64).any()


def copy_bytes_per_ms(gpu: "Cuda") -> float:
    nbytes = 16 * gpu.l2_bytes
    with gpu.queue() as queue:
        copy = partial(queue.copy, queue.allocate(nbytes), queue.allocate(nbytes), nbytes)
        return 2 * nbytes / _in_turns(Stopwatch(queue), [copy], 9)[0]


def grid_inputs(operation: Operation, size: int, names: Sequence[str]) -> dict[str, _Fill]:
    return {
        name: partial(generate, distribution=name, dtype=operation.dtype, size=size)
        for name in names
        if suits(name, operation.dtype)
    }


def hostile_inputs(gpu: "Cuda", operation: Operation, size: int) -> dict[str, _Fill]:
    def upload(make: Callable[[], NDArray[Any]], queue: Queue, target: int) -> None:
        queue.upload(target, make())

    keys = HostileKeys(operation.dtype, size, tuning.buckets(gpu, operation.problem(size)))
    return {name: partial(upload, make) for name, make in keys.makers().items()}


def sort_cells(
    gpu: "Cuda",
    cub: CubPeer,
    suite: str,
    operation: Operation,
    size: int,
    inputs: dict[str, _Fill],
    copy: float,
) -> Iterator[Result]:
    job = plan_sort(gpu, operation.problem(size))
    with gpu.queue() as queue:
        watch = Stopwatch(queue)
        key_bytes, value_bytes = size * operation.dtype.itemsize, size * operation.value_bytes
        keys_in, keys_out = queue.allocate(key_bytes), queue.allocate(key_bytes)
        values_in, values_out = (value_bytes and queue.allocate(value_bytes) for _ in range(2))
        if operation.kind == "pairs":
            number_items(queue, values_in, operation.value_bytes, 1, size)
        arrays = SortArrays(keys_in, keys_out, values_in, values_out)
        our_arrays = (
            arrays._replace(keys_out=0, values_in=0) if operation.kind == "argsort" else arrays
        )
        ours = partial(job.enqueue, queue, our_arrays, queue.allocate(job.scratch_bytes))
        runs: list[_Run] = [ours, *cub.launchers(queue, size, *arrays)]

        for name, fill in inputs.items():
            fill(queue, keys_in)
            for run in runs:
                queue.fill(keys_out, _POISON, key_bytes)
                if value_bytes:
                    queue.fill(values_out, _POISON, value_bytes)
                run()
                written = our_arrays.keys_out if run is ours else keys_out
                if not is_sorted(queue, operation, size, keys_in, written, values_out):
                    side = "our" if run is ours else "CUB's"
                    raise DeviceError(f"{side} {operation.name} of {size:,} {name} keys is wrong")
            ms, *cub_ms = _in_turns(watch, runs, _samples(size))
            share = size * operation.least_traffic / copy / ms
            yield Result(
                suite, operation.name, name, size, ms, f"CUB {cub.version}", min(cub_ms), share
            )


def scan_cell(gpu: "Cuda", cub: CubPeer, size: int, copy: float) -> Result:
    job = plan_scan(gpu, ScanProblem(SCAN_DTYPE, SCAN_DTYPE, size))
    nbytes = size * SCAN_DTYPE.itemsize
    with gpu.queue() as queue:
        source, target = queue.allocate(nbytes), queue.allocate(nbytes)
        generate(queue, source, "uniform", SCAN_DTYPE, size)
        expected = queue.to_host(source, size, SCAN_DTYPE)
        np.cumsum(expected, out=expected)
        ours = partial(job.enqueue, queue, source, target, queue.allocate(job.scratch_bytes))
        runs: list[_Run] = [ours, *cub.launchers(queue, size, source, target)]
        for run in runs:
            queue.fill(target, _POISON, nbytes)
            run()
            if not np.array_equal(queue.to_host(target, size, SCAN_DTYPE), expected):
                raise DeviceError(
                    f"{'our' if run is ours else 'the CUB'} scan of {size:,} is wrong"
                )
        ms, *cub_ms = _in_turns(Stopwatch(queue), runs, 3 * _samples(size))
    peer = f"CUB {cub.version}"
    return Result(
        "scan", "uint32_sum", "uniform", size, ms, peer, min(cub_ms), 2 * nbytes / copy / ms
    )


def _samples(size: int) -> int:
    return 3 if size > 2**26 else 9


def _in_turns(watch: Stopwatch, runs: Sequence[_Run], samples: int) -> list[float]:
    """Each run's median time."""
    rounds = [[watch.sample(run) for run in runs] for _ in range(samples)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]
