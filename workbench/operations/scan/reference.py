"""The `numpy` back end of the scan, which every other result is checked against."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.operations.scan.types import UFUNCS, accumulator_type


def scan(
    values: NDArray[Any], op: str, dtype: np.dtype[Any], initial: NDArray[Any] | None = None
) -> NDArray[Any]:
    """Flat and of type `dtype`: exclusive if `initial` is given, and else inclusive."""
    if values.dtype.kind == "b":
        values = values.view(np.uint8) != 0
    with np.errstate(all="ignore"):
        items = values.astype(dtype).ravel()
        if initial is not None:
            items = np.concatenate([initial.reshape(1), items])[:-1]
        if dtype.kind == "m" and op == "sum":
            return _sum_durations(items)
        items = items.astype(accumulator_type(dtype), copy=False)
        return UFUNCS[op].accumulate(items, out=items).astype(dtype, copy=False)


def _sum_durations(items: NDArray[Any]) -> NDArray[Any]:
    """They wrap, where NumPy from 2.5 on raises. After a NaT, every sum is NaT."""
    sums = items.view(np.int64).cumsum().view(items.dtype)
    sums[np.logical_or.accumulate(np.isnat(items) | np.isnat(sums))] = "NaT"
    return sums


def in_double(
    values: NDArray[Any], op: str, dtype: np.dtype[Any], initial: NDArray[Any] | None
) -> NDArray[Any]:
    """A float scan that rounds far less than `scan`, which adds one item at a time in its type."""
    start = None if initial is None else initial.astype(np.float64)
    return scan(values.astype(dtype), op, np.dtype(np.float64), start)
