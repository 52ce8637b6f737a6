"""Ragged segments: their offsets, checked on the host, and their head flags on the device."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.arrays import Array, describe
from workbench.runtime import Module, Queue, ceil_div

_GROUP_ITEMS = 1024
_MARKING_THREADS, _MARKING_TILE = 256, 2048


class Offsets(NamedTuple):
    """What a plan knows of them."""

    length: int  # one more than the segments
    item_bytes: int = 8


def checked_offsets(given: Any, items: Array) -> Array:
    """Those on the host are checked in full. Those on the device would make the call wait."""
    offsets = describe("offsets", given)
    for array in items, offsets:
        if len(array.shape) != 1:
            raise ValueError(
                f"{array.name} has shape {array.shape}, but segments need it to be 1-D"
            )
    if offsets.layout.size and offsets.dtype.kind not in "iu":
        raise TypeError(f"offsets has dtype {offsets.dtype}, but must be integers")
    if offsets.host is not None:
        _check_order(offsets.host, items)
        return describe("offsets", np.ascontiguousarray(offsets.host, np.int64))
    if offsets.device != items.device:
        raise ValueError(
            f"offsets is on {offsets.location}, but {items.name} is on {items.location}"
        )
    if offsets.dtype.itemsize < 4 or not offsets.dtype.isnative:
        raise TypeError(
            f"offsets has dtype {offsets.dtype}, but on a GPU must be native, of 32 or 64 bits"
        )
    return offsets


def _check_order(offsets: NDArray[Any], items: Array) -> None:
    if (falls := offsets[1:] < offsets[:-1]).any():
        at = int(falls.argmax()) + 1
        raise ValueError(
            f"offsets must never fall, but offsets[{at}] is {offsets[at]}, after {offsets[at - 1]}"
        )
    if offsets.size and not 0 <= int(offsets[0]) <= int(offsets[-1]) <= items.layout.size:
        raise ValueError(
            f"offsets run from {offsets[0]} to {offsets[-1]}, "
            f"but {items.name} has {items.layout.size:,} items"
        )


class HeadFlags:
    """Room for the HeadFlags of cuda_src/device/head_flags.cuh, which the job must clear."""

    def __init__(self, reserve: Callable[[int], int], offsets: Offsets, length: int) -> None:
        self._offsets, self._length = offsets, length
        self._parts = {
            "items": reserve(4 * (length // 32 + 2)),
            "groups": reserve(4 * (length // _GROUP_ITEMS // 32 + 1)),
            "bounds": reserve(16),
        }

    def argument(self, scratch: int) -> dict[str, int]:
        return {name: scratch + offset for name, offset in self._parts.items()}

    def mark(self, queue: Queue, module: Module, scratch: int, offsets: int) -> None:
        count, offset_bytes = self._offsets
        blocks = min(ceil_div(count, _MARKING_TILE), 64 * queue.backend.model.sm_count)
        sizes = {"offset_bytes": offset_bytes, "count": count, "length": self._length}
        if count:
            kernel, flags = module.kernel("mark_heads"), self.argument(scratch)
            queue.launch(kernel, blocks, _MARKING_THREADS, flags=flags, offsets=offsets, **sizes)
