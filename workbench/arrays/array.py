"""One description for an array of any library, and what a library must offer to have one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.arrays.memory import with_room
from workbench.arrays.protocols import Shape, View
from workbench.runtime import Queue


@dataclass(eq=False)
class Layout:
    """Arrays that are laid out alike share one of these, so that it is a quick key to plans."""

    shape: Shape
    dtype: np.dtype[Any]
    strides: Shape  # in bytes
    device: int | None  # None on the host

    def __post_init__(self) -> None:
        self.size = prod(self.shape)
        self.nbytes = self.size * self.dtype.itemsize
        dense = dense_strides(self.shape, self.dtype.itemsize)
        steps = zip(self.shape, self.strides, dense, strict=True)
        self.contiguous = all(stride == own or extent == 1 for extent, stride, own in steps)


@lru_cache(maxsize=1024)
def layout_of(
    shape: Shape, dtype: np.dtype[Any], strides: Shape | None, device: int | None
) -> Layout:
    """No `strides` stand for C order."""
    return Layout(tuple(shape), dtype, strides or dense_strides(shape, dtype.itemsize), device)


@dataclass(slots=True)
class Array:
    name: str  # of the argument, for messages
    source: Any  # the library's own object
    library: "Library"
    layout: Layout
    address: int
    writable: bool = True
    host: NDArray[Any] | None = None  # the same memory, where it is on the host
    view: View | None = None  # as a protocol gave it
    has_gradient: bool = False  # Its library is recording what is computed from it.

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.layout.dtype

    @property
    def device(self) -> int | None:
        return self.layout.device

    @property
    def location(self) -> str:
        return "the host" if self.device is None else f"GPU {self.device}"

    def like(self, name: str, layout: Layout) -> "Array":
        """A new, uninitialised array of the same library, in a dense layout on the same device."""
        return with_room(layout.device, layout.nbytes, self.library.empty, name, self, layout)


class Library(ABC):
    """The defaults are those of a library that has no streams."""

    needs_finished_results = False  # It cannot be told that a stream is still writing them.
    has_one_stream = False  # All its arrays on a device have the same current stream.

    @abstractmethod
    def describe(self, name: str, source: Any) -> Array: ...

    @abstractmethod
    def empty(self, name: str, like: Array, layout: Layout) -> Array: ...

    def scratch(self, nbytes: int, like: Array, queue: Queue) -> tuple[int, Any]:
        """An address and its owner: ours, unless the library's allocator follows its streams."""
        return queue.allocate(nbytes), None

    def result(self, array: Array) -> Any:
        return array.source

    def before_writing(self, array: Array) -> None:
        """Called on a caller's `out`."""
        return

    def after_other_stream(self, array: Array) -> None:
        """Called after work on a stream that the caller named, which the current one waits for."""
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
        layout = layout_of(host.shape, host.dtype, host.strides, None)
        return Array(name, source, self, layout, host.ctypes.data, host.flags.writeable, host)

    def from_view(self, name: str, source: Any, view: View, device: int) -> Array:
        layout = layout_of(view.shape, view.dtype, view.strides, device)
        return Array(name, source, self, layout, view.address, view.writable, view=view)


def dense_strides(shape: Shape, itemsize: int) -> Shape:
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
