"""Prefix scans on the GPU, with NumPy's result types.

They take the same arrays as `workbench.sort`. Options:

axis     the axis to scan along; None flattens, as in `np.cumsum`
offsets  scan each values[offsets[i]:offsets[i + 1]] by itself; other items stay as they are
op       "sum", "product", "min" or "max"
dtype    the type that the items are converted to and the result has; by default NumPy's
out      where to put the result; it may be the input
policy   a ScanPolicy to run in place of the default
stream   a handle, or a PyCUDA, CuPy or PyTorch stream; None is the library's current one
backend  "cuda", "emulator" or "numpy"
"""

from typing import Any

from numpy.typing import DTypeLike

from workbench.operations.call import call
from workbench.operations.scan import ExclusiveScan, InclusiveScan
from workbench.policies import Policy

__all__ = ["exclusive_scan", "inclusive_scan"]


def inclusive_scan(
    values: Any,
    axis: int | None = None,
    *,
    offsets: Any = None,
    op: str = "sum",
    dtype: DTypeLike | None = None,
    out: Any = None,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
) -> Any:
    """Each item combined with all those before it. See the module for the options."""
    options = {"axis": axis, "policy": policy, "op": op, "result_dtype": dtype}
    return call(InclusiveScan, [values], [out], stream, backend, offsets, options)[0]


def exclusive_scan(
    values: Any,
    axis: int | None = None,
    *,
    offsets: Any = None,
    initial: Any = None,
    op: str = "sum",
    dtype: DTypeLike | None = None,
    out: Any = None,
    policy: Policy | None = None,
    stream: Any = None,
    backend: str | None = None,
) -> Any:
    """For each item, `initial` combined with all those before it. See the module for the options.

    `initial` is by default the operator's identity: 0, 1, or the type's greatest or least value.
    """
    options = {"axis": axis, "policy": policy, "op": op, "result_dtype": dtype, "initial": initial}
    return call(ExclusiveScan, [values], [out], stream, backend, offsets, options)[0]
