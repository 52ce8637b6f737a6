"""Reads the two protocols by which any library can describe an array: DLPack and the CUDA Array
Interface. NumPy reads DLPack only for the host, and not for bfloat16."""

import ctypes
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]

# DLPack's codes for devices
_HOSTS = (1, 3)  # pageable and pinned
_GPUS = (2, 13)  # device memory and managed memory
_OTHER_DEVICES = {4: "OpenCL", 7: "Vulkan", 8: "Metal", 10: "ROCm", 14: "oneAPI", 15: "WebGPU"}
_TYPE_NAMES = {0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool"}
_LEGACY_STREAM = 1  # Both protocols spell the default stream so.
_READ_ONLY = 1

_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class View(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]
    strides: Shape | None  # in bytes; None for C order
    address: int
    writable: bool = True
    stream: int = 0  # whose work comes before ours
    owner: Any = None  # keeps the memory alive


class _Tensor(ctypes.Structure):
    """DLTensor"""

    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    """DLManagedTensorVersioned"""

    _fields_ = (("header", c_uint64 * 3), ("flags", c_uint64), ("tensor", _Tensor))


def dlpack_gpu(name: str, source: Any) -> int | None:
    """The ordinal of the GPU that holds the array, or None for the host."""
    code, ordinal = map(int, source.__dlpack_device__())
    if code not in _HOSTS + _GPUS:
        kind = _OTHER_DEVICES.get(code, code)
        raise TypeError(f"{name} is on a device of type {kind}, not on the host or a CUDA GPU")
    return ordinal if code in _GPUS else None


def read_dlpack(name: str, source: Any, *, on_gpu: bool) -> View:
    """The producer orders the default stream after its own work."""
    stream = {"stream": _LEGACY_STREAM} if on_gpu else {}
    try:
        capsule = source.__dlpack__(**stream, max_version=(1, 0))
    except TypeError:  # as the protocol asks, for producers before version 1
        capsule = source.__dlpack__(**stream)
    # The capsule is never consumed, so it frees the tensor when the View lets go of it.
    if _is_capsule(capsule, b"dltensor_versioned"):
        managed = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        tensor, writable = managed.tensor, not managed.flags & _READ_ONLY
    else:
        tensor, writable = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor")), True

    dtype = named_dtype(_TYPE_NAMES.get(tensor.type_code, "").format(tensor.bits))
    if dtype is None or tensor.lanes != 1 or tensor.bits != 8 * dtype.itemsize:
        raise TypeError(
            f"{name} has items of DLPack's type {tensor.type_code}, of {tensor.lanes} x "
            f"{tensor.bits} bits, which NumPy has no counterpart of"
        )
    axes = range(tensor.ndim)
    strides = tuple(dtype.itemsize * tensor.strides[i] for i in axes) if tensor.strides else None
    shape = tuple(tensor.shape[i] for i in axes)
    return View(shape, dtype, strides, tensor.data + tensor.byte_offset, writable, owner=capsule)


def read_cuda_interface(name: str, source: Any) -> View:
    fields = source.__cuda_array_interface__
    if fields.get("mask") is not None:
        raise TypeError(f"{name} has a mask: fill or drop its masked items first")
    dtype = np.dtype(fields["typestr"])
    if dtype.kind == "V" and fields.get("descr", [("",)])[0][0]:
        dtype = np.dtype(fields["descr"])
    address, read_only = fields["data"]
    strides = fields.get("strides") and tuple(fields["strides"])
    stream = fields.get("stream") or 0
    return View(tuple(fields["shape"]), dtype, strides, address or 0, not read_only, stream)


def named_dtype(name: str) -> np.dtype[Any] | None:
    """NumPy's type of this name, or that of ml_dtypes, which has bfloat16."""
    import ml_dtypes

    scalar = getattr(np, name, None) or getattr(ml_dtypes, name, None)
    return None if scalar is None else np.dtype(scalar)
