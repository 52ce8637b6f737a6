"""The types whose items the kernels can compare and add."""

from typing import Any

import numpy as np

NUMBER_TYPES = "bool, an integer, a float of 16 to 64 bits, datetime64 or timedelta64"


def is_floating(dtype: np.dtype[Any]) -> bool:
    return dtype.char in "efdg" or (dtype.kind == "V" and dtype.name == "bfloat16")


def is_number(dtype: np.dtype[Any]) -> bool:
    return (dtype.kind in "biumM" or is_floating(dtype)) and dtype.itemsize <= 8


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """In the machine's byte order, as the kernels see it."""
    return dtype if dtype.isnative else dtype.newbyteorder()


def is_integer(value: Any) -> bool:
    """Whether an option is one whole number, of any library."""
    is_scalar = getattr(value, "shape", ()) == () and not isinstance(value, bool | np.bool_)
    return is_scalar and hasattr(value, "__index__")
