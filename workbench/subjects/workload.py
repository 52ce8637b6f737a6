"""What a primitive is given to work on."""

import dataclasses
import hashlib
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.arrays import as_dtype, to_numpy
from workbench.arrays.rearrange import number_items
from workbench.policies import PolicyError
from workbench.runtime import Queue
from workbench.subjects.inputs import generate, suits

_T = TypeVar("_T")
NUMBERED_SIZES = (4, 8)  # of the generated values that are indices


@dataclass(frozen=True)
class Workload:
    """`size` items of a named distribution, or the first `size` of the user's own `keys`.

    A `recipe` makes the items of a distribution that is not one of ours, where they are needed.
    """

    dtype: np.dtype[Any]
    size: int
    distribution: str = "uniform"
    options: tuple[tuple[str, Any], ...] = ()  # the values of a subject's further axes
    keys: NDArray[Any] | None = field(default=None, compare=False, repr=False)
    values: NDArray[Any] | None = field(default=None, compare=False, repr=False)  # as bytes
    recipe: Callable[[], NDArray[Any]] | None = field(default=None, compare=False, repr=False)

    @classmethod
    def without_input(cls) -> "Workload":
        """For a subject that makes its own arguments, from the `options`."""
        return cls(np.dtype(np.uint8), 0)

    @classmethod
    def of_keys(cls, keys: ArrayLike, values: ArrayLike | None = None) -> "Workload":
        """The keys in flat order, under a name that is a hash of them."""
        given = _on_host("keys", keys)
        if given.dtype.kind in "OSUT" or given.dtype.names or given.size == 0:
            raise ValueError(
                f"keys must be an array of at least one number, not {given.size:,} of {given.dtype}"
            )
        flat = np.array(given, given.dtype.newbyteorder("="), order="C").reshape(-1)
        name = "keys:" + hashlib.sha256(flat.view(np.uint8).data).hexdigest()[:12]
        if values is None:
            return cls(flat.dtype, flat.size, name, keys=flat)
        payload = _on_host("values", values)
        if (
            payload.shape[: given.ndim] != given.shape
            or payload.dtype.hasobject
            or not payload.size
        ):
            raise ValueError(
                f"values must be of a fixed-size type, in a shape that starts with {given.shape}, "
                f"not {payload.shape} of {payload.dtype}"
            )
        rows = np.ascontiguousarray(payload).reshape(flat.size, -1).view(np.uint8)
        dtype = payload.dtype.name if payload.shape == given.shape else f"V{rows.shape[1]}"
        return cls(flat.dtype, flat.size, name, (("value_dtype", dtype),), flat, rows)

    @property
    def value_dtype(self) -> np.dtype[Any]:
        """NumPy prints a type of 12 raw bytes as void96, but reads it only as V12."""
        if (name := dict(self.options).get("value_dtype", "default")) == "default":
            return np.dtype(np.uint32)
        if sized := re.fullmatch(r"(void|record|bytes|str)(\d+)", str(name)):
            letter, unit = {"bytes": ("S", 8), "str": ("U", 32)}.get(sized[1], ("V", 8))
            if int(sized[2]) % unit:
                raise ValueError(f"value_dtype {name} counts bits: for bytes, write V{sized[2]}")
            name = f"{letter}{int(sized[2]) // unit}"
        dtype = as_dtype(name, "value_dtype")
        if dtype.hasobject or not dtype.itemsize:
            raise ValueError(f"value_dtype is {name}, whose items have no fixed size")
        return dtype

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
        keys, values = (None if each is None else each[:size] for each in (self.keys, self.values))
        return dataclasses.replace(self, size=min(size, self.size), keys=keys, values=values)


def _on_host(name: str, source: ArrayLike) -> NDArray[Any]:
    is_foreign = hasattr(source, "__dlpack__") or hasattr(source, "__cuda_array_interface__")
    return (
        to_numpy(name, source)
        if is_foreign and not isinstance(source, np.ndarray)
        else np.asarray(source)
    )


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
        if workload.recipe:
            return self._queue.to_device(workload.recipe()[: workload.size])
        address = self._queue.allocate(workload.nbytes)
        count = workload.nbytes // workload.drawn_as.itemsize
        generate(self._queue, address, workload.distribution, workload.drawn_as, count)
        return address

    @cached_property
    def host(self) -> NDArray[Any]:
        if self.workload.keys is not None:
            return self.workload.keys
        return self._queue.to_host(self.address, self.workload.size, self.workload.dtype)

    @cached_property
    def values_address(self) -> int:
        """The user's values, or else each key's index where that fits, or else random bytes."""
        size, width = self.workload.size, self.workload.value_dtype.itemsize
        if self.workload.values is not None:
            return self._queue.to_device(self.workload.values)
        address = self._queue.allocate(size * width)
        if width in NUMBERED_SIZES:
            number_items(self._queue, address, width, 1, size)
        else:
            generate(self._queue, address, "uniform", np.dtype(np.uint8), size * width, seed=1)
        return address

    @cached_property
    def host_values(self) -> NDArray[Any]:
        workload = self.workload
        return self._queue.to_host(self.values_address, workload.size, workload.value_dtype)

    def reference(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """What `compute` gives. Consecutive rows often share it, so the last one is kept."""
        if key not in self._remembered:
            self._remembered.clear()
            self._remembered[key] = compute()
        return cast(_T, self._remembered[key])
