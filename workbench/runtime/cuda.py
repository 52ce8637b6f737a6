"""The `cuda` back end: PyCUDA compiles, loads and launches, in the device's primary context."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pycuda.compiler
import pycuda.driver
from numpy.typing import NDArray

from workbench.runtime import nvcc, toolchain
from workbench.runtime.backend import Backend, Extent, Kernel, Queue, Resources, dim3
from workbench.runtime.driver import checked, cu
from workbench.runtime.errors import AFTER_FORK, BackendUnavailableError, CompileError, DeviceError
from workbench.runtime.program import Program
from workbench.runtime.staging import PIECE_BYTES, Staging

_DEFAULT_STREAMS = (0, 1)  # The null stream, and the name that CUDA gives it as the legacy one.


class Cuda(Backend):
    name = "cuda"
    _forked = False

    def __init__(self, ordinal: int, context: Any = None) -> None:
        pycuda.driver.init()
        toolchain.require_driver(pycuda.driver.get_driver_version())
        self.ordinal = ordinal
        self.device = pycuda.driver.Device(ordinal)
        self.arch = "sm_{}{}".format(*self.device.compute_capability())
        self.sm_count = self._attribute("MULTIPROCESSOR_COUNT")
        self.max_shared_bytes = self._attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self.l2_bytes = self._attribute("L2_CACHE_SIZE")
        self.total_bytes = int(self.device.total_memory())
        self.context = context or self.device.retain_primary_context()
        self._context_handle = cu.CUcontext(self.context.handle)
        self._modules: dict[str, Any] = {}  # by the digest of their program
        self._loading: dict[str, threading.Lock] = {}
        self._relay_of_stream: dict[int, _Relay] = {}
        self._relaying = threading.Lock()
        self._staging = Staging(self._context_handle)
        self._pool = _new_pool(ordinal)
        os.register_at_fork(after_in_child=self._disown)

    @contextmanager
    def activated(self) -> Iterator[None]:
        """Makes the context current for PyCUDA, which keeps a stack of its own in each thread."""
        if self._forked:
            raise BackendUnavailableError(AFTER_FORK)
        outer = checked(cu.cuCtxGetCurrent())
        self.context.push()
        try:
            yield
        finally:
            self.context.pop()
            checked(cu.cuCtxSetCurrent(outer))

    def compile(self, program: Program) -> None:
        self._through_cache(pycuda.compiler.compile, program)

    def kernel(self, program: Program, name: str, signature: str) -> Kernel:
        with self.activated():
            module = self._module(program)
            try:
                function = module.get_function(name).prepare(signature)
            except pycuda.driver.LogicError:
                raise CompileError(
                    f'the program has no extern "C" __global__ function named {name!r}'
                ) from None
            declared = np.zeros(1, np.uint32)
            with suppress(pycuda.driver.LogicError):
                pycuda.driver.memcpy_dtoh(declared, module.get_global(f"{name}_shared_bytes")[0])
            dynamic = int(declared[0])
            shared = dynamic + function.shared_size_bytes
            self._check_shared_bytes(name, shared)
            attribute = pycuda.driver.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES
            function.set_attribute(attribute, dynamic)
            resources = Resources(function.num_regs, shared, function.local_size_bytes)
            return Kernel(program, name, signature, dynamic, resources, function)

    def queue(self, stream: int = 0) -> "CudaQueue":
        if self._forked:
            raise BackendUnavailableError(AFTER_FORK)
        return CudaQueue(self, stream)

    def held_bytes(self) -> int:
        """The device memory that is kept for reuse."""
        attribute = cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
        return int(checked(cu.cuMemPoolGetAttribute(self._pool, attribute)))

    def peak_scratch_bytes(self) -> int:
        """The most of it that was in use at once, since this was last asked."""
        attribute = cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_USED_MEM_HIGH
        peak = int(checked(cu.cuMemPoolGetAttribute(self._pool, attribute)))
        checked(cu.cuMemPoolSetAttribute(self._pool, attribute, cu.cuuint64_t(0)))
        return peak

    def memory_error(self, nbytes: int) -> MemoryError:
        """Also gives back what the pool holds, which a failed allocation may have added to."""
        with self.activated():
            checked(cu.cuMemPoolTrimTo(self._pool, 0))
            free, _ = checked(cu.cuMemGetInfo())
        return MemoryError(f"{nbytes:,} more bytes of GPU memory are needed, but {free:,} are free")

    def release_memory(self) -> None:
        if self._forked:
            return
        with self.activated():
            checked(cu.cuCtxSynchronize())
            checked(cu.cuMemPoolTrimTo(self._pool, 0))
            self._staging.release()

    def _disown(self) -> None:
        """A forked child has our handles but no driver behind them, so it must not call it."""
        self._forked = True

    def _may_fit(self, nbytes: int) -> bool:
        """Asked of large allocations, since the pool would take all there is before it failed."""
        if nbytes < self.total_bytes // 16:
            return True
        return bool(nbytes <= checked(cu.cuMemGetInfo())[0] + self.held_bytes())

    def _attribute(self, name: str) -> int:
        return int(self.device.get_attribute(getattr(pycuda.driver.device_attribute, name)))

    def _module(self, program: Program) -> Any:
        """Loaded by one thread only: PyCUDA could not unload a spare copy from another."""
        with self._loading.setdefault(program.digest, threading.Lock()):
            if program.digest not in self._modules:
                loaded = self._through_cache(pycuda.compiler.SourceModule, program)
                self._modules[program.digest] = loaded
            return self._modules[program.digest]

    def _through_cache(self, build: Any, program: Program) -> Any:
        with nvcc.staged(program, self.arch) as (folder, options):
            try:
                return build(
                    "",
                    nvcc=toolchain.nvcc(),
                    options=[*options, "--disable-warnings"],
                    no_extern_c=True,
                    arch=self.arch,
                    cache_dir=str(folder),
                )
            except pycuda.driver.CompileError as error:
                raise CompileError(f"{error.stdout}{error.stderr}".strip()) from None

    def _relay(self, stream: int) -> "_Relay":
        if stream not in self._relay_of_stream:
            with self._relaying, self.activated():
                if stream not in self._relay_of_stream:
                    self._relay_of_stream[stream] = _Relay(stream)
        return self._relay_of_stream[stream]


def _new_pool(ordinal: int) -> Any:
    """A stream-ordered pool that keeps what is freed until it is trimmed."""
    properties = cu.CUmemPoolProps()
    properties.allocType = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.location.id = ordinal
    pool = checked(cu.cuMemPoolCreate(properties))
    threshold = cu.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    checked(cu.cuMemPoolSetAttribute(pool, threshold, cu.cuuint64_t(2**64 - 1)))
    return pool


class _Relay:
    """A PyCUDA stream that stands in for a caller's, since PyCUDA launches on no other kind."""

    def __init__(self, callers: int) -> None:
        self.stream = pycuda.driver.Stream(flags=int(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self.handle = cu.CUstream(self.stream.handle)
        self._callers = cu.CUstream(callers)
        self._event = checked(cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING))
        self._lock = threading.Lock()

    def take_over(self) -> None:
        self._order(self._callers, self.handle)

    def hand_back(self) -> None:
        self._order(self.handle, self._callers)

    def _order(self, first: Any, then: Any) -> None:
        with self._lock:
            checked(cu.cuEventRecord(self._event, first))
            checked(cu.cuStreamWaitEvent(then, self._event, 0))


class CudaQueue(Queue):
    backend: Cuda

    def __init__(self, backend: Cuda, stream: int) -> None:
        self.backend = backend
        self._relay = None if stream in _DEFAULT_STREAMS else backend._relay(stream)
        self._allocations: list[Any] = []
        self.stream = self._relay.handle if self._relay else 0  # for driver calls

    def __enter__(self) -> "CudaQueue":
        checked(cu.cuCtxPushCurrent(self.backend._context_handle))
        if self._relay:
            self._relay.take_over()
        return self

    def __exit__(self, *error: object) -> None:
        try:
            for allocation in self._allocations:
                cu.cuMemFreeAsync(allocation, self.stream)
            if self._relay:
                self._relay.hand_back()
        finally:
            cu.cuCtxPopCurrent()

    def allocate(self, nbytes: int) -> int:
        try:
            if not self.backend._may_fit(nbytes):
                raise MemoryError
            allocation = checked(
                cu.cuMemAllocFromPoolAsync(max(nbytes, 1), self.backend._pool, self.stream)
            )
        except MemoryError:
            raise self.backend.memory_error(nbytes) from None
        self._allocations.append(allocation)
        return int(allocation)

    def launch(self, kernel: Kernel, grid: Extent, block: Extent, *arguments: Any) -> None:
        try:
            kernel.function.prepared_async_call(
                dim3(grid),
                dim3(block),
                self._relay and self._relay.stream,
                *arguments,
                shared_size=kernel.dynamic_shared_bytes,
            )
        except pycuda.driver.Error as error:
            raise DeviceError(f"{kernel.name}: {error}") from None

    def wait_for(self, stream: int) -> None:
        """Orders what follows after the work that is now on another stream."""
        event = checked(cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING))
        checked(cu.cuEventRecord(event, stream))
        checked(cu.cuStreamWaitEvent(self.stream, event, 0))
        checked(cu.cuEventDestroy(event))

    def fill(self, target: int, byte: int, nbytes: int) -> None:
        checked(cu.cuMemsetD8Async(target, byte, nbytes, self.stream))

    def copy(self, target: int, source: int, nbytes: int) -> None:
        checked(cu.cuMemcpyDtoDAsync(target, source, nbytes, self.stream))

    def upload(self, target: int, source: NDArray[Any]) -> None:
        if source.nbytes > PIECE_BYTES:
            self.backend._staging.upload(target, source.ctypes.data, source.nbytes, self.stream)
        elif source.nbytes:
            checked(cu.cuMemcpyHtoDAsync(target, source.ctypes.data, source.nbytes, self.stream))
            self.synchronize()

    def download(self, target: NDArray[Any], source: int) -> None:
        if target.nbytes > PIECE_BYTES:
            self.backend._staging.download(target.ctypes.data, source, target.nbytes, self.stream)
        elif target.nbytes:
            checked(cu.cuMemcpyDtoHAsync(target.ctypes.data, source, target.nbytes, self.stream))
            self.synchronize()

    def synchronize(self) -> None:
        checked(cu.cuStreamSynchronize(self.stream))
