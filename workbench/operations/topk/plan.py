"""Chooses how a top-k selects, if it does."""

import dataclasses
from bisect import bisect_left
from math import sqrt

from workbench.algorithms import SortStrategy
from workbench.hardware import GpuModel
from workbench.operations.sort.job import SortProblem
from workbench.operations.topk.jobs import RowSelectJob, SampledSelectJob, SelectJob
from workbench.policies import Policy, SortPolicy

_TILES = (256, 15), (1024, 9)  # (threads, items per thread)
_SMALL_SHARED_BYTES = 512  # that a block needs beside its tile
_SHORT_ROW = 1024  # A block sorts several of these in the time that it would select from one.
_FEWEST_SAMPLED_TILES = 4  # A shorter row takes one block less time than three launches.
_FEWEST_KEYS_PER_WINNER = 16  # or the candidates would take more memory than the keys
# A block for each row takes less time than sampling, unless the rows are so long beside their
# number that the GPU would be idle, or so long beside k that their tiles would often fill.
_SAMPLED_LENGTH_PER_ROW, _SAMPLED_LENGTH_TIMES_K = 1024, 2**24
# Each range reads all the candidates for each half tile that it writes, so past the first k here
# their time grows as k squared. It stays below a sort's up to the second, times the row's root.
_LINEAR_K, _K_PER_ROOT = 5120, 4
_K_PER_GIVEN_TILE = 16  # A policy that gives a tile asks for it to be used, even at some cost.
# In the time that a block takes to select a large k, each SM sorts this many times k keys, and
# never fewer than a tile of its own.
_SORTED_PER_K, _FEWEST_SORTED, _LARGE_K = 12, 8192, 256
# A tile should hold so many times k. Few rows wait for its sorts, which more threads shorten.
_ROOM, _FEW_ROWS_ROOM = 5, 15


def plan_selection(gpu: GpuModel, problem: SortProblem, policy: Policy, k: int) -> SelectJob | None:
    """None if the rows are to be sorted."""
    if not isinstance(policy, SortPolicy) or policy.strategy is not SortStrategy.AUTO:
        return None
    has_many_short_rows = problem.length <= _SHORT_ROW and problem.rows > 4 * gpu.sm_count
    if has_many_short_rows or problem.length >= 2**32:  # An item's index has 32 bits.
        return None
    tiles = _tiles_that_fit(gpu, problem, policy)
    if tiles and _suits_sampling(problem.rows, problem.length, k, tiles[0], policy):
        return SampledSelectJob(gpu, problem, tiles[0], k)

    keys_per_sm = problem.rows * problem.length / gpu.sm_count
    has_few_keys = keys_per_sm <= max(_SORTED_PER_K * k, _FEWEST_SORTED)
    tiles = [tile for tile in tiles if 2 * k <= tile.tile_items]
    if not tiles or (has_few_keys and k > _LARGE_K and not policy.tile_items):
        return None
    room = _FEW_ROWS_ROOM if problem.rows <= gpu.sm_count else _ROOM
    roomy = (tile for tile in tiles if room * k <= tile.tile_items)
    return RowSelectJob(gpu, problem, next(roomy, tiles[-1]), k)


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


def _suits_sampling(rows: int, length: int, k: int, tile: Policy, given: Policy) -> bool:
    if length < max(_FEWEST_SAMPLED_TILES * tile.tile_items, _FEWEST_KEYS_PER_WINNER * k):
        return False
    has_few_rows = length >= _SAMPLED_LENGTH_PER_ROW * rows
    beats_blocks = has_few_rows or length * k >= _SAMPLED_LENGTH_TIMES_K
    most = max(_LINEAR_K, _K_PER_ROOT * sqrt(length), _K_PER_GIVEN_TILE * given.tile_items)
    return beats_blocks and k <= most


def shortest_like(rows: int, length: int, k: int, policy: Policy) -> int:
    """The length of a short row that is sampled if these are. `policy` is their job's."""
    is_auto = getattr(policy, "strategy", None) is SortStrategy.AUTO
    if not (is_auto and _suits_sampling(rows, length, k, policy, policy)):
        return k
    return bisect_left(range(length), True, key=lambda n: _suits_sampling(1, n, k, policy, policy))
