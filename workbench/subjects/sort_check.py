"""Checks a large sort where it lies, since NumPy would take a hundred times as long as the sort."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.operations import Operation
from workbench.operations.sort import Argsort, Sort, SortPairs, SortWithIndices
from workbench.runtime import Program, Queue
from workbench.subjects.verification import WrongAnswerError
from workbench.subjects.workload import NUMBERED_SIZES, Workload

_MOST_ON_HOST = 2**20


def suits(operation: Operation, workload: Workload) -> bool:
    """Generated keys, whose values if they have any are their own indices."""
    is_numbered = all(item.nbytes in NUMBERED_SIZES for item in operation.inputs[1:])
    is_large = workload.keys is None and workload.size > _MOST_ON_HOST
    is_plain = type(operation) in (Sort, Argsort, SortPairs, SortWithIndices)
    is_whole = operation.length == workload.size and not operation.offsets
    return is_plain and is_whole and is_numbered and is_large


def is_sorted(
    queue: Queue, dtype: np.dtype[Any], index_bytes: int, count: int, **arrays: int
) -> bool:
    """Whether `sorted` and `indices`, either of them null, are the stable sort of `input`."""
    program = Program.from_header(
        "harness/check_sort.cuh", Item=dtype, Index=np.dtype(f"u{index_bytes}")
    )
    kernel, findings = queue.backend.kernel(program, "check_sort"), np.zeros(2, np.uint64)
    address, blocks = queue.to_device(findings), 8 * queue.backend.model.sm_count
    queue.launch(kernel, blocks, 256, **arrays, count=count, findings=address)
    queue.download(findings, address)
    return not findings.any()


class DeviceCheck:
    def __init__(
        self, queue: Queue, operation: Operation, keys: int, outputs: Sequence[int]
    ) -> None:
        self._queue, self._operation, self._outputs, self._byte = queue, operation, outputs, 0x5A
        has_keys, has_indices = type(operation) is not Argsort, type(operation) is not Sort
        self._index_bytes = operation.outputs[-1].nbytes if has_indices else 4
        self._arrays = {
            "input": keys,
            "sorted": outputs[0] * has_keys,
            "indices": outputs[-1] * has_indices,
        }

    def poison(self) -> None:
        """With other bytes each time, since an item may happen to equal one poison."""
        self._byte ^= 0xFF
        for address, item in zip(self._outputs, self._operation.outputs, strict=True):
            self._queue.fill(address, self._byte, self._operation.length * item.nbytes)

    def check(self) -> None:
        dtype, count = self._operation.dtype, self._operation.length
        if not is_sorted(self._queue, dtype, self._index_bytes, count, **self._arrays):
            raise WrongAnswerError("the output is not the stable sort of the input")
