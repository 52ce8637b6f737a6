"""The small interface that the `cuda` and `emulator` back ends share.

    kernel = backend.kernel(program, "copy", "PPQ")
    with backend.queue() as queue:
        source, target = queue.to_device(array), queue.allocate(array.nbytes)
        queue.launch(kernel, blocks, threads, source, target, array.size)
        result = queue.to_host(target, array.shape, array.dtype)

Device addresses are plain integers.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from workbench.policies import PolicyError
from workbench.runtime.program import Program

Extent = int | tuple[int, int, int]


@dataclass(frozen=True)
class Resources:
    registers: int  # per thread
    shared_bytes: int  # per block, static and dynamic together
    local_bytes: int  # per thread


@dataclass(frozen=True)
class Kernel:
    program: Program
    name: str
    signature: str  # its parameters, in the codes of the `struct` module
    dynamic_shared_bytes: int  # as declared by WB_DYNAMIC_SHARED
    resources: Resources | None  # known only on a GPU
    function: Any


class Queue(ABC):
    """Work that runs in order on one stream, and the memory that it uses.

    Use it as a context manager, from one thread. Leaving does not wait for the work; the memory
    is given back once that is done.
    """

    backend: "Backend"

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *error: object) -> None: ...

    @abstractmethod
    def allocate(self, nbytes: int) -> int:
        """Uninitialised memory on a 256-byte boundary. Raises MemoryError."""

    @abstractmethod
    def launch(self, kernel: Kernel, grid: Extent, block: Extent, *arguments: Any) -> None: ...

    @abstractmethod
    def fill(self, target: int, byte: int, nbytes: int) -> None: ...

    @abstractmethod
    def copy(self, target: int, source: int, nbytes: int) -> None: ...

    @abstractmethod
    def upload(self, target: int, source: NDArray[Any]) -> None:
        """Copies a C-contiguous array, which may be changed as soon as this returns."""

    @abstractmethod
    def download(self, target: NDArray[Any], source: int) -> None:
        """Waits for the work so far, and fills a C-contiguous array."""

    @abstractmethod
    def synchronize(self) -> None: ...

    def to_device(self, array: NDArray[Any]) -> int:
        address = self.allocate(array.nbytes)
        self.upload(address, np.ascontiguousarray(array))
        return address

    def to_host(self, source: int, shape: int | tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        array = np.empty(shape, dtype)
        self.download(array, source)
        return array


class Backend(ABC):
    name: str
    sm_count: int
    max_shared_bytes: int  # for one block

    @abstractmethod
    def compile(self, program: Program) -> None:
        """Fills the cache without loading anything. Threads may do so in parallel."""

    @abstractmethod
    def kernel(self, program: Program, name: str, signature: str) -> Kernel:
        """Compiles and loads. Raises CompileError, or PolicyError if the kernel cannot fit."""

    @abstractmethod
    def queue(self, stream: int = 0) -> Queue:
        """A queue on the stream with this handle; 0 is the default stream."""

    def _check_shared_bytes(self, name: str, shared_bytes: int) -> None:
        if shared_bytes > self.max_shared_bytes:
            raise PolicyError(
                f"with this policy {name} needs {shared_bytes:,} bytes of shared memory, "
                f"but a block can have {self.max_shared_bytes:,}"
            )


def dim3(extent: Extent) -> tuple[int, int, int]:
    return extent if isinstance(extent, tuple) else (extent, 1, 1)
