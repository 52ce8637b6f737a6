"""CUB by itself as something to tune: its policies, and which of them it can be built with."""

from collections.abc import Sequence
from typing import Any

from workbench.algorithms import RankAlgorithm
from workbench.cub.onesweep import OnesweepPolicy
from workbench.cub.peers import DevicePeer, counterpart
from workbench.cub.policies import (
    STATIC_SHARED_BYTES,
    cub_departure,
    cub_lacks,
    least_shared_bytes,
)
from workbench.hardware import GpuModel
from workbench.policies import WARP_THREADS, Policy, PolicyError, SortPolicy
from workbench.runtime import Resources
from workbench.subjects import Build, Primitive, Workload
from workbench.subjects.operations import OperationSubject


class _Alone(DevicePeer):
    def __init__(self, ours: OperationSubject, default: Policy, *, tuned: bool) -> None:
        super().__init__(ours, tuned=tuned)
        self.default = default

    def resources(self, build: Build, gpu: GpuModel) -> Resources | None:
        """They would take another compile, and a search wants only the time."""
        return None


def cubs_own(
    ours: Primitive[Any], workload: Workload
) -> tuple[Primitive[Any], Primitive[Any] | None]:
    """CUB under any policy, and as shipped if it has a policy of its own. Raises PolicyError."""
    default = ours.policy(**ours.settings({}, workload))
    if isinstance(default, SortPolicy):
        # Near CUB's own choice for sm_90, which for wide items is the most that fit.
        items = min(20, max(1, 120 // widest_item(ours, workload)))
        default = OnesweepPolicy(items_per_thread=items)
    peer, departure = counterpart(ours, default, workload)
    if not isinstance(ours, OperationSubject):
        return peer, None
    if departure.endswith("as shipped"):
        raise PolicyError(departure.removesuffix(", so it ran as shipped"))
    return _Alone(ours, default, tuned=True), _Alone(ours, default, tuned=False)


def usual_values(policy: Policy, key_bytes: int) -> dict[str, Sequence[Any]]:
    """Where they differ from ours. The block sizes are those of CUB's own tuning benchmarks."""
    values: dict[str, Sequence[Any]] = {"block_threads": range(128, 1025, WARP_THREADS)}
    if isinstance(policy, OnesweepPolicy):
        values["rank_algorithm"] = [each for each in RankAlgorithm if "EARLY" in each.name]
        values["rank_num_parts"] = (1, 2, 4)
        values["aligned_stores"] = (False, True) if key_bytes == 4 else (False,)
    return values


def widest_item(ours: Primitive[Any], workload: Workload) -> int:
    """The bytes of a key or of a value: they take turns in a tile's shared memory."""
    outputs = ours.operation(workload).outputs if isinstance(ours, OperationSubject) else ()
    return max([workload.dtype.itemsize, *(item.nbytes for item in outputs)])


def require_in_cub(policy: Policy, item_bytes: int) -> None:
    """Raises PolicyError unless CUB would run just what the policy says."""
    if problem := cub_lacks(policy) or cub_departure(policy):
        raise PolicyError(problem)
    if least_shared_bytes(policy, item_bytes) >= STATIC_SHARED_BYTES:
        raise PolicyError("it cannot fit CUB's 48 KB of shared memory")
