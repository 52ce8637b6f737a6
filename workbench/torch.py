"""PyTorch's `sort`, `argsort`, `topk` and `cumsum` by our kernels.

They are operators of `torch.library`, so they work under autograd, `vmap` and `torch.compile`.
See docs/frameworks.md.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

import workbench as wb

__all__ = ["argsort", "cumsum", "sort", "topk"]


def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Any = None
) -> Any:
    """As `torch.sort`, and always stable."""
    return torch.return_types.sort(_into(out, _along(_in_order, input, dim, descending, None)))


def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """As `torch.argsort`, and always stable."""
    return _along(_indices, input, dim, descending)[0]


def topk(
    input: Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: Any = None,
) -> Any:
    """As `torch.topk`. It is always sorted, and of equal items it takes the first."""
    return torch.return_types.topk(_into(out, _along(_in_order, input, dim, largest, k)))


def cumsum(input: Tensor, dim: int, *, dtype: Any = None, out: Tensor | None = None) -> Tensor:
    """As `torch.cumsum`."""
    if dtype is None and out is not None:
        dtype = out.dtype
    elif dtype is None:
        dtype = input.dtype if input.is_floating_point() or input.is_complex() else torch.int64
    return _into(None if out is None else [out], _along(_sums, input, dim, dtype))[0]


def _along(
    function: Callable[..., Any], input: Tensor, dim: int, *options: Any
) -> Sequence[Tensor]:
    """`dim` is counted from the end, so it stays right when vmap adds an axis in front."""
    axes = max(input.dim(), 1)
    if not -axes <= dim < axes:
        raise IndexError(f"dim is {dim}, but must be from {-axes} to {axes - 1}")
    if not input.dim():  # PyTorch takes one number as a row of one.
        return [each.squeeze(0) for each in function(input[None], -1, *options)]
    results: Sequence[Tensor] = function(input, dim % axes - axes, *options)
    return results


def _into(out: Sequence[Tensor] | None, results: Sequence[Tensor]) -> Sequence[Tensor]:
    if out is None:
        return results
    for target, result in zip(out, results, strict=True):
        if result.requires_grad:
            raise RuntimeError("out cannot take a result that requires a gradient")
        if target.dtype != result.dtype:
            raise RuntimeError(f"out has dtype {target.dtype}, but the result has {result.dtype}")
    return [
        each.resize_(result.shape).copy_(result) for each, result in zip(out, results, strict=True)
    ]


def _needs_builtin_derivative(input: Tensor) -> bool:
    """A library's operator has only a backward formula. Forward mode would take its derivative
    for zero, and `torch.func.grad` refuses it."""
    if torch._C._functorch.is_batchedtensor(input):  # The rule for vmap will ask again.
        return False
    return torch._C._are_functorch_transforms_active() or unpack_dual(input).tangent is not None


def _in_order(input: Tensor, dim: int, descending: bool, k: int | None) -> Sequence[Tensor]:
    if not _needs_builtin_derivative(input):
        return tuple(torch.ops.workbench.sort(input, dim, descending, k))
    indices = torch.ops.workbench.sort(input.detach(), dim, descending, k)[1]
    return input.gather(dim, indices), indices


def _indices(input: Tensor, dim: int, descending: bool) -> Sequence[Tensor]:
    return (torch.ops.workbench.argsort(input.detach(), dim, descending),)


def _sums(input: Tensor, dim: int, dtype: Any) -> Sequence[Tensor]:
    if _needs_builtin_derivative(input):
        return (input.cumsum(dim, dtype=dtype),)
    return (torch.ops.workbench.cumsum(input, dim, dtype),)


def _define(
    name: str,
    schema: str,
    run: Callable[..., Any],
    fake: Callable[..., Any],
    rule: Callable[..., Any],
) -> None:
    """Not by `custom_op`, whose first call imports the whole of the compiler."""

    def batched(_: Any, in_dims: Sequence[int], input: Tensor, *options: Any) -> tuple[Any, Any]:
        results = rule(input.movedim(in_dims[0], 0), *options)
        return (results, (0, 0)) if len(results) > 1 else (results[0], 0)

    torch.library.define(f"workbench::{name}", schema, tags=torch.Tag.pt2_compliant_tag)
    torch.library.impl(f"workbench::{name}", ("cpu", "cuda"), run)
    torch.library.register_fake(f"workbench::{name}", fake)
    torch.library.register_vmap(f"workbench::{name}", batched)


def _run_sort(input: Tensor, dim: int, descending: bool, k: int | None) -> Any:
    """With a `k`, only the first k."""
    if k is None:
        return wb.sort(input, dim, descending=descending, return_indices=True)
    return wb.topk(input, k, dim, largest=descending)


def _fake_sort(input: Tensor, dim: int, descending: bool, k: int | None) -> tuple[Tensor, Tensor]:
    shape = list(input.shape)
    shape[dim] = shape[dim] if k is None else k
    return input.new_empty(shape), input.new_empty(shape, dtype=torch.int64)


def _save_sort(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    ctx.shape, ctx.dim = inputs[0].shape, inputs[1]
    ctx.save_for_backward(output[1])


def _sort_backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
    (indices,) = ctx.saved_tensors
    return gradient.new_zeros(ctx.shape).scatter(ctx.dim, indices, gradient), None, None, None


def _save_cumsum(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.dtype, ctx.dim = inputs[0].dtype, inputs[1]


def _cumsum_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    return cumsum(gradient.flip(ctx.dim), ctx.dim, dtype=ctx.dtype).flip(ctx.dim), None, None


_define(
    "sort",
    "(Tensor input, int dim, bool descending, SymInt? k) -> (Tensor, Tensor)",
    _run_sort,
    _fake_sort,
    _in_order,
)
_define(
    "argsort",
    "(Tensor input, int dim, bool descending) -> Tensor",
    lambda input, dim, descending: wb.argsort(input, dim, descending=descending),
    lambda input, dim, descending: input.new_empty(input.shape, dtype=torch.int64),
    _indices,
)
_define(
    "cumsum",
    "(Tensor input, int dim, ScalarType dtype) -> Tensor",
    lambda input, dim, dtype: wb.inclusive_scan(input, axis=dim, dtype=dtype),
    lambda input, dim, dtype: input.new_empty(input.shape, dtype=dtype),
    _sums,
)
torch.library.register_autograd("workbench::sort", _sort_backward, setup_context=_save_sort)
torch.library.register_autograd("workbench::cumsum", _cumsum_backward, setup_context=_save_cumsum)
