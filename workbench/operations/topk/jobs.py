"""The two ways to select a row's first k without sorting it."""

from functools import partial
from typing import Any

from workbench.hardware import GpuModel
from workbench.operations.item_types import is_floating
from workbench.operations.job import Job
from workbench.operations.sort.defaults import resident_blocks
from workbench.operations.sort.job import SortProblem, word_type
from workbench.operations.sort.order import key_order
from workbench.operations.topk.sampling import GROUPS, plan_block_sampling, plan_sampling
from workbench.policies import WARP_THREADS, SortPolicy
from workbench.runtime import Program, Queue, ceil_div

_MOST_LOADS = 16  # of a thread in one batch, as in BlockSelect
_OTHER_REGISTERS = 30  # that a thread needs beside those for its items
_SAMPLE_WARPS = 4  # of a block
# Enough ranges to fill the GPU, and for nearly all of them to be under half a tile.
_RANGES_PER_SM, _RANGES_PER_TILE = 2, 4


class SelectJob(Job):
    def __init__(self, problem: SortProblem, policy: SortPolicy, k: int) -> None:
        super().__init__(policy)
        self._problem, self._k = problem, k
        self._order = key_order(problem.dtype, descending=problem.descending, bits=None)._asdict()

    def _instantiate(self, header: str, **definitions: int) -> Program:
        return Program.from_header(
            header,
            Key=word_type(self._problem.key_bytes),
            Index=word_type(self._problem.index_bytes),
            FLOATING=is_floating(self._problem.dtype),
            Policy=self.policy,
            **definitions,
        )

    def _selection(self, keys: int, values: int, indices: int) -> dict[str, Any]:
        arrays = {"keys": keys, "values": values, "indices": indices}
        return {"order": self._order, "length": self._problem.length, "k": self._k, **arrays}


class RowSelectJob(SelectJob):
    """A block for each row. Its tile holds at least 1.5 k items."""

    main_kernel = "select_keys"

    def __init__(self, gpu: GpuModel, problem: SortProblem, policy: SortPolicy, k: int) -> None:
        super().__init__(problem, policy, k)
        held = policy.items_per_thread + 2  # A merge also holds the head of each of its runs.
        registers = held * problem.item_bytes // 4 + _OTHER_REGISTERS
        shared_bytes = policy.tile_items * problem.item_bytes
        resident = resident_blocks(gpu, policy.block_threads, registers, shared_bytes)
        self.program = self._instantiate("device/select/row_topk.cuh", BLOCKS=resident)
        self._sampling = plan_block_sampling(policy.block_threads, problem.length, k)._asdict()

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        shape = self._problem.rows, self.policy.block_threads
        job = self._selection(*arrays)
        self._launch(queue, "select_keys", shape, job=job, sampling=self._sampling)


class SampledSelectJob(SelectJob):
    """Many blocks filter each row by a sample's threshold, and several sort what passes."""

    main_kernel = "filter_keys"

    def __init__(self, gpu: GpuModel, problem: SortProblem, policy: SortPolicy, k: int) -> None:
        super().__init__(problem, policy, k)
        loads = min(policy.items_per_thread, _MOST_LOADS)
        registers = loads * max(problem.key_bytes // 4, 1) + _OTHER_REGISTERS
        resident = resident_blocks(gpu, policy.block_threads, registers, 0)
        self.program = self._instantiate(
            "device/select/sampled_topk.cuh", GROUPS=GROUPS, FILTER_BLOCKS=resident
        )
        self._sampling = sampling = plan_sampling(problem.rows, problem.length, k)
        batches = ceil_div(problem.length, policy.block_threads * loads)
        self._parts = min(max(gpu.sm_count * resident // problem.rows, 1), batches)
        filling = _RANGES_PER_SM * gpu.sm_count // problem.rows
        fitting = ceil_div(_RANGES_PER_TILE * sampling.expected, policy.tile_items)
        self._ranges = min(max(filling, fitting), sampling.splitter_count)

    def _lay_out_scratch(self) -> None:
        rows, size_of = self._problem.rows, self.module.size_of
        self._samples = self._reserve(rows * size_of("sample"))
        self._candidates = self._reserve(rows * self._sampling.capacity * size_of("candidate"))

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        rows, threads, sampling = self._problem.rows, self.policy.block_threads, self._sampling
        filter_ = {
            "samples": scratch + self._samples,
            "candidates": scratch + self._candidates,
            "group_size": sampling.group_size,
            "splitter_count": sampling.splitter_count,
            "capacity": sampling.capacity,
        }
        launch = partial(self._launch, queue, job=self._selection(*arrays), filter=filter_)
        launch("sample_keys", (rows * GROUPS // _SAMPLE_WARPS, _SAMPLE_WARPS * WARP_THREADS))
        launch("filter_keys", (rows * self._parts, threads), parts=self._parts)
        launch("select_candidates", (rows * self._ranges, threads), ranges=self._ranges)
