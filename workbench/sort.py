"""Sorts on the GPU, with NumPy's results.

`keys` is a NumPy, CuPy, PyTorch, JAX or PyCUDA array, a list or a Series, and the result is the
same kind of array, on the same device. The functions share these options:

axis        the axis to sort along; None flattens
offsets     sort each keys[offsets[i]:offsets[i + 1]] by itself; other items stay as they are,
            and indices count from the start of the whole array
dtype       that of the indices: int64 or int32
descending  largest first, with NaNs before them; equal keys still keep their order
bits        (begin, end): sort integers by that half-open range of bits alone, stably
out         where to put the result; it may be the input
policy      a SortPolicy or DownsweepPolicy to run in place of the default
stream      a handle, or a PyCUDA, CuPy or PyTorch stream; None is the library's current one
backend     "cuda", "emulator" or "numpy"
"""

import inspect
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import compress
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from workbench.arrays import describe
from workbench.operations.call import call
from workbench.operations.lexsort import Lexsort
from workbench.operations.sort import Argsort, Sort, SortPairs, SortWithIndices
from workbench.operations.topk import TopK
from workbench.operations.unique import EXTRAS, Unique
from workbench.policies import Policy

__all__ = ["argsort", "lexsort", "sort", "sort_pairs", "topk", "unique"]

_Kind = Literal["quicksort", "mergesort", "heapsort", "stable"]


def sort(
    keys: Any,
    axis: int | None = -1,
    *,
    offsets: Any = None,
    return_indices: bool = False,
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
    """The keys in order, with NaN and NaT last. See the module for the options.

    With `return_indices` the result is (sorted, indices) of one stable sort, and `out` is a pair.

    `kind` and `stable` are accepted as in `np.sort`, and change nothing. Zeros of either sign, and
    NaNs, keep their bit patterns and may come in any order among themselves.
    """
    if kind is not None:
        _check_kind(kind, stable)
    options: dict[str, Any]
    options = {"axis": axis, "policy": policy, "descending": descending, "bits": bits}
    if not return_indices:
        return call(Sort, [keys], [out], stream, backend, offsets, options)[0]
    _check_pair(out, "sorted, indices")
    options["index_dtype"] = dtype
    return tuple(call(SortWithIndices, [keys], out, stream, backend, offsets, options))


def argsort(
    keys: Any,
    axis: int | None = -1,
    *,
    offsets: Any = None,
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
    if kind is not None:
        _check_kind(kind, stable)
    if (keys.ndim == 0 if hasattr(keys, "ndim") else np.isscalar(keys)) and axis in (0, -1):
        axis = None  # NumPy's argsort takes one number, though its sort does not.
    options: dict[str, Any]
    options = {"axis": axis, "policy": policy, "descending": descending, "bits": bits}
    options["index_dtype"] = dtype
    return call(Argsort, [keys], [out], stream, backend, offsets, options)[0]


def sort_pairs(
    keys: Any,
    values: Any,
    axis: int | None = -1,
    *,
    offsets: Any = None,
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
    _check_pair(out, "keys_out, values_out")
    options = {"axis": axis, "policy": policy, "descending": descending, "bits": bits}
    keys, values = call(SortPairs, [keys, values], out, stream, backend, offsets, options)
    return keys, values


def topk(
    keys: Any,
    k: int,
    axis: int | None = -1,
    *,
    largest: bool = True,
    dtype: DTypeLike = np.int64,
    out: tuple[Any, Any] | None = None,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
) -> tuple[Any, Any]:
    """(values, indices) of the first k of the stable sort, which descends if `largest`.

    So they are in order, equal keys come by their index, and NaN is largest. `out` is a pair. See
    the module for the other options.
    """
    _check_pair(out, "values, indices")
    options = {"axis": axis, "policy": policy, "k": k, "largest": largest, "index_dtype": dtype}
    values, indices = call(TopK, [keys], out, stream, backend, None, options)
    return values, indices


def lexsort(
    columns: Any,
    *,
    descending: bool | Sequence[bool] = False,
    dtype: DTypeLike = np.int64,
    out: Any = None,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
) -> Any:
    """The indices that sort by several columns, stably. As in NumPy, the last is the primary one.

    `columns` is a sequence of 1-D arrays of any key types, or a 2-D array with a row for each.
    `descending` may have a flag for each. See the module for the other options.
    """
    options = {"policy": policy, "descending": _flags_of(descending), "index_dtype": dtype}
    return call(Lexsort, _columns_of(columns), [out], stream, backend, None, options)[0]


def unique(
    keys: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
) -> Any:
    """`np.unique` of the flattened keys. It waits for the device, to learn its result's size."""
    extras = "+".join(compress(EXTRAS, (return_index, return_inverse, return_counts)))
    options = {"policy": policy, "extras": extras or "none"}
    results = call(Unique, [keys], None, stream, backend, None, options)
    return tuple(results) if extras else results[0]


def _columns_of(columns: Any) -> list[Any]:
    if hasattr(columns, "columns"):  # NumPy would take its rows for the columns.
        raise TypeError("columns is a table: pass a list of its columns, with the primary one last")
    if not isinstance(columns, Sequence) and len(getattr(columns, "shape", ())) != 2:
        raise TypeError("columns must be a sequence of 1-D arrays, or a 2-D array")
    if not (listed := [columns[index] for index in range(len(columns))]):
        raise ValueError("columns is empty, but there must be one to sort by")
    for index, column in enumerate(listed):
        if len(shape := describe(f"columns[{index}]", column).shape) != 1:
            raise ValueError(f"columns[{index}] has shape {shape}, but must be 1-D")
    return listed


def _flags_of(descending: Any) -> Any:
    """A tuple if there are several, in any sequence or array."""
    flags = descending.tolist() if hasattr(descending, "tolist") else descending
    return tuple(flags) if isinstance(flags, Sequence) and not isinstance(flags, str) else flags


def _check_pair(out: Any, names: str) -> None:
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError(f"out must be a pair, ({names})")


def _check_kind(kind: _Kind, stable: bool | None) -> None:
    np.empty(0).sort(kind=kind, stable=stable)  # NumPy's own checks, and its messages


class _CallableModule(ModuleType):
    """`workbench.sort` is this module, and people will call it."""

    __call__ = staticmethod(sort)
    __signature__ = inspect.signature(sort)

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (self.__name__,)


sys.modules[__name__].__class__ = _CallableModule
