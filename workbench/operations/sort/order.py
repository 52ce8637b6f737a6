"""NumPy's order of each key type, as the constants of KeyOrder in cuda_src/thread/key_order.cuh."""

from typing import Any, NamedTuple

import numpy as np

from workbench.operations.item_types import is_floating


class KeyOrder(NamedTuple):
    flip: int
    bias: int
    first_tied: int
    tied_count: int
    tied_key: int
    mask: int


def key_order(dtype: np.dtype[Any], *, descending: bool, bits: tuple[int, int] | None) -> KeyOrder:
    ones = (1 << 8 * dtype.itemsize) - 1
    sign = ones // 2 + 1
    bias, first_tied, tied_count, tied_key = 0, 0, 0, 0
    if is_floating(dtype):
        # Minus infinity becomes 0, which sends the negative NaNs round to join the others.
        infinity = int(np.array(np.inf, dtype).view(f"u{dtype.itemsize}"))
        bias = infinity
        first_tied = 2 * infinity + 1
        tied_count = ones + 1 - first_tied
        # Zeros in its low bits, as round numbers have, so that NaN makes no more digits vary.
        tied_key = 2 * infinity + (infinity & -infinity)
    elif dtype.kind == "b":
        first_tied, tied_count, tied_key = 1, ones, 1
    elif dtype.kind == "i":
        bias = sign
    elif dtype.kind in "mM":
        bias = sign - 1  # NaT is the least int64, and goes round to the top.

    mask = ones if bits is None else (1 << bits[1]) - (1 << bits[0])
    if not descending:
        return KeyOrder(0, bias, first_tied, tied_count, tied_key, mask)
    return KeyOrder(ones, -bias & ones, 0, tied_count, ones - tied_key, mask)  # the complement
