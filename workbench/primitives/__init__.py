"""What can be swept: each primitive's policy, inputs, launch, reference and bytes moved."""

from typing import Any

from workbench.primitives.base import Build, Primitive, Trial
from workbench.primitives.block_load import BlockLoad
from workbench.primitives.block_rank import BlockRank
from workbench.primitives.block_scan import BlockScan
from workbench.primitives.block_store import BlockStore
from workbench.primitives.downsweep import Downsweep
from workbench.primitives.inputs import DISTRIBUTIONS
from workbench.primitives.kernel import Kernel
from workbench.primitives.scan import Scan
from workbench.primitives.sort import Sort
from workbench.primitives.thread_load import ThreadLoad
from workbench.primitives.thread_store import ThreadStore
from workbench.primitives.verification import WrongAnswerError
from workbench.primitives.workload import Input, Workload

__all__ = [
    "DISTRIBUTIONS",
    "PRIMITIVES",
    "Build",
    "Input",
    "Kernel",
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
    Downsweep(),
    Sort(),
    Scan(),
)
PRIMITIVES = {primitive.name: primitive for primitive in _ALL}


def find_primitive(primitive: str | Primitive[Any]) -> Primitive[Any]:
    if isinstance(primitive, Primitive):
        return primitive
    if found := PRIMITIVES.get(str(primitive).strip().lower().replace("-", "_")):
        return found
    raise ValueError(f"{primitive!r} is not a primitive: choose {', '.join(PRIMITIVES)}")
