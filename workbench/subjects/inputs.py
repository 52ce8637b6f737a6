"""The named distributions that sweeps and benchmarks draw their inputs from.

cuda_src/harness/inputs.cuh draws them on the device.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.paths import DATA
from workbench.runtime import Program, Queue, ceil_div

DISTRIBUTIONS = {
    "uniform": "integers over their whole range, and floats from 0 to 1",
    "and3": "the AND of three uniform draws: one bit in 8 is set",
    "and5": "the AND of five uniform draws: one bit in 32 is set",
    "normal": "standard normal floats; integers about the middle, with sigma 1/32 of their range",
    "below_size": "uniform whole numbers below the size",
    "zipf": "whole numbers k from 1 to the size, with a chance close to 1/k",
    "sorted": "uniform, in ascending order",
    "reversed": "uniform, in descending order",
    "equal": "one uniform draw, repeated",
    "flights": "a real column, resampled: flight numbers, float32 delays or float64 speeds",
    "edges": "a graph's edges: two node numbers, most of them small, in the halves of an integer",
    "words": "a lower-case letter in each byte of an integer, some far more common than others",
    "sparse": "70% zeros, and the rest uniform",
    "sawtooth": "index % 100003 * 4099",
    "falling_runs": "falling whole numbers, each 32 times",
    "splats": "a 13-bit screen tile above the bits of a float32 depth, in a 64-bit integer",
}
_NEEDS = {  # the kinds of type, and the fewest bytes
    **dict.fromkeys(("and3", "and5", "words"), ("iu", 1)),
    **dict.fromkeys(("below_size", "zipf", "flights", "sawtooth", "falling_runs"), ("iuf", 4)),
    "edges": ("iu", 4),
    "splats": ("iu", 8),
}
_THREADS = 256


def suits(distribution: str, dtype: np.dtype[Any]) -> bool:
    """Whether items of this type can have this distribution."""
    kinds, least_bytes = _NEEDS.get(distribution, (dtype.kind, 1))
    return dtype.kind in kinds and dtype.itemsize >= least_bytes


@cache
def _flights_column(dtype: np.dtype[Any]) -> NDArray[Any]:
    name = {"float32": "departure_delay", "float64": "speed"}.get(dtype.name, "flight")
    with np.load(DATA / "flights.npz") as flights:
        return np.asarray(flights[name], dtype)


def generator(dtype: np.dtype[Any]) -> Program:
    return Program.from_header("harness/inputs.cuh", Item=dtype)


def generate(
    queue: Queue, target: int, distribution: str, dtype: np.dtype[Any], size: int, seed: int = 0
) -> None:
    """Writes `size` items, of an integer type, float32 or float64, at the address `target`."""
    if distribution not in DISTRIBUTIONS:
        raise ValueError(f"distribution is {distribution!r}: choose {', '.join(DISTRIBUTIONS)}")
    if not suits(distribution, dtype):
        raise ValueError(f"distribution {distribution} does not suit dtype {dtype}")
    column = _flights_column(dtype) if distribution == "flights" else np.empty(0, dtype)
    queue.launch(
        queue.backend.kernel(generator(dtype), "generate"),
        min(ceil_div(size, _THREADS), 16 * queue.backend.model.sm_count),
        _THREADS,
        items=target,
        count=size,
        seed=seed,
        column=queue.to_device(column),
        column_size=column.size,
        distribution=list(DISTRIBUTIONS).index(distribution),
    )
