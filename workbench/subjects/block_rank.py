"""A block's ranking of a tile by its keys' lowest digit, made many times over for each read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.algorithms import RankAlgorithm
from workbench.hardware import GpuModel
from workbench.policies import WARP_THREADS, BlockRankPolicy, DownsweepPolicy, PolicyError
from workbench.subjects.base import FLOATS, INTEGERS, Build
from workbench.subjects.tiles import TileReader, as_words, held
from workbench.subjects.workload import Input, Workload

_BLOCKED_RANKS = (RankAlgorithm.BASIC, RankAlgorithm.MEMOIZE)


class BlockRank(TileReader[BlockRankPolicy]):
    name = "block_rank"
    default = BlockRankPolicy()
    dtypes = (*INTEGERS, *FLOATS)
    timed_rounds = 8

    def build(self, policy: BlockRankPolicy, workload: Workload, gpu: GpuModel) -> Build:
        require_counters_fit(policy, gpu)
        return super().build(policy, workload, gpu)

    def output_itemsize(self, dtype: np.dtype[Any]) -> int:
        return 4

    def arguments(self, workload: Workload, rounds: int | None) -> dict[str, int]:
        # A second round shows that the storage can be used again.
        return {"rounds": rounds or 2, "bit_step": 0}

    def expected(self, policy: BlockRankPolicy, source: Input) -> NDArray[Any]:
        lanes = 1 if policy.rank_algorithm in _BLOCKED_RANKS else WARP_THREADS
        threads, items = policy.block_threads, policy.items_per_thread
        return source.reference(
            (self.name, threads, items, lanes, policy.radix_bits, policy.descending),
            lambda: _ranks(as_words(source.host), policy, lanes),
        )


def require_counters_fit(policy: BlockRankPolicy | DownsweepPolicy, gpu: GpuModel) -> None:
    """Spares the compiler a rank that cannot launch: unrolling those takes it longest."""
    counter_bytes = 2 * policy.block_threads << policy.radix_bits
    if policy.rank_algorithm in _BLOCKED_RANKS and counter_bytes > gpu.max_shared_bytes:
        raise PolicyError(
            f"rank_algorithm {policy.rank_algorithm} needs {counter_bytes:,} bytes of shared "
            f"memory for a counter per thread and digit, but a block can have "
            f"{gpu.max_shared_bytes:,}"
        )


def _ranks(keys: NDArray[Any], policy: BlockRankPolicy, lanes: int) -> NDArray[np.int32]:
    last_digit = (1 << policy.radix_bits) - 1
    digits = held(keys.astype(np.uint16) & last_digit, policy, policy.block_threads)
    if policy.descending:
        digits = last_digit - digits
    # The rank takes what the threads hold to be in its own arrangement, however it was read.
    place_of_held = held(np.arange(policy.tile_items), policy, lanes)[0]
    held_at_place = np.argsort(place_of_held).astype(np.int32)
    ranks = np.empty(digits.shape, np.int32)
    in_order = np.arange(policy.tile_items, dtype=np.int32)
    for tile_ranks, tile_digits in zip(ranks, digits, strict=True):
        tile_ranks[held_at_place[tile_digits[held_at_place].argsort(kind="stable")]] = in_order
    return ranks
