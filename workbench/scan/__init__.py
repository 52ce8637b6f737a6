"""Prefix scans on the GPU, with NumPy's result types.

They take the same arrays as `workbench.sort`, and flatten them as `np.cumsum` does. Options:

op       "sum", "product", "min" or "max"
dtype    the type that the items are converted to and the result has; by default NumPy's
out      where to put the result; it may be the input
policy   a ScanPolicy to run in place of the default
stream   a handle, or a PyCUDA, CuPy or PyTorch stream; None is the library's current one
backend  "cuda", "emulator" or "numpy"
"""

from contextlib import suppress
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from workbench.arrays import Array, Workspace, as_dtype, check_output, choose_backend, describe
from workbench.policies import Policy, ScanPolicy, check_policy_kind
from workbench.scan import reference
from workbench.scan.job import ScanProblem, plan_scan
from workbench.scan.types import UFUNCS, identity, result_type
from workbench.sort.order import KEY_TYPES, is_floating, is_key_type

__all__ = ["exclusive_scan", "inclusive_scan"]


def inclusive_scan(
    values: Any,
    *,
    op: str = "sum",
    dtype: DTypeLike | None = None,
    out: Any = None,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
) -> Any:
    """Each item folded with all those before it. See the module for the options."""
    array = describe("values", values)
    return _scan(array, op, _result_type(array, op, dtype), None, out, policy, stream, backend)


def exclusive_scan(
    values: Any,
    *,
    initial: Any = None,
    op: str = "sum",
    dtype: DTypeLike | None = None,
    out: Any = None,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
) -> Any:
    """For each item, `initial` folded with all those before it. See the module for the options.

    `initial` is by default the operator's identity: 0, 1, or the type's greatest or least value.
    """
    array = describe("values", values)
    result = _result_type(array, op, dtype)
    return _scan(array, op, result, _initial(initial, op, result), out, policy, stream, backend)


def _scan(
    values: Array,
    op: str,
    dtype: np.dtype[Any],
    initial: NDArray[Any] | None,
    out: Any,
    policy: Policy | None,
    stream: Any,
    requested: str | None,
) -> Any:
    check_policy_kind(policy, ScanPolicy)
    backend = choose_backend(requested, values, stream)
    result = check_output("out", out, values, (values.size,), dtype)
    if backend is None:
        assert values.host is not None
        assert result.host is not None
        result.host[...] = reference.scan(values.host, op, dtype, initial)
    elif values.size:
        problem = ScanProblem(_native(values.dtype), dtype, values.size, op, initial is not None)
        job = plan_scan(backend, problem, cast("ScanPolicy | None", policy))
        job.load()
        work = Workspace(backend, stream, values, result)
        source = work.input(values, None, values.dtype.itemsize)
        same_size = values.dtype.itemsize == dtype.itemsize
        target = work.output(result, None, dtype.itemsize, source if same_size else 0)
        enqueue = partial(job.enqueue, initial=initial)
        work.run(enqueue, source, target, work.scratch(job.scratch_bytes))
    return result.result()


def _native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder()


def _result_type(values: Array, op: str, dtype: DTypeLike | None) -> np.dtype[Any]:
    if not isinstance(op, str) or op not in UFUNCS:
        raise ValueError(f"op is {op!r}: choose {', '.join(UFUNCS)}")
    given = _native(values.dtype)
    if not is_key_type(given):
        raise TypeError(f"values has dtype {given}, but an item must be {KEY_TYPES}")
    if (given.kind, op) in (("M", "sum"), ("M", "product"), ("m", "product")):
        raise TypeError(f"values has dtype {given}, which has no {op}")
    result = result_type(op, given) if dtype is None else _native(as_dtype(dtype))
    if not is_key_type(result) or (result != given and {result.kind, given.kind} & {"m", "M"}):
        raise TypeError(f"dtype is {result}, which values of dtype {given} cannot be scanned into")
    return values.library.supported(result)


def _initial(initial: Any, op: str, dtype: np.dtype[Any]) -> NDArray[Any]:
    if initial is None:
        return np.zeros((), dtype) if op == "sum" else identity(op, dtype)
    if hasattr(initial, "to_numpy"):  # NumPy would drop the nanoseconds of pandas' times.
        initial = initial.to_numpy()
    with suppress(TypeError, ValueError, OverflowError):
        if np.asarray(initial).dtype.kind not in "cS":  # complex numbers and bytes
            converted = np.array(initial, dtype)
            if converted.ndim == 0 and _is_kept(initial, converted):
                return converted
    raise ValueError(f"initial is {initial!r}, which is not one value that {dtype} can hold")


def _is_kept(initial: Any, converted: NDArray[Any]) -> bool:
    """Floats may round, but nothing else may change."""
    kind = converted.dtype.kind
    if kind in "mM":
        return bool(np.isnat(converted) or converted == np.array(initial, f"{kind}8"))
    return (
        not isinstance(initial, str)
        if is_floating(converted.dtype)
        else converted.item() == initial
    )
