"""The tile sizes and thresholds of SortStrategy.AUTO. They were tuned on an H100, and shrink to fit
the shared memory of other GPUs."""

import dataclasses
from math import inf
from typing import NamedTuple

from workbench.algorithms import SortStrategy
from workbench.hardware import GpuModel, occupancy
from workbench.operations.sort.job import SortProblem
from workbench.operations.sort.schedule import RADIX
from workbench.policies import WARP_THREADS, Policy, SortPolicy
from workbench.runtime import ceil_div

_COMPARISONS_PER_SM = 2**19  # ALL_PAIRS takes as long over these as a onesweep's launches do
_SMALL_SORT, _MIDDLE_SORT = 2**21, 2**25  # items
# A kernel that takes more than 196 KB leaves so little L1 that its loads slow down.
_MOST_SHARED_BYTES = 195 << 10
_SMALL_TABLES_BYTES = 8 << 10  # the bucket map's curves, and the like

# A pass's (threads, items per thread) for sorts of up to so many items: small tiles give every SM
# one, and large tiles write long runs. They are keyed by the bytes of the wider of key and value,
# and by whether the sort is stable.
_PASS_TILES = {
    (4, False): {2**18: (256, 8), _SMALL_SORT: (512, 16), _MIDDLE_SORT: (512, 30), inf: (512, 52)},
    (8, False): {2**18: (256, 8), _SMALL_SORT: (512, 16), _MIDDLE_SORT: (256, 34), inf: (512, 34)},
    (4, True): {2**18: (256, 8), _SMALL_SORT: (512, 16), _MIDDLE_SORT: (1024, 16), inf: (512, 42)},
    (8, True): {2**18: (256, 8), _SMALL_SORT: (512, 16), inf: (512, 28)},
}
# Keys that are too skewed for buckets write long runs anyway, and gain more from having more warps.
_FALLBACK_TILES = {(4, False): (512, 30), (4, True): (1024, 16)}
_FINISH_TILE = 384, 15
# Items of one word leave room for two blocks on an SM, which hide each other's barriers.
_LARGE_FINISH_TILE, _ONE_WORD_LARGE_FINISH_TILE = (1024, 15), (768, 15)


class Histogram(NamedTuple):
    threads: int
    counter_bytes: int
    resident: int  # blocks on an SM


class Census(NamedTuple):
    """How count_buckets shares out its memory."""

    histogram_bytes: int
    counters: int


class Buckets(NamedTuple):
    number: int
    digits: int
    linear_cost: int  # see BucketChoice in cuda_src/device/sort/hybrid/sample.cuh
    curved_cost: int
    sample: Policy
    finish: Policy
    large_finish: Policy


def resolve(gpu: GpuModel, problem: SortProblem, auto: SortPolicy) -> SortPolicy:
    """The strategy and tile that `auto` stands for. With HYBRID, the device still decides whether
    buckets are used."""
    if short := _short_row_policy(gpu, problem):
        policy = _filled(auto, short.strategy, short.block_threads, short.items_per_thread)
        if problem.length <= policy.tile_items:
            return policy
    tiles = _PASS_TILES[_widest_bytes(problem), problem.stable]
    tile = tiles[min(most for most in tiles if problem.rows * problem.length <= most)]
    strategy = SortStrategy.HYBRID if _suits_buckets(gpu, problem) else SortStrategy.ONESWEEP
    policy = _filled(auto, strategy, *tile)
    return policy if auto.items_per_thread else _fit_pass(gpu, problem, policy)


def fallback(
    gpu: GpuModel, problem: SortProblem, auto: SortPolicy, hybrid: SortPolicy
) -> SortPolicy:
    """The onesweep that follows `hybrid`, which `auto` was resolved to."""
    own = hybrid.block_threads, hybrid.items_per_thread
    tile = _FALLBACK_TILES.get((_widest_bytes(problem), problem.stable), own)
    policy = _filled(auto, SortStrategy.ONESWEEP, *tile)
    return policy if auto.items_per_thread else _fit_pass(gpu, problem, policy)


def _filled(auto: SortPolicy, strategy: SortStrategy, threads: int, items: int) -> SortPolicy:
    """With these threads and items where `auto` leaves them open."""
    threads, items = auto.block_threads or threads, auto.items_per_thread or items
    return dataclasses.replace(
        auto, strategy=strategy, block_threads=threads, items_per_thread=items
    )


def _fit_pass(gpu: GpuModel, problem: SortProblem, policy: SortPolicy) -> SortPolicy:
    while _pass_shared_bytes(problem, policy) > min(gpu.max_shared_bytes, _MOST_SHARED_BYTES):
        policy = dataclasses.replace(policy, items_per_thread=policy.items_per_thread - 2)
    return policy


def resident_pass_blocks(gpu: GpuModel, problem: SortProblem, policy: SortPolicy) -> int:
    item_registers = policy.items_per_thread * _widest_bytes(problem) // 4
    shared_bytes = _pass_shared_bytes(problem, policy)
    return _resident(gpu, policy.block_threads, max(item_registers + 24, 48), shared_bytes)


def histogram(gpu: GpuModel, problem: SortProblem) -> Histogram:
    if problem.length <= _SMALL_SORT:  # Clearing and adding up many counters would take longer.
        return Histogram(512, 16 << 10, 2)
    return Histogram(1024, 128 << 10 if gpu.max_shared_bytes > 140 << 10 else 32 << 10, 1)


def census(gpu: GpuModel, problem: SortProblem) -> Census:
    kernel = histogram(gpu, problem)
    histogram_bytes = kernel.counter_bytes // 4
    room = min(gpu.max_shared_bytes, _MOST_SHARED_BYTES) // kernel.resident
    return Census(histogram_bytes, (room - histogram_bytes - _SMALL_TABLES_BYTES) // 4)


def buckets(gpu: GpuModel, problem: SortProblem) -> Buckets:
    large_tile = _LARGE_FINISH_TILE if _item_bytes(problem) > 4 else _ONE_WORD_LARGE_FINISH_TILE
    finish, large = (_fit_finish(gpu, problem, *tile) for tile in (_FINISH_TILE, large_tile))

    # Buckets are two thirds full, or up to seven eighths if that saves a pass.
    count = ceil_div(3 * problem.length, 2 * finish.tile_items)
    digits = next(n for n in (1, 2, 3, 4) if 8 * problem.length <= 7 * finish.tile_items * RADIX**n)
    count = min(count, RADIX**digits)
    sample = Policy(
        block_threads=1024 if gpu.max_shared_bytes >= 64 << 10 else 512,
        items_per_thread=15 if problem.length >= 2**26 and gpu.max_shared_bytes > 100 << 10 else 5,
    )
    if problem.stable:
        costs = 16 * digits + 15, 17 * digits + 19
    else:
        costs = 17 * digits + 22, 21 * digits + 26
    return Buckets(count, digits, *costs, sample, finish, large)


def resident_finish_blocks(gpu: GpuModel, problem: SortProblem, finish: Policy) -> int:
    registers = finish.items_per_thread * _item_bytes(problem) // 4 + 24
    shared_bytes = finish.tile_items * _finish_slot_bytes(problem)
    return _resident(gpu, finish.block_threads, registers, shared_bytes)


def _fit_finish(gpu: GpuModel, problem: SortProblem, threads: int, items: int) -> Policy:
    while threads * items * _finish_slot_bytes(problem) + 1024 > gpu.max_shared_bytes:
        threads -= WARP_THREADS
    return Policy(block_threads=threads, items_per_thread=items)


def _finish_slot_bytes(problem: SortProblem) -> int:
    """A word in the tile, and beside it either its share of the bins or a staged item."""
    return 4 + (_widest_bytes(problem) if _item_bytes(problem) > 4 else 2)


def _suits_buckets(gpu: GpuModel, problem: SortProblem) -> bool:
    if problem.rows > 1 or problem.length <= (
        _SMALL_SORT if problem.key_bytes == 8 else _MIDDLE_SORT
    ):
        return False
    return buckets(gpu, problem).linear_cost < 16 * problem.key_bytes


def _short_row_policy(gpu: GpuModel, problem: SortProblem) -> SortPolicy | None:
    """The smallest tile that holds a row, if one does."""
    comparisons = problem.rows * problem.length**2
    if comparisons <= gpu.sm_count * _COMPARISONS_PER_SM and problem.length > problem.rows:
        items = 4 if problem.length <= 4096 else 8
        if problem.length <= 1024 * items and 1024 * (8 * items + 4) <= gpu.max_shared_bytes:
            return SortPolicy(
                strategy=SortStrategy.ALL_PAIRS, block_threads=1024, items_per_thread=items
            )
    if problem.rows == 1 and problem.length > 4096:  # One block would take longer than many.
        return None
    tiles = [(256, 17), (512, 17), (1024, 17)]
    slot_bytes = max(_item_bytes(problem), problem.carried_bytes)
    for threads, items in tiles:
        registers = threads * (items * _item_bytes(problem) // 4 + 24)
        fits_registers = registers <= gpu.registers_per_sm
        fits_shared = (threads * items + 2) * slot_bytes <= gpu.max_shared_bytes
        if problem.length <= threads * items and fits_registers and fits_shared:
            return SortPolicy(
                strategy=SortStrategy.BLOCK, block_threads=threads, items_per_thread=items
            )
    return None


def _widest_bytes(problem: SortProblem) -> int:
    return max(4, problem.key_bytes, problem.carried_bytes)


def _item_bytes(problem: SortProblem) -> int:
    """The size of a SortItem."""
    return max(4, problem.key_bytes) + 4 * problem.stable


def _pass_shared_bytes(problem: SortProblem, policy: SortPolicy) -> int:
    tag_bytes = 4 if problem.stable else 2 * (policy.strategy is SortStrategy.HYBRID)
    item_bytes = max(problem.key_bytes, problem.carried_bytes) + tag_bytes
    counter_bytes = 4 * RADIX * (policy.block_threads // WARP_THREADS)
    return policy.tile_items * item_bytes + counter_bytes + _SMALL_TABLES_BYTES


def _resident(gpu: GpuModel, threads: int, registers: int, shared_bytes: int) -> int:
    fit = occupancy(
        threads=threads, registers=min(registers, 255), shared_bytes=shared_bytes, gpu=gpu
    )
    return min(max(1, fit.blocks_per_sm), 8)
