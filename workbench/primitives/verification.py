"""Checks a kernel's output against its reference."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.runtime import Queue


class WrongAnswerError(Exception):
    """An output differs from its reference; the message says where."""


def poison(queue: Queue, address: int, expected: NDArray[Any]) -> None:
    """Fills an output with what is not the answer, which an earlier row may have left there."""
    first_byte = expected.reshape(-1)[:1].tobytes()[:1]
    has_nan = expected.dtype.kind in "fc" and np.isnan(expected).any()  # as 0xFF bytes would be
    queue.fill(address, 0x7F if first_byte == b"\xff" or has_nan else 0xFF, expected.nbytes)


def fetch(queue: Queue, address: int, like: NDArray[Any]) -> NDArray[Any]:
    return queue.to_host(address, like.shape, like.dtype)


def require_same(actual: NDArray[Any], expected: NDArray[Any], *, tolerance: Any = None) -> None:
    """NaN equals NaN. `tolerance` is an absolute one, for all the items or for each."""
    differ = actual != expected
    if not differ.any():
        return
    differ &= (actual == actual) | (expected == expected)
    if tolerance is not None:
        with np.errstate(all="ignore"):
            error = np.abs(actual.astype(np.result_type(actual, np.float64)) - expected)
            differ &= ~((error <= tolerance) & np.isfinite(error))
    if count := np.count_nonzero(differ):
        first = int(differ.argmax())
        raise WrongAnswerError(
            f"{count:,} of {expected.size:,} items are wrong: "
            f"item {first:,} is {actual.flat[first]}, not {expected.flat[first]}"
        )


def sum_tolerance(items: NDArray[Any], additions: int) -> NDArray[Any] | None:
    """How far rounding can move the running sums along the last axis, if no chain of additions is
    longer than `additions`. Integers are exact."""
    if items.dtype.kind != "f":
        return None
    magnitudes = np.cumsum(np.abs(items), axis=-1, dtype=np.float64)
    return magnitudes * (additions * float(np.finfo(items.dtype).eps))
