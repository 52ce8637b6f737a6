"""One description for an array of any library, and what a library must offer to have one."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.runtime import open_cuda

Shape = tuple[int, ...]
_OUT_OF_MEMORY = re.compile("out of memory", re.IGNORECASE)


@dataclass(slots=True)
class Array:
    name: str  # of the argument, for messages
    source: Any  # the library's own object
    library: "Library"
    shape: Shape
    dtype: np.dtype[Any]
    strides: Shape  # in bytes
    address: int
    device: int | None  # None on the host
    contiguous: bool  # in C order
    writable: bool = True
    host: NDArray[Any] | None = None  # the same memory, where it is on the host

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return prod(self.shape) * self.dtype.itemsize

    @property
    def location(self) -> str:
        return "the host" if self.device is None else f"GPU {self.device}"

    def like(self, name: str, shape: Shape, dtype: np.dtype[Any]) -> "Array":
        """A new, uninitialised array of the same library and on the same device."""
        try:
            return self.library.empty(name, self, shape, dtype)
        except Exception as error:
            # Each library has an error of its own for this.
            if self.device is None or not _OUT_OF_MEMORY.search(str(error)):
                raise
            raise open_cuda(self.device).memory_error(prod(shape) * dtype.itemsize) from error

    def result(self) -> Any:
        return self.library.result(self)


class Library(ABC):
    """The defaults are those of a library that has no streams."""

    needs_finished_results = False  # It cannot be told that a stream is still writing them.

    @abstractmethod
    def describe(self, name: str, source: Any) -> Array: ...

    @abstractmethod
    def empty(self, name: str, like: Array, shape: Shape, dtype: np.dtype[Any]) -> Array: ...

    def result(self, array: Array) -> Any:
        return array.source

    def claim(self, array: Array) -> None:
        """Called on a caller's `out`, before it is written."""
        return

    def current_stream(self, array: Array) -> int:
        return 0

    def context(self, array: Array) -> Any:
        """The PyCUDA context that owns the array, if that is not the device's primary one."""
        return None

    def supported(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The type that the library uses in place of `dtype`."""
        return dtype

    def on_host(self, name: str, source: Any, view: NDArray[Any]) -> Array:
        flags = view.flags
        layout = view.shape, view.dtype, view.strides, view.ctypes.data
        return Array(name, source, self, *layout, None, flags.c_contiguous, flags.writeable, view)

    def on_device(
        self,
        name: str,
        source: Any,
        shape: Shape,
        dtype: np.dtype[Any],
        strides: Shape | None,
        address: int,
        device: int,
    ) -> Array:
        """`strides` are in bytes, and None for C order."""
        dense = dense_strides(shape, dtype.itemsize)
        contiguous = strides is None or strides == dense
        return Array(
            name, source, self, shape, dtype, strides or dense, address, device, contiguous
        )


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    if len(shape) == 1:
        return (itemsize,)
    return tuple(itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape)))
