"""The array libraries that we know. None is imported unless the caller passes one of its arrays."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from workbench.arrays.array import Array, Layout, Library, layout_of, numpy_over
from workbench.arrays.protocols import (
    View,
    dlpack_gpu,
    named_dtype,
    read_cuda_interface,
    read_dlpack,
)
from workbench.runtime import Queue, open_cuda

_warned_of_gradient = False


class NumPy(Library):
    """Also lists, Series and whatever else NumPy can make an array of."""

    def describe(self, name: str, source: Any) -> Array:
        if type(source) is not np.ndarray:
            _refuse_lossy(name, source)
        if hasattr(source, "__dlpack__") and not hasattr(source, "__array__"):
            return self.on_host(name, source, numpy_over(read_dlpack(name, source, on_gpu=False)))
        try:
            array = self.on_host(name, source, np.asarray(source))
        except ValueError as error:
            raise ValueError(f"{name} cannot be made an array: {error}") from None
        array.writable &= isinstance(source, np.ndarray)
        return array

    def empty(self, name: str, like: Array, layout: Layout) -> Array:
        return self.describe(name, np.empty(layout.shape, layout.dtype))


def _refuse_lossy(name: str, source: Any) -> None:
    """NumPy would lose the masks, the order or the precision of these."""
    if isinstance(source, np.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array: pass its .filled() or .compressed() instead")
    if hasattr(source, "columns") and hasattr(source, "items"):  # a DataFrame
        for label, column in source.items():
            _refuse_lossy(f"{name}[{label!r}]", column)
        return
    dtype = getattr(source, "dtype", None)
    if getattr(dtype, "tz", None):
        raise TypeError(f"{name} has a time zone: pass its .dt.tz_convert(None) instead")
    if hasattr(dtype, "categories"):
        raise TypeError(f"{name} is categorical: pass its .cat.codes instead")
    is_whole = getattr(dtype, "kind", None) in ("i", "u", "b")
    if is_whole and hasattr(source, "isna") and np.any(source.isna()):
        raise TypeError(f"{name} has missing values: pass its .fillna() or .dropna() instead")


class CuPy(Library):
    has_one_stream = True

    def describe(self, name: str, source: Any) -> Array:
        memory = source.data
        layout = layout_of(source.shape, source.dtype, source.strides, memory.device_id)
        return Array(name, source, self, layout, memory.ptr)

    def empty(self, name: str, like: Array, layout: Layout) -> Array:
        cupy = sys.modules["cupy"]
        if cupy.cuda.runtime.getDevice() == layout.device:  # Switching costs as much as allocating.
            array = cupy.ndarray(layout.shape, layout.dtype)
        else:
            # CuPy's own switch would start a context on the device that it switches back to.
            with open_cuda(layout.device or 0).queue():
                array = cupy.ndarray(layout.shape, layout.dtype)
        return Array(name, array, self, layout, array.data.ptr)

    def scratch(self, nbytes: int, like: Array, queue: Queue) -> tuple[int, Any]:
        memory = sys.modules["cupy"].cuda.alloc(nbytes)
        return memory.ptr, memory

    def current_stream(self, array: Array) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(array.layout.device).ptr)


@dataclass(slots=True)
class _Block:
    """Owns memory of PyTorch's allocator."""

    address: int
    free: Callable[[int], None]

    def __del__(self) -> None:
        self.free(self.address)


class PyTorch(Library):
    has_one_stream = True

    def describe(self, name: str, source: Any) -> Array:
        torch, is_cuda, needs_gradient = sys.modules["torch"], source.is_cuda, source.requires_grad
        if source.layout is not torch.strided or not (is_cuda or source.is_cpu):
            raise TypeError(f"{name} must be a dense tensor on the CPU or a CUDA device")
        if (dtype := _numpy_dtype(source.dtype)) is None:
            raise TypeError(f"{name} has dtype {source.dtype}, which NumPy has no counterpart of")
        tensor = source.detach() if needs_gradient else source
        if tensor.is_neg() or (dtype.kind == "c" and tensor.is_conj()):
            tensor = tensor.resolve_conj().resolve_neg()
        if is_cuda:
            dense = tensor.is_contiguous()
            strides = None if dense else tuple(dtype.itemsize * step for step in tensor.stride())
            layout = layout_of(tensor.shape, dtype, strides, tensor.get_device())
            array = Array(name, tensor, self, layout, tensor.data_ptr())
        else:
            # Tensor.numpy() refuses the types that NumPy has only through ml_dtypes.
            bits = None if dtype.isbuiltin == 1 else getattr(torch, f"int{8 * dtype.itemsize}")
            host = tensor.view(bits).numpy().view(dtype) if bits else tensor.numpy()
            array = self.on_host(name, tensor, host)
        array.writable = tensor is source
        array.has_gradient = needs_gradient and torch.is_grad_enabled()
        return array

    def empty(self, name: str, like: Array, layout: Layout) -> Array:
        shape = layout.size if len(layout.shape) == 1 else layout.shape  # It reads a number faster.
        tensor = like.source.new_empty(shape, dtype=_torch_dtype(layout.dtype))
        if layout.device is None:
            return self.describe(name, tensor)
        return Array(name, tensor, self, layout, tensor.data_ptr())

    def scratch(self, nbytes: int, like: Array, queue: Queue) -> tuple[int, Any]:
        torch = sys.modules["torch"]
        native = torch._C
        # Raw memory takes half the time of a tensor, but comes only from PyTorch's current device.
        if native._cuda_getDevice() != like.layout.device:
            tensor = like.source.new_empty(nbytes, dtype=torch.uint8)
            return tensor.data_ptr(), tensor
        address = native._cuda_cudaCachingAllocator_raw_alloc(nbytes, self.current_stream(like))
        return address, _Block(address, native._cuda_cudaCachingAllocator_raw_delete)

    def before_writing(self, array: Array) -> None:
        import torch

        # Or a gradient that needs the old items would silently use the new.
        torch.autograd.graph.increment_version(array.source)

    def after_other_stream(self, array: Array) -> None:
        import torch

        # The allocator would otherwise reuse its memory on the stream that it was made on.
        array.source.record_stream(torch.cuda.current_stream(array.device))

    def current_stream(self, array: Array) -> int:
        # torch.cuda.current_stream takes longer than a launch, so Triton calls this too.
        return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(array.layout.device))


def warn_of_lost_gradient(array: Array) -> None:
    """Once in a process, at the line of the script's call."""
    global _warned_of_gradient
    if not _warned_of_gradient:
        _warned_of_gradient = True
        warnings.warn(
            f"{array.name} requires a gradient, but the result has none: "
            "use the functions of workbench.torch, or pass its .detach()",
            stacklevel=4,
        )


@lru_cache
def _torch_dtype(dtype: np.dtype[Any]) -> Any:
    import torch

    return getattr(torch, dtype.name)


@lru_cache
def _numpy_dtype(torch_dtype: Any) -> np.dtype[Any] | None:
    return named_dtype(str(torch_dtype).removeprefix("torch."))


class Jax(Library):
    """JAX keeps its streams to itself, so we wait for its inputs, and it for our results."""

    needs_finished_results = True

    def describe(self, name: str, source: Any) -> Array:
        if isinstance(source, sys.modules["jax"].core.Tracer):
            raise TypeError(
                f"{name} is a JAX tracer, which has no items yet: "
                "under jit, vmap or grad, use the functions of workbench.jax"
            )
        device, *others = source.devices()
        if others:
            raise ValueError(f"{name} is sharded over {1 + len(others)} devices, not on one")
        if device.platform != "gpu" or source.sharding.memory_kind != "device":
            return self.on_host(name, source, np.asarray(source))
        # Its layout need not be C's, and DLPack is where every release of JAX tells it.
        view = read_dlpack(name, source.block_until_ready(), on_gpu=True)
        return self.from_view(name, source, view._replace(writable=False), device.local_hardware_id)

    def empty(self, name: str, like: Array, layout: Layout) -> Array:
        import jax

        (device,) = like.source.devices()
        if like.host is not None:
            return self.on_host(name, like.source, np.empty(layout.shape, layout.dtype))
        return self.describe(name, jax.numpy.zeros(layout.shape, layout.dtype, device=device))

    def result(self, array: Array) -> Any:
        import jax

        if array.host is None:
            return array.source
        return jax.device_put(array.host, array.source.sharding)

    def supported(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        import jax

        canonical: np.dtype[Any] = jax.dtypes.canonicalize_dtype(dtype)
        return canonical


@dataclass
class XlaBuffer:
    """An operand or result of a running XLA program, as `buffer_callback` lends it."""

    buffer: Any
    context: Any


class Xla(Library):
    """Work on its buffers joins the program's own stream, so neither side waits for the other."""

    def describe(self, name: str, source: XlaBuffer) -> Array:
        if (gpu := dlpack_gpu(name, source.buffer)) is None:
            return self.on_host(name, source, np.asarray(source.buffer))
        # Its CUDA Array Interface has no bfloat16, and its DLPack orders no streams.
        view = read_dlpack(name, source.buffer, on_gpu=False)
        return self.from_view(name, source, view._replace(stream=source.context.stream), gpu)

    def empty(self, name: str, like: Array, layout: Layout) -> Array:
        raise TypeError(f"only XLA can allocate {name}: give it as `out`")


class PyCuda(Library):
    def describe(self, name: str, source: Any) -> Array:
        from workbench.runtime.driver import device_of

        view = View(source.shape, source.dtype, tuple(source.strides), int(source.gpudata or 0))
        return self.from_view(name, source, view, device_of(view.address))

    def empty(self, name: str, like: Array, layout: Layout) -> Array:
        import pycuda.gpuarray

        with open_cuda(like.device or 0, like.library.context(like)).activated():
            return _PYCUDA.describe(name, pycuda.gpuarray.empty(layout.shape, layout.dtype))

    def context(self, array: Array) -> Any:
        import pycuda.driver

        return pycuda.driver.Context.get_current()


class OtherDevice(PyCuda):
    """Any array with the CUDA Array Interface or DLPack. Its results come from its array API
    namespace, or are PyCUDA's if it has none."""

    needs_finished_results = True  # Neither protocol tells us where the array is used next.

    def describe(self, name: str, source: Any) -> Array:
        from workbench.runtime.driver import device_of

        if hasattr(source, "__dlpack_device__") and (gpu := dlpack_gpu(name, source)) is not None:
            with open_cuda(gpu).queue():  # The default stream that it orders must be this GPU's.
                return self.from_view(name, source, read_dlpack(name, source, on_gpu=True), gpu)
        view = read_cuda_interface(name, source)
        return self.from_view(name, source, view, device_of(view.address))

    def empty(self, name: str, like: Array, layout: Layout) -> Array:
        if not hasattr(like.source, "__array_namespace__"):
            return super().empty(name, like, layout)
        space = like.source.__array_namespace__()
        dtype = getattr(space, layout.dtype.name)
        return describe(name, space.empty(layout.shape, dtype=dtype, device=like.source.device))

    def context(self, array: Array) -> Any:
        return None


_NUMPY, _JAX, _PYCUDA, _OTHER_DEVICE = NumPy(), Jax(), PyCuda(), OtherDevice()
_BY_BASE_CLASS: dict[tuple[str, str], Library] = {
    ("numpy", "ndarray"): _NUMPY,
    ("cupy", "ndarray"): CuPy(),
    ("torch", "Tensor"): PyTorch(),
    ("jaxlib", "ArrayImpl"): _JAX,
    ("jax", "Tracer"): _JAX,
    ("workbench", "XlaBuffer"): Xla(),
    ("pycuda", "GPUArray"): _PYCUDA,
}


@lru_cache
def _library_of(kind: type) -> Library | None:
    names = ((base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__)
    return next((_BY_BASE_CLASS[name] for name in names if name in _BY_BASE_CLASS), None)


def describe(name: str, source: Any) -> Array:
    """`name` is the argument's, for messages."""
    kind: type = type(source)
    if library := _library_of(kind):
        return library.describe(name, source)
    on_device = hasattr(source, "__cuda_array_interface__") or (
        hasattr(source, "__dlpack_device__") and dlpack_gpu(name, source) is not None
    )
    return (_OTHER_DEVICE if on_device else _NUMPY).describe(name, source)


def as_dtype(dtype: Any, name: str = "dtype") -> np.dtype[Any]:
    """The `dtype` argument of a call, which may be PyTorch's."""
    is_name = type(dtype).__module__ == "torch" or (isinstance(dtype, str) and dtype == "bfloat16")
    found = _numpy_dtype(dtype) if is_name else None
    try:
        return np.dtype(dtype) if found is None else found
    except TypeError:
        raise TypeError(f"{name} is {dtype!r}, which is not a data type") from None
