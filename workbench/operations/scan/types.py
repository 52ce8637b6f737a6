"""The types and identities of a scan, as NumPy has them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.operations.item_types import is_floating

UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add,
    "product": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


def result_type(op: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Sums and products of bools and small integers widen, as in `np.cumsum`."""
    if op in ("sum", "product") and dtype.kind in "biu":
        return np.dtype(np.uint64 if dtype.kind == "u" else np.int64)
    return dtype


def accumulator_type(result: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if is_floating(result) and result.itemsize == 2 else result


def identity(op: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    """What leaves every item as it is: for a float sum that is -0.0, since 0.0 + -0.0 is 0.0."""
    if op in ("sum", "product"):
        return np.array(1 if op == "product" else -0.0 if is_floating(dtype) else 0).astype(dtype)
    limits: tuple[float, float]
    if is_floating(dtype):
        limits = -np.inf, np.inf
    elif dtype.kind == "b":
        limits = False, True
    elif dtype.kind in "mM":
        limits = 1 - 2**63, 2**63 - 1  # The least int64 is NaT.
    else:
        limits = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.array(limits[op == "min"]).astype(dtype)
