"""Unsigned keys built against the hybrid sort's own heuristics, to show its worst cases."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.operations.sort import defaults
from workbench.operations.sort.job import SortProblem

_Keys = NDArray[Any]
NAMES = (
    *("giant_bucket", "clusters", "hidden_repeats", "hidden_giant_bucket"),
    *("hidden_over_finish", "hidden_alternate", "hidden_over_large"),
)


def make(name: str, dtype: np.dtype[Any], size: int, value_bytes: int, gpu: GpuModel) -> _Keys:
    buckets = defaults.buckets(gpu, SortProblem(dtype, size, value_bytes=value_bytes))
    return HostileKeys(dtype, size, buckets).makers()[name]()


class HostileKeys:
    def __init__(self, dtype: np.dtype[Any], size: int, buckets: defaults.Buckets) -> None:
        self._buckets = buckets
        self._even = np.random.default_rng(0).integers(0, 256**dtype.itemsize, size, dtype)

    def makers(self) -> dict[str, Callable[[], _Keys]]:
        """The hidden ones look even to the sample."""
        finish, large = self._buckets.finish.tile_items, self._buckets.large_finish.tile_items
        mean = self._even.size // self._buckets.number
        return {
            "giant_bucket": lambda: np.where(self._even & 7, self._crowd(), self._even),
            "clusters": lambda: self._clusters(finish // 100),
            "hidden_repeats": lambda: self._hide(self._clusters(finish // 11, values=3)),
            "hidden_giant_bucket": lambda: self._hide(self._crowd()),
            "hidden_over_finish": lambda: self._hide(self._clusters(finish * 21 // 20)),
            "hidden_alternate": lambda: self._hide(self._clusters(2 * mean)),
            "hidden_over_large": lambda: self._hide(self._clusters(large * 21 // 20)),
        }

    def _crowd(self) -> _Keys:
        """Keys that span a fraction of one bucket."""
        return np.asarray(self._even >> (self._buckets.number.bit_length() + 1))

    def _clusters(self, members: int, values: int = 0) -> _Keys:
        """Evenly spaced clusters of about this many keys, each of so many neighbouring values or
        else far narrower than its gap."""
        clusters = self._even.size // members + 1
        gap = np.iinfo(self._even.dtype).max // clusters
        starts = self._even // gap * gap
        return np.asarray(starts + (self._even - starts) // (gap // values + 1 if values else 256))

    def _hide(self, keys: _Keys) -> _Keys:
        """Puts even keys just where SampleAgent::draw in device/sort/hybrid/sample.cuh looks."""
        samples = self._buckets.sample.tile_items
        sample = np.arange(samples, dtype=np.uint32)
        jitter = sample * sample * np.uint32(0x9E3779B1) >> 20
        places = (keys.size * (sample.astype(np.uint64) << 12 | jitter) >> 12) // samples
        keys[places] = self._even[places]
        return keys
