"""Gives the kernels dense, aligned device memory for any array, and copies the results back."""

import operator
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

import numpy as np

from workbench.arrays.array import Array, dense_strides
from workbench.arrays.rearrange import copy_strided
from workbench.runtime import (
    Backend,
    BackendUnavailableError,
    backend_name,
    open_backend,
    open_cuda,
)
from workbench.runtime.job import aligned

Order = tuple[int, ...] | None  # the array's axes as the kernels want them; None for as they are


def choose_backend(requested: str | None, array: Array, stream: Any) -> Backend | None:
    """The back end for a call on this array; None stands for NumPy."""
    if stream is not None:
        stream_handle(stream)  # A script must not pass with NumPy and then fail on a GPU.
    if array.device is not None:
        # The environment only sets a default, which device arrays have no use for.
        if requested is not None and backend_name(requested) != "cuda":
            raise ValueError(
                f"backend {requested!r} takes host arrays, but {array.name} is on {array.location}"
            )
        return open_cuda(array.device, array.library.context(array))
    name = backend_name(requested)
    if name is None:
        return _gpu_or_warning()
    return None if name == "numpy" else open_backend(name)


@cache
def _gpu_or_warning() -> Backend | None:
    try:
        return open_cuda()
    except BackendUnavailableError as error:
        warnings.warn(f"workbench is using NumPy, not a GPU. {error}", RuntimeWarning, stacklevel=5)
        return None


def stream_handle(stream: Any) -> int:
    """The handle of an integer, or of a CuPy, PyTorch or PyCUDA stream."""
    attribute = next((a for a in ("ptr", "cuda_stream", "handle") if hasattr(stream, a)), None)
    try:
        handle = int(getattr(stream, attribute)) if attribute else operator.index(stream)
    except TypeError:
        raise TypeError(
            "stream must be an integer handle, or a PyCUDA, CuPy or PyTorch stream, "
            f"not {type(stream).__name__}"
        ) from None
    if handle < 0:
        raise ValueError(f"stream is {handle}, but a handle is never negative")
    return handle


class Workspace:
    """One call's device memory.

    Name the inputs, outputs and scratch, and then `run`. Nothing is copied until all the memory
    has been found, so a MemoryError is quick and leaves every array as it was.
    """

    def __init__(self, backend: Backend, stream: Any, *arrays: Array) -> None:
        current = [a.library.current_stream(a) for a in arrays if a.device is not None]
        handle = stream_handle(stream) if stream is not None else current[0] if current else 0
        self.queue = backend.queue(handle)
        self._earlier_streams = set(current) - {handle}
        self._waits = bool(current) and any(a.library.needs_finished_results for a in arrays)
        self._scratch_bytes = 0
        self._before: list[Callable[[int], None]] = []
        self._after: list[Callable[[int], None]] = []

    def scratch(self, nbytes: int) -> int:
        """A buffer for `run`: a device address, or if negative a part of the scratch."""
        offset = self._scratch_bytes
        self._scratch_bytes += aligned(nbytes)
        return ~offset

    def input(self, array: Array, order: Order, alignment: int, *, numeric: bool = True) -> int:
        """A buffer with the array's items. `numeric` ones are put in native byte order."""
        swapped = numeric and not array.dtype.isnative
        if _is_ready(array, order, alignment, swapped):
            return array.address
        buffer = self.scratch(array.nbytes)
        self._before.append(partial(self._copy, array, order, swapped, ~buffer, True))
        return buffer

    def output(
        self, array: Array, order: Order, alignment: int, reuse: int = 0, *, numeric: bool = True
    ) -> int:
        """A buffer that ends up in the array. If one is needed, `reuse` may lend an input's."""
        swapped = numeric and not array.dtype.isnative
        if _is_ready(array, order, alignment, swapped):
            return array.address
        buffer = reuse if reuse < 0 else self.scratch(array.nbytes)
        self._after.append(partial(self._copy, array, order, swapped, ~buffer, False))
        return buffer

    def run(self, work: Callable[..., None], *buffers: int) -> None:
        """Calls `work(queue, *addresses)` between the copies in and the copies out."""
        with self.queue as queue:
            base = queue.allocate(self._scratch_bytes) if self._scratch_bytes else 0
            for stream in self._earlier_streams:
                cast(Any, queue).wait_for(stream)
            for copy in self._before:
                copy(base)
            work(queue, *[base + ~buffer if buffer < 0 else buffer for buffer in buffers])
            for copy in self._after:
                copy(base)
            if self._waits:
                queue.synchronize()

    def _copy(
        self, array: Array, order: Order, swapped: bool, offset: int, inward: bool, base: int
    ) -> None:
        buffer = base + offset
        if array.host is None:
            axes = order or range(len(array.shape))
            shape = tuple(array.shape[axis] for axis in axes)
            theirs = array.address, tuple(array.strides[axis] for axis in axes)
            ours = buffer, dense_strides(shape, array.dtype.itemsize)
            layouts = (ours, theirs) if inward else (theirs, ours)
            copy_strided(self.queue, shape, array.dtype.itemsize, *layouts, swap_bytes=swapped)
            return
        view = array.host.transpose(order) if order else array.host
        dtype = view.dtype.newbyteorder() if swapped else view.dtype
        if inward:
            self.queue.upload(buffer, np.ascontiguousarray(view, dtype))
        elif view.flags.c_contiguous and not swapped:
            self.queue.download(view, buffer)
        else:
            view[...] = self.queue.to_host(buffer, view.shape, dtype)


def is_direct(stream: Any, source: Array, target: Array) -> bool:
    """Whether kernels can use both arrays as they are, on the one stream, with no Workspace."""
    return (
        stream is None
        and source.library is target.library
        and not source.library.needs_finished_results
        and _is_ready(source, None, source.dtype.itemsize, not source.dtype.isnative)
        and _is_ready(target, None, target.dtype.itemsize, False)
    )


def _is_ready(array: Array, order: Order, alignment: int, swapped: bool) -> bool:
    in_place = array.host is None and array.contiguous and order is None
    return in_place and not swapped and array.address % alignment == 0
