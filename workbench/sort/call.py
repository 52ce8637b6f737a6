"""One call of sort, argsort or sort_pairs: checks its arguments, then runs it on a back end."""

import operator
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from workbench.arrays import Array, Workspace, choose_backend, describe, rearrange
from workbench.arrays.array import Shape
from workbench.arrays.workspace import Order, is_direct
from workbench.policies import Policy
from workbench.runtime import Backend, Queue
from workbench.sort import reference
from workbench.sort.job import SortArrays, SortJob, SortProblem
from workbench.sort.order import KEY_TYPES, is_key_type
from workbench.sort.plan import check_policy, check_shape, plan_sort
from workbench.sort.tuned import tuned_policy

_CARRIED_SIZES = (1, 2, 4, 8)  # Values of other sizes are gathered after the sort.


class SortCall:
    def __init__(
        self,
        keys: Any,
        axis: int | None,
        descending: bool,
        bits: tuple[int, int] | None,
        policy: Policy | None,
        stream: Any,
        backend: str | None,
    ) -> None:
        self.keys = array = describe("keys", keys)
        if not is_key_type(array.dtype):
            raise TypeError(f"keys has dtype {array.dtype}, but a key must be {KEY_TYPES}")
        if isinstance(descending, np.ndarray) or descending not in (False, True):
            raise TypeError(f"descending must be True or False, not {descending!r}")
        check_policy(policy)
        self.shape: Shape = (array.size,) if axis is None else array.shape  # of the results
        self._axis = 0 if axis is None else _check_axis(axis, len(array.shape))
        self.length = self.shape[self._axis]
        self._descending = bool(descending)
        self._bits = None if bits is None else _check_bits(bits, array.dtype)
        self._policy, self._stream = policy, stream
        self._backend = choose_backend(backend, array, stream)
        if policy and array.size:
            check_shape(policy, array.size // self.length, self.length)

    def sort(self, out: Array) -> None:
        if not out.size:
            return
        if self._backend is None:
            keys = self._input_rows(self.keys)
            self._rows(out)[...] = reference.sort(
                keys, descending=self._descending, bits=self._bits
            )
            return
        job = self._job(self._backend)
        if self._is_direct(out):
            return self._run_directly(job, SortArrays(self.keys.address, out.address))
        work = Workspace(self._backend, self._stream, self.keys, out)
        work.run(partial(_enqueue, job), work.scratch(job.scratch_bytes), *self._keys(work, out))

    def argsort(self, out: Array) -> None:
        if not out.size:
            return
        if self._backend is None:
            self._rows(out)[...] = self._reference_order()
            return
        job = self._job(self._backend, index_bytes=out.dtype.itemsize)
        # The indices are written while the keys are still needed.
        shared = out.address == self.keys.address
        if not shared and self._is_direct(out):
            return self._run_directly(job, SortArrays(self.keys.address, 0, 0, out.address))
        work = Workspace(self._backend, self._stream, self.keys, out)
        order = self._order(self.keys) or ((*range(len(self.keys.shape)),) if shared else None)
        keys_in = work.input(self.keys, order, self.keys.dtype.itemsize)
        indices = work.output(out, self._order(out), out.dtype.itemsize)
        work.run(partial(_enqueue, job), work.scratch(job.scratch_bytes), keys_in, 0, 0, indices)

    def sort_pairs(self, values: Array, keys_out: Array, values_out: Array) -> None:
        if not values_out.nbytes:
            return self.sort(keys_out)
        if self._backend is None:
            return self._reference_pairs(values, keys_out, values_out)

        size = values.nbytes // self.keys.size
        carried = size in _CARRIED_SIZES
        index_bytes = 4 if self.length <= 2**32 else 8
        job = self._job(self._backend, value_bytes=size if carried else index_bytes)
        work = Workspace(self._backend, self._stream, self.keys, values, keys_out, values_out)
        alignment = size if carried else 1
        values_in = work.input(values, self._order(values), alignment, numeric=False)
        target = work.output(
            values_out, self._order(values_out), alignment, values_in, numeric=False
        )
        buffers = *self._keys(work, keys_out), values_in, target
        if carried:
            return work.run(partial(_enqueue, job), work.scratch(job.scratch_bytes), *buffers)
        scratch = work.scratch(max(job.scratch_bytes, values.nbytes * (values_in == target)))
        indices = work.scratch(self.keys.size * index_bytes)
        return work.run(partial(_sort_and_gather, job, size), scratch, indices, *buffers)

    def _job(self, backend: Backend, value_bytes: int = 0, index_bytes: int = 0) -> SortJob:
        dtype = self.keys.dtype
        problem = SortProblem(
            dtype if dtype.isnative else dtype.newbyteorder(),
            self.length,
            prod(self.shape) // self.length,
            value_bytes,
            index_bytes,
            self._descending,
            self._bits,
        )
        job = plan_sort(backend, problem, self._policy or tuned_policy(backend, problem))
        job.load()
        return job

    def _is_direct(self, out: Array) -> bool:
        return self._axis == len(self.shape) - 1 and is_direct(self._stream, self.keys, out)

    def _run_directly(self, job: SortJob, arrays: SortArrays) -> None:
        """The usual call. A Workspace would take longer than a small sort's kernels do."""
        with job.backend.queue(self.keys.library.current_stream(self.keys)) as queue:
            job.enqueue(queue, arrays, job.scratch_bytes and queue.allocate(job.scratch_bytes))

    def _keys(self, work: Workspace, out: Array) -> tuple[int, int]:
        size = self.keys.dtype.itemsize
        keys_in = work.input(self.keys, self._order(self.keys), size)
        return keys_in, work.output(out, self._order(out), size, keys_in)

    def _order(self, array: Array) -> Order:
        """The array's axes, with the one being sorted made the last of the keys'."""
        if self._axis == len(self.shape) - 1:
            return None
        axes = list(range(len(array.shape)))
        axes.insert(len(self.shape) - 1, axes.pop(self._axis))
        return tuple(axes)

    def _rows(self, array: Array) -> NDArray[Any]:
        """A host array in that order."""
        assert array.host is not None
        return array.host.transpose(order) if (order := self._order(array)) else array.host

    def _input_rows(self, array: Array) -> NDArray[Any]:
        rows = self._rows(array)
        flattened = len(self.shape) != len(self.keys.shape)
        return rows.reshape(self.shape + array.shape[len(self.keys.shape) :]) if flattened else rows

    def _reference_pairs(self, values: Array, keys_out: Array, values_out: Array) -> None:
        order = self._reference_order()
        for source, target in (self.keys, keys_out), (values, values_out):
            rows = self._input_rows(source)
            indices = np.expand_dims(order, tuple(range(order.ndim, rows.ndim)))
            self._rows(target)[...] = np.take_along_axis(rows, indices, order.ndim - 1)

    def _reference_order(self) -> NDArray[np.intp]:
        return reference.argsort(
            self._input_rows(self.keys), descending=self._descending, bits=self._bits
        )


def _enqueue(job: SortJob, queue: Queue, scratch: int, *addresses: int) -> None:
    job.enqueue(queue, SortArrays(*addresses), scratch)


def _sort_and_gather(
    job: SortJob, value_bytes: int, queue: Queue, scratch: int, indices: int, *addresses: int
) -> None:
    keys_in, keys_out, values_in, values_out = addresses
    shape = job.problem.value_bytes, job.problem.rows, job.problem.length
    rearrange.number_items(queue, indices, *shape)
    job.enqueue(queue, SortArrays(keys_in, keys_out, indices, indices), scratch)
    if values_in == values_out:
        queue.copy(scratch, values_in, job.problem.rows * job.problem.length * value_bytes)
        values_in = scratch
    rearrange.gather(queue, values_out, values_in, value_bytes, indices, *shape)


def _check_axis(axis: int, dimensions: int) -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__") or getattr(axis, "shape", ()) != ():
        raise TypeError(f"axis must be an integer or None, not {axis!r}")
    return normalize_axis_index(operator.index(axis), dimensions)


def _check_bits(bits: Any, dtype: np.dtype[Any]) -> tuple[int, int]:
    if dtype.kind not in "iu":
        raise TypeError(f"bits is for integer keys, but keys has dtype {dtype}")
    try:
        begin, end = map(operator.index, bits)
    except (TypeError, ValueError):
        raise TypeError(f"bits must be two integers, (begin, end), not {bits!r}") from None
    if not 0 <= begin <= end <= 8 * dtype.itemsize:
        raise ValueError(
            f"bits is {bits!r}, but {dtype} needs 0 <= begin <= end <= {8 * dtype.itemsize}"
        )
    return begin, end
