"""What can be swept: each primitive's policy, inputs, launch, reference and bytes moved."""

from typing import Any

from workbench.operations import OPERATIONS
from workbench.operations.sort import Sort
from workbench.policies import ScanPolicy, SortPolicy
from workbench.subjects.base import Build, Primitive, Trial
from workbench.subjects.block_load import BlockLoad
from workbench.subjects.block_rank import BlockRank
from workbench.subjects.block_scan import BlockScan
from workbench.subjects.block_store import BlockStore
from workbench.subjects.inputs import DISTRIBUTIONS
from workbench.subjects.operations import Downsweep, OperationSubject, PlainSum
from workbench.subjects.ring_partition import RingPartition
from workbench.subjects.thread_load import ThreadLoad
from workbench.subjects.thread_store import ThreadStore
from workbench.subjects.user_kernel.arguments import InOut, Out
from workbench.subjects.user_kernel.kernel import Kernel
from workbench.subjects.verification import WrongAnswerError
from workbench.subjects.workload import Input, Workload

__all__ = [
    "DISTRIBUTIONS",
    "PRIMITIVES",
    "Build",
    "InOut",
    "Input",
    "Kernel",
    "Out",
    "Primitive",
    "Trial",
    "Workload",
    "WrongAnswerError",
    "find_primitive",
]

_ALL: tuple[Primitive[Any], ...] = (
    ThreadLoad(),
    ThreadStore(),
    BlockLoad(),
    BlockStore(),
    BlockScan(),
    BlockRank(),
    RingPartition(),
    Downsweep(),
    OperationSubject(Sort, default=SortPolicy()),
    PlainSum(ScanPolicy()),
    *(OperationSubject(kind) for kind in OPERATIONS if kind is not Sort),
)
PRIMITIVES = {primitive.name: primitive for primitive in _ALL}


def find_primitive(primitive: str | Primitive[Any]) -> Primitive[Any]:
    if isinstance(primitive, Primitive):
        return primitive
    if found := PRIMITIVES.get(str(primitive).strip().lower().replace("-", "_")):
        return found
    raise ValueError(f"{primitive!r} is not a primitive: choose {', '.join(PRIMITIVES)}")
