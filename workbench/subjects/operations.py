"""An operation as something to sweep. It runs the very job that a script's call would."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.operations import Item, Operation
from workbench.operations.call import loaded_job
from workbench.operations.item_types import is_number
from workbench.operations.offsets import Offsets
from workbench.operations.scan import InclusiveScan
from workbench.operations.sort import Sort
from workbench.policies import DownsweepPolicy, Policy, SortPolicy
from workbench.runtime import Queue, ceil_div
from workbench.subjects import sort_check
from workbench.subjects.base import FLOATS, INTEGERS, Build, Primitive, Trial
from workbench.subjects.block_rank import require_counters_fit
from workbench.subjects.guards import Guards
from workbench.subjects.segments import positive, segment_offsets
from workbench.subjects.verification import fetch, poison, require_same
from workbench.subjects.workload import Input, Workload

_USUAL_WORKLOAD = Workload(np.dtype(np.uint32), 2**24)
_DEFAULT_K = 8


class OperationSubject(Primitive[Policy]):
    dtypes = (*INTEGERS, *FLOATS)

    def __init__(
        self, kind: type[Operation], name: str | None = None, default: Policy | None = None
    ) -> None:
        """By default its policy is the one that a call would use."""
        self.kind, self.name = kind, name or kind.name
        self.takes_values = len(kind.input_names) > 1
        self.axes = {"value_dtype": self.dtypes, **kind.axes} if self.takes_values else kind.axes
        self.shape_axes = kind.shape_axes
        self._follows_calls = default is None
        self.default = default or self.operation(_USUAL_WORKLOAD).default_policy()

    def operation(self, workload: Workload) -> Operation:
        """The workload's items are cut into any rows or columns that it asks for."""
        options = {name: value for name, value in workload.options if value != "default"}
        for name in "value_dtype", "caller", "axis":  # The last two are a whole call's.
            options.pop(name, None)
        if "row_length" in options and "segments" in options:
            raise ValueError("give row_length or segments, but not both")
        columns = positive("columns", options.pop("columns", 2 if "columns" in self.axes else 1))
        length = positive("row_length", options.pop("row_length", workload.size // columns or 1))
        if "k" in self.axes:
            options["k"] = positive("k", options.get("k", min(_DEFAULT_K, length)))
        if not (rows := workload.size // columns // length):
            raise ValueError(f"size is {workload.size:,}, too few for {columns} x {length:,} items")
        if "segments" in options:
            offsets = segment_offsets(str(options.pop("segments")), length)
            options["offsets"] = Offsets(offsets.size)
        inputs = (
            *[Item(workload.dtype)] * columns,
            *[Item(workload.value_dtype)] * self.takes_values,
        )
        return self.kind(inputs=inputs, rows=rows, length=length, **options)

    def completed(self, workload: Workload) -> Workload:
        values = {**dict(workload.options), **self.operation(workload).axis_values}
        values["value_dtype"] = workload.value_dtype.name
        given = [(name, value) for name, value in workload.options if value != "default"]
        shape = [(name, value) for name, value in given if name in self.shape_axes]
        own = [(name, values[name]) for name in self.axes]
        return dataclasses.replace(workload, options=(*own, *shape))

    def small(self, policy: Policy, workload: Workload) -> Workload:
        """Two tiles of each column, or more if fewer would run other kernels."""
        operation, options = self.operation(workload), dict(workload.options)
        count = max(2 * policy.tile_items, operation.shortest_row(policy))
        if operation.length > count and "row_length" in options:
            options["row_length"] = count
        small = workload.at_most(count * options.get("columns", 1))
        return dataclasses.replace(small, options=tuple(options.items()))

    def settings(self, given: Mapping[str, Any], workload: Workload) -> dict[str, Any]:
        default = self.operation(workload).default_policy() if self._follows_calls else self.default
        if isinstance(default, SortPolicy):  # A tile of 0 is the strategy's own default.
            default = SortPolicy(strategy=given.get("strategy", default.strategy))
            given = {name: value for name, value in given.items() if value != 0}
        return {**vars(default), **given}

    def takes_keys(self, dtype: np.dtype[Any]) -> bool:
        return is_number(dtype)

    def build(self, policy: Policy, workload: Workload, gpu: GpuModel) -> Build:
        job = self.operation(workload).plan(gpu, policy)
        return Build(job.program, job.main_kernel, job.policy, other_programs=(*job.programs[1:],))

    def bytes_moved(self, policy: Policy, operation: Operation) -> int:
        return operation.bytes_moved

    def trial(self, queue: Queue, policy: Policy, source: Input) -> Trial:
        job = loaded_job(queue.backend, self.operation(source.workload), policy)
        guards = Guards(queue)
        scratch = guards.allocate("the scratch", job.scratch_bytes)
        inputs, outputs = self.arrays(guards, source)
        run = partial(job.enqueue, queue, scratch, *inputs, *outputs)
        trial = self.trial_of([run], guards, outputs, policy, source)

        def verify() -> None:
            queue.fill(scratch, 0xA5, job.scratch_bytes)  # It may hold an earlier row's answer.
            trial.verify()

        resources = job.module.kernel(job.main_kernel).resources
        return dataclasses.replace(trial, verify=verify, resources=resources)

    def arrays(self, guards: Guards, source: Input) -> tuple[list[int], list[int]]:
        """The addresses of the inputs and any offsets, and of new outputs."""
        operation = self.operation(source.workload)
        nbytes = operation.length * operation.dtype.itemsize
        columns = len(operation.inputs) - self.takes_values
        inputs = [source.address + column * nbytes for column in range(columns)]
        inputs += [source.values_address] if self.takes_values else []
        inputs += map(guards.queue.to_device, _offsets(source.workload, operation))
        sizes = zip(operation.output_lengths, operation.outputs, strict=True)
        return inputs, [
            guards.allocate("the output", operation.rows * n * item.nbytes) for n, item in sizes
        ]

    def _host_inputs(self, source: Input) -> list[NDArray[Any]]:
        operation = self.operation(source.workload)
        shape = len(operation.inputs) - self.takes_values, operation.rows, operation.length
        inputs = list(source.host[: prod(shape)].reshape(shape))
        if self.takes_values:
            inputs.append(source.host_values[: prod(shape)].reshape(shape[1:]))
        return inputs + _offsets(source.workload, operation)

    def trial_of(
        self,
        runs: Sequence[Callable[[], object]],
        guards: Guards,
        outputs: Sequence[int],
        policy: Policy,
        source: Input,
        expected: Callable[[Input], Sequence[NDArray[Any]]] | None = None,
    ) -> Trial:
        """Each of the `runs` is a way to fill the `outputs`."""
        queue, operation = guards.queue, self.operation(source.workload)
        checker: sort_check.DeviceCheck | _HostCheck
        if sort_check.suits(operation, source.workload):
            checker = sort_check.DeviceCheck(queue, operation, source.address, outputs)
        else:
            tolerance = operation.tolerance(policy, *self._host_inputs(source))
            checker = _HostCheck(queue, outputs, (expected or self.expected)(source), tolerance)

        def check() -> None:
            guards.check()
            checker.check()

        def verify() -> None:
            for run in runs:
                guards.arm()
                checker.poison()
                run()
                check()

        moved = self.bytes_moved(policy, operation)
        items = operation.rows * operation.length
        trial = Trial(runs[0], verify, check, items, moved, None, other_runs=runs[1:])
        return dataclasses.replace(trial, passes=moved / operation.bytes_moved)

    def expected(self, source: Input) -> Sequence[NDArray[Any]]:
        def compute() -> Sequence[NDArray[Any]]:
            first, *more = self.operation(source.workload).expected(*self._host_inputs(source))
            # Values keep every bit.
            return first, *(np.ascontiguousarray(each).view(np.uint8) for each in more)

        return source.reference((self.kind, source.workload.options), compute)


def _offsets(workload: Workload, operation: Operation) -> list[NDArray[Any]]:
    segments = dict(workload.options).get("segments")
    return [segment_offsets(segments, operation.length)] if operation.offsets else []


@dataclasses.dataclass
class _HostCheck:
    queue: Queue
    outputs: Sequence[int]
    expected: Sequence[NDArray[Any]]
    tolerance: NDArray[Any] | None

    def poison(self) -> None:
        for address, array in zip(self.outputs, self.expected, strict=True):
            poison(self.queue, address, array)

    def check(self) -> None:
        for index, (address, array) in enumerate(zip(self.outputs, self.expected, strict=True)):
            tolerance = None if index else self.tolerance
            require_same(fetch(self.queue, address, array), array, tolerance=tolerance)


class Downsweep(OperationSubject):
    """A sort of keys in passes of an upsweep, a scan and the downsweep under test."""

    def __init__(self) -> None:
        super().__init__(Sort, "downsweep", DownsweepPolicy())
        self.shape_axes = ()

    def build(self, policy: Any, workload: Workload, gpu: GpuModel) -> Build:
        require_counters_fit(policy, gpu)
        return super().build(policy, workload, gpu)

    def bytes_moved(self, policy: Any, operation: Operation) -> int:
        """Each pass reads the keys twice and writes them once."""
        passes = ceil_div(8 * operation.dtype.itemsize, policy.radix_bits)
        return 3 * operation.length * operation.dtype.itemsize * passes


class PlainSum(OperationSubject):
    """An inclusive sum in the items' own type, as CUB's scan is usually measured."""

    def __init__(self, default: Policy) -> None:
        super().__init__(InclusiveScan, "scan", default)
        self.axes, self.shape_axes = {}, ()

    def takes_keys(self, dtype: np.dtype[Any]) -> bool:
        return dtype.name in self.dtypes

    def operation(self, workload: Workload) -> Operation:
        inputs = (Item(workload.dtype),)
        return InclusiveScan(inputs=inputs, length=workload.size, result_dtype=workload.dtype)
