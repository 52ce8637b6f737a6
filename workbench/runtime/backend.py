"""The small interface that the `cuda` and `emulator` back ends share.

    kernel = backend.kernel(program, "copy")
    with backend.queue() as queue:
        source, target = queue.to_device(array), queue.allocate(array.nbytes)
        queue.launch(kernel, blocks, threads, source=source, target=target, count=count)
        result = queue.to_host(target, array.shape, array.dtype)

Device addresses are plain integers.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from operator import methodcaller
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from workbench.hardware import GpuModel
from workbench.policies import PolicyError
from workbench.runtime.errors import no_such_kernel
from workbench.runtime.program import Program
from workbench.runtime.signature import ENTRY, Field, Signature, variable_prefix

Dim3 = tuple[int, int, int]
Extent = int | Dim3
Call = Callable[["Queue"], None]  # It puts some work on the queue.

_ALIGNMENT = 256


@dataclass(frozen=True)
class Resources:
    registers: int  # per thread
    shared_bytes: int  # per block, static and dynamic together
    local_bytes: int  # per thread: arrays that are indexed at run time, calls' stacks and spills
    spill_bytes: int  # per thread, that the code stores there for want of registers


@dataclass(frozen=True)
class Kernel:
    program: Program
    name: str
    signature: Signature
    dynamic_shared_bytes: int
    resources: Resources | None  # known only on a GPU
    function: Any
    starts_early: bool  # It waits for the kernel before it itself, so it may launch meanwhile.


class Queue(ABC):
    """Work that runs in order on one stream, and the memory that it uses.

    Use it as a context manager, from one thread. Leaving does not wait for the work; the memory
    is given back once that is done.
    """

    backend: "Backend"
    stream = 0

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *error: object) -> None: ...

    @abstractmethod
    def allocate(self, nbytes: int) -> int:
        """Uninitialised memory on a 256-byte boundary. Raises MemoryError."""

    def launch(
        self, kernel: Kernel, grid: Extent, block: Extent, /, *positional: Any, **named: Any
    ) -> None:
        """The arguments are named as in the kernel's source. Raises TypeError if they misfit."""
        packed = kernel.signature.layout.pack(*kernel.signature.flatten(positional, named))
        self.launch_packed(kernel, dim3(grid), dim3(block), packed)

    @abstractmethod
    def launch_packed(self, kernel: Kernel, grid: Dim3, block: Dim3, arguments: bytes) -> None: ...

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


class Module(ABC):
    """A program that a back end has loaded."""

    def __init__(self, program: Program, gpu: GpuModel) -> None:
        self.program, self._gpu = program, gpu
        self._kernels: dict[tuple[str, int], Kernel] = {}

    def kernel(self, name: str, dynamic_shared_bytes: int = 0) -> Kernel:
        """Its launches get this much shared memory, besides what the source declares.

        Raises CompileError, or PolicyError if the kernel cannot fit.
        """
        if (key := (name, dynamic_shared_bytes)) not in self._kernels:
            prefix = ENTRY if name == self.program.entry_name else name
            if not (head := self._words(f"{prefix}_signature", 1)):
                raise no_such_kernel(name)
            dynamic = dynamic_shared_bytes + self.size_of(f"{name}_shared")
            function, resources = self._function(prefix, dynamic)
            shared = resources.shared_bytes if resources else dynamic
            if shared > self._gpu.max_shared_bytes:
                raise PolicyError(
                    f"with this policy {name} needs {shared:,} bytes of shared memory, "
                    f"but a block can have {self._gpu.max_shared_bytes:,}"
                )
            table = self._words(f"{prefix}_signature", 2 + 4 * head[0])
            pointees = self._words(f"{prefix}_pointees", 3 * table[1]) if prefix == ENTRY else ()
            signature = Signature(self.program, name, table, pointees)
            self._kernels[key] = Kernel(
                self.program,
                name,
                signature,
                dynamic,
                resources,
                function,
                self._starts_early(name),
            )
        return self._kernels[key]

    def fill_variable(self, queue: Queue, name: str, values: Any) -> None:
        """Writes the first items of one of the program's `variables`. Raises TypeError."""
        prefix = variable_prefix(self.program.variables.index(name))
        offset, item_bytes, length, kind = self._words(f"{prefix}_field", 4)
        field = Field(name, offset, item_bytes, length, chr(kind))
        queue.upload(self._address(prefix), field.filled_with(values))

    def size_of(self, name: str) -> int:
        """As published by WB_EXPORT_SIZE or WB_DYNAMIC_SHARED, or else 0."""
        return sum(self._words(f"{name}_bytes", 1))

    def _starts_early(self, name: str) -> bool:
        return False

    @abstractmethod
    def _words(self, name: str, count: int) -> Sequence[int]:
        """The first 32-bit words of a constant, or none if the program lacks it."""

    @abstractmethod
    def _address(self, prefix: str) -> int:
        """That of the variable that WB_EXPORT_VARIABLE published under this name."""

    @abstractmethod
    def _function(self, name: str, dynamic_shared_bytes: int) -> tuple[Any, Resources | None]: ...


class Backend(ABC):
    name: str
    device_name: str
    model: GpuModel  # what its jobs are planned for

    def __init__(self) -> None:
        self._modules: dict[Hashable, Module] = {}
        self._loading: dict[Hashable, threading.Lock] = {}

    @abstractmethod
    def compile(self, program: Program) -> None:
        """Fills the cache without loading anything. Threads may do so in parallel."""

    def load(self, program: Program) -> Module:
        """Compiles and loads, once however many threads ask. Raises CompileError."""
        key = program.digest, program.entry, program.variables
        with self._loading.setdefault(key, threading.Lock()):
            if key not in self._modules:
                self._modules[key] = self._load(program)
            return self._modules[key]

    def kernel(self, program: Program, name: str) -> Kernel:
        return self.load(program).kernel(name)

    def bound_launch(
        self, stream: int, kernel: Kernel, grid: Dim3, block: Dim3, arguments: bytes
    ) -> Call:
        """What makes this launch on a queue of that stream, with all it can worked out ahead."""
        return methodcaller("launch_packed", kernel, grid, block, arguments)

    def joined(self, calls: Sequence[Call]) -> Sequence[Call]:
        """The same work, in the form that is quickest to queue again and again."""
        return calls

    @abstractmethod
    def queue(self, stream: int = 0) -> Queue:
        """A queue on the stream with this handle; 0 is the default stream."""

    @abstractmethod
    def _load(self, program: Program) -> Module: ...


def dim3(extent: Extent) -> Dim3:
    return extent if isinstance(extent, tuple) else (extent, 1, 1)


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def aligned(nbytes: int) -> int:
    """The room that a part of an allocation takes, so that the next starts on a boundary too."""
    return ceil_div(nbytes, _ALIGNMENT) * _ALIGNMENT
