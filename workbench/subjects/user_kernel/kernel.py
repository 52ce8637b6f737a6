"""The user's own kernel, as something to sweep."""

import copy
import dataclasses
import math
import operator
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from workbench.hardware import GpuModel
from workbench.policies import Policy, PolicyError
from workbench.runtime import Program, Queue, open_cuda
from workbench.runtime.backend import Dim3
from workbench.subjects.base import FLOATS, INTEGERS, Arithmetic, Build, Launch, Primitive, Trial
from workbench.subjects.settings import parse_setting
from workbench.subjects.user_kernel.arguments import (
    Case,
    FullForm,
    InOut,
    Out,
    host_argument,
    is_device_array,
    on_host,
)
from workbench.subjects.user_kernel.function_hash import describe
from workbench.subjects.user_kernel.launcher import Launcher, fill_constants
from workbench.subjects.user_kernel.point import Point, Store
from workbench.subjects.user_kernel.policy import KernelPolicy, policy_class, problem_value
from workbench.subjects.user_kernel.short_form import ShortForm
from workbench.subjects.user_kernel.source import Source
from workbench.subjects.user_kernel.trial import Comparison, Run
from workbench.subjects.user_kernel.tuned import TunedKernel, find_tuned
from workbench.subjects.workload import Input, Workload

_T = TypeVar("_T")
_Given: TypeAlias = Callable[[Any], _T] | _T  # a value, or a function of `c`
_Extent = int | Sequence[int]

_CHECKS = 3  # Raised when verification gets stricter, so that journals' rows are made again.
_MOST_BLOCKS = (2**31 - 1, 65_535, 65_535)
_MOST_THREADS = (1024, 1024, 64)
_MOST_TIMES_SMALL = 64
_KEPT_BYTES = 2**31  # of arguments and references, besides those in use
_VARIABLE = re.compile(r"(\w+::)*[A-Za-z_]\w*", re.ASCII)


class DescriptionError(PolicyError):
    """One of the functions that describe a kernel raised an exception, or gave nonsense."""


def _new_store() -> Store[Case]:
    return Store(lambda case: case.nbytes, _KEPT_BYTES)


_cases = _new_store()


class Kernel(Primitive[Policy]):
    """A kernel of your own, to give to `sweep`, `tune` or `explore` in place of a primitive's name.

    `source` is CUDA text or the Path of a file. `name` is the kernel's, of C or C++ linkage; a
    template's is "matmul<float, {TILE}>".

    `parameters` has the defaults of the axes that are compiled in, each as a macro and a constant
    of `Policy`: an int, a bool, a member of one of our enums, or a C++ name. `problem` has those
    of the other axes, and `small` what the emulator runs in their place.

    These are values, or functions of a `c` that has every axis as an attribute:
    `arguments`, all of them in the kernel's order: scalars, arrays, `Out`s and `InOut`s;
    `grid`, `block` and the dynamic `shared_bytes`; `constants`, for `__constant__` arrays by name;
    `options`, which are nvcc's; `where`, which is false for a configuration to leave out;
    the `bytes` and `flops` of a launch, and the GPU's `peak_flops` a second.

    `reference` gets the arguments but the `Out`s, and returns the `Out`s and `InOut`s, with None
    for one that is not checked. It also gets `c`, if it has a parameter named `policy`.
    `rtol` and `atol` are those of `numpy.isclose`. `verify(got, expected)` gets two tuples and
    takes the comparison's place: it refuses by returning False or by an AssertionError.

    If `arguments` is a list with no `Out` or `InOut`, this is the short form, for a kernel

        __global__ void NAME(const T* input, Output* output..., int64_t size, arguments...)

    The sweep then makes the input, of `dtype` by default, and `reference(input)` the outputs.
    `block_threads` and `items_per_thread` are axes, and `blocks(size, policy)` is the grid, by
    default a block for each tile. `in_place` leaves out `input`: the first output starts as it.
    `zeroed` outputs start as zeros.
    """

    dtypes = (*INTEGERS, *FLOATS)
    default: KernelPolicy

    def __init__(
        self,
        source: str | Path,
        name: str,
        reference: Callable[..., Any] | None = None,
        *,
        parameters: Mapping[str, Any] | None = None,
        problem: Mapping[str, Any] | None = None,
        small: _Given[Mapping[str, Any]] | None = None,
        arguments: _Given[Sequence[Any]] = (),
        grid: _Given[_Extent] | None = None,
        block: _Given[_Extent] | None = None,
        shared_bytes: _Given[int] = 0,
        constants: _Given[Mapping[str, Any]] | None = None,
        where: _Given[Any] = True,
        bytes: _Given[float] | None = None,
        flops: _Given[float] | None = None,
        peak_flops: _Given[float] | None = None,
        verify: Callable[[tuple[Any, ...], tuple[Any, ...]], Any] | None = None,
        rtol: float = 0.0,
        atol: float = 0.0,
        options: _Given[str | Sequence[str]] = (),
        include_dirs: str | Path | Sequence[str | Path] = (),
        dtype: Any = None,
        blocks: Callable[[int, Any], int] | None = None,
        in_place: bool = False,
        zeroed: bool = False,
    ) -> None:
        is_short = not (callable(arguments) or any(isinstance(a, Out | InOut) for a in arguments))
        self.has_size = self.reads_input = is_short
        self.default = policy_class(parameters or {}, has_tiles=is_short)()
        self.problem = {axis: problem_value(axis, each) for axis, each in (problem or {}).items()}
        implicit = ("dtype", "size", "distribution") * is_short
        axes = [*vars(self.default), *self.problem, *implicit]
        if twice := [axis for axis in axes if axes.count(axis) > 1]:
            raise ValueError(f"{name} would have two axes named {twice[0]}: rename one")
        self._source = Source.of(source, name, list(vars(self.default)), include_dirs)
        self.name = self._source.name
        if not (callable(reference) or (reference is None and verify and not is_short)):
            raise TypeError(f"reference must be a function, not {reference!r}")

        self._form: FullForm | ShortForm
        if is_short:
            if (first := np.dtype(np.uint32 if dtype is None else dtype).name) not in self.dtypes:
                raise ValueError(f"dtype {first} has no C++ type: choose {', '.join(self.dtypes)}")
            self.dtypes = (first, *(other for other in self.dtypes if other != first))
            listed = enumerate(cast(Sequence[Any], arguments))
            more = [host_argument(f"arguments[{index}]", each) for index, each in listed]
            function = cast(Callable[..., Any], reference)
            self._form = ShortForm(more, function, type(self.default), blocks, in_place, zeroed)
            self._contract: tuple[Any, ...] = (more, reference, blocks, in_place, zeroed)
        elif dtype is not None or blocks or in_place or zeroed:
            raise TypeError(
                "dtype, blocks, in_place and zeroed belong to the short form: "
                "where arguments lists them all, use grid, wb.Out and wb.InOut"
            )
        elif grid is None or block is None:
            raise TypeError("where arguments lists them all, give grid and block too")
        else:
            self._form = FullForm(arguments, reference)
            self._contract = (arguments, reference)

        self._given: dict[str, Any] = {
            "small": small or {},
            "grid": grid,
            "block": block,
            "shared_bytes": shared_bytes,
            "constants": constants or {},
            "where": where,
            "bytes": bytes,
            "flops": flops,
            "peak_flops": peak_flops,
            "options": options,
        }
        self.counts_flops = flops is not None
        self._comparison = Comparison(float(rtol), float(atol), verify)
        self._token = uuid.uuid4()  # Tells its arguments from another kernel's in a worker.
        if isinstance(small, Mapping):
            self.workload(**small)

    def __repr__(self) -> str:
        return f"<Kernel {self.name}: {', '.join([*vars(self.default), *self.problem])}>"

    @property
    def label(self) -> str:
        return f"kernel:{self.name}"

    @property
    def text(self) -> str:
        """Its source as written, which compilers' messages call by the kernel's name."""
        return self._source.text

    @property
    def source_hash(self) -> str:
        """Changes with its text, its name and the headers that it reaches."""
        return Program(self._source.text, self._source.include_dirs, self._source.entry).digest

    def identity(self) -> tuple[object, ...]:
        return (self.source_hash, self.contract(), _CHECKS)

    def contract(self) -> tuple[object, ...]:
        """How it is launched and what it must give: all that it is but its source."""
        parts = (*self._contract, *self._given.values(), *vars(self._comparison).values())
        return tuple(map(describe, parts))

    def bind(self, /, **axes: Any) -> Launcher:
        """The kernel with one value for each axis, as a function of your own arrays."""
        defaults = vars(self.default)
        chosen = {name: axes.pop(name) for name in defaults if name in axes}
        settings = {name: parse_setting(name, defaults[name], chosen[name]) for name in chosen}
        return Launcher(self, self.policy(**settings), self.workload(**axes))

    def tuned(self, /, *, device: int = 0, **axes: Any) -> TunedKernel:
        """The winner that `tune` saved for this GPU, source and problem. Raises LookupError."""
        return find_tuned(self, open_cuda(device).device_name, axes)

    def workload(self, base: Workload | None = None, /, **axes: Any) -> Workload:
        """`base`, or the default problem, with these of its axes changed."""
        if base is None:
            default = Workload(np.dtype(self.dtypes[0]), 2**24)
            base = self.completed(default if self.has_size else Workload.without_input())
        if self.has_size:
            dtype, size = np.dtype(axes.pop("dtype", base.dtype)), axes.pop("size", base.size)
            base = dataclasses.replace(base, dtype=dtype, size=parse_setting("size", 0, size))
        if unknown := [name for name in axes if name not in self.problem]:
            known = ", ".join(self.problem) or "none"
            raise TypeError(f"the problem of {self.name} has no axis {unknown[0]}: it has {known}")
        changed = {name: parse_setting(name, self.problem[name], axes[name]) for name in axes}
        return dataclasses.replace(base, options=tuple((dict(base.options) | changed).items()))

    def completed(self, workload: Workload) -> Workload:
        options = {**self.problem, **dict(workload.options)}
        return dataclasses.replace(workload, options=tuple(options.items()))

    def point(self, policy: Policy, workload: Workload) -> Point:
        return Point(self._values(vars(policy), workload))

    def admits(self, settings: Mapping[str, Any], workload: Workload) -> bool:
        return bool(self._value("where", Point(self._values(settings, workload))))

    def build(self, policy: Policy, workload: Workload, gpu: GpuModel | None = None) -> Build:
        point = self.point(policy, workload)
        if not self._value("where", point):
            raise PolicyError(f"where leaves out {point}")
        variables = list(self._value("constants", point))
        if odd := [name for name in variables if not _VARIABLE.fullmatch(str(name))]:
            raise DescriptionError(f"{odd[0]!r} cannot name a __constant__ array")
        program = self._source.program(
            cast(KernelPolicy, policy),
            workload.dtype if self.has_size else None,
            variables,
            self._value("options", point),
        )
        return Build(program, self.name, policy, self._launch(point))

    def small(self, policy: Policy, workload: Workload) -> Workload:
        """A last, partial tile is kept, but none is added: the kernel may rely on full ones."""
        point = self.point(policy, workload)
        given = dict(self._value("small", point))
        if self.has_size:
            given.setdefault("size", 2 * policy.tile_items + workload.size % policy.tile_items)
        # A tile may not divide the small problem, so that its multiples are tried too.
        for factor in range(1, _MOST_TIMES_SMALL + 1):
            axes = {name: v * factor if type(v) is int else v for name, v in given.items()}
            if all(_is_within(getattr(point, name), each) for name, each in axes.items()):
                break
            small = self.workload(workload, **axes)
            if self.has_size:
                small = dataclasses.replace(workload.at_most(small.size), options=small.options)
            with suppress(PolicyError):
                if self._value("where", smaller := self.point(policy, small)):
                    self._launch(smaller)
                    return small
        return workload

    def arguments(self, policy: Policy, workload: Workload) -> Sequence[Any]:
        """As the user lists them, which in the short form is not at all."""
        point = self.point(policy, workload)
        return self._form.listed(point) if isinstance(self._form, FullForm) else ()

    def constants(self, policy: Policy, workload: Workload) -> dict[str, Any]:
        point = self.point(policy, workload)
        given = self._value("constants", point)
        made = {name: each(point) if callable(each) else each for name, each in given.items()}
        return {
            name: on_host(name, each) if is_device_array(each) else each
            for name, each in made.items()
        }

    def unchecked(self) -> "Kernel":
        """A copy whose trials need no answer, which for a large problem may take long to find."""
        if not isinstance(self._form, FullForm):
            return self  # Only its reference tells the size of its outputs.
        other = copy.copy(self)
        other._form = dataclasses.replace(self._form, reference=None)
        other._comparison = Comparison(0, 0, lambda got, expected: True)
        other._token = uuid.uuid5(self._token, "unchecked")
        return other

    def trial(self, queue: Queue, policy: Policy, source: Input) -> Trial:
        workload = source.workload
        build, point = self.build(policy, workload), self.point(policy, workload)
        launch = cast(Launch, build.launch)
        kernel = queue.backend.load(build.program).kernel(self.name, launch.shared_bytes)
        # What is made of an input goes when that does.
        store = source.reference(self._token, _new_store) if self.has_size else _cases
        values = self._values(vars(policy), workload)
        case = store.get(self._token, values, lambda point: self._form.case(point, source))
        run = Run(queue, kernel, launch, case, self._comparison)
        fill_constants(queue, build, self.constants(policy, workload), owner=object())

        moved, flops, peak = (
            self._amount(name, point) for name in ("bytes", "flops", "peak_flops")
        )
        return Trial(
            run.run,
            run.verify,
            run.check,
            workload.size if self.has_size else None,
            round(moved or run.bytes_moved),
            kernel.resources,
            run.reset,
            arithmetic=Arithmetic(flops, peak, kernel) if flops else None,
        )

    def _values(self, settings: Mapping[str, Any], workload: Workload) -> dict[str, Any]:
        values = {**settings, **self.problem, **dict(workload.options)}
        if self.has_size:
            values |= {name: getattr(workload, name) for name in ("dtype", "size", "distribution")}
        return values

    def _value(self, name: str, point: Point) -> Any:
        given = self._given[name]
        if given is None and name in ("grid", "block"):
            given = getattr(self._form, name)
        try:
            return given(point) if callable(given) else given
        except Exception as error:
            problem = f"{name} raised {type(error).__name__} for {point}: {error}"
            raise DescriptionError(problem) from error

    def _amount(self, name: str, point: Point) -> float | None:
        if (value := self._value(name, point)) is not None and not 0 < float(value) < math.inf:
            raise DescriptionError(f"{name} must be a number above 0, not {value!r}")
        return value and float(value)

    def _launch(self, point: Point) -> Launch:
        block = _extents("block", self._value("block", point), _MOST_THREADS)
        if math.prod(block) > _MOST_THREADS[0]:
            raise PolicyError(f"a block has at most 1,024 threads, not {math.prod(block):,}")
        grid = _extents("grid", self._value("grid", point), _MOST_BLOCKS)
        shared = self._value("shared_bytes", point)
        if not hasattr(shared, "__index__") or not 0 <= shared < 2**31:
            raise DescriptionError(f"shared_bytes must be a whole number from 0, not {shared!r}")
        return Launch(grid, block, operator.index(shared))


def _extents(name: str, given: Any, most: Dim3) -> Dim3:
    """Raises PolicyError."""
    extents = list(given) if isinstance(given, Sequence | np.ndarray) else [given]
    are_whole = (isinstance(each, Real) and float(each).is_integer() for each in extents)
    if not (1 <= len(extents) <= 3 and all(are_whole)):
        raise DescriptionError(f"{name} must be one to three whole numbers, not {given!r}")
    x, y, z = [*map(int, extents), 1, 1][:3]
    if not all(1 <= each <= limit for each, limit in zip((x, y, z), most, strict=True)):
        raise PolicyError(f"{name} is {(x, y, z)}, but must be from (1, 1, 1) to {most}")
    return x, y, z


def _is_within(value: Any, limit: Any) -> bool:
    return bool(value <= limit if isinstance(value, int | float) else value == limit)
