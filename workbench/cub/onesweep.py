"""The policy of CUB's own radix sort, which has more to choose than it shares with ours."""

from collections.abc import Iterator
from dataclasses import dataclass

from workbench.algorithms import RankAlgorithm, ScanAlgorithm
from workbench.policies import SortPolicy


@dataclass(frozen=True, kw_only=True)
class OnesweepPolicy(SortPolicy):
    """`cub::AgentRadixSortOnesweepPolicy`. The defaults are CUB's for 4-byte keys on sm_90."""

    block_threads: int = 384
    items_per_thread: int = 20
    rank_algorithm: RankAlgorithm = RankAlgorithm.MATCH_EARLY_COUNTS_ANY
    scan_algorithm: ScanAlgorithm = ScanAlgorithm.RAKING_MEMOIZE
    rank_num_parts: int = 1  # copies of each warp's histogram, so that fewer atomics collide
    aligned_stores: bool = False  # RADIX_SORT_STORE_ALIGNED, which only 4-byte keys get
    radix_bits: int = 8

    def _problems(self) -> Iterator[str]:
        yield from super()._problems()
        if self.rank_num_parts not in (1, 2, 4, 8, 16, 32):
            yield f"rank_num_parts must be a power of two up to 32, not {self.rank_num_parts}"
