"""Gives the kernels dense, aligned device memory for any array, and copies the results back."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from workbench.arrays.array import Array, dense_strides
from workbench.arrays.memory import with_room
from workbench.arrays.rearrange import copy_strided
from workbench.runtime import Backend, Queue, aligned
from workbench.runtime.recording import Recording, stand_in

LINE_BYTES = 128  # No plan depends on an address but for its remainder by this.
_ADDRESS = attrgetter("address")


class Form(NamedTuple):
    """How the kernels want an array."""

    order: tuple[int, ...] | None = None  # of its axes; None for as they are
    alignment: int = 1
    swap: bool = False  # whether each item's bytes are reversed


class Workspace:
    """The plan of a call's copies and scratch, which serves all arrays that are laid out alike.

    Name the inputs, outputs and scratch, which gives an address for each, and `record` the work.
    In `run` nothing is copied until all the memory has been found, so a MemoryError is quick and
    leaves every array as it was.
    """

    def __init__(self, backend: Backend, arrays: Sequence[Array]) -> None:
        self._backend, self._layouts = backend, [array.layout for array in arrays]
        self._device = getattr(backend, "ordinal", None)
        # Where the first is on the host, all are. Otherwise only inputs may be.
        self._on_host = [array.host is not None for array in arrays]
        self._has_host = any(self._on_host)
        self._waits = any(array.library.needs_finished_results for array in arrays)
        libraries = {array.library for array in arrays if array.host is None}
        self._has_one_stream = len(libraries) == 1 and libraries.pop().has_one_stream
        addresses = [array.address for array in arrays]
        own = [stand_in(2 + index, at % LINE_BYTES) for index, at in enumerate(addresses)]
        self._addresses = [own[addresses.index(address)] for address in addresses]
        self._recording = Recording(backend, [stand_in(1), *own])
        self._scratch_bytes = 0
        self._copies: dict[bool, list[tuple[int, Form, int]]] = {True: [], False: []}  # by `inward`

    def scratch(self, nbytes: int) -> int:
        offset = self._scratch_bytes
        self._scratch_bytes += aligned(nbytes)
        return nbytes and stand_in(1) + offset

    def input(self, index: int, form: Form, *, copy: bool = False) -> int:
        """With `copy` it is never the array itself."""
        is_ready = self._is_ready(index, form) and not copy
        return self._addresses[index] if is_ready else self._stage(index, form, True)

    def output(self, index: int, form: Form, *, reuse: int = 0) -> int:
        """If it has to be copied out, `reuse` may lend it the scratch of an input."""
        if self._is_ready(index, form):
            return self._addresses[index]
        return self._stage(index, form, False, 0 if reuse in self._addresses else reuse)

    def record(self, work: Callable[..., None], *addresses: int) -> None:
        """`work(queue, *addresses)` will run between the copies in and the copies out."""
        queue = cast(Queue, self._recording)
        self._record_copies(queue, inward=True)
        work(queue, *addresses)
        self._record_copies(queue, inward=False)

    def run(self, arrays: Sequence[Array], stream: int | None) -> None:
        if self._on_host[0]:
            return self._run_from_host(arrays, stream or 0)
        first = arrays[0]
        on_device = [array for array in arrays if array.host is None] if self._has_host else arrays
        is_named = stream is not None
        if stream is None:
            stream = first.library.current_stream(first)
        others: set[int] | tuple[()] = ()
        if is_named or not self._has_one_stream:
            others = {array.library.current_stream(array) for array in on_device} - {stream}
        queue: Any
        with self._backend.queue(stream) as queue:
            scratch, nbytes = 0, self._scratch_bytes
            if nbytes:  # From the arrays' own library, so that its limits and statistics hold.
                allocate = first.library.scratch
                scratch, _owner = with_room(
                    self._device, nbytes, allocate, nbytes, first, queue, stream=stream
                )
            for other in others:
                queue.order(other, stream)
            try:
                if self._has_host:
                    self._upload(queue, scratch, arrays)
                self._recording.replay(queue, scratch, *map(_ADDRESS, arrays))
            finally:
                # A library reads, frees and reuses memory in the order of its current stream.
                for other in others:
                    queue.order(stream, other)
                for array in on_device if is_named or others else ():
                    array.library.after_other_stream(array)
                if self._waits:
                    queue.synchronize()

    def _run_from_host(self, arrays: Sequence[Array], stream: int) -> None:
        with self._backend.queue(stream) as queue:
            nbytes = self._scratch_bytes
            scratch = nbytes and with_room(self._device, nbytes, queue.allocate, nbytes)
            self._upload(queue, scratch, arrays)
            self._recording.replay(queue, scratch)
            for view, dtype, buffer in self._host_copies(scratch, arrays, inward=False):
                if view.flags.c_contiguous and view.dtype == dtype:
                    queue.download(view, buffer)
                else:
                    view[...] = queue.to_host(buffer, view.shape, dtype)

    def _upload(self, queue: Queue, scratch: int, arrays: Sequence[Array]) -> None:
        for view, dtype, buffer in self._host_copies(scratch, arrays, inward=True):
            queue.upload(buffer, np.ascontiguousarray(view, dtype))

    def _host_copies(
        self, scratch: int, arrays: Sequence[Array], *, inward: bool
    ) -> Iterator[tuple[NDArray[Any], np.dtype[Any], int]]:
        for index, form, buffer in self._copies[inward]:
            if (host := arrays[index].host) is not None:
                dtype = host.dtype.newbyteorder() if form.swap else host.dtype
                view = host.transpose(form.order) if form.order else host
                yield view, dtype, scratch + buffer - stand_in(1)

    def _is_ready(self, index: int, form: Form) -> bool:
        is_dense = (
            not self._on_host[index] and self._layouts[index].contiguous and form.order is None
        )
        return is_dense and not form.swap and self._addresses[index] % form.alignment == 0

    def _stage(self, index: int, form: Form, inward: bool, buffer: int = 0) -> int:
        if buffer := buffer or self.scratch(self._layouts[index].nbytes):
            self._copies[inward].append((index, form, buffer))
        return buffer

    def _record_copies(self, queue: Queue, *, inward: bool) -> None:
        for index, form, buffer in self._copies[inward]:
            if self._on_host[index]:
                continue
            layout = self._layouts[index]
            axes, size = form.order or range(len(layout.shape)), layout.dtype.itemsize
            shape = tuple(layout.shape[axis] for axis in axes)
            theirs = self._addresses[index], tuple(layout.strides[axis] for axis in axes)
            ours = buffer, dense_strides(shape, size)
            ends = (ours, theirs) if inward else (theirs, ours)
            copy_strided(queue, shape, size, *ends, swap_bytes=form.swap)
