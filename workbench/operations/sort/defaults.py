"""The tile sizes and thresholds of SortStrategy.AUTO. They were tuned on an H100, and shrink to fit
the shared memory of other GPUs."""

import dataclasses
from math import inf, prod
from typing import NamedTuple

from workbench.algorithms import SortStrategy
from workbench.hardware import GpuModel, occupancy
from workbench.operations.sort.hybrid_shape import MOST_KEYS, finish_slot_bytes, partition_tile
from workbench.operations.sort.job import SortProblem
from workbench.operations.sort.schedule import RADIX
from workbench.operations.sort.short_rows import fewest_ranges
from workbench.policies import WARP_THREADS, Policy, SortPolicy
from workbench.runtime import ceil_div

_COMPARISONS_PER_SM = 2**19  # ALL_PAIRS takes as long over these as a onesweep's launches do
_ALL_PAIRS_TILE, _RANGES_TILE = (1024, 4), (512, 8)
_RANGES_KEYS_PER_PASS = 2**14  # RANGES reads so many in the time of a step that may be skipped
_TWOSWEEP_TABLES_BYTES = 4 << 10  # that it needs beside a onesweep's
_SMALL_SORT, _CACHED_SORT, _MIDDLE_SORT = 2**21, 2**23, 2**25  # items
# Up to 16 MB, by the bytes of an item. One program serves from 2^18 items to these.
_SHORT_PASS = {4: 2**22, 8: 2**21}
# A kernel that takes more than 196 KB leaves so little L1 that its loads slow down.
_MOST_SHARED_BYTES = 195 << 10
_SMALL_TABLES_BYTES = 3 << 10  # a pass's offsets, and the like

MERGE_TILES = (256, 17), (512, 17), (1024, 17)  # (threads, items per thread) of a block merge sort

# The host makes TWOSWEEP's two launches for every digit, even one that needs no pass. That pays for
# short keys, and for those whose digits all vary.
_SHORT_KEY_DIGITS = 2
_SHORT_KEY_TILES, _FLOAT_TILES = ((512, 4), (1024, 4), (1024, 8)), ((1024, 4),)

# A pass's (threads, items per thread) for sorts of up to so many items: small tiles give every SM
# one, and large tiles write long runs. They are keyed by the bytes of the wider of key and value,
# and by whether the sort is stable.
_PASS_TILES = {
    (4, False): {
        2**18: (256, 8),
        _SHORT_PASS[4]: (512, 16),
        _CACHED_SORT: (512, 20),
        _MIDDLE_SORT: (512, 30),
        inf: (512, 52),
    },
    (8, False): {
        2**18: (256, 8),
        _SHORT_PASS[8]: (512, 16),
        _MIDDLE_SORT: (256, 34),
        inf: (512, 34),
    },
    (4, True): {
        2**18: (256, 8),
        _SHORT_PASS[4]: (512, 16),
        _CACHED_SORT: (512, 19),
        _MIDDLE_SORT: (1024, 16),
        inf: (512, 42),
    },
    (8, True): {2**18: (256, 8), _SHORT_PASS[8]: (512, 16), inf: (512, 28)},
}
# Keys that are too skewed for buckets write long runs anyway, and gain more from having more warps.
_FALLBACK_TILES = {(4, False): (512, 30), (4, True): (1024, 15)}

# A segment's last tile is partial, and slow. So only a huge one, of more items than this, gets the
# large tiles of a whole sort.
HUGE_SEGMENT = 2**21
_LONG_SEGMENT_TILE = 512, 16


class RaggedPolicies(NamedTuple):
    short: SortPolicy  # a tile of the segments that fit in one
    long: SortPolicy  # the onesweep of those that do not
    huge: SortPolicy  # and that of the huge ones


class Histogram(NamedTuple):
    threads: int
    counter_bytes: int
    resident: int  # blocks on an SM


def resolve(gpu: GpuModel, problem: SortProblem, auto: SortPolicy) -> SortPolicy:
    """The strategy and tile that `auto` stands for. With HYBRID, the device still decides whether
    buckets are used."""
    if _suits_ranges(gpu, problem) and not _has_tile(auto):
        return _filled(auto, SortStrategy.RANGES, *_RANGES_TILE)
    if short := _short_row_policy(gpu, problem):
        policy = _filled(auto, short.strategy, short.block_threads, short.items_per_thread)
        if problem.length <= policy.tile_items:
            return policy
    if not _has_tile(auto) and (twosweep := _twosweep_policy(gpu, problem, auto)):
        return twosweep
    if _suits_buckets(problem):
        return _filled(auto, SortStrategy.HYBRID, *partition_tile(gpu, problem))
    policy = _filled(auto, SortStrategy.ONESWEEP, *_pass_tile(problem))
    return policy if auto.items_per_thread else _fit_pass(gpu, problem, policy)


def fallback(gpu: GpuModel, problem: SortProblem, auto: SortPolicy) -> SortPolicy:
    """The onesweep that follows a HYBRID that `auto` was resolved to."""
    tiles = _FALLBACK_TILES if problem.offset_bytes == 4 else {}  # Wide offsets would spill.
    threads, items = tiles.get((problem.widest_bytes, problem.stable)) or _pass_tile(problem)
    any_tile = dataclasses.replace(auto, block_threads=0, items_per_thread=0)
    return _fit_pass(gpu, problem, _filled(any_tile, SortStrategy.ONESWEEP, threads, items))


def ragged(gpu: GpuModel, problem: SortProblem, given: SortPolicy) -> RaggedPolicies:
    """`given` is for all the long segments if it is a ONESWEEP, and otherwise for the short."""
    auto = SortPolicy(strategy=SortStrategy.AUTO)
    if given.strategy is SortStrategy.ONESWEEP:
        return RaggedPolicies(_filled(auto, SortStrategy.BLOCK, *MERGE_TILES[0]), given, given)
    huge_tile = _pass_tile(problem) if problem.length > HUGE_SEGMENT else _LONG_SEGMENT_TILE
    long, huge = (
        _fit_pass(gpu, problem, _filled(auto, SortStrategy.ONESWEEP, *tile))
        for tile in (_LONG_SEGMENT_TILE, huge_tile)
    )
    return RaggedPolicies(_filled(given, SortStrategy.BLOCK, *MERGE_TILES[0]), long, huge)


def _has_tile(auto: SortPolicy) -> bool:
    return bool(auto.block_threads or auto.items_per_thread)


def _pass_tile(problem: SortProblem) -> tuple[int, int]:
    tiles = _PASS_TILES[problem.widest_bytes, problem.stable]
    threads, items = tiles[min(most for most in tiles if problem.rows * problem.length <= most)]
    is_widest = problem.offset_bytes == problem.carried_bytes == 8  # It would spill registers.
    return threads, items - 4 * is_widest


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
    item_registers = policy.items_per_thread * problem.widest_bytes // 4
    shared_bytes = _pass_shared_bytes(problem, policy)
    return resident_blocks(gpu, policy.block_threads, max(item_registers + 24, 64), shared_bytes)


def histogram(gpu: GpuModel, problem: SortProblem) -> Histogram:
    if problem.length <= _SHORT_PASS[problem.widest_bytes]:
        # Clearing and adding up more counters would take longer than they save.
        return Histogram(512, 16 << 10, 2)
    return Histogram(1024, 128 << 10 if gpu.max_shared_bytes > 140 << 10 else 32 << 10, 1)


def resident_finish_blocks(gpu: GpuModel, problem: SortProblem, finish: Policy) -> int:
    registers = finish.items_per_thread * problem.item_bytes // 4 + 24
    shared_bytes = finish.tile_items * finish_slot_bytes(problem)
    return resident_blocks(gpu, finish.block_threads, registers, shared_bytes)


def resident_segment_blocks(gpu: GpuModel, problem: SortProblem, tile: Policy) -> int:
    item_bytes = max(4, problem.key_bytes) + max(4, problem.value_bytes)
    registers = tile.items_per_thread * item_bytes // 4 + (40 if problem.ties else 28)
    return resident_blocks(gpu, tile.block_threads, registers, tile.tile_items * item_bytes)


def _varies_in_every_digit(problem: SortProblem) -> bool:
    """As far as its type tells. Integers are often small, and float64 often holds narrower data."""
    return problem.dtype.name == "float32"


def _suits_ranges(gpu: GpuModel, problem: SortProblem) -> bool:
    """For rows too long for ALL_PAIRS. Each of its blocks should have an SM to itself."""
    blocks = problem.rows * fewest_ranges(problem, prod(_RANGES_TILE))
    passes = len(problem.digits) * (2 if _varies_in_every_digit(problem) else 1)
    is_short = problem.length <= passes * _RANGES_KEYS_PER_PASS
    return problem.length > prod(_ALL_PAIRS_TILE) and is_short and blocks <= gpu.sm_count


def _twosweep_policy(gpu: GpuModel, problem: SortProblem, auto: SortPolicy) -> SortPolicy | None:
    """With the smallest tile that gives each block an SM to itself, if one does."""
    is_short = len(problem.digits) <= _SHORT_KEY_DIGITS
    if not is_short and not _varies_in_every_digit(problem):
        return None
    for tile in _SHORT_KEY_TILES if is_short else _FLOAT_TILES:
        policy = _filled(auto, SortStrategy.TWOSWEEP, *tile)
        blocks = problem.rows * ceil_div(problem.length, policy.tile_items)
        fits = _pass_shared_bytes(problem, policy) + _TWOSWEEP_TABLES_BYTES <= gpu.max_shared_bytes
        if blocks <= gpu.sm_count and fits:
            return policy
    return None


def _suits_buckets(problem: SortProblem) -> bool:
    """Two digits take no more passes than the sample sort makes. Four still take less time than
    its ten launches, while the keys stay in L2."""
    begin, end = problem.bits or (0, 8 * problem.key_bytes)
    fewest = _SMALL_SORT if end - begin > 32 else _CACHED_SORT
    return problem.rows == 1 and end - begin > 16 and fewest < problem.length <= MOST_KEYS


def _short_row_policy(gpu: GpuModel, problem: SortProblem) -> SortPolicy | None:
    """The smallest tile that holds a row, if one does."""
    comparisons = problem.rows * problem.length**2
    is_few = comparisons <= gpu.sm_count * _COMPARISONS_PER_SM
    if is_few and problem.rows < problem.length <= prod(_ALL_PAIRS_TILE):
        return _filled(
            SortPolicy(strategy=SortStrategy.AUTO), SortStrategy.ALL_PAIRS, *_ALL_PAIRS_TILE
        )
    if problem.rows == 1 and problem.length > 4096:  # One block would take longer than many.
        return None
    slot_bytes = max(problem.item_bytes, problem.carried_bytes)
    for threads, items in MERGE_TILES:
        registers = threads * (items * problem.item_bytes // 4 + 24)
        fits_registers = registers <= gpu.registers_per_sm
        fits_shared = (threads * items + 2) * slot_bytes <= gpu.max_shared_bytes
        if problem.length <= threads * items and fits_registers and fits_shared:
            return SortPolicy(
                strategy=SortStrategy.BLOCK, block_threads=threads, items_per_thread=items
            )
    return None


def _pass_shared_bytes(problem: SortProblem, policy: SortPolicy) -> int:
    item_bytes = max(problem.key_bytes, problem.carried_bytes) + 4 * problem.stable
    counter_bytes = 4 * RADIX * (policy.block_threads // WARP_THREADS)
    return policy.tile_items * 33 // 32 * item_bytes + counter_bytes + _SMALL_TABLES_BYTES


def resident_blocks(gpu: GpuModel, threads: int, registers: int, shared_bytes: int) -> int:
    fit = occupancy(
        threads=threads, registers=min(registers, 255), shared_bytes=shared_bytes, gpu=gpu
    )
    return min(max(1, fit.blocks_per_sm), 8)
