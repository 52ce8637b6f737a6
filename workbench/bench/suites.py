"""Runs the chosen suites, after compiling all that they need in parallel."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.bench import calls, device
from workbench.bench.operations import OPERATIONS, Operation
from workbench.bench.results import Result
from workbench.cub.device import CubPeer, scan_program
from workbench.sort.plan import plan_sort
from workbench.subjects.inputs import DISTRIBUTIONS, generator

if TYPE_CHECKING:
    from workbench.runtime.cuda import Cuda

SUITES = ("sort", "hostile", "scan", "calls", "rows", "host", "costs")
_HOSTILE_SIZE = 2**26  # large enough for buckets at every key width


@dataclass(frozen=True)
class Selection:
    suites: Sequence[str] = SUITES
    operations: Sequence[Operation] = tuple(OPERATIONS.values())
    sizes: Sequence[int] = tuple(2**power for power in range(12, 29, 4))
    inputs: Sequence[str] = tuple(DISTRIBUTIONS)


def run_suites(gpu: "Cuda", chosen: Selection, cub: Path | None = None) -> Iterator[Result | str]:
    """Yields each comparison, and a line of text for each cost."""
    cells = list(product(chosen.operations, chosen.sizes))
    sorts = [("sort", op, size) for op, size in cells]
    unsigned = [op for op in chosen.operations if op.dtype.kind == "u"]
    large = [_HOSTILE_SIZE, *(size for size in chosen.sizes if size > _HOSTILE_SIZE)]
    sorts += product(["hostile"], unsigned, large)
    sorts = [cell for cell in sorts if cell[0] in chosen.suites]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        peers = {
            op: pool.submit(CubPeer, op.cub_program(), gpu.arch, cub)
            for op in {op for _, op, _ in sorts}
        }
        if "scan" in chosen.suites:
            scan_peer = pool.submit(CubPeer, scan_program(device.SCAN_DTYPE), gpu.arch, cub)
        needed = [cell[1:] for cell in sorts] + (cells if "calls" in chosen.suites else [])
        programs = {plan_sort(gpu, op.problem(size)).program for op, size in needed}
        programs |= {p for op, _ in needed for p in (generator(op.dtype), device.checker(op))}
        list(pool.map(gpu.compile, programs))

    copy = device.copy_bytes_per_ms(gpu)
    yield f"a copy moves {copy / 1e6:,.0f} GB/s"
    for suite, op, size in sorts:
        if suite == "sort":
            inputs = device.grid_inputs(op, size, chosen.inputs)
        else:
            inputs = device.hostile_inputs(gpu, op, size)
        yield from device.sort_cells(gpu, peers[op].result(), suite, op, size, inputs, copy)
    for size in chosen.sizes if "scan" in chosen.suites else ():
        yield device.scan_cell(gpu, scan_peer.result(), size, copy)
    gpu.release_memory()
    for op, size in cells if "calls" in chosen.suites else ():
        yield from calls.library_cells(gpu, op, size, chosen.inputs)
    if "rows" in chosen.suites:
        yield from calls.row_cells(gpu)
    if "host" in chosen.suites:
        yield from calls.host_cells(gpu)
    if "costs" in chosen.suites:
        yield from calls.costs(gpu)
