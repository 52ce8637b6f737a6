"""Plans and launches a device-wide scan."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from workbench.algorithms import CarryAlgorithm
from workbench.policies import ScanPolicy
from workbench.runtime import Backend, CppType, Program, Queue
from workbench.runtime.job import Job, ceil_div
from workbench.runtime.program import cpp_type
from workbench.scan.types import accumulator_type, identity

_SCALARS = {"bool": "wb::Truth", "float16": "wb::Float16", "bfloat16": "wb::BFloat16"}
_RUNNING_BLOCKS_PER_SM = 4


@dataclass(frozen=True)
class ScanProblem:
    dtype: np.dtype[Any]
    result_dtype: np.dtype[Any]
    count: int
    op: str = "sum"
    exclusive: bool = False


def _scalar(dtype: np.dtype[Any]) -> CppType:
    if dtype.kind in "mM":
        return CppType("wb::Time")
    return CppType(_SCALARS[dtype.name]) if dtype.name in _SCALARS else cpp_type(dtype)


class ScanJob(Job):
    """A scan that is ready to be queued, any number of times."""

    def __init__(self, backend: Backend, problem: ScanProblem, policy: ScanPolicy) -> None:
        super().__init__(backend, policy)
        self.problem = problem
        self.main_kernel = f"scan_{policy.carry_algorithm.name.lower()}"
        accumulator = accumulator_type(problem.result_dtype)
        self.program = Program.from_source(
            f"#include <device/scan/{self.main_kernel}.cuh>",
            "thread/operators.cuh",
            "thread/scalars.cuh",
            Policy=policy,
            Input=_scalar(problem.dtype),
            Accumulator=CppType("bool") if accumulator.kind == "b" else _scalar(accumulator),
            Output=_scalar(problem.result_dtype),
            Op=CppType(f"wb::{problem.op.title()}"),
            EXCLUSIVE=problem.exclusive,
        )
        self._identity = _bits(identity(problem.op, problem.result_dtype))
        self._looks_back = policy.carry_algorithm is CarryAlgorithm.LOOK_BACK
        self._blocks = tiles = ceil_div(problem.count, policy.tile_items)
        if self._looks_back:
            self.signatures = {self.main_kernel: "PPQQPP"}
            self._tickets = self._reserve(4)
            self._states = self._reserve(tiles * 8 * ceil_div(accumulator.itemsize, 4))
        else:
            self.signatures = {self.main_kernel: "PPQQQP"}
            block_tiles = ceil_div(tiles, backend.sm_count * _RUNNING_BLOCKS_PER_SM)
            self._blocks = ceil_div(tiles, block_tiles)
            self._block_items = block_tiles * policy.tile_items
            self._reserve(self._blocks * accumulator.itemsize)

    def enqueue(
        self, queue: Queue, source: int, target: int, scratch: int, initial: Any = None
    ) -> None:
        """`initial` is a scalar of the result's type; None is the operator's identity."""
        launch = self.load()[self.main_kernel], self._blocks, self.policy.block_threads
        count = self.problem.count
        start = self._identity if initial is None else _bits(initial)
        if self._looks_back:
            queue.fill(scratch, 0, self.scratch_bytes)
            tables = scratch + self._tickets, scratch + self._states
            queue.launch(*launch, source, target, count, start, *tables)
        else:
            queue.launch(*launch, source, 0, count, self._identity, self._block_items, scratch)
            queue.launch(*launch, source, target, count, start, self._block_items, scratch)


def _bits(scalar: Any) -> int:
    return int.from_bytes(np.asarray(scalar).tobytes(), "little")


def default_policy(problem: ScanProblem) -> ScanPolicy:
    """It depends on the types alone, so a float scan gives the same bits on every GPU."""
    wide = max(problem.dtype.itemsize, problem.result_dtype.itemsize) == 8
    return ScanPolicy(block_threads=128, items_per_thread=30 if wide else 60)


@lru_cache(maxsize=256)
def plan_scan(backend: Backend, problem: ScanProblem, policy: ScanPolicy | None = None) -> ScanJob:
    return ScanJob(backend, problem, policy or default_policy(problem))
