"""What a script can call. Each operation is described once, and everything else works from that."""

from workbench.operations.lexsort import Lexsort
from workbench.operations.operation import Item, Operation
from workbench.operations.scan import ExclusiveScan, InclusiveScan
from workbench.operations.sort import Argsort, Sort, SortPairs, SortWithIndices
from workbench.operations.topk import TopK
from workbench.operations.unique import Unique

__all__ = ["OPERATIONS", "Item", "Operation"]

OPERATIONS: tuple[type[Operation], ...] = (
    *(Sort, Argsort, SortPairs, SortWithIndices, TopK, Lexsort, Unique),
    *(InclusiveScan, ExclusiveScan),
)
