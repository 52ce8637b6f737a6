"""Checks the arrays that a caller gives as `out`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.arrays.array import Array, numpy_over
from workbench.arrays.libraries import describe
from workbench.arrays.protocols import Shape, View


def check_output(
    name: str, out: Any, source: Array, others: Sequence[Array], shape: Shape, dtype: np.dtype[Any]
) -> Array:
    """`out`, if it is fit for a result made from `source`. It must lie apart from the `others`."""
    array = describe(name, out)
    if getattr(out, "requires_grad", False):
        raise ValueError(f"{name} requires a gradient, which cannot pass through this call")
    if not array.writable:
        if array.host is not None and not isinstance(out, np.ndarray):
            raise TypeError(
                f"{name} must be an array that can be written, not {type(out).__name__}"
            )
        raise ValueError(f"{name} is read-only")
    if array.device != source.device:
        raise ValueError(
            f"{name} is on {array.location}, but {source.name} is on {source.location}"
        )
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but the result has shape {shape}")
    if array.dtype != dtype:
        raise TypeError(f"{name} has dtype {array.dtype}, but the result has dtype {dtype}")
    if not array.layout.contiguous and _overlaps_itself(array):
        raise ValueError(f"{name} has items that share memory with each other")
    for other in others if _same_items(array, source) else (source, *others):
        if np.shares_memory(_footprint(array), _footprint(other)):
            raise ValueError(f"{name} overlaps {other.name}: it must be its own input, or apart")
    array.library.before_writing(array)
    return array


def _same_items(a: Array, b: Array) -> bool:
    is_alike = (a.shape, a.layout.strides) == (b.shape, b.layout.strides)
    are_dense = a.layout.contiguous and b.layout.contiguous and a.layout.size == b.layout.size
    return (
        a.address == b.address and a.dtype.itemsize == b.dtype.itemsize and (is_alike or are_dense)
    )


def _overlaps_itself(array: Array) -> bool:
    """Whether some axis steps by less than the axes below it span."""
    span = array.dtype.itemsize
    for stride, extent in sorted(zip(map(abs, array.layout.strides), array.shape, strict=True)):
        if extent > 1 and stride < span and array.layout.size:
            return True
        span += stride * (extent - 1)
    return False


def _footprint(array: Array) -> NDArray[Any]:
    return numpy_over(View(array.shape, array.dtype, array.layout.strides, array.address))
