"""The `numpy` back end of the sort, which every other result is checked against."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.operations.item_types import is_floating


def argsort(
    keys: NDArray[Any], *, descending: bool = False, bits: tuple[int, int] | None = None
) -> NDArray[np.intp]:
    """Stable in both directions, along the last axis."""
    comparable = _comparable(keys, bits)
    if not descending:
        return np.argsort(comparable, kind="stable")
    # Reversing before and after keeps equal keys in their order.
    backwards = np.argsort(comparable[..., ::-1], kind="stable")
    return np.asarray(keys.shape[-1] - 1 - backwards[..., ::-1])


def sort(
    keys: NDArray[Any], *, descending: bool = False, bits: tuple[int, int] | None = None
) -> NDArray[Any]:
    # NumPy's fastest float sorts rewrite NaNs, and so only integers take them.
    if bits is None and keys.dtype.kind in "iu":
        return np.sort(keys)[..., :: -1 if descending else 1]
    return np.take_along_axis(keys, argsort(keys, descending=descending, bits=bits), -1)


def _comparable(keys: NDArray[Any], bits: tuple[int, int] | None) -> NDArray[Any]:
    if bits is not None:
        size = keys.dtype.itemsize
        sign = (keys.dtype.kind == "i") << (8 * size - 1)
        words: NDArray[Any] = (keys.astype(f"u{size}") ^ sign) & ((1 << bits[1]) - (1 << bits[0]))
        return words
    if keys.dtype.kind == "b":
        return np.not_equal(keys.view(np.uint8), 0)
    if is_floating(keys.dtype) and keys.dtype.kind != "f":
        return keys.astype(np.float32)
    return keys
