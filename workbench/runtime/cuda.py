"""The `cuda` back end, in a context of PyCUDA's: by default the device's primary one.

Kernels are loaded and launched by the driver's own calls, since PyCUDA launches only on streams
that it made, and ours must run on the caller's.
"""

import dataclasses
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pycuda.driver
from numpy.typing import NDArray

from workbench.hardware import GPU_MODELS, GpuModel, gpu_model
from workbench.runtime import nvcc, toolchain
from workbench.runtime.backend import Backend, Call, Dim3, Kernel, Module, Queue, Resources
from workbench.runtime.driver import checked, context_id, cu, is_capturing
from workbench.runtime.errors import AFTER_FORK, BackendUnavailableError
from workbench.runtime.launches import Graphs, Launch, RepeatedLaunches
from workbench.runtime.memory import memory_of
from workbench.runtime.notice import announced_if_slow
from workbench.runtime.program import Program
from workbench.runtime.staging import PIECE_BYTES, Staging


class Cuda(Backend):
    name = "cuda"
    _forked = False

    def __init__(self, ordinal: int, context: Any = None) -> None:
        super().__init__()
        pycuda.driver.init()
        toolchain.require_driver(pycuda.driver.get_driver_version())
        self.ordinal = ordinal
        self.device = pycuda.driver.Device(ordinal)
        self.device_name = str(self.device.name())
        self.model = self._model()
        self.context = context or self.device.retain_primary_context()
        self._is_primary = context is None
        self._context_address = int(self.context.handle)
        self._context_handle = cu.CUcontext(self._context_address)
        self._context_id = context_id(self._context_handle)
        self._staging = Staging(self._context_handle)
        self._graphs = Graphs()
        with self.activated():
            self.memory = memory_of(ordinal)
        os.register_at_fork(after_in_child=self._disown)

    @property
    def was_reset(self) -> bool:
        """Whether another library has reset the primary context, and with it our kernels."""
        return not self._forked and context_id(self._context_handle) != self._context_id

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
        nvcc.compile_offline(program, self.model.arch)

    def bound_launch(
        self, stream: int, kernel: Kernel, grid: Dim3, block: Dim3, arguments: bytes
    ) -> Call:
        return Launch(stream, kernel, grid, block, arguments)

    def joined(self, calls: Sequence[Call]) -> Sequence[Call]:
        launches = [call for call in calls if isinstance(call, Launch)]
        is_chain = len(launches) == len(calls) > 1
        return [RepeatedLaunches(launches, self._graphs)] if is_chain else calls

    def queue(self, stream: int = 0) -> "CudaQueue":
        if self._forked:
            raise BackendUnavailableError(AFTER_FORK)
        return CudaQueue(self, stream)

    def memory_error(self, nbytes: int, cause: object = "") -> MemoryError:
        with self.activated():
            free, _ = checked(cu.cuMemGetInfo())
        needed = f"{nbytes:,} more bytes of GPU memory are needed"
        if nbytes > free:
            return MemoryError(f"{needed}, but {free:,} are free")
        reason = cause or "the driver keeps some, and gives out the rest in pages of 2 MiB"
        return MemoryError(f"{needed}, and {free:,} are free, but they cannot be had: {reason}")

    def release_memory(self) -> None:
        if self._forked:
            return
        # A context of the caller's may be gone by now, unless it is the current one.
        is_current = context_id(checked(cu.cuCtxGetCurrent())) == self._context_id
        if is_current or (self._is_primary and not self.was_reset):
            with self.queue():
                checked(cu.cuCtxSynchronize())
                self._staging.release()
                self._graphs.release()
        self.memory.trim()

    def _load(self, program: Program) -> Module:
        return _CudaModule(self, program)

    def _disown(self) -> None:
        """A forked child has our handles but no driver behind them, so it must not call it."""
        self._forked = True

    def _attribute(self, name: str) -> int:
        return int(self.device.get_attribute(getattr(pycuda.driver.device_attribute, name)))

    def _model(self) -> GpuModel:
        """From our table, or for a GPU that it lacks from the driver."""
        capability = tuple(self.device.compute_capability())
        model = next((each for each in GPU_MODELS if each.capability == capability), None)
        if older := os.environ.get("WORKBENCH_PLAN_FOR"):  # to run an older GPU's paths on this one
            model = gpu_model(older)
        model = model or GpuModel(
            capability,
            warps_per_sm=self._attribute("MAX_THREADS_PER_MULTIPROCESSOR") // 32,
            max_blocks_per_sm=self._attribute("MAX_BLOCKS_PER_MULTIPROCESSOR"),
            shared_bytes_per_sm=self._attribute("MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"),
            products=(),
            registers_per_sm=self._attribute("MAX_REGISTERS_PER_MULTIPROCESSOR"),
        )
        return dataclasses.replace(
            model,
            capability=nvcc.nearest_capability(model.capability),
            sm_count=self._attribute("MULTIPROCESSOR_COUNT"),
            l2_bytes=self._attribute("L2_CACHE_SIZE"),
        )


class _CudaModule(Module):
    def __init__(self, backend: Cuda, program: Program) -> None:
        super().__init__(program, backend.model)
        self._backend = backend
        self._most_dynamic: dict[str, int] = {}  # shared bytes, of each kernel
        with announced_if_slow(program, backend.device_name):
            self._compiled = nvcc.compile_offline(program, backend.model.arch, in_a_hurry=True)
        self._handles = {cubin: self._load(cubin) for cubin in self._compiled.cubins.values()}

    def _load(self, cubin: Path) -> Any:
        with self._backend.queue():
            is_native = self._gpu.capability == tuple(self._backend.device.compute_capability())
            image = (
                cubin.read_bytes() if is_native else cubin.with_suffix(".ptx").read_bytes() + b"\0"
            )
            return checked(cu.cuModuleLoadData(image))

    def _words(self, name: str, count: int) -> Sequence[int]:
        return self._compiled.words(name, count)

    def _address(self, prefix: str) -> int:
        with self._backend.queue():
            symbol = self._compiled.symbol(prefix).encode()
            handle = self._handles[self._compiled.cubin_of()]
            return int(checked(cu.cuModuleGetGlobal(handle, symbol))[0])

    def _starts_early(self, name: str) -> bool:
        if self.program.entry:  # A user's kernel may read its input before it waits.
            return False
        body = re.search(rf"(?ms)\.entry {name}\(.*?^}}", self._compiled.ptx)
        return bool(body and "griddepcontrol.wait" in body[0])

    def _function(self, name: str, dynamic_shared_bytes: int) -> tuple[Any, Resources]:
        # The driver knows nothing of spills, and would not say that a function is no kernel.
        spills = self._compiled.resources_of(name).spill_bytes

        def attribute(name: str) -> Any:
            return getattr(cu.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")

        with self._backend.queue():
            symbol = self._compiled.symbol(name).encode()
            handle = self._handles[self._compiled.cubin_of(name)]
            function = checked(cu.cuModuleGetFunction(handle, symbol))
            registers, static, local = (
                int(checked(cu.cuFuncGetAttribute(attribute(each), function)))
                for each in ("NUM_REGS", "SHARED_SIZE_BYTES", "LOCAL_SIZE_BYTES")
            )
            if (shared := static + dynamic_shared_bytes) <= self._gpu.max_shared_bytes:
                limit = attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES")
                most = max(dynamic_shared_bytes, self._most_dynamic.get(name, 0))
                checked(cu.cuFuncSetAttribute(function, limit, most))
                self._most_dynamic[name] = most
        return function, Resources(registers, shared, local, spills)


class CudaQueue(Queue):
    backend: Cuda

    def __init__(self, backend: Cuda, stream: int) -> None:
        self.backend, self.stream = backend, stream
        self._frees: list[Callable[[], object]] = []

    def __enter__(self) -> "CudaQueue":
        # To ask takes a quarter of the time of a push, and in a loop it is current already.
        self._pushes = int(checked(cu.cuCtxGetCurrent())) != self.backend._context_address
        if self._pushes:
            checked(cu.cuCtxPushCurrent(self.backend._context_handle))
        return self

    def __exit__(self, *error: object) -> None:
        try:
            while self._frees:
                self._frees.pop()()
        finally:
            if self._pushes:
                cu.cuCtxPopCurrent()

    def allocate(self, nbytes: int) -> int:
        try:
            address, free = self.backend.memory.allocate(max(nbytes, 1), self.stream)
        except MemoryError:
            raise self.backend.memory_error(nbytes) from None
        self._frees.append(free)
        return address

    def launch_packed(self, kernel: Kernel, grid: Dim3, block: Dim3, arguments: bytes) -> None:
        self.backend.bound_launch(self.stream, kernel, grid, block, arguments)(self)

    def order(self, first: int, then: int) -> None:
        """Makes the stream `then` wait, on the device, for the work that is now on `first`.

        A graph that is being captured runs later, so it has no order with streams outside it.
        """
        if is_capturing(self.stream) and not (is_capturing(first) and is_capturing(then)):
            return
        event = checked(cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING))
        try:
            checked(cu.cuEventRecord(event, first))
            checked(cu.cuStreamWaitEvent(then, event, 0))
        finally:
            cu.cuEventDestroy(event)

    def fill(self, target: int, byte: int, nbytes: int) -> None:
        checked(cu.cuMemsetD8Async(target, byte, nbytes, self.stream))

    def copy(self, target: int, source: int, nbytes: int) -> None:
        checked(cu.cuMemcpyDtoDAsync(target, source, nbytes, self.stream))

    def upload(self, target: int, source: NDArray[Any]) -> None:
        if source.nbytes > PIECE_BYTES:
            self.synchronize()  # To the staging threads, a per-thread stream is another stream.
            self.backend._staging.upload(target, source.ctypes.data, source.nbytes, self.stream)
        elif source.nbytes:
            checked(cu.cuMemcpyHtoDAsync(target, source.ctypes.data, source.nbytes, self.stream))
            self.synchronize()

    def download(self, target: NDArray[Any], source: int) -> None:
        if target.nbytes > PIECE_BYTES:
            self.synchronize()
            self.backend._staging.download(target.ctypes.data, source, target.nbytes, self.stream)
        elif target.nbytes:
            checked(cu.cuMemcpyDtoHAsync(target.ctypes.data, source, target.nbytes, self.stream))
            self.synchronize()

    def synchronize(self) -> None:
        checked(cu.cuStreamSynchronize(self.stream))
