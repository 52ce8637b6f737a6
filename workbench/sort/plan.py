"""Chooses the job that sorts a problem."""

from functools import lru_cache

from workbench.algorithms import ONE_TILE_STRATEGIES, SortStrategy
from workbench.policies import DownsweepPolicy, Policy, PolicyError, SortPolicy, check_policy_kind
from workbench.runtime import Backend
from workbench.sort.downsweep import DownsweepJob
from workbench.sort.hybrid import HybridJob
from workbench.sort.job import SortJob, SortProblem
from workbench.sort.onesweep import OnesweepJob
from workbench.sort.short_rows import AllPairsJob, BlockSortJob
from workbench.sort.tuning import default_policy, fallback_policy


def check_policy(policy: object) -> None:
    check_policy_kind(policy, SortPolicy, DownsweepPolicy)


def check_shape(policy: Policy, rows: int, length: int) -> None:
    strategy = getattr(policy, "strategy", None)
    if strategy is SortStrategy.HYBRID and rows > 1:
        raise PolicyError(f"strategy HYBRID sorts one row, not {rows:,}")
    if strategy in ONE_TILE_STRATEGIES and length > policy.tile_items:
        raise PolicyError(
            f"strategy {strategy} needs a row to fit in a tile, but {length:,} "
            f"keys are more than its {policy.block_threads} x {policy.items_per_thread}"
        )


@lru_cache(maxsize=256)
def plan_sort(backend: Backend, problem: SortProblem, policy: Policy | None = None) -> SortJob:
    """The job that runs exactly `policy`, or with None the built-in default."""
    check_policy(policy)
    if isinstance(policy, DownsweepPolicy):
        return DownsweepJob(backend, problem, policy)
    chosen = policy if isinstance(policy, SortPolicy) else default_policy(backend, problem)
    check_shape(chosen, problem.rows, problem.length)
    match chosen.strategy:
        case SortStrategy.BLOCK:
            return BlockSortJob(backend, problem, chosen)
        case SortStrategy.ALL_PAIRS:
            return AllPairsJob(backend, problem, chosen)
        case SortStrategy.ONESWEEP:
            return OnesweepJob(backend, problem, chosen)
        case SortStrategy.HYBRID:
            fallback = chosen if policy else fallback_policy(backend, problem, chosen)
            return HybridJob(backend, problem, chosen, fallback, forced=policy is not None)
