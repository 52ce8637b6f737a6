"""A row's place under the roofline: the lower of the GPU's arithmetic and its memory's supply."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial

from workbench.runtime import CppType, Program, Queue
from workbench.tables.columns import Row

_ARITHMETIC = re.compile(r"\b(?:fma|add|sub|mul)(?:\.[a-z]+)*\.(b?f16|f32|f64)")
_TENSOR_CORES = re.compile(r"\b(wgmma|wmma|tcgen05)\.mma|\bmma\.s")
_NUMBERS = {"f16": "__half2", "bf16": "__half2", "f32": "float", "f64": "double"}
_THREADS, _BLOCKS_PER_SM = 256, 32
_CHAINS, _STEPS = 8, 4096


def number_type(ptx: str) -> str | None:
    """That of most of its arithmetic. None if it uses tensor cores, whose roof we cannot time."""
    if _TENSOR_CORES.search(ptx):
        return None
    counts = Counter(_NUMBERS[each] for each in _ARITHMETIC.findall(ptx))
    return max(counts, key=counts.__getitem__, default="float")


def multiply_adds(queue: Queue, number: str) -> tuple[Callable[[], None], int]:
    """A launch that does nothing else, and its floating-point operations."""
    program = Program.from_source(
        "#include <harness/multiply_adds.cuh>",
        *["cuda_fp16.h"] * (number == "__half2"),
        Number=CppType(number),
        CHAINS=_CHAINS,
        STEPS=_STEPS,
    )
    kernel = queue.backend.kernel(program, "multiply_adds")
    blocks, lanes = _BLOCKS_PER_SM * queue.backend.model.sm_count, 1 + (number == "__half2")
    values = queue.allocate(nbytes := 8 * (_CHAINS + 2))
    queue.fill(values, 0, nbytes)
    run = partial(queue.launch, kernel, blocks, _THREADS, values=values)
    return run, 2 * lanes * _CHAINS * _STEPS * _THREADS * blocks


def cells(row: Row, flops: float, nbytes: int, peak_flops: float | None) -> Row:
    """For a row that has its time and the copy's speed, which is the memory's roof."""
    speed, intensity = flops / row["time_ms"] / 1e6, flops / nbytes
    found: Row = {"gflop_per_s": speed, "flops_per_byte": intensity}
    if peak_flops is None:
        note = "it uses tensor cores: for its place under the roofline, give the Kernel peak_flops"
        return found | {"detail": row["detail"] or note}
    roofs = {"compute": peak_flops / 1e9, "memory": intensity * row["copy_gb_per_s"]}
    roof = min(roofs, key=roofs.__getitem__)
    return found | {
        "peak_gflop_per_s": roofs["compute"],
        "percent_of_roofline": 100 * speed / roofs[roof],
        "roof": roof,
    }
