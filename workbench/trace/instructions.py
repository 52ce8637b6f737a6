"""Turns the accesses that the source makes into the instructions that nvcc would make of them."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.policies import WARP_THREADS

WIDEST_WORD = 16
STATIC_SHARED, DYNAMIC_SHARED = -1, -2  # A global buffer is known by its index, from 0.

# The same layout as Request in cuda_src/emulator/watch/tracer.cpp.
REQUEST = np.dtype(
    [
        *((name, np.uint32) for name in ("block", "warp", "phase", "site", "lanes", "bytes")),
        ("memory", np.int16),
        ("operation", np.uint8),
        ("is_word", np.bool_),
        ("offsets", np.uint32, WARP_THREADS),
    ]
)
Requests = NDArray[np.void]


class Operation(IntEnum):
    LOAD = 0
    STORE = 1
    ATOMIC = 2
    BARRIER = 3


def active_lanes(requests: Requests) -> NDArray[np.bool_]:
    """A row of 32 flags for each request."""
    masks: NDArray[np.uint32] = requests["lanes"][:, None]
    return (masks >> np.arange(WARP_THREADS, dtype=np.uint32) & 1).astype(bool)


def is_shared(requests: Requests) -> NDArray[np.bool_]:
    return np.isin(requests["memory"], (STATIC_SHARED, DYNAMIC_SHARED))


def as_instructions(requests: Requests) -> Requests:
    requests = _split_aggregates(requests)
    for width in (4, 8):
        requests = _merge_shared_neighbours(requests, width)
    return requests


def _alignment(requests: Requests, *also: Any) -> NDArray[np.uint32]:
    """The widest word that divides each request's size and all its offsets."""
    bits = np.bitwise_or.reduce(requests["offsets"], axis=1) | requests["bytes"] | WIDEST_WORD
    for more in also:
        bits |= more
    return np.asarray(bits & -bits, np.uint32)


def _split_aggregates(requests: Requests) -> Requests:
    """A struct moves in the widest words that its addresses allow."""
    sizes = requests["bytes"]
    # The compiler would have called it a word if its type were aligned to 8 bytes.
    loosely_aligned = ~requests["is_word"] & np.isin(sizes, (8, 16))
    widths = _alignment(requests, loosely_aligned * np.uint32(4))
    widths = np.where(requests["is_word"], sizes, widths)
    counts = np.maximum(sizes // widths, 1)
    words = np.repeat(requests, counts)
    words["bytes"] = np.repeat(np.minimum(widths, sizes), counts)
    position = np.arange(len(words)) - np.repeat(np.cumsum(counts) - counts, counts)
    words["offsets"] += (position * words["bytes"]).astype(np.uint32)[:, None] * active_lanes(words)
    return words


def _merge_shared_neighbours(requests: Requests, width: int) -> Requests:
    """Two shared accesses in a row become one of twice the width, where that is aligned.

    Global ones never do: nvcc does not know how a pointer that it is given is aligned.
    """
    first, second = requests[:-1], requests[1:]
    merges = is_shared(first) & (first["bytes"] == width) & (first["operation"] < Operation.ATOMIC)
    for field in ("block", "warp", "phase", "lanes", "bytes", "memory", "operation"):
        merges &= first[field] == second[field]
    merges &= (first["offsets"] % (2 * width) == 0).all(axis=1)
    merges &= (second["offsets"] == first["offsets"] + width * active_lanes(first)).all(axis=1)
    indices = np.flatnonzero(merges)
    requests["bytes"][indices] *= 2
    return np.delete(requests, indices + 1)
