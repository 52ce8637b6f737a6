"""The jobs that people sort for: top-k, ragged pairs, several columns, unique, and axes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.bench.family_calls import FamilyCall
from workbench.cub.family import has_topk
from workbench.measure import Configuration, configurations
from workbench.operations import OPERATIONS
from workbench.paths import DATA

_CALLS = {kind.name: FamilyCall(kind) for kind in OPERATIONS}
_SIZE = 2**26
_TOPK = (  # rows, their length, and k
    *((1, 2**28, 100), (1, 2**24, 2048), (1, 152_064, 50)),
    *((64, 128_256, 50), (4096, 32_768, 256), (65_536, 256, 8)),
)
_SEGMENTS = "1_to_16", "1_to_512", "1_to_65536", "power_law"
_SCANNED = (64, 128_256, 1), (2**20, 64, 1), (2**16, 1024, 0)  # a matrix's shape, and the axis
_SORTED = (4096, 4096), (32, 2**20), (2**20, 32)


def grid() -> Iterator[Configuration]:
    normal = {"dtype": "float32", "distribution": "normal"}
    of_one_row = ["torch", "cub"] if has_topk() else "torch"
    for rows, length, k in _TOPK:
        callers = of_one_row if rows == 1 else "torch"
        yield from _cells("topk", callers, size=rows * length, row_length=length, k=k, **normal)
    yield from _cells("sort_pairs", "cub", dtype="int32", size=_SIZE, segments=_SEGMENTS)
    # CUB gives the huge segment to one block, which takes seconds.
    yield from _cells("sort_pairs", "torch", dtype="int32", size=_SIZE, segments="one_huge")
    for dtype, primary in ("float32", "flight"), ("float64", "scheduled"):
        yield from _columns("flights", partial(_flights, dtype, primary), dtype=dtype, columns=3)
    yield from _columns("below_2^22", _small_numbers, dtype="int32", columns=2)
    keys = {"dtype": "int64", "size": _SIZE, "distribution": ["flights", "uniform"]}
    yield from _cells("unique", "torch", extras="counts", **keys)
    for *shape, axis in _SCANNED:
        yield from _along("inclusive_scan", shape, axis, dtype="int64")
    for matrix in _SORTED:
        for axis in 0, 1:
            yield from _along("sort_with_indices", matrix, axis, **normal)


def _cells(name: str, caller: Any, **axes: Any) -> list[Configuration]:
    return configurations(_CALLS[name], caller=caller, **axes)


def _along(name: str, shape: Any, axis: int, **axes: Any) -> list[Configuration]:
    return _cells(
        name, "torch", size=shape[0] * shape[1], row_length=shape[axis], axis=axis, **axes
    )


def _columns(
    name: str, make: Callable[[int], NDArray[Any]], **axes: Any
) -> Iterator[Configuration]:
    for each in _cells("lexsort", "torch", size=axes["columns"] * _SIZE, **axes):
        yield each.with_recipe(name, partial(make, _SIZE))


def _flights(dtype: str, primary: str, size: int) -> NDArray[Any]:
    """Whole rows are drawn, so the columns keep what they have in common."""
    with np.load(DATA / "flights.npz") as flights:
        table = [flights[name].astype(dtype) for name in ("speed", "departure_delay", primary)]
    rows = np.random.default_rng(0).integers(0, table[0].size, size)
    return np.take(table, rows, axis=1).ravel()


def _small_numbers(size: int) -> NDArray[Any]:
    return np.random.default_rng(0).integers(0, 2**22, 2 * size, np.int32)
