"""The array libraries that we know. None is imported unless the caller passes one of its arrays."""

from functools import lru_cache
from typing import Any

import numpy as np

from workbench.arrays.array import Array, Library, Shape
from workbench.runtime import open_cuda

_DLPACK_CPU = 1


class NumPy(Library):
    """Also lists, Series and whatever else NumPy can make an array of."""

    def describe(self, name: str, source: Any) -> Array:
        if type(source) is not np.ndarray:
            _refuse_lossy(name, source)
        dlpack_only = hasattr(source, "__dlpack__") and not hasattr(source, "__array__")
        try:
            view = np.from_dlpack(source) if dlpack_only else np.asarray(source)
        except ValueError as error:
            raise ValueError(f"{name} cannot be made an array: {error}") from None
        array = self.on_host(name, source, view)
        array.writable &= dlpack_only or isinstance(source, np.ndarray)
        return array

    def empty(self, name: str, like: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:
        return self.describe(name, np.empty(shape, dtype))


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
    def describe(self, name: str, source: Any) -> Array:
        memory = source.data
        layout = source.shape, source.dtype, source.strides
        return self.on_device(name, source, *layout, memory.ptr, memory.device_id)

    def empty(self, name: str, like: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:
        import cupy

        if cupy.cuda.runtime.getDevice() == like.device:  # Switching costs as much as allocating.
            return self.describe(name, cupy.ndarray(shape, dtype))
        with like.source.device:
            return self.describe(name, cupy.ndarray(shape, dtype))

    def current_stream(self, array: Array) -> int:
        import cupy

        return int(cupy.cuda.get_current_stream(array.device).ptr)


class PyTorch(Library):
    def describe(self, name: str, source: Any) -> Array:
        import torch

        if source.layout is not torch.strided or not (source.is_cuda or source.is_cpu):
            raise TypeError(f"{name} must be a dense tensor on the CPU or a CUDA device")
        if (dtype := _numpy_dtype(source.dtype)) is None:
            raise TypeError(f"{name} has dtype {source.dtype}, which NumPy has no counterpart of")
        tensor = source.detach() if source.requires_grad else source
        if tensor.is_conj() or tensor.is_neg():
            tensor = tensor.resolve_conj().resolve_neg()
        if tensor.is_cuda:
            dense = tensor.is_contiguous()
            strides = None if dense else tuple(dtype.itemsize * step for step in tensor.stride())
            memory = tensor.data_ptr(), tensor.get_device()
            array = self.on_device(name, tensor, tuple(tensor.shape), dtype, strides, *memory)
        else:
            # Tensor.numpy() refuses the types that NumPy has only through ml_dtypes.
            bits = None if dtype.isbuiltin == 1 else getattr(torch, f"int{8 * dtype.itemsize}")
            view = tensor.view(bits).numpy().view(dtype) if bits else tensor.numpy()
            array = self.on_host(name, tensor, view)
        array.writable = tensor is source
        return array

    def empty(self, name: str, like: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:

        return self.describe(name, like.source.new_empty(shape, dtype=_torch_dtype(dtype)))

    def claim(self, array: Array) -> None:
        import torch

        # Or a gradient that needs the old items would silently use the new.
        torch.autograd.graph.increment_version(array.source)

    def current_stream(self, array: Array) -> int:
        import torch

        return int(torch.cuda.current_stream(array.device).cuda_stream)


@lru_cache
def _torch_dtype(dtype: np.dtype[Any]) -> Any:
    import torch

    return getattr(torch, dtype.name)


@lru_cache
def _numpy_dtype(torch_dtype: Any) -> np.dtype[Any] | None:
    import ml_dtypes

    name = str(torch_dtype).removeprefix("torch.")
    scalar = getattr(np, name, None) or getattr(ml_dtypes, name, None)
    return None if scalar is None else np.dtype(scalar)


class Jax(Library):
    """JAX keeps its streams to itself, so we wait for its inputs, and it for our results."""

    needs_finished_results = True

    def describe(self, name: str, source: Any) -> Array:
        device, *others = source.devices()
        if others:
            raise ValueError(f"{name} is sharded over {1 + len(others)} devices, not on one")
        if device.platform != "gpu":
            return self.on_host(name, source, np.asarray(source))
        memory = source.block_until_ready().unsafe_buffer_pointer(), device.local_hardware_id
        array = self.on_device(name, source, source.shape, source.dtype, None, *memory)
        array.writable = False
        return array

    def empty(self, name: str, like: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:
        import jax

        (device,) = like.source.devices()
        if like.host is not None:
            return self.on_host(name, like.source, np.empty(shape, dtype))
        return self.describe(name, jax.numpy.zeros(shape, dtype, device=device))

    def result(self, array: Array) -> Any:
        import jax

        if array.host is None:
            return array.source
        return jax.device_put(array.host, *array.source.devices())

    def supported(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        import jax

        canonical: np.dtype[Any] = jax.dtypes.canonicalize_dtype(dtype)
        return canonical


class PyCuda(Library):
    def describe(self, name: str, source: Any) -> Array:
        from workbench.runtime.driver import device_of

        address = int(source.gpudata or 0)
        layout = source.shape, source.dtype, tuple(source.strides)
        return self.on_device(name, source, *layout, address, device_of(address))

    def empty(self, name: str, like: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:
        import pycuda.gpuarray

        with open_cuda(like.device or 0, like.library.context(like)).activated():
            return _PYCUDA.describe(name, pycuda.gpuarray.empty(shape, dtype))

    def context(self, array: Array) -> Any:
        import pycuda.driver

        return pycuda.driver.Context.get_current()


class OtherDevice(PyCuda):
    """Any array with the CUDA Array Interface or DLPack. Its results come from its array API
    namespace, or are PyCUDA's if it has none."""

    def describe(self, name: str, source: Any) -> Array:
        from cuda.core.utils import StridedMemoryView

        # The producer orders the default stream after its own work.
        with open_cuda().activated():
            view = StridedMemoryView.from_any_interface(source, stream_ptr=1)
        strides = view.strides and tuple(view.dtype.itemsize * stride for stride in view.strides)
        layout = view.shape, view.dtype, strides
        array = self.on_device(name, source, *layout, view.ptr, view.device_id)
        array.writable = not view.readonly
        return array

    def empty(self, name: str, like: Array, shape: Shape, dtype: np.dtype[Any]) -> Array:
        if not hasattr(like.source, "__array_namespace__"):
            return super().empty(name, like, shape, dtype)
        space = like.source.__array_namespace__()
        return describe(
            name, space.empty(shape, dtype=getattr(space, dtype.name), device=like.source.device)
        )

    def context(self, array: Array) -> Any:
        return None


_NUMPY, _PYCUDA, _OTHER_DEVICE = NumPy(), PyCuda(), OtherDevice()
_BY_BASE_CLASS: dict[tuple[str, str], Library] = {
    ("numpy", "ndarray"): _NUMPY,
    ("cupy", "ndarray"): CuPy(),
    ("torch", "Tensor"): PyTorch(),
    ("jaxlib", "ArrayImpl"): Jax(),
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
        hasattr(source, "__dlpack_device__") and source.__dlpack_device__()[0] != _DLPACK_CPU
    )
    return (_OTHER_DEVICE if on_device else _NUMPY).describe(name, source)


def as_dtype(dtype: Any) -> np.dtype[Any]:
    """The `dtype` argument of a call, which may be PyTorch's."""
    found = _numpy_dtype(dtype) if type(dtype).__module__ == "torch" else None
    try:
        return np.dtype(dtype) if found is None else found
    except TypeError:
        raise TypeError(f"dtype is {dtype!r}, which is not a data type") from None
