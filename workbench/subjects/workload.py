"""What a primitive is given to work on."""

import dataclasses
import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.policies import PolicyError
from workbench.runtime import Queue
from workbench.subjects.inputs import generate, suits

_T = TypeVar("_T")


@dataclass(frozen=True)
class Workload:
    """`size` items of a named distribution, or the first `size` of the user's own `keys`."""

    dtype: np.dtype[Any]
    size: int
    distribution: str = "uniform"
    keys: NDArray[Any] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of_keys(cls, keys: ArrayLike) -> "Workload":
        """The keys in flat order, under a name that is a hash of them."""
        given = np.asarray(keys)
        if given.dtype.kind in "OSUT" or given.dtype.names or given.size == 0:
            raise ValueError(
                f"keys must be an array of at least one number, not {given.size:,} of {given.dtype}"
            )
        flat = np.array(given, given.dtype.newbyteorder("="), order="C").reshape(-1)
        name = "keys:" + hashlib.sha256(flat.view(np.uint8).data).hexdigest()[:12]
        return cls(flat.dtype, flat.size, name, flat)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def drawn_as(self) -> np.dtype[Any]:
        """A complex item is two draws."""
        return np.dtype(np.float64) if self.dtype.kind == "c" else self.dtype

    def require_possible(self) -> None:
        if self.keys is None and not suits(self.distribution, self.drawn_as):
            raise PolicyError(f"distribution {self.distribution} does not suit dtype {self.dtype}")

    def at_most(self, size: int) -> "Workload":
        keys = None if self.keys is None else self.keys[:size]
        return dataclasses.replace(self, size=min(size, self.size), keys=keys)


class Input:
    """A workload in a queue's memory and on the host, each made when it is first needed."""

    def __init__(self, queue: Queue, workload: Workload) -> None:
        self.workload = workload
        self._queue = queue
        self._remembered: dict[Hashable, Any] = {}

    @cached_property
    def address(self) -> int:
        workload = self.workload
        if workload.keys is not None:
            return self._queue.to_device(workload.keys)
        address = self._queue.allocate(workload.nbytes)
        count = workload.nbytes // workload.drawn_as.itemsize
        generate(self._queue, address, workload.distribution, workload.drawn_as, count)
        return address

    @cached_property
    def host(self) -> NDArray[Any]:
        if self.workload.keys is not None:
            return self.workload.keys
        return self._queue.to_host(self.address, self.workload.size, self.workload.dtype)

    def reference(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """What `compute` gives. Consecutive rows often share it, so the last one is kept."""
        if key not in self._remembered:
            self._remembered.clear()
            self._remembered[key] = compute()
        return cast(_T, self._remembered[key])
