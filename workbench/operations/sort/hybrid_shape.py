"""The sample sort's levels, bins, pages and tiles for one problem on one GPU.

They were tuned on an H100, and shrink to fit the shared memory of other GPUs.
"""

from math import ceil
from typing import NamedTuple

from workbench.hardware import GpuModel
from workbench.operations.sort.job import SortProblem
from workbench.policies import WARP_THREADS, Policy
from workbench.runtime import ceil_div

MOST_KEYS = 2**33  # The listing counts pages in 28 bits.
_RING_BYTES = 160 << 10  # More would leave so little L1 that the loads slow down.
_MOST_BINS = 256
_MOST_BLOCKS = 511  # The listing has a thread for each, and one more.
# For each bin. Few do where a later level has bins to spare, and can make up for uneven buckets.
_FEW_SAMPLES, _MANY_SAMPLES = 12, 24
_PAGE_SIZES, _LEAST_PAGE = (256, 128), 64
# Of a copy, for the room that partial pages may take, by the bytes of an offset: wide ones make the
# other tables larger.
_SPARE_SHARES = {4: 0.162, 8: 0.09}
_SAMPLE_THREADS = 512
_FINISH_TILE = 384, 15
# Fewer keys make wider buckets. A smaller tile leaves a proxy more bits to tell their keys apart.
_SMALL_SORT, _SMALL_SORT_FINISH_TILE = 3 << 23, (256, 15)
# Items of one word leave room for two blocks on an SM, which hide each other's barriers.
_LARGE_FINISH_TILE, _NARROW_LARGE_FINISH_TILE = (1024, 15), (768, 15)
_WIDE_LARGE_FINISH_TILE = 896, 15  # Items of three words need 72 registers.


class Level(NamedTuple):
    segments: int
    max_bins: int
    bucket_items: int  # the size to aim for
    oversampling: int  # the fewest samples for each bin

    @property
    def spare_pages(self) -> int:
        """Those that a task may write beyond as many as it reads: a partial one for each bin,
        and two that keep its writes behind its reads if it sorts an unaligned array in place."""
        return self.max_bins + 2


class HybridShape(NamedTuple):
    levels: tuple[Level, ...]
    blocks: int  # of the partition
    max_bins: int
    ring_items: int
    line: int
    page: int
    sample: Policy
    finish: Policy
    large_finish: Policy


def partition_tile(gpu: GpuModel, problem: SortProblem) -> tuple[int, int]:
    """The default threads and items of each, for a tile of about a quarter of the rings."""
    item_bytes = problem.key_bytes + problem.carried_bytes
    threads, items = 512, {4: 16, 8: 12}.get(item_bytes, 8)
    if item_bytes == 4 and not problem.stable:  # These leave registers for twice the warps.
        threads, items = 1024, 8
    elif item_bytes == 16 and problem.offset_bytes == 8:  # These have none to spare.
        items = 6
    return threads, items if gpu.max_shared_bytes > _RING_BYTES else items // 2


def hybrid_shape(gpu: GpuModel, problem: SortProblem, partition: Policy) -> HybridShape:
    count, (finish, large) = problem.length, _finishes(gpu, problem)
    most_bins = _MOST_BINS if gpu.max_shared_bytes > 64 << 10 else _MOST_BINS // 2
    levels = _levels(count, finish.tile_items, most_bins)
    max_bins = max(64, _power_above(max(level.max_bins for level in levels)))

    # Every block leaves a partial page in each bin. With one level, a bucket has them all.
    most_blocks = _MOST_BLOCKS if len(levels) > 1 else min(finish.tile_items // 256, _MOST_BLOCKS)
    blocks = min(gpu.sm_count, ceil_div(count, partition.tile_items), most_blocks)
    blocks = max(blocks, count >> 29)  # A page's ordinal in its bin has 24 bits.
    spare_pages = sum((level.segments + blocks) * level.spare_pages for level in levels)
    spare_items = _SPARE_SHARES[problem.offset_bytes] * count
    page = next((size for size in _PAGE_SIZES if spare_pages * size <= spare_items), _LEAST_PAGE)

    # A line is at most a third of a ring, and what a warp can write in one store.
    ring_items = _ring_items(gpu, problem, partition, max_bins)
    longest_line = min(page, 512 // max(problem.key_bytes, problem.carried_bytes), 128)
    line = min(longest_line, _power_below(max(ring_items // max_bins // 3, 1)))

    wanted = max(_power_above(levels[0].max_bins * _MANY_SAMPLES), 2048)
    samples = min(wanted, _power_below(gpu.max_shared_bytes // 9))  # 8 bytes each, and the tables
    sample = Policy(block_threads=_SAMPLE_THREADS, items_per_thread=samples // _SAMPLE_THREADS)
    return HybridShape(levels, blocks, max_bins, ring_items, line, page, sample, finish, large)


def finish_slot_bytes(problem: SortProblem) -> int:
    """A word in the tile, and beside it either its share of the bins or a staged item."""
    return 4 + (problem.widest_bytes if problem.by_proxies else 2)


def _levels(count: int, tile: int, most_bins: int) -> tuple[Level, ...]:
    """Buckets are two thirds of a tile, or up to seven eighths if that saves a level."""
    depth = next(depth for depth in (1, 2, 3, 4) if count <= 7 / 8 * tile * most_bins**depth)
    bins = min(ceil((3 * count / (2 * tile)) ** (1 / depth)), most_bins)
    levels, segments = [], 1
    for level in range(depth):
        # A segment that came out large takes more bins than the others, most at the last level.
        is_last = level == depth - 1
        spare_bins = int(bins * (7 / 8 if is_last else 1 / 8)) if level else 0
        max_bins = min(bins + spare_bins, most_bins)
        size = 2 * tile // 3 if is_last else ceil_div(count, bins ** (level + 1))
        samples = _MANY_SAMPLES if is_last or bins > most_bins // 2 else _FEW_SAMPLES
        levels.append(Level(segments, max_bins, size, samples))
        segments *= max_bins
    return tuple(levels)


def _ring_items(gpu: GpuModel, problem: SortProblem, partition: Policy, bins: int) -> int:
    """What fits beside the partition's tables, and in the 16 bits of its tallies."""
    warp_counters = ceil_div(partition.block_threads, WARP_THREADS) * problem.stable
    room = min(gpu.max_shared_bytes - bins * (32 + 4 * warp_counters) - 512, _RING_BYTES)
    return min(room // (problem.key_bytes + problem.carried_bytes) // 16 * 16, _RING_BYTES // 4)


def _finishes(gpu: GpuModel, problem: SortProblem) -> tuple[Policy, Policy]:
    lacks_registers = problem.item_bytes == problem.offset_bytes == 8
    is_small = problem.by_proxies and (problem.length <= _SMALL_SORT or lacks_registers)
    is_narrow = not problem.by_proxies and problem.offset_bytes == 4
    tile = _SMALL_SORT_FINISH_TILE if is_small else _FINISH_TILE
    large_tile = _NARROW_LARGE_FINISH_TILE if is_narrow else _LARGE_FINISH_TILE
    if problem.item_bytes > 8:
        large_tile = _WIDE_LARGE_FINISH_TILE
    return _fit_finish(gpu, problem, *tile), _fit_finish(gpu, problem, *large_tile)


def _fit_finish(gpu: GpuModel, problem: SortProblem, threads: int, items: int) -> Policy:
    while threads * items * finish_slot_bytes(problem) + 1024 > gpu.max_shared_bytes:
        threads -= WARP_THREADS
    return Policy(block_threads=threads, items_per_thread=items)


def _power_above(number: int) -> int:
    """The least power of two that is no smaller."""
    return 1 << (number - 1).bit_length()


def _power_below(number: int) -> int:
    """The greatest power of two that is no larger."""
    return 1 << number.bit_length() - 1
