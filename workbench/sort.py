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

from workbench.operations.call import call
from workbench.operations.sort import Argsort, Sort, SortPairs
from workbench.policies import Policy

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
    options = {"axis": axis, "policy": policy, "descending": descending, "bits": bits}
    return call(Sort, [keys], [out], stream, backend, **options)[0]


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
    if getattr(keys, "ndim", not np.isscalar(keys)) == 0 and axis in (0, -1):
        axis = None  # NumPy's argsort takes one number, though its sort does not.
    options = {"axis": axis, "policy": policy, "descending": descending, "bits": bits}
    return call(Argsort, [keys], [out], stream, backend, index_dtype=dtype, **options)[0]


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
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError("out must be a pair, (keys_out, values_out)")
    options = {"axis": axis, "policy": policy, "descending": descending, "bits": bits}
    keys, values = call(SortPairs, [keys, values], out, stream, backend, **options)
    return keys, values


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
