"""A call of one of the sort's family on PyTorch's tensors, by the clock, beside a peer's."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, cast

import workbench as wb
from workbench.cub.device import CubPeer
from workbench.cub.family import family_program
from workbench.operations import Operation
from workbench.policies import Policy
from workbench.runtime import Backend, Queue
from workbench.subjects import Input, Trial, WrongAnswerError
from workbench.subjects.operations import OperationSubject
from workbench.subjects.segments import segment_offsets

_Call = Callable[[], Sequence[Any]]


class FamilyCall(OperationSubject):
    """The `caller` is the peer: torch, or cub with its scratch and outputs allocated beforehand.
    With an `axis` of 0, the rows are a matrix's columns."""

    def __init__(self, kind: type[Operation]) -> None:
        super().__init__(kind)
        self.axes = {**kind.axes, "caller": ()}
        self.shape_axes = (*kind.shape_axes, "axis")

    def trial(self, queue: Queue, policy: Policy, source: Input) -> Trial:
        import torch

        operation, options = self.operation(source.workload), dict(source.workload.options)
        inputs = _tensors(queue, source, operation, options)
        ours, theirs = _calls(operation, inputs, options.get("axis", -1), queue.backend)
        peers = _cubs(queue, operation, inputs) if options["caller"] == "cub" else [theirs]

        def verify() -> None:
            for peer in peers:
                own, expected = ours(), peer()
                # Neither peer breaks a top-k's ties by index, and CUB's is in no order.
                if operation.name == "topk":
                    own = own[0], inputs[0].gather(-1, own[1])
                    expected = [expected[0].sort(descending=True).values] * 2
                if not all(map(torch.equal, own, expected)):
                    raise WrongAnswerError(f"our result differs from that of {options['caller']}")

        items = operation.rows * operation.length
        return Trial(ours, verify, lambda: None, items, operation.bytes_moved, None, peers=peers)


def _tensors(queue: Queue, source: Input, operation: Operation, options: Any) -> list[Any]:
    """The operation's inputs, and then any offsets."""
    import torch

    device = "cuda" if queue.backend.name == "cuda" else "cpu"
    shape = (operation.rows, operation.length)[operation.rows == 1 :]
    shape = (options.get("columns", 1), *(shape[::-1] if options.get("axis") == 0 else shape))
    keys = torch.empty(shape, dtype=getattr(torch, operation.dtype.name), device=device)
    queue.copy(keys.data_ptr(), source.address, prod(shape) * operation.dtype.itemsize)
    if not operation.offsets:
        return list(keys)
    offsets = torch.tensor(segment_offsets(options["segments"], operation.length), device=device)
    return [keys[0], torch.arange(operation.length, dtype=torch.int32, device=device), offsets]


def _calls(operation: Any, inputs: list[Any], axis: int, backend: Backend) -> tuple[_Call, _Call]:
    """Ours, and PyTorch's."""
    import torch

    keys = inputs[0]
    on: dict[str, Any] = {} if backend.name == "cuda" else {"backend": backend.name}
    match operation.name:
        case "topk":
            return partial(wb.topk, keys, operation.k, **on), partial(keys.topk, operation.k)
        case "lexsort":
            return lambda: [wb.lexsort(inputs, **on)], lambda: [chained_argsorts(inputs)]
        case "unique":
            return (
                partial(wb.unique, keys, return_counts=True, **on),
                partial(torch.unique, keys, return_counts=True),
            )
        case "inclusive_scan":
            return lambda: [wb.inclusive_scan(keys, axis, **on)], lambda: [keys.cumsum(axis)]
        case "sort_with_indices":
            return (
                partial(wb.sort, keys, axis, return_indices=True, **on),
                partial(torch.sort, keys, dim=axis, stable=True),
            )
    _, values, offsets = inputs

    def by_segment_and_key() -> Sequence[Any]:
        order = chained_argsorts([keys, torch.repeat_interleave(offsets.diff())])
        return keys[order], values[order]

    return partial(wb.sort_pairs, keys, values, offsets=offsets, **on), by_segment_and_key


def chained_argsorts(columns: Sequence[Any]) -> Any:
    order = columns[0].argsort(stable=True)
    for column in columns[1:]:
        order = order[column[order].argsort(stable=True)]
    return order


def _cubs(queue: Queue, operation: Any, inputs: list[Any]) -> list[_Call]:
    import torch

    keys = inputs[0]
    if operation.name == "topk":
        outputs = keys.new_empty(operation.k), keys.new_empty(operation.k, dtype=torch.int64)
        arrays, more = [keys, *outputs], [operation.k]
    else:
        outputs = torch.empty_like(keys), torch.empty_like(inputs[1])
        arrays = [keys, outputs[0], inputs[1], outputs[1]]
        more = [inputs[2].data_ptr(), len(inputs[2]) - 1]
    peer = CubPeer(family_program(operation), queue.backend.model.arch)
    addresses = [array.data_ptr() for array in arrays]
    runs = peer.launchers(cast(Any, queue), operation.length, *addresses, more=more)

    def call(run: Callable[[], object]) -> Sequence[Any]:
        run()
        return outputs

    return [partial(call, run) for run in runs]
