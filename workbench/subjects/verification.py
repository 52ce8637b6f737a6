"""Checks a kernel's output against its reference."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.runtime import Queue

_POISON_PIECE = 2**22  # items, so that a large output needs no second copy on the host


class WrongAnswerError(Exception):
    """An output differs from its reference; the message says where."""


@contextmanager
def on_a_later_run() -> Iterator[None]:
    """Says so of a wrong answer that follows a right one."""
    try:
        yield
    except WrongAnswerError as error:
        if error.__cause__:  # It has been said.
            raise
        raise WrongAnswerError(
            f"its first run was right, but in a later one {error}. "
            "It has a race, or keeps state between launches, as in a __device__ variable"
        ) from error


def poison(queue: Queue, address: int, expected: NDArray[Any], *, inexact: bool = False) -> None:
    """Makes every item of an output wrong, so that one that is never written shows."""
    items = expected.reshape(-1)
    for first in range(0, items.size, _POISON_PIECE):
        piece = _unlike(items[first : first + _POISON_PIECE], inexact)
        queue.upload(address + first * items.itemsize, piece)


def _unlike(items: NDArray[Any], inexact: bool) -> NDArray[Any]:
    kind = "f" if items.dtype.name == "bfloat16" else items.dtype.kind
    if kind in "fc":
        wrong = np.full_like(items, np.nan if kind == "f" else complex(np.nan, np.nan))
        wrong[np.isnan(items)] = 1
        return wrong
    if kind in "iu" and inexact:  # The far end of the range is the last that a tolerance admits.
        ends = np.iinfo(items.dtype)
        low, high = np.array([ends.min, ends.max], items.dtype)
        return np.asarray(np.where(items > (ends.min + ends.max) // 2, low, high), items.dtype)
    return ~items if kind == "b" else ~np.ascontiguousarray(items).view(np.uint8)


def fetch(queue: Queue, address: int, like: NDArray[Any]) -> NDArray[Any]:
    return queue.to_host(address, like.shape, like.dtype)


def require_same(actual: NDArray[Any], expected: NDArray[Any], *, tolerance: Any = None) -> None:
    """NaN equals NaN. `tolerance` is an absolute one: for all the items, for each, or as a function
    of the expected ones."""
    if not (differ := np.asarray(actual != expected)).any():
        return
    got, right = (np.broadcast_to(each, differ.shape)[differ] for each in (actual, expected))
    wrong = (got == got) | (right == right)
    if tolerance is not None:
        with np.errstate(all="ignore"):
            right = right.astype(np.result_type(right, np.float64))
            error = np.abs(got - right)
            allowed = (
                tolerance(right)
                if callable(tolerance)
                else np.broadcast_to(tolerance, differ.shape)[differ]
            )
            wrong &= ~((error <= allowed) & np.isfinite(error))
    if count := np.count_nonzero(wrong):
        first = int(np.flatnonzero(differ)[wrong.argmax()])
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
