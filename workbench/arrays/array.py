"""One description for an array of any library, and what a library must offer to have one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.arrays.memory import with_room
from workbench.arrays.protocols import Shape, View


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
    view: View | None = None  # on a GPU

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
        nbytes = prod(shape) * dtype.itemsize
        return with_room(self.device, nbytes, self.library.empty, name, self, shape, dtype)


class Library(ABC):
    """The defaults are those of a library that has no streams."""

    needs_finished_results = False  # It cannot be told that a stream is still writing them.

    @abstractmethod
    def describe(self, name: str, source: Any) -> Array: ...

    @abstractmethod
    def empty(self, name: str, like: Array, shape: Shape, dtype: np.dtype[Any]) -> Array: ...

    def scratch(self, like: Array, nbytes: int) -> tuple[int, Any] | None:
        """An address and its owner, if the library has an allocator that follows its streams."""
        return None

    def result(self, array: Array) -> Any:
        return array.source

    def before_writing(self, array: Array) -> None:
        """Called on a caller's `out`."""
        return

    def after_other_stream(self, array: Array) -> None:
        """Called once the current stream has been made to wait for our work on another."""
        return

    def current_stream(self, array: Array) -> int:
        return array.view.stream if array.view else 0

    def context(self, array: Array) -> Any:
        """The PyCUDA context that owns the array, if that is not the device's primary one."""
        return None

    def supported(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The type that the library uses in place of `dtype`."""
        return dtype

    def on_host(self, name: str, source: Any, host: NDArray[Any]) -> Array:
        flags = host.flags
        layout = host.shape, host.dtype, host.strides, host.ctypes.data
        return Array(name, source, self, *layout, None, flags.c_contiguous, flags.writeable, host)

    def on_device(self, name: str, source: Any, view: View, device: int) -> Array:
        dense = dense_strides(view.shape, view.dtype.itemsize)
        strides = view.strides or dense
        layout = view.shape, view.dtype, strides, view.address
        return Array(
            name, source, self, *layout, device, strides == dense, view.writable, None, view
        )


def dense_strides(shape: Shape, itemsize: int) -> Shape:
    if len(shape) == 1:
        return (itemsize,)
    return tuple(itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape)))


def numpy_over(view: View) -> NDArray[Any]:
    """A NumPy array over the same addresses, which must not be read unless they are the host's."""
    if not prod(view.shape) * view.dtype.itemsize:
        return np.empty(view.shape, view.dtype)
    interface = {
        "version": 3,
        "data": (view.address, not view.writable),
        "shape": view.shape,
        "strides": view.strides,
        "typestr": f"|V{view.dtype.itemsize}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, view=view)).view(view.dtype)
