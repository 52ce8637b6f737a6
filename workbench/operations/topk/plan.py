"""Chooses how a top-k selects, if it does."""

import dataclasses
from bisect import bisect_left
from functools import partial
from math import sqrt

from workbench.algorithms import SortStrategy
from workbench.hardware import GpuModel
from workbench.operations.sort.job import SortProblem
from workbench.operations.topk.jobs import RowSelectJob, SampledSelectJob, SelectJob
from workbench.policies import Policy, SortPolicy

# (threads, items per thread). Sampled rows take the first that fits.
_TILES = (256, 15), (128, 15), (512, 9), (512, 15), (1024, 9)
_SMALL_SHARED_BYTES = 512  # that a block needs beside its tile
_TILE_PER_K = 1.5  # A block's sample passes more than k items, which should fit its tile.
_SHORT_ROW = 512  # A block sorts this many keys, and those that would pass, as fast as it selects.
_BUSY_THREADS = 512  # of an SM. Blocks are as small as give it these, since sorts leave some idle.
_FEWEST_SAMPLED_TILES = 4  # A shorter row takes one block less time than three launches.
_FEWEST_KEYS_PER_WINNER = 16  # or the candidates would take more memory than the keys
# A block for each row takes less time than sampling, unless the rows are so long beside their
# number that the GPU would be idle.
_SAMPLED_LENGTH_PER_ROW = 1024
# Each range reads all the candidates for each half tile that it writes, so past the first k here
# their time grows as k squared. It stays below a sort's up to the second, times the row's root.
_LINEAR_K, _K_PER_ROOT = 6144, 4
_K_PER_GIVEN_TILE = 16  # A policy that gives a tile asks for it to be used, even at some cost.
# While a block reads its row the GPU sorts so many rows, and while it sorts a large k each SM
# sorts about k keys more.
_SORTED_ROWS, _LARGE_K = 6, 256


def plan_selection(gpu: GpuModel, problem: SortProblem, policy: Policy, k: int) -> SelectJob | None:
    """None if the rows are to be sorted."""
    if not isinstance(policy, SortPolicy) or policy.strategy is not SortStrategy.AUTO:
        return None
    rows, length = problem.rows, problem.length
    has_many_short_rows = length < _SHORT_ROW + _TILE_PER_K * k and rows > 4 * gpu.sm_count
    if has_many_short_rows or length >= 2**32:  # An item's index has 32 bits.
        return None
    tiles = _tiles_that_fit(gpu, problem, policy)
    if tiles and _suits_sampling(rows, length, k, tiles, policy):
        return SampledSelectJob(gpu, problem, tiles[0], k)

    has_few_keys = (rows - _SORTED_ROWS) * length <= gpu.sm_count * k
    tiles = sorted(_with_room(k, tiles), key=lambda tile: tile.block_threads)
    if not tiles or (has_few_keys and k > _LARGE_K and not policy.tile_items):
        return None
    threads = _BUSY_THREADS * min(gpu.sm_count / rows, 1)
    busy = (tile for tile in tiles if tile.block_threads >= threads)
    return RowSelectJob(gpu, problem, next(busy, tiles[-1]), k)


def _tiles_that_fit(gpu: GpuModel, problem: SortProblem, policy: SortPolicy) -> list[SortPolicy]:
    tiles = (
        dataclasses.replace(
            policy,
            block_threads=policy.block_threads or threads,
            items_per_thread=policy.items_per_thread or items,
        )
        for threads, items in _TILES
    )
    most = (gpu.max_shared_bytes - _SMALL_SHARED_BYTES) // problem.item_bytes
    return [tile for tile in tiles if tile.tile_items <= most]


def _with_room(k: int, tiles: list[SortPolicy]) -> list[SortPolicy]:
    return [tile for tile in tiles if _TILE_PER_K * k <= tile.tile_items]


def _suits_sampling(rows: int, length: int, k: int, tiles: list[SortPolicy], given: Policy) -> bool:
    if length < max(_FEWEST_SAMPLED_TILES * tiles[0].tile_items, _FEWEST_KEYS_PER_WINNER * k):
        return False
    beats_blocks = length >= _SAMPLED_LENGTH_PER_ROW * rows or not _with_room(k, tiles)
    most = max(_LINEAR_K, _K_PER_ROOT * sqrt(length), _K_PER_GIVEN_TILE * given.tile_items)
    return beats_blocks and k <= most


def shortest_like(rows: int, length: int, k: int, policy: Policy) -> int:
    """The length of a short row that is sampled if these are. `policy` is their job's."""
    if not isinstance(policy, SortPolicy) or policy.strategy is not SortStrategy.AUTO:
        return k
    is_sampled = partial(_suits_sampling, k=k, tiles=[policy], given=policy)
    if not is_sampled(rows, length):
        return k
    return bisect_left(range(length), True, key=partial(is_sampled, 1))
