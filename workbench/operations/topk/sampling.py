"""How large a top-k's sample is, and how many candidates its threshold passes."""

from math import ceil, sqrt
from typing import NamedTuple

from workbench.runtime import ceil_div

GROUPS = 128  # of a row's sample. Only the least item of each can be a splitter.
_SAMPLED_WINNERS = 32  # More would make shorter ranges, but need more groups.
# A key of the sample costs a sector of memory, and each key that the sample skips costs several
# candidates. The two balance at a spacing of this many times the root of the number of keys.
_SPACING_PER_ROOT = 1 / 16
_MOST_ROWS = 16  # The candidates of more rows no longer fit on the GPU side by side.
_MOST_DRAWS = 8  # of a thread, as in BlockSampling
_BLOCK_SPACING = 32  # keys of a row for each that its block draws


class Sampling(NamedTuple):
    group_size: int
    splitter_count: int
    expected: int  # candidates of a row
    capacity: int


class BlockSampling(NamedTuple):
    group_size: int
    splitter_count: int


def plan_sampling(rows: int, length: int, k: int) -> Sampling:
    """Fewer than k candidates, or more than the capacity, come about once in a million rows."""
    spacing = max(k / _SAMPLED_WINNERS, sqrt(min(rows, _MOST_ROWS) * length) * _SPACING_PER_ROOT)
    group_size = max(round(length / (GROUPS * spacing)), 1)
    # Too few pass only if every splitter is a winner. The sample's winners are a Poisson count.
    winners = GROUPS * group_size * k / length
    splitter_count = ceil(winners + 5 * sqrt(winners) + 5)
    # The gap between two splitters grows as the groups that could end it get fewer.
    gaps = [ceil_div(length, group_size * (GROUPS - used)) for used in range(splitter_count)]
    capacity = min(2 * sum(gaps) + 20 * gaps[0], length)
    return Sampling(group_size, splitter_count, sum(gaps), capacity)


def plan_block_sampling(threads: int, length: int, k: int) -> BlockSampling:
    """Each thread is a group. Too few pass in under one row in 2,000, which is read again."""
    # If most groups had a winner, their least items would say little about the k-th.
    group_size = max(min(length // (_BLOCK_SPACING * threads), length // (2 * k), _MOST_DRAWS), 1)
    if length <= 2 * threads:  # Sorting the sample would take as long as sorting the row.
        return BlockSampling(group_size, threads + 1)
    missed = (1 - k / length) ** group_size
    winners = threads * (1 - missed)
    return BlockSampling(group_size, ceil(winners + 3.5 * sqrt(winners * missed) + 2))
