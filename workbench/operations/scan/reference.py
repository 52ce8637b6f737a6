"""The `numpy` back end of the scan, which every other result is checked against."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.operations.scan.types import UFUNCS, accumulator_type


def scan(
    op: str,
    dtype: np.dtype[Any],
    initial: NDArray[Any] | None,
    rows: NDArray[Any],
    offsets: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """Of each row, in the type `dtype`: exclusive if `initial` is given, and else inclusive."""
    if rows.dtype.kind == "b":
        rows = rows.view(np.uint8) != 0
    with np.errstate(all="ignore"):
        items = rows.astype(dtype)
        if offsets is None:
            return _scan_rows(op, initial, items)
        for places in _segments_by_length(offsets):
            items[0, places] = _scan_rows(op, initial, items[0, places])
        return items


def in_double(
    op: str,
    dtype: np.dtype[Any],
    initial: NDArray[Any] | None,
    rows: NDArray[Any],
    offsets: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """A float scan that rounds far less than `scan`, which adds one item at a time in its type."""
    start = None if initial is None else initial.astype(np.float64)
    return scan(op, np.dtype(np.float64), start, rows.astype(dtype), offsets)


def _scan_rows(op: str, initial: NDArray[Any] | None, items: NDArray[Any]) -> NDArray[Any]:
    """It may overwrite the items."""
    dtype = items.dtype
    if initial is not None:
        items[:, 1:] = items[:, :-1]
        items[:, :1] = initial
    if dtype.kind == "m" and op == "sum":
        return _sum_durations(items)
    items = items.astype(accumulator_type(dtype), copy=False)
    return UFUNCS[op].accumulate(items, 1, out=items).astype(dtype, copy=False)


def _sum_durations(items: NDArray[Any]) -> NDArray[Any]:
    """They wrap, where NumPy from 2.5 on raises. After a NaT, every sum is NaT."""
    sums = items.view(np.int64).cumsum(1).view(items.dtype)
    sums[np.logical_or.accumulate(np.isnat(items) | np.isnat(sums), 1)] = "NaT"
    return sums


def _segments_by_length(offsets: NDArray[Any]) -> Iterator[NDArray[np.intp]]:
    """For each length, the places of the segments' items, as rows. A loop over millions of segments
    would be slow, but they can have only some thousands of lengths."""
    lengths = np.diff(offsets)
    order = np.argsort(lengths)
    distinct, firsts = np.unique(lengths[order], return_index=True)
    for length, starts in zip(distinct, np.split(offsets[order], firsts[1:]), strict=False):
        yield starts[:, None] + np.arange(length)
