"""A script's call of any operation: checks the arrays, plans, and runs on a back end."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, permutations
from math import prod
from typing import Any

from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import NDArray

from workbench import arrays
from workbench.arrays import Array, Workspace
from workbench.arrays.workspace import Order
from workbench.operations.item_types import NUMBER_TYPES, is_number
from workbench.operations.job import Job
from workbench.operations.operation import Item, Operation
from workbench.operations.saved import saved_policy
from workbench.policies import Policy
from workbench.runtime import Backend


def call(
    kind: type[Operation],
    given: Sequence[Any],
    axis: int | None,
    out: Sequence[Any] | None,
    policy: Policy | None,
    stream: Any,
    backend: str | None,
    **options: Any,
) -> list[Any]:
    """The results for the `given` inputs, whose rows lie along `axis`; None flattens them."""
    inputs = list(map(arrays.describe, kind.input_names, given))
    first = inputs[0]
    items = _items(inputs)
    shape = (first.size,) if axis is None else first.shape
    axis = 0 if axis is None else _check_axis(axis, len(shape))
    rows = prod(shape[:axis] + shape[axis + 1 :])
    operation = kind(
        inputs=items, rows=rows, length=shape[axis], supported=first.library.supported, **options
    )
    if policy is not None:
        operation.check_policy(policy)
    handle = None if stream is None else arrays.stream_handle(stream)
    chosen = arrays.choose_backend(backend, first)
    outputs = _outputs(operation, inputs, shape, out)

    # The kernels want the rows' axis last, but before those of an item.
    order = None
    if axis != len(shape) - 1:
        order = (*range(axis), *range(axis + 1, len(shape)), axis)
    if first.size and chosen:
        job = loaded_job(chosen, operation, policy or saved_policy(chosen.device_name, operation))
        _run(job, Workspace(chosen, handle, inputs + outputs), operation, inputs, outputs, order)
    elif first.size:
        _run_reference(operation, inputs, outputs, order)
    return [array.library.result(array) for array in outputs]


@lru_cache(maxsize=512)
def loaded_job(backend: Backend, operation: Operation, policy: Policy | None = None) -> Job:
    return operation.plan(backend.model, policy or operation.default_policy()).load(backend)


def _items(inputs: Sequence[Array]) -> tuple[Item, ...]:
    first, *payloads = inputs
    if not is_number(first.dtype):
        raise TypeError(f"{first.name} has dtype {first.dtype}, but must be {NUMBER_TYPES}")
    axes = len(first.shape)
    for array in payloads:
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
    if isinstance(axis, bool) or not hasattr(axis, "__index__") or getattr(axis, "shape", ()) != ():
        raise TypeError(f"axis must be an integer or None, not {axis!r}")
    return normalize_axis_index(operator.index(axis), dimensions)


def _outputs(
    operation: Operation, inputs: Sequence[Array], shape: arrays.Shape, out: Sequence[Any] | None
) -> list[Array]:
    items = operation.outputs
    outputs = [
        arrays.check_output(
            f"out[{index}]" if len(items) > 1 else "out",
            out and out[index],
            inputs[min(index, len(inputs) - 1)],
            shape + item.shape,
            item.dtype,
        )
        for index, item in enumerate(items)
    ]
    if out and len(items) > 1:
        for one, other in combinations(outputs, 2):
            arrays.check_apart(one, other)
        for output, other_input in permutations(range(len(inputs)), 2):
            arrays.check_apart(outputs[output], inputs[other_input])
    return outputs


def _run(
    job: Job,
    work: Workspace,
    operation: Operation,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    order: Order,
) -> None:
    def layout(index: int, array: Array, item: Item) -> tuple[Order, int, bool]:
        """Kernels move an item as one aligned word, if there is a word of its size."""
        alignment = item.nbytes if item.nbytes in (1, 2, 4, 8) else 1
        return _whole_order(array, order), alignment, index == 0 and not array.dtype.isnative

    buffers = [work.scratch(job.scratch_bytes)]
    for index, (array, item) in enumerate(zip(inputs, operation.inputs, strict=True)):
        overwritten = not job.in_place[index] and outputs[index].address == array.address
        buffers.append(work.input(array, *layout(index, array, item), overwritten))
    for index, (array, item) in enumerate(zip(outputs, operation.outputs, strict=True)):
        lends = index < len(inputs) and job.in_place[index] and inputs[index].nbytes == array.nbytes
        buffers.append(work.output(array, *layout(index, array, item), lends * buffers[1 + index]))
    work.run(job.enqueue, *buffers)


def _run_reference(
    operation: Operation, inputs: Sequence[Array], outputs: Sequence[Array], order: Order
) -> None:
    def in_order(array: Array) -> NDArray[Any]:
        assert array.host is not None
        return array.host.transpose(_whole_order(array, order)) if order else array.host

    as_rows = [
        in_order(array).reshape(operation.rows, operation.length, *item.shape)
        for array, item in zip(inputs, operation.inputs, strict=True)
    ]
    for array, result in zip(outputs, operation.reference(*as_rows), strict=True):
        in_order(array)[...] = result.reshape(in_order(array).shape)


def _whole_order(array: Array, order: Order) -> Order:
    """With the axes of an item, which stay last."""
    return order and (*order, *range(len(order), len(array.shape)))
