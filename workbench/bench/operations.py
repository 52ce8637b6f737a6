"""The operations of the benchmark grid."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from workbench.cub.device import sort_program
from workbench.runtime import Program
from workbench.sort.job import SortProblem


@dataclass(frozen=True)
class Operation:
    """Pairs carry 32-bit values, and an argsort gives 64-bit indices, as NumPy's does."""

    kind: Literal["keys", "pairs", "argsort"]
    dtype: np.dtype[Any]

    @property
    def name(self) -> str:
        return f"{self.dtype}_{self.kind}"

    @property
    def value_bytes(self) -> int:
        return {"keys": 0, "pairs": 4, "argsort": 8}[self.kind]

    @property
    def least_traffic(self) -> int:
        """The bytes that any sort must read and write for each key."""
        if self.kind == "argsort":
            return self.dtype.itemsize + self.value_bytes
        return 2 * (self.dtype.itemsize + self.value_bytes)

    def cub_program(self) -> Program:
        return sort_program(self.dtype, self.value_bytes, argsort=self.kind == "argsort")

    def problem(self, size: int) -> SortProblem:
        if self.kind == "argsort":
            return SortProblem(self.dtype, size, index_bytes=self.value_bytes)
        return SortProblem(self.dtype, size, value_bytes=self.value_bytes)


OPERATIONS = {
    operation.name: operation
    for operation in (
        Operation("keys", np.dtype("uint32")),
        Operation("keys", np.dtype("float32")),
        Operation("keys", np.dtype("uint64")),
        Operation("keys", np.dtype("float64")),
        Operation("pairs", np.dtype("uint32")),
        Operation("argsort", np.dtype("float32")),
        Operation("argsort", np.dtype("int64")),
    )
}
