"""A kernel's arguments, and what it should leave in those that it writes."""

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.arrays import as_dtype, to_numpy
from workbench.subjects.user_kernel.point import Point
from workbench.subjects.user_kernel.policy import CppName


@dataclass(frozen=True)
class Out:
    """An array that the kernel writes. Every run finds it poisoned, or with `zeroed` all zeros."""

    shape: Any
    dtype: Any
    zeroed: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        extents = self.shape if isinstance(self.shape, Sequence) else [self.shape]
        if not all(hasattr(each, "__index__") and each >= 0 for each in extents):
            raise ValueError(f"an Out's shape must be whole numbers, not {self.shape!r}")
        dtype = self.dtype.dtype if isinstance(self.dtype, CppName) else as_dtype(self.dtype)
        if dtype.hasobject or not dtype.itemsize:
            raise TypeError(f"an Out must hold numbers, not {dtype}")
        object.__setattr__(self, "shape", tuple(map(operator.index, extents)))
        object.__setattr__(self, "dtype", dtype.newbyteorder("="))

    @property
    def size(self) -> int:
        return int(prod(self.shape))

    @property
    def nbytes(self) -> int:
        return int(self.size * self.dtype.itemsize)


@dataclass(frozen=True, eq=False)
class InOut:
    """An array that the kernel reads and writes. Every run starts from these values."""

    array: Any


@dataclass(frozen=True)
class Case:
    """What a run is given and should give, on the host."""

    arguments: Sequence[Any]  # scalars, dense arrays, Outs and InOuts
    expected: tuple[Any, ...]  # for each Out and InOut; None is not checked
    names: Sequence[str] | None = None  # for messages; by default those in the source
    is_typed: bool = True  # whether an array must be of the type that its parameter points to

    @property
    def nbytes(self) -> int:
        arrays = [each for each in self.arguments if not isinstance(each, Out)]
        return sum(getattr(array_of(each), "nbytes", 0) for each in (*arrays, *self.expected))


def array_of(argument: Any) -> Any:
    """What has an array argument's shape and type."""
    return argument.array if isinstance(argument, InOut) else argument


def is_scalar(argument: object) -> bool:
    return argument is None or isinstance(argument, int | float | np.generic)


def is_device_array(value: object) -> bool:
    if isinstance(value, np.ndarray) or inspect.isclass(value):
        return False
    if hasattr(type(value), "__dlpack_device__"):
        return int(value.__dlpack_device__()[0]) != 1  # type: ignore[attr-defined]
    return inspect.getattr_static(value, "__cuda_array_interface__", None) is not None


def on_host(name: str, values: Any) -> NDArray[Any]:
    """As a kernel reads them: in C order, with no gaps, and in the machine's byte order."""
    array = to_numpy(name, values)
    if array.dtype.hasobject or array.dtype.kind in "UT":
        raise TypeError(f"{name} must hold numbers, not Python objects or text")
    return np.asarray(array, array.dtype.newbyteorder("="), order="C")


def host_argument(name: str, argument: Any) -> Any:
    if isinstance(argument, InOut):
        return InOut(on_host(name, argument.array))
    if isinstance(argument, list | tuple):
        raise TypeError(f"{name} is a {type(argument).__name__}, which has no type: give an array")
    return argument if is_scalar(argument) or isinstance(argument, Out) else on_host(name, argument)


def takes_policy(reference: object) -> bool:
    is_python = inspect.isfunction(reference) or inspect.ismethod(reference)
    return is_python and "policy" in inspect.signature(reference).parameters  # type: ignore[arg-type]


@dataclass(frozen=True)
class FullForm:
    """The user lists every argument, and marks the outputs."""

    arguments: Callable[[Point], Sequence[Any]] | Sequence[Any]
    reference: Callable[..., Any] | None

    def listed(self, point: Point) -> list[Any]:
        given = self.arguments(point) if callable(self.arguments) else self.arguments
        if not isinstance(given, list | tuple):
            raise TypeError(f"arguments must return a list, not {type(given).__name__}")
        return list(given)

    def case(self, point: Point, _source: object) -> Case:
        arguments = [
            host_argument(f"arguments[{index}]", each)
            for index, each in enumerate(self.listed(point))
        ]
        if not (count := sum(isinstance(each, Out | InOut) for each in arguments)):
            raise TypeError("no argument is a wb.Out or a wb.InOut, so there is nothing to verify")
        if self.reference is None:
            return Case(arguments, (None,) * count)
        inputs = (array_of(each) for each in arguments if not isinstance(each, Out))
        result = self.reference(
            *(each.copy() if isinstance(each, np.ndarray) else each for each in inputs),
            **({"policy": point} if takes_policy(self.reference) else {}),
        )
        is_several = isinstance(result, tuple) or (count > 1 and isinstance(result, list))
        if len(results := result if is_several else [result]) != count:
            raise TypeError(
                f"reference must return an array for each Out and InOut, which is {count}, "
                f"not {len(results)}"
            )
        expected = (
            None if each is None else on_host("reference's result", each) for each in results
        )
        return Case(arguments, tuple(expected))
