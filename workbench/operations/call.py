"""A script's call of any operation: checks the arrays, plans, and runs on a back end."""

import operator
from collections.abc import Hashable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from workbench import arrays
from workbench.arrays import Array, Form, Workspace, describe
from workbench.arrays.array import layout_of
from workbench.arrays.libraries import warn_of_lost_gradient
from workbench.arrays.workspace import LINE_BYTES
from workbench.operations import saved
from workbench.operations.item_types import NUMBER_TYPES, is_integer, is_number
from workbench.operations.job import Job
from workbench.operations.offsets import Offsets, checked_offsets
from workbench.operations.operation import Item, Operation
from workbench.policies import Policy
from workbench.runtime import Backend

_MOST_PLANS = 1024
_INT64 = np.dtype(np.int64)
_PLAIN = {type(None), bool, int, str, type}  # Equal values of one of these types mean the same.
_LAYOUT = operator.attrgetter("layout")
_plans: dict[Hashable, "_Plan"] = {}


def call(
    kind: type[Operation],
    given: Sequence[Any],
    out: Sequence[Any] | None,
    stream: Any,
    backend: str | None,
    offsets: Any,
    options: dict[str, Any],
) -> list[Any]:
    """The results for the `given` inputs. `options` are the operation's, and `axis` and `policy`.

    A call like an earlier one finds its checks made and its launches recorded.
    """
    inputs = [*map(describe, kind.name_inputs(len(given)), given)]
    operands = inputs if offsets is None else [*inputs, checked_offsets(offsets, inputs[0])]
    handle = None if stream is None else arrays.stream_handle(stream)
    chosen, library = arrays.choose_backend(backend, inputs[0]), inputs[0].library

    values = (*options.values(),)
    types = (*map(type, values),)
    settings = (types, values) if _PLAIN.issuperset(types) else _key(values)
    index_type = library.supported(_INT64)  # JAX's x64 can change.
    key = kind, chosen, saved.changes, library, index_type, settings, *map(_LAYOUT, operands)
    if not (plan := _plans.get(key)):
        if len(_plans) >= _MOST_PLANS:
            _plans.clear()
        last = operands[-1]
        ragged = None if offsets is None else Offsets(last.layout.size, last.dtype.itemsize)
        plan = _plans[key] = _Plan(kind, inputs, chosen, offsets=ragged, **options)

    outputs = plan.outputs(operands, out)
    for array in inputs:
        if array.has_gradient and any(output.dtype.kind not in "biu" for output in outputs):
            warn_of_lost_gradient(array)
    plan.run(operands + outputs, handle)
    if plan.trimmed:
        return _trimmed_results(outputs, plan.trimmed)
    return [array.library.result(array) for array in outputs]


def _trimmed_results(outputs: Sequence[Array], trimmed: Sequence[int]) -> list[Any]:
    """Waits for the last output, which is the length of those that are `trimmed`."""
    *results, length = outputs
    count = int(arrays.download(length).item()) if results[0].layout.size else 0
    return [
        arrays.first_items(array, count) if at in trimmed else array.library.result(array)
        for at, array in enumerate(results)
    ]


def _key(option: Any) -> object:
    """Equal only for options that mean the same, as 1 and True, or 0.0 and -0.0, do not."""
    if type(option) in _PLAIN:
        return type(option), option
    if isinstance(option, tuple):
        return tuple(map(_key, option))
    if hasattr(option, "__setitem__") or not isinstance(option, Hashable):
        return object()  # A list or a tensor may have changed since the last call.
    return type(option), option, isinstance(option, Policy | np.dtype) or str(option)


class _Plan:
    """Making one checks all but `out`. Rows lie along `axis`, and None flattens the arrays."""

    def __init__(
        self,
        kind: type[Operation],
        inputs: Sequence[Array],
        backend: Backend | None,
        axis: int | None = None,
        policy: Policy | None = None,
        **options: Any,
    ) -> None:
        first, items = inputs[0], _items(inputs, kind.number_inputs)
        shape = (first.layout.size,) if axis is None else first.shape
        axis = 0 if axis is None else _check_axis(axis, len(shape))
        rows, supported = prod(shape[:axis] + shape[axis + 1 :]), first.library.supported
        operation = kind(
            inputs=items, rows=rows, length=shape[axis], supported=supported, **options
        )
        if policy is not None:
            operation.check_policy(policy)
        self._operation, self._backend, self._policy = operation, backend, policy
        # The kernels want the rows' axis last, but before those of an item.
        self._order = (*range(axis), *range(axis + 1, len(shape)), axis)
        self._outputs = []  # for each: its name, its layout, and the input that it is made from
        for index, item in enumerate(operation.outputs):
            length = operation.output_lengths[index]
            extents = (*shape[:axis], length, *shape[axis + 1 :], *item.shape)
            layout = layout_of(extents, item.dtype, None, first.device)
            self._outputs.append((f"result {index}", layout, min(index, len(inputs) - 1)))
        self._is_empty = not (first.layout.size and self._outputs[0][1].size)
        self.trimmed = operation.trimmed_outputs
        self._workspaces: dict[Hashable, tuple[Job, Workspace]] = {}

    def outputs(self, operands: Sequence[Array], out: Sequence[Any] | None) -> list[Array]:
        outputs: list[Array] = []
        for index, (name, layout, made_from) in enumerate(self._outputs):
            source = operands[made_from]
            if out is None or out[index] is None:
                outputs.append(source.like(name, layout))
            else:
                name = f"out[{index}]" if len(out) > 1 else "out"
                others = [array for array in (*outputs, *operands) if array is not source]
                wanted = layout.shape, layout.dtype
                outputs.append(arrays.check_output(name, out[index], source, others, *wanted))
        return outputs

    def run(self, operands: Sequence[Array], stream: int | None) -> None:
        """On the inputs, any offsets, and then the outputs."""
        if self._is_empty:
            return
        if self._backend is None:
            return self._run_reference(operands)
        key: tuple[Any, ...] = ()
        seen: dict[int, int] = {}  # Arrays at one address are planned for as one.
        for array in operands:
            first_there = seen.setdefault(array.address, len(seen))
            key += array.layout, array.library, array.address % LINE_BYTES, first_there
        if not (planned := self._workspaces.get(key)):
            policy = self._policy or saved.saved_policy(self._backend.device_name, self._operation)
            planned = self._workspaces[key] = self._record(self._backend, policy, operands)
        job, work = planned
        try:
            return work.run(operands, stream)
        except MemoryError:
            if not job.leaner:
                raise
        self._record(self._backend, job.leaner, operands)[1].run(operands, stream)

    def _record(
        self, backend: Backend, policy: Policy | None, operands: Sequence[Array]
    ) -> tuple[Job, Workspace]:
        operation, count = self._operation, len(self._operation.inputs)
        job, work = loaded_job(backend, operation, policy), Workspace(backend, operands)
        scratch, inputs, outputs = work.scratch(job.scratch_bytes), [], []
        first_result = len(operands) - len(self._outputs)
        results = operands[first_result:]
        in_place = [index for index, is_safe in enumerate(job.in_place[:count]) if is_safe]
        for index, (array, item) in enumerate(zip(operands, operation.inputs, strict=False)):
            writers = [at for at, result in enumerate(results) if result.address == array.address]
            is_lost = any(at != index or at not in in_place for at in writers)
            inputs.append(work.input(index, self._form(index, array, item), copy=is_lost))
        if operation.offsets:
            inputs.append(work.input(count, Form(alignment=operation.offsets.item_bytes)))
        for index, (array, item) in enumerate(zip(results, operation.outputs, strict=True)):
            fits = index in in_place and operands[index].layout.nbytes == array.layout.nbytes
            form = self._form(index, array, item)
            outputs.append(
                work.output(first_result + index, form, reuse=inputs[index] if fits else 0)
            )
        work.record(job.enqueue, scratch, *inputs, *outputs)
        return job, work

    def _form(self, index: int, array: Array, item: Item) -> Form:
        """Kernels move an item as one aligned word, if there is a word of its size."""
        order = self._axes(array)
        alignment = item.nbytes if item.nbytes in (1, 2, 4, 8) else 1
        numbers = self._operation.number_inputs
        swap = (numbers is None or index < numbers) and not array.dtype.isnative
        return Form(None if list(order) == sorted(order) else order, alignment, swap)

    def _axes(self, array: Array) -> tuple[int, ...]:
        return (*self._order, *range(len(self._order), len(array.shape)))[: len(array.shape)]

    def _run_reference(self, operands: Sequence[Array]) -> None:
        operation = self._operation
        views = [cast(NDArray[Any], array.host).transpose(self._axes(array)) for array in operands]
        inputs = [
            view.reshape(operation.rows, operation.length, *item.shape)
            for view, item in zip(views, operation.inputs, strict=False)
        ]
        inputs += views[len(inputs) : -len(self._outputs)]
        results = operation.reference(*inputs)
        for at, (view, result) in enumerate(zip(views[len(inputs) :], results, strict=True)):
            filled = view[: result.size] if at in self.trimmed else view
            filled[...] = result.reshape(filled.shape)


@lru_cache(maxsize=512)
def loaded_job(backend: Backend, operation: Operation, policy: Policy | None = None) -> Job:
    return operation.plan(backend.model, policy or operation.default_policy()).load(backend)


def _items(inputs: Sequence[Array], numbers: int | None) -> tuple[Item, ...]:
    for array in inputs[:numbers]:
        if not is_number(array.dtype):
            raise TypeError(f"{array.name} has dtype {array.dtype}, but must be {NUMBER_TYPES}")
    first, *others = inputs
    axes = len(first.shape)
    for array in others:
        if array.dtype.hasobject:
            raise TypeError(f"{array.name} has dtype {array.dtype}, whose items have no fixed size")
        if array.device != first.device:
            raise ValueError(
                f"{array.name} is on {array.location}, but {first.name} is on {first.location}"
            )
        if array.shape[:axes] != first.shape:
            raise ValueError(
                f"{array.name} has shape {array.shape}, "
                f"which must start with that of {first.name}, {first.shape}"
            )
    return tuple([Item(array.dtype, array.shape[axes:]) for array in inputs])


def _check_axis(axis: int, dimensions: int) -> int:
    if not is_integer(axis):
        raise TypeError(f"axis must be an integer or None, not {axis!r}")
    return normalize_axis_index(operator.index(axis), dimensions)
