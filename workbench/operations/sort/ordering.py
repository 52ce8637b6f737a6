"""What the operations that are built on the sort have in common."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from workbench.algorithms import SortStrategy
from workbench.arrays import as_dtype
from workbench.operations.operation import Operation
from workbench.operations.sort.plan import check_shape
from workbench.policies import DownsweepPolicy, Policy, SortPolicy

INDEX_AXIS = {"index_dtype": ("int64", "int32")}


@dataclass(kw_only=True, unsafe_hash=True)
class Ordering(Operation):
    input_names: ClassVar[tuple[str, ...]] = ("keys",)
    policy_kinds = (SortPolicy, DownsweepPolicy)

    def default_policy(self) -> Policy:
        return SortPolicy(strategy=SortStrategy.AUTO)

    def check_policy(self, policy: Any) -> None:
        super().check_policy(policy)
        if self.rows and self.length:
            check_shape(policy, self.rows, self.length, bool(self.offsets))

    def _index_type(self, given: Any) -> np.dtype[Any]:
        dtype = self.supported(as_dtype(given))
        if dtype not in (np.int32, np.int64):
            raise TypeError(f"dtype must be int32 or int64, not {dtype}")
        if dtype.itemsize == 4 and self.length > 2**31:
            raise ValueError(f"dtype int32 cannot index {self.length:,} keys")
        return dtype


def checked_flag(name: str, value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) or getattr(value, "shape", ()) != ()
    if is_array or value not in (False, True):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)
