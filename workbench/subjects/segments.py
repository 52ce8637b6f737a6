"""How a sweep cuts an operation's items into rows, columns or ragged segments."""

import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from workbench.subjects.settings import whole_number

_UNIFORM = re.compile(r"(\d+)_to_(\d+)")
_NAMED = "power_law", "one_huge"
_POWER_LAW_SHAPE = 1.1  # as the degrees of real graphs have


def positive(name: str, value: object) -> int:
    if (number := whole_number(name, value)) < 1:
        raise ValueError(f"{name} must be at least 1, not {number}")
    return number


@lru_cache(maxsize=2)
def segment_offsets(segments: str, size: int) -> NDArray[np.int64]:
    """Of segments that cover `size` items. Their lengths are uniform, as in "1_to_16"; a
    "power_law"; or "one_huge" of half the items, among others of 0 to 2."""
    rng, uniform = np.random.default_rng(0), _UNIFORM.fullmatch(segments)
    low, high = map(int, uniform.groups()) if uniform else (0, 2)
    if not (uniform or segments in _NAMED) or not 0 < high < 2**40 or low > high:
        raise ValueError(
            f"segments is {segments!r}: give a range of lengths, as in 1_to_16, "
            f"or {' or '.join(_NAMED)}"
        )
    if segments == "power_law":
        lengths = np.minimum(rng.pareto(_POWER_LAW_SHAPE, size // 4 + 1) + 1, size).astype(np.int64)
    else:
        lengths = rng.integers(low, high + 1, 2 * size // (low + high) + 1)
    if segments == "one_huge":
        lengths[size // 4] = size // 2
    ends = lengths.cumsum()
    return np.concatenate([[0], ends[ends < size], [size]])
