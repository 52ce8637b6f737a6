"""Chooses the job that sorts a problem."""

from functools import lru_cache

from workbench.algorithms import SortStrategy
from workbench.policies import DownsweepPolicy, Policy, PolicyError, SortPolicy
from workbench.runtime import Backend
from workbench.sort.downsweep import DownsweepJob
from workbench.sort.hybrid import HybridJob
from workbench.sort.job import SortJob, SortProblem
from workbench.sort.onesweep import OnesweepJob
from workbench.sort.short_rows import AllPairsJob, BlockSortJob
from workbench.sort.tuning import default_policy, fallback_policy


def check_policy(policy: object) -> None:
    if policy is not None and not isinstance(policy, SortPolicy | DownsweepPolicy):
        error = PolicyError if isinstance(policy, Policy) else TypeError
        raise error(
            f"policy must be a SortPolicy or a DownsweepPolicy, not {type(policy).__name__}"
        )


@lru_cache(maxsize=256)
def plan_sort(backend: Backend, problem: SortProblem, policy: Policy | None = None) -> SortJob:
    """The job that runs exactly `policy`, or with None the built-in default."""
    check_policy(policy)
    if isinstance(policy, DownsweepPolicy):
        return DownsweepJob(backend, problem, policy)
    chosen = policy if isinstance(policy, SortPolicy) else default_policy(backend, problem)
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
