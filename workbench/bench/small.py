"""Small sorts as a script makes them in a loop, where Python's share of a call is largest."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.measure import Configuration, configurations
from workbench.operations.sort import Argsort, Sort
from workbench.subjects.calls import WholeCall

_SIZES = tuple(2**power for power in range(8, 21))
_EXPERTS = 64
_KEYS = {"float32": "scores", "bfloat16": "scores", "int32": "ids"}


class _SmallCall(WholeCall):
    dtypes = (*_KEYS,)


_CALLS = {"torch": _SmallCall(Argsort), "cupy": _SmallCall(Sort)}


def grid(callers: Sequence[str]) -> Iterator[Configuration]:
    for caller in callers:
        for dtype, name in _KEYS.items():
            if (caller, dtype) == ("cupy", "bfloat16"):  # Older releases of CuPy lack the type.
                continue
            axes = {"caller": caller, "dtype": dtype, "size": _SIZES}
            for each in configurations(_CALLS[caller], strategy="AUTO", **axes):
                draw = partial(_draw, each.workload.dtype, each.workload.size)
                yield each.with_recipe(name, draw)


def _draw(dtype: np.dtype[Any], size: int) -> NDArray[Any]:
    """Scores, or the experts that a router has chosen for its tokens."""
    random = np.random.default_rng(0)
    keys = random.integers(0, _EXPERTS, size) if dtype.kind == "i" else random.normal(size=size)
    return keys.astype(dtype)
