"""PyCUDA, the driver and NVML of a GPU that is not here, for a process of its own.

Its memory is the host's and the emulator runs its launches, so the `cuda` back end gives real
results. Every time that it reports is 1 ms.
"""

import ctypes
import dataclasses
import re
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np

from workbench.runtime import nvcc
from workbench.runtime.emulator import default_emulator
from workbench.runtime.signature import variable_prefix

gpu = SimpleNamespace(
    capability=(9, 0),
    shared_bytes=228 << 10,
    l2_bytes=1 << 20,
    has_pools=True,
    has_graphs=True,
    is_full=False,
    nvml_refuses=(),  # the names of its functions
    holds_arrays=0,  # the ordinal that every address belongs to
    capturing=(),  # streams
)
calls = []  # (name, arguments) of each call of the driver
launches = []  # (kernel, stream, packed arguments)
contexts_started = []  # on these ordinals
allocations = {}
programs = []  # those that were compiled, or found in the cache

# They wait for the host, or only take time.
_STOPWATCH_KERNELS = ("hold_stream", "flush_cache", "multiply_adds")
_NOT_SUPPORTED = SimpleNamespace(name="CUDA_ERROR_NOT_SUPPORTED")


def allocate(nbytes, *_):
    memory = np.empty(nbytes + 256, np.uint8)
    address = memory.ctypes.data + -memory.ctypes.data % 256
    allocations[address] = memory
    return 0, address


def _free(address, *_):
    del allocations[address]


def _copy(target, source, nbytes, stream):
    ctypes.memmove(target, source, nbytes)


def _fill(target, byte, nbytes, stream):
    ctypes.memset(target, byte, nbytes)


def _packed(extra):
    if not extra:
        return b""
    _, buffer, _, size = (ctypes.c_size_t * 4).from_address(extra)
    return ctypes.string_at(buffer, ctypes.c_size_t.from_address(size).value)


def _add_node(graph, _, __, node):
    graph.append(SimpleNamespace(**vars(node), packed=_packed(node.extra)))
    return 0, graph[-1]


def _launch_graph(graph, stream):
    for node in graph:
        _run(node, stream, node.func, node.packed)


def _run(config, stream, function, packed):
    grid, block = (
        [getattr(config, f"{kind}Dim{axis}") for axis in "XYZ"] for kind in ("grid", "block")
    )
    program, name = function
    if name not in _STOPWATCH_KERNELS:
        kernel = default_emulator().kernel(program, program.entry_name or name)
        kernel = dataclasses.replace(kernel, dynamic_shared_bytes=config.sharedMemBytes)
        launches.append((kernel, stream, packed))
        with default_emulator().queue() as queue:
            queue.launch_packed(kernel, tuple(grid), tuple(block), packed)


def _function(module, name):
    program, image = module
    assert re.search(rb"(\.text\.|\.entry )%b\b" % name, image), f"the module lacks {name}"
    return 0, (program, name.decode())


def _variable(module, symbol):
    program, _ = module
    prefix = variable_prefix([name.encode() in symbol for name in program.variables].index(True))
    return 0, default_emulator().load(program)._address(prefix), 0


_ANSWERS = {
    "cuCtxGetCurrent": lambda: (0, 0),
    "cuCtxGetId": lambda handle: (0, handle),
    "cuDeviceTotalMem": lambda ordinal: (0, 16 << 30),
    "cuEventCreate": lambda flags: (0, len(calls)),
    "cuEventElapsedTime": lambda *_: (_NOT_SUPPORTED, 0),  # as on a driver before 570
    "cuFuncGetAttribute": lambda *_: (0, 32),
    "cuGetErrorString": lambda status: (0, b"operation not supported"),
    "cuGraphAddKernelNode": _add_node,
    "cuGraphCreate": lambda flags: (0, []),
    "cuGraphInstantiate": lambda graph, flags: (0 if gpu.has_graphs else _NOT_SUPPORTED, graph),
    "cuGraphLaunch": _launch_graph,
    "cuLaunchKernelEx": lambda config, function, _, extra: _run(
        config, config.hStream, function, _packed(extra)
    ),
    "cuMemAlloc": allocate,
    "cuMemAllocFromPoolAsync": allocate,
    "cuMemFree": _free,
    "cuMemFreeAsync": _free,
    "cuMemGetInfo": lambda: (0, 16 << 30, 16 << 30),
    "cuMemHostAlloc": allocate,
    "cuMemPoolCreate": lambda _: (0 if gpu.has_pools else _NOT_SUPPORTED, 1),
    "cuMemPoolGetAttribute": lambda *_: (0, 0),
    "cuMemcpyDtoDAsync": _copy,
    "cuMemcpyDtoHAsync": _copy,
    "cuMemcpyHtoDAsync": _copy,
    "cuMemsetD8Async": _fill,
    "cuModuleGetFunction": _function,
    "cuModuleGetGlobal": _variable,
    "cuModuleLoadData": lambda image: (0, (programs[-1], image)),
    "cuPointerGetAttribute": lambda *_: (0, gpu.holds_arrays),
    "cuThreadExchangeStreamCaptureMode": lambda mode: (0, "the mode before"),
    "cuStreamIsCapturing": lambda stream: (0, int(stream in gpu.capturing)),
}


class _Driver:
    CUcontext = cuuint64_t = int
    CUlaunchConfig = CUDA_KERNEL_NODE_PARAMS = SimpleNamespace

    def __getattr__(self, name):
        def call(*arguments):
            calls.append((name, arguments))
            return (name in _ANSWERS and _ANSWERS[name](*arguments)) or (0,)

        return call if name.startswith("cu") else MagicMock()


class _PyCudaError(Exception):
    pass


class _Device:
    memory_clock_rate = clock_rate = 1_000_000
    global_memory_bus_width = 256

    def __init__(self, ordinal):
        self._ordinal = ordinal

    def name(self):
        return "Mock GPU"

    def pci_bus_id(self):
        return "0000:01:00.0"

    def compute_capability(self):
        return gpu.capability

    def get_attribute(self, name):
        return {
            "MAX_THREADS_PER_MULTIPROCESSOR": 2048,
            "MAX_BLOCKS_PER_MULTIPROCESSOR": 32,
            "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": gpu.shared_bytes,
            "MAX_REGISTERS_PER_MULTIPROCESSOR": 65_536,
            "MULTIPROCESSOR_COUNT": 2,
            "L2_CACHE_SIZE": gpu.l2_bytes,
        }[name]

    def retain_primary_context(self):
        if gpu.is_full:
            raise _PyCudaError("cuDevicePrimaryCtxRetain failed: out of memory")
        contexts_started.append(self._ordinal)
        return MagicMock(handle=1 + self._ordinal)


class _Names:
    def __getattr__(self, name):
        return name


class GPUArray:
    __module__ = "pycuda.gpuarray"

    def __init__(self, shape, dtype):
        self.host = np.empty(shape, dtype)
        self.shape, self.dtype, self.strides = shape, self.host.dtype, self.host.strides
        self.gpudata = self.host.ctypes.data

    def get(self):
        return self.host


class _Nvml:
    class NVMLError(Exception):
        pass

    is_initialised = False

    def __getattr__(self, name):
        def call(*_):
            if name in gpu.nvml_refuses or not (self.is_initialised or name == "nvmlInit"):
                raise self.NVMLError(name)
            self.is_initialised = True
            return {"nvmlSystemGetDriverVersion": "550.54", "nvmlDeviceGetUUID": "GPU-1"}.get(
                name, 0
            )

        if not name.startswith("nvml"):
            raise AttributeError(name)
        return call


def install(**settings):
    vars(gpu).update(settings)
    pycuda = MagicMock(VERSION_TEXT="2025.1")
    driver = pycuda.driver
    driver.Error, driver.Device, driver.device_attribute = _PyCudaError, _Device, _Names()
    driver.get_driver_version.return_value = 99_000
    driver.Context.get_current.return_value = None
    driver.Event().synchronize().time_since.return_value = 1.0
    pycuda.gpuarray.empty = GPUArray
    sys.modules.update(
        {
            "pycuda": pycuda,
            "pycuda.driver": driver,
            "pycuda.gpuarray": pycuda.gpuarray,
            "cuda.bindings": SimpleNamespace(driver=_Driver()),
            "pynvml": _Nvml(),
        }
    )
    compile_offline = nvcc.compile_offline

    def compile_and_remember(program, arch, **options):
        """A module is loaded right after it is compiled, and the emulator needs its source."""
        programs.append(program)
        return compile_offline(program, arch, **options)

    nvcc.compile_offline = compile_and_remember
