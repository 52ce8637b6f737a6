"""JAX's `sort`, `argsort`, `top_k` and `cumsum` by our kernels, also under jit, vmap and grad.

They run on XLA's own stream and buffers. See docs/frameworks.md.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from numpy.lib.array_utils import normalize_axis_index

import workbench as wb
from workbench.arrays.libraries import XlaBuffer
from workbench.operations.item_types import NUMBER_TYPES, is_number

__all__ = ["argsort", "cumsum", "sort", "top_k"]


def sort(
    a: Any,
    axis: int | None = -1,
    *,
    kind: None = None,
    order: None = None,
    stable: bool = True,
    descending: bool = False,
) -> Any:
    """As `jax.numpy.sort`."""
    _require_none(kind=kind, order=order)
    return _sort(*_along(a, axis), bool(descending))


def argsort(
    a: Any,
    axis: int | None = -1,
    *,
    kind: None = None,
    order: None = None,
    stable: bool = True,
    descending: bool = False,
    dtype: Any = None,
) -> Any:
    """As `jax.numpy.argsort`, and always stable."""
    _require_none(kind=kind, order=order)
    return _argsort(*_along(a, axis), bool(descending), dtype)


def top_k(operand: Any, k: int, *, axis: int = -1, is_stable: bool = True) -> tuple[Any, Any]:
    """As `jax.lax.top_k`, but always stable. Every NaN is largest, and the two zeros are equal."""
    operand, axis = _along(operand, operator.index(axis))
    if not 0 <= (k := operator.index(k)) <= operand.shape[axis]:
        raise ValueError(f"k is {k}, but must be from 0 to the axis's {operand.shape[axis]} items")
    values, indices = _top_k(operand, axis, k)
    return values, indices


def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: None = None) -> Any:
    """As `jax.numpy.cumsum`."""
    _require_none(out=out)
    a = jnp.atleast_1d(jnp.asarray(a))
    dtype = int if dtype is None and a.dtype == bool else dtype
    return _cumsum(*_along(a if dtype is None else a.astype(dtype), axis))


def _require_none(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise TypeError(f"{name} must be None, as in jax.numpy")


def _along(a: Any, axis: int | None) -> tuple[Any, int]:
    """The axis counts from the end, so it stays right when vmap adds others in front.

    Faults are refused here: in the running program they would be XLA's internal errors.
    """
    a = jnp.asarray(a)
    if not is_number(a.dtype):
        raise TypeError(f"the array has dtype {a.dtype}, but must be {NUMBER_TYPES}")
    return (a.ravel(), -1) if axis is None else (a, normalize_axis_index(axis, a.ndim) - a.ndim)


def _call(function: Callable[..., Any], a: Any, results: Any, **options: Any) -> Any:
    """`results` has the shape and type of the one result, or of each in a tuple."""

    def run(context: Any, out: Any, source: Any) -> None:
        lent = partial(XlaBuffer, context=context)
        function(lent(source), out=jax.tree.map(lent, out), **options)

    return buffer_callback(run, results, vmap_method="expand_dims")(a)


def _differentiable(jvp: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """`jvp(a, tangent, *options)` gives the results and their tangents.

    The function is jitted, so that its calls outside a jit share a program.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        options = tuple(range(1, function.__code__.co_argcount))
        whole = jax.custom_jvp(function, nondiff_argnums=options)

        def rule(*given: Any) -> Any:
            *values, (a,), (tangent,) = given
            return jvp(a, tangent, *values)

        whole.defjvp(rule)
        return jax.jit(whole, static_argnums=options)

    return decorate


@partial(jax.jit, static_argnums=(1, 2, 3))
def _argsort(a: Any, axis: int, descending: bool, dtype: Any) -> Any:
    narrowest = np.dtype(np.int32 if a.shape[axis] <= 2**31 else np.int64)
    keys, result = jax.lax.stop_gradient(a), jax.ShapeDtypeStruct(a.shape, narrowest)
    indices = _call(wb.argsort, keys, result, axis=axis, descending=descending, dtype=narrowest)
    return indices.astype(int if dtype is None else dtype)


def _sort_jvp(a: Any, tangent: Any, axis: int, descending: bool) -> tuple[Any, Any]:
    indices = _argsort(a, axis, descending, None)
    return jnp.take_along_axis(a, indices, axis), jnp.take_along_axis(tangent, indices, axis)


@_differentiable(_sort_jvp)
def _sort(a: Any, axis: int, descending: bool) -> Any:
    return _call(wb.sort, a, a, axis=axis, descending=descending)


def _top_k_jvp(a: Any, tangent: Any, axis: int, k: int) -> tuple[Any, Any]:
    values, indices = _top_k(a, axis, k)
    none = np.zeros(indices.shape, jax.dtypes.float0)
    return (values, indices), (jnp.take_along_axis(tangent, indices, axis), none)


@_differentiable(_top_k_jvp)
def _top_k(a: Any, axis: int, k: int) -> Any:
    shape = list(a.shape)
    shape[axis] = k
    results = jax.ShapeDtypeStruct(shape, a.dtype), jax.ShapeDtypeStruct(shape, np.int32)
    return _call(wb.topk, a, results, k=k, axis=axis, dtype=np.int32)


def _cumsum_jvp(a: Any, tangent: Any, axis: int) -> tuple[Any, Any]:
    return _cumsum(a, axis), jnp.cumsum(tangent, axis)  # JAX could not transpose a callback.


@_differentiable(_cumsum_jvp)
def _cumsum(a: Any, axis: int) -> Any:
    return _call(wb.inclusive_scan, a, a, axis=axis, dtype=a.dtype)
