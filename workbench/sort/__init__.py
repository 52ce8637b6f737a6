"""Sorts on the GPU, with NumPy's results.

`keys` is a NumPy, CuPy, PyTorch, JAX or PyCUDA array, a list or a Series, and the result is the
same kind of array, on the same device. The three functions share these options:

axis        the axis to sort along; None flattens
descending  largest first, with NaNs before them; equal keys still keep their order
bits        (begin, end): sort integers by that half-open range of bits alone, stably
out         where to put the result; it may be the input
policy      a SortPolicy or DownsweepPolicy to run in place of the default
stream      a handle, or a PyCUDA, CuPy or PyTorch stream; None is the library's current one
backend     "cuda", "emulator" or "numpy"
"""

import inspect
import sys
from importlib import import_module
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from workbench.arrays import as_dtype, check_apart, check_output, describe
from workbench.policies import Policy
from workbench.sort.call import SortCall

__all__ = ["argsort", "sort", "sort_pairs"]

_Kind = Literal["quicksort", "mergesort", "heapsort", "stable"]


def sort(
    keys: Any,
    axis: int | None = -1,
    *,
    descending: bool = False,
    bits: tuple[int, int] | None = None,
    out: Any = None,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
    kind: _Kind | None = None,
    stable: bool | None = None,
) -> Any:
    """The keys in order, with NaN and NaT last. See the module for the options.

    `kind` and `stable` are accepted as in `np.sort`, and change nothing. Zeros of either sign, and
    NaNs, keep their bit patterns and may come in any order among themselves.
    """
    _check_kind(kind, stable)
    call = SortCall(keys, axis, descending, bits, policy, stream, backend)
    result = check_output("out", out, call.keys, call.shape, call.keys.dtype)
    call.sort(result)
    return result.result()


def argsort(
    keys: Any,
    axis: int | None = -1,
    *,
    dtype: DTypeLike = np.int64,
    descending: bool = False,
    bits: tuple[int, int] | None = None,
    out: Any = None,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
    kind: _Kind | None = None,
    stable: bool | None = None,
) -> Any:
    """The int64 or int32 indices that sort the keys, stably. See the module for the options."""
    _check_kind(kind, stable)
    scalar = getattr(keys, "ndim", not np.isscalar(keys)) == 0 and axis in (0, -1)
    call = SortCall(keys, None if scalar else axis, descending, bits, policy, stream, backend)
    index = call.keys.library.supported(as_dtype(dtype))
    if index not in (np.int32, np.int64):
        raise TypeError(f"dtype must be int32 or int64, not {index}")
    if index == np.int32 and call.length > 2**31:
        raise ValueError(f"dtype int32 cannot index {call.length:,} keys")
    result = check_output("out", out, call.keys, call.shape, index)
    call.argsort(result)
    return result.result()


def sort_pairs(
    keys: Any,
    values: Any,
    axis: int | None = -1,
    *,
    descending: bool = False,
    bits: tuple[int, int] | None = None,
    out: tuple[Any, Any] | None = None,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
) -> tuple[Any, Any]:
    """The keys in order, and the values that went with them, always stably.

    `values` may have any fixed-size type. Its shape starts with that of `keys`, and further axes
    travel with their key. `out` is (keys_out, values_out). See the module for the other options.
    """
    call = SortCall(keys, axis, descending, bits, policy, stream, backend)
    key_array, value_array = call.keys, describe("values", values)
    if value_array.dtype.hasobject:
        raise TypeError(f"values has dtype {value_array.dtype}, whose items have no fixed size")
    if value_array.device != key_array.device:
        raise ValueError(
            f"values is on {value_array.location}, but keys is on {key_array.location}"
        )
    key_axes = len(key_array.shape)
    if value_array.shape[:key_axes] != key_array.shape:
        raise ValueError(
            f"values has shape {value_array.shape}, which must start with keys' {key_array.shape}"
        )
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError("out must be a pair, (keys_out, values_out)")

    given_keys, given_values = out or (None, None)
    value_shape = call.shape + value_array.shape[key_axes:]
    keys_out = check_output("out[0]", given_keys, key_array, call.shape, key_array.dtype)
    values_out = check_output("out[1]", given_values, value_array, value_shape, value_array.dtype)
    if out is not None:
        check_apart(keys_out, values_out)
        check_apart(keys_out, value_array)
        check_apart(values_out, key_array)
    call.sort_pairs(value_array, keys_out, values_out)
    return keys_out.result(), values_out.result()


def _check_kind(kind: _Kind | None, stable: bool | None) -> None:
    if kind is not None:
        np.empty(0).sort(kind=kind, stable=stable)  # NumPy's own checks, and its messages


class _CallableModule(ModuleType):
    """`workbench.sort` is this module, and people will call it."""

    __call__ = staticmethod(sort)
    __signature__ = inspect.signature(sort)

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (self.__name__,)


sys.modules[__name__].__class__ = _CallableModule
