"""Unsigned keys built against the hybrid sort's own shortcuts, to show its worst cases.

None hides from the sample by its position, since the clock chooses where the sample looks.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.policies import WARP_THREADS

_Keys = NDArray[Any]
_RARE = 100_000  # One key in so many is nearly always missed by the sample.
_TILE = 6000  # a little more than the finish holds


def _rising(even: _Keys, run: int) -> _Keys:
    """Runs of so many distinct keys, each rising through the whole range."""
    step = np.iinfo(even.dtype).max // run
    return np.asarray(np.resize(np.arange(run, dtype=even.dtype) * step, even.size) + even % step)


def sorted_runs(even: _Keys) -> _Keys:
    """A whole tile goes to one bin, and overflows its ring."""
    return _rising(even, even.size // 8 + 1)


def hidden_runs(even: _Keys) -> _Keys:
    """The same, but a warp's first row, by which it chooses how to rank, is random."""
    is_first_row = np.arange(4 * WARP_THREADS) < WARP_THREADS
    return np.where(np.resize(is_first_row, even.size), even, sorted_runs(even))


def almost_sorted(even: _Keys) -> _Keys:
    """The sample finds them in order, and leaves them to the onesweep."""
    keys = _rising(even, even.size)
    keys[::_RARE] = even[::_RARE]
    return keys


def rare_wide_keys(even: _Keys) -> _Keys:
    """The sample finds that only two digits vary, and leaves them to the onesweep."""
    keys = even & 0xFFFF
    keys[::_RARE] = even[::_RARE]
    return keys


def clusters(even: _Keys) -> _Keys:
    """Each bucket has a few tight clusters, which crowd the bins of its finish."""
    gap = np.iinfo(even.dtype).max // (even.size // 500 + 1)
    return np.asarray(even // gap * gap + even % (gap // 256))


def repeats(even: _Keys) -> _Keys:
    """Each key is too frequent for the finish, and often too rare for a bin of its own."""
    gap = np.iinfo(even.dtype).max // (even.size // _TILE + 1)
    return np.asarray(even // gap * gap)


def scales(even: _Keys) -> _Keys:
    """Clusters as above, but of keys at every scale, so that no width of bin suits them."""
    gap = np.iinfo(even.dtype).max // (even.size // 2000 + 1)
    return np.asarray(even // gap * gap + (even % gap >> even[::-1] % gap.bit_length()))


MAKERS: dict[str, Callable[[_Keys], _Keys]] = {
    each.__name__: each
    for each in (sorted_runs, hidden_runs, almost_sorted, rare_wide_keys, clusters, repeats, scales)
}


def make(name: str, dtype: np.dtype[Any], size: int) -> _Keys:
    return MAKERS[name](np.random.default_rng(0).integers(0, 256**dtype.itemsize, size, dtype))
