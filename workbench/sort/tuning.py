"""The tile sizes and thresholds of the default sort. They were tuned on an H100, and shrink to fit
the shared memory of other GPUs."""

import dataclasses
from typing import NamedTuple

from workbench.algorithms import SortStrategy
from workbench.policies import WARP_THREADS, Policy, SortPolicy
from workbench.runtime import Backend
from workbench.runtime.job import ceil_div
from workbench.sort.job import SortProblem
from workbench.sort.schedule import RADIX

_REGISTERS_PER_SM = 65_536
_SMALL_SORT = 2**21  # items; up to here, tiles are small so that every SM has one
_TINY_SORT = 2**18
_COMPARISONS_PER_SM = (
    2**19
)  # ALL_PAIRS takes about as long over this many as a onesweep's launches do

# (threads, items per thread) of a pass, by the bytes of the wider of key and value, and whether
# the pass tracks where its items came from.
_PASS_TILES = {
    (4, False): (512, 60),
    (8, False): (512, 36),
    (4, True): (512, 44),
    (8, True): (512, 28),
}
# The same for the finish, by the bytes of an item in shared memory.
_FINISH_TILES = {4: (384, 15), 8: (384, 15), 12: (384, 15)}


class Histogram(NamedTuple):
    threads: int
    counter_bytes: int
    resident: int  # blocks on an SM


class Buckets(NamedTuple):
    count: int
    digits: int
    linear_cost: int  # see BucketTerms in cuda_src/agent/sample.cuh
    curved_cost: int
    sample: Policy
    finish: Policy
    resident: int  # blocks of the finish on an SM


def default_policy(backend: Backend, problem: SortProblem) -> SortPolicy:
    """With HYBRID, a sample still decides whether buckets are used."""
    if short := _short_row_policy(backend, problem):
        return short
    threads, items = _PASS_TILES[_widest_bytes(problem), problem.stable]
    total = problem.rows * problem.length
    if total <= _TINY_SORT:
        threads, items = 256, 8
    elif total <= _SMALL_SORT:
        threads, items = 512, min(items, 16)
    policy = SortPolicy(block_threads=threads, items_per_thread=items)
    while _pass_shared_bytes(problem, policy) > backend.max_shared_bytes:
        policy = dataclasses.replace(policy, items_per_thread=policy.items_per_thread - 2)
    if _suits_buckets(backend, problem):
        return dataclasses.replace(policy, strategy=SortStrategy.HYBRID)
    return policy


def resident_pass_blocks(backend: Backend, problem: SortProblem, policy: Policy) -> int:
    item_registers = policy.items_per_thread * _widest_bytes(problem) // 4
    shared_bytes = _pass_shared_bytes(problem, policy)
    return _resident(backend, policy.block_threads, item_registers + 24, shared_bytes)


def histogram(backend: Backend, problem: SortProblem) -> Histogram:
    if problem.length <= _SMALL_SORT:  # Clearing and adding up many counters would take longer.
        return Histogram(512, 16 << 10, 2)
    return Histogram(1024, 128 << 10 if backend.max_shared_bytes > 140 << 10 else 32 << 10, 1)


def buckets(backend: Backend, problem: SortProblem) -> Buckets:
    item_bytes = _item_bytes(problem)
    threads, items = _FINISH_TILES[item_bytes]
    slot_bytes = max(item_bytes + 2, problem.carried_bytes)  # with its share of the bins
    while threads * items * slot_bytes + 1024 > backend.max_shared_bytes:
        threads -= WARP_THREADS
    finish = Policy(block_threads=threads, items_per_thread=items)
    resident = _resident(
        backend, threads, items * item_bytes // 4 + 24, finish.tile_items * slot_bytes
    )

    # Buckets are two thirds full, or up to seven eighths if that saves a pass.
    count = ceil_div(3 * problem.length, 2 * finish.tile_items)
    digits = next(n for n in (1, 2, 3, 4) if 8 * problem.length <= 7 * finish.tile_items * RADIX**n)
    count = min(count, RADIX**digits)
    sample = Policy(
        block_threads=1024,
        items_per_thread=15
        if problem.length >= 2**26 and backend.max_shared_bytes > 100 << 10
        else 5,
    )
    return Buckets(count, digits, 16 * digits + 20, 19 * digits + 22, sample, finish, resident)


def _suits_buckets(backend: Backend, problem: SortProblem) -> bool:
    if problem.rows > 1 or problem.length < (2**21 if problem.key_bytes == 8 else 2**25):
        return False
    return buckets(backend, problem).linear_cost < 16 * problem.key_bytes


def _short_row_policy(backend: Backend, problem: SortProblem) -> SortPolicy | None:
    """The smallest tile that holds a row, if one does."""
    comparisons = problem.rows * problem.length**2
    if comparisons <= backend.sm_count * _COMPARISONS_PER_SM and problem.length > problem.rows:
        items = 4 if problem.length <= 4096 else 8
        if problem.length <= 1024 * items and 1024 * (8 * items + 4) <= backend.max_shared_bytes:
            return SortPolicy(
                strategy=SortStrategy.ALL_PAIRS, block_threads=1024, items_per_thread=items
            )
    if problem.rows == 1 and problem.length > 4096:  # One block would take longer than many.
        return None
    tiles = [(256, 17), (512, 17), (1024, 17)]
    slot_bytes = max(_item_bytes(problem), problem.carried_bytes)
    for threads, items in tiles:
        fits_registers = threads * (items * _item_bytes(problem) // 4 + 24) <= _REGISTERS_PER_SM
        fits_shared = (threads * items + 2) * slot_bytes <= backend.max_shared_bytes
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


def _pass_shared_bytes(problem: SortProblem, policy: Policy) -> int:
    item_bytes = max(problem.key_bytes, problem.carried_bytes) + 2 * problem.stable
    counter_bytes = 4 * RADIX * (policy.block_threads // WARP_THREADS)
    return policy.tile_items * item_bytes + counter_bytes + (8 << 10)


def _resident(backend: Backend, threads: int, registers: int, shared_bytes: int) -> int:
    by_registers = _REGISTERS_PER_SM // (threads * 8 * ceil_div(max(registers, 48), 8))
    return max(1, min(by_registers, backend.max_shared_bytes // shared_bytes, 8))
