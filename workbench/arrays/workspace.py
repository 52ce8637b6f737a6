"""Gives the kernels dense, aligned device memory for any array, and copies the results back."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.arrays.array import Array, dense_strides
from workbench.arrays.libraries import describe
from workbench.arrays.memory import with_room
from workbench.arrays.rearrange import copy_strided
from workbench.runtime import Backend, aligned, open_cuda

Order = tuple[int, ...] | None  # the array's axes as the kernels want them; None for as they are


class Workspace:
    """One call's device memory and stream.

    Name the inputs, outputs and scratch, and then `run`. Each gives a buffer: a device address, or
    if negative a part of the scratch. Nothing is copied until all the memory has been found, so a
    MemoryError is quick and leaves every array as it was.
    """

    def __init__(self, backend: Backend, stream: int | None, arrays: Sequence[Array]) -> None:
        self._arrays = arrays if arrays[0].device is not None else ()
        current = [array.library.current_stream(array) for array in self._arrays]
        if stream is None:
            stream = current[0] if current else 0
        self._queue: Any = backend.queue(stream)
        self._other_streams = set(current) - {stream}
        self._scratch_bytes = 0
        self._before: list[Callable[[int], None]] = []
        self._after: list[Callable[[int], None]] = []

    def scratch(self, nbytes: int) -> int:
        offset = self._scratch_bytes
        self._scratch_bytes += aligned(nbytes)
        return ~offset if nbytes else 0

    def input(self, array: Array, order: Order, alignment: int, swap: bool, copy: bool) -> int:
        """With `swap` the items' bytes are reversed. With `copy` the buffer is never the array."""
        if not (swap or copy) and _is_ready(array, order, alignment):
            return array.address
        if buffer := self.scratch(array.nbytes):
            self._before.append(partial(self._copy, array, order, swap, ~buffer, True))
        return buffer

    def output(self, array: Array, order: Order, alignment: int, swap: bool, reuse: int) -> int:
        """A buffer that ends up in the array. If one is needed, `reuse` may lend an input's."""
        if not swap and _is_ready(array, order, alignment):
            return array.address
        if buffer := reuse if reuse < 0 else self.scratch(array.nbytes):
            self._after.append(partial(self._copy, array, order, swap, ~buffer, False))
        return buffer

    def run(self, work: Callable[..., None], *buffers: int) -> None:
        """Calls `work(queue, *addresses)` between the copies in and the copies out."""
        with self._queue as queue:
            device, nbytes = getattr(queue.backend, "ordinal", None), self._scratch_bytes
            base, _owner = with_room(device, nbytes, self._allocate) if nbytes else (0, None)
            for stream in self._other_streams:
                queue.order(stream, queue.stream)
            try:
                for copy in self._before:
                    copy(base)
                work(queue, *[base + ~buffer if buffer < 0 else buffer for buffer in buffers])
                for copy in self._after:
                    copy(base)
            finally:
                self._hand_back()

    def _allocate(self) -> tuple[int, Any]:
        """From the arrays' own library where it can, so that its limits and statistics hold."""
        first = self._arrays[0] if self._arrays else None
        theirs = first and first.library.scratch(first, self._scratch_bytes)
        return theirs or (self._queue.allocate(self._scratch_bytes), None)

    def _hand_back(self) -> None:
        """A library reads, frees and reuses memory in the order of its current stream, so that
        stream must wait for our work."""
        for stream in self._other_streams:
            self._queue.order(self._queue.stream, stream)
        for array in self._arrays:
            if array.library.needs_finished_results:
                self._queue.synchronize()
            elif self._other_streams:
                array.library.after_other_stream(array)

    def _copy(
        self, array: Array, order: Order, swap: bool, offset: int, inward: bool, base: int
    ) -> None:
        buffer = base + offset
        if array.host is None:
            axes = order or range(len(array.shape))
            shape = tuple(array.shape[axis] for axis in axes)
            theirs = array.address, tuple(array.strides[axis] for axis in axes)
            ours = buffer, dense_strides(shape, array.dtype.itemsize)
            layouts = (ours, theirs) if inward else (theirs, ours)
            copy_strided(self._queue, shape, array.dtype.itemsize, *layouts, swap_bytes=swap)
            return
        view = array.host.transpose(order) if order else array.host
        dtype = view.dtype.newbyteorder() if swap else view.dtype
        if inward:
            self._queue.upload(buffer, np.ascontiguousarray(view, dtype))
        elif view.flags.c_contiguous and not swap:
            self._queue.download(view, buffer)
        else:
            view[...] = self._queue.to_host(buffer, view.shape, dtype)


def to_numpy(name: str, source: Any) -> NDArray[Any]:
    """The items of an array of any library, copied to the host if they are not there."""
    array = describe(name, source)
    if array.host is not None:
        return array.host
    work = Workspace(open_cuda(array.device or 0, array.library.context(array)), None, [array])
    host = np.empty(array.shape, array.dtype)
    work.run(lambda queue, at: queue.download(host, at), work.input(array, None, 1, False, False))
    return host


def _is_ready(array: Array, order: Order, alignment: int) -> bool:
    is_dense = array.host is None and array.contiguous and order is None
    return is_dense and array.address % alignment == 0
