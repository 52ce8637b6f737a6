"""Arrays that are known only by DLPack or the CUDA Array Interface."""

import ctypes
from types import SimpleNamespace

CPU, CUDA, OPENCL, METAL, ROCM, ONEAPI = 1, 2, 4, 8, 10, 14
INT, FLOAT, BFLOAT = 0, 2, 4

_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


class _ManagedTensor(ctypes.Structure):
    """DLManagedTensorVersioned, as dlpack.h declares it."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class DLPackArray:
    """`length` items, `step` apart. The caller keeps the memory at `address` alive."""

    def __init__(self, address, length, *, step=1, **fields):
        """`fields` are the tensor's, and `flags=1` makes it read-only."""
        fields = {"device_type": CPU, "code": FLOAT, "bits": 32, "lanes": 1} | fields
        shape, strides = (ctypes.c_int64 * 1)(length), (ctypes.c_int64 * 1)(step)
        self._tensor = _ManagedTensor(
            major=1, data=address, ndim=1, shape=shape, strides=strides, **fields
        )

    def __dlpack_device__(self):
        return self._tensor.device_type, self._tensor.device_id

    def __dlpack__(self, *, stream=None, max_version=None):
        return _new_capsule(ctypes.addressof(self._tensor), b"dltensor_versioned", None)


class OldDLPackArray(DLPackArray):
    """From before version 1, whose capsule starts with the tensor itself."""

    def __dlpack__(self, stream=None):
        tensor = ctypes.addressof(self._tensor) + _ManagedTensor.data.offset
        return _new_capsule(tensor, b"dltensor", None)


def interface_array(address, length, *, read_only=False, **fields):
    """Of float32, by version 3 of the CUDA Array Interface unless `fields` say otherwise."""
    interface = {"version": 3, "shape": (length,), "typestr": "<f4", "data": (address, read_only)}
    return SimpleNamespace(__cuda_array_interface__=interface | fields)
