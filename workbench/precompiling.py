"""Fills the cache with the programs that calls will need. It takes nvcc, but no GPU."""

import dataclasses
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cache, partial
from itertools import pairwise, product
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from workbench.arrays import as_dtype, rearrange
from workbench.hardware import GpuModel, gpu_model
from workbench.operations import OPERATIONS, Operation, saved
from workbench.operations.item_types import NUMBER_TYPES, is_number
from workbench.runtime import BackendUnavailableError, Program, nvcc, open_cuda, toolchain
from workbench.runtime.cache import limit_bytes
from workbench.subjects.operations import OperationSubject
from workbench.subjects.segments import positive
from workbench.subjects.workload import Workload

DTYPES = ("float32", "float64", "float16", "bfloat16", "int32", "int64", "uint32", "uint64")
MAX_SIZE = 2**30
_LENGTHS_PER_OCTAVE = 2
_PIECES = (2, 2**5, 2**10)  # rows or segments: a plan tells only few from many

_Options = dict[str, Any]


def precompile(
    dtypes: Any = None,
    operations: str | Iterable[str] | None = None,
    *,
    gpu: Any = None,
    sm_count: int | None = None,
    max_size: int = MAX_SIZE,
    progress: bool | None = None,
    **axes: Any,
) -> int:
    """Compiles what calls on up to `max_size` items will need, and returns how many programs.

    dtypes      of the keys: one or several; by default the floats, and integers of 32 and 64 bits
    operations  one name or several; by default all
    gpu         a model, as `wb.occupancy` takes it; by default this machine's GPU
    sm_count    the named GPU's multiprocessors, if they are far from an H100's 132
    progress    whether to show a bar; by default in a terminal or a notebook
    axes        values for the operations' axes, as in a sweep: `index_dtype=["int32", "int64"]`.
                Otherwise an axis of types has its default, and any other all its usual values.
    """
    types = [_number_type(each) for each in _several(DTYPES if dtypes is None else dtypes)]
    kinds = OPERATIONS if operations is None else list(map(_operation_named, _several(operations)))
    planner = Planner(*_target(gpu, sm_count), positive("max_size", max_size))
    bar = partial(tqdm, disable=None if progress is None else not progress)
    found = dict.fromkeys(rearrange.usual_programs())
    for call in bar(_calls(kinds, types, axes), "planning", unit="kind", leave=False, delay=1):
        found |= dict.fromkeys(planner.programs(*call))
    _compile(programs := list(found), planner.gpu.arch, bar)
    return len(programs)


def _calls(
    kinds: Iterable[type[Operation]], dtypes: Iterable[np.dtype[Any]], axes: _Options
) -> list[tuple[OperationSubject, np.dtype[Any], _Options]]:
    """Each operation takes those of the axes that it has."""
    subjects = list(map(OperationSubject, kinds))
    known = dict.fromkeys(axis for subject in subjects for axis in subject.axes)
    if unknown := [axis for axis in axes if axis not in known]:
        choice = f"choose {', '.join(known)}" if known else "they have none"
        raise ValueError(f"the operations have no axis {unknown[0]!r}: {choice}")
    return [
        (subject, dtype, named)
        for subject, dtype in product(subjects, dtypes)
        for named in _combinations({n: _several(axes[n]) for n in axes if n in subject.axes})
    ]


@dataclasses.dataclass
class Planner:
    """Finds the programs by planning problems of every size, which compiles nothing."""

    gpu: GpuModel
    device_name: str | None  # that any tuned policies were saved under
    max_size: int

    def programs(
        self, subject: OperationSubject, dtype: np.dtype[Any], named: _Options
    ) -> list[Program]:
        """Some calls are refused, as for a k above the length. If all are, that is an error."""
        found: dict[Program, None] = {}
        refusals: list[Exception] = []

        def visit(options: _Options, cut: str, pieces: int, length: int) -> list[Program]:
            size = pieces * length * options.get("columns", 1)
            shape = {"row_length": length, "segments": f"{length}_to_{length}"}
            whole = (*options.items(), *([(cut, shape[cut])] if cut else []))
            try:
                operation = subject.operation(Workload(dtype, size, options=whole))
            except (TypeError, ValueError) as error:
                refusals.append(error)
                return []
            found.update(dict.fromkeys(programs := self._of_call(operation)))
            return programs

        usual = {name: each for name, each in subject.axes.items() if not name.endswith("dtype")}
        for options in _combinations(usual | {name: [named[name]] for name in named}):
            for cut, pieces in ("", 1), *product(subject.shape_axes, _PIECES):
                _visit_each_step(partial(visit, options, cut, pieces), self.max_size // pieces)
        if not found:
            raise refusals[0]
        return list(found)

    def _of_call(self, operation: Operation) -> list[Program]:
        tuned = saved.saved_policy(self.device_name, operation) if self.device_name else None
        job = operation.plan(self.gpu, tuned or operation.default_policy())
        return job.programs + (operation.plan(self.gpu, job.leaner).programs if job.leaner else [])


def _visit_each_step(visit: Callable[[int], object], most: int) -> None:
    """Calls it at lengths from 1 to `most`, and bisects wherever its result changes."""
    visit, steps = cache(visit), range(_LENGTHS_PER_OCTAVE * most.bit_length())
    lengths = [min(round(2 ** (step / _LENGTHS_PER_OCTAVE)), most) for step in steps]
    gaps = list(pairwise([*lengths, most]))
    while gaps:
        low, high = gaps.pop()
        if visit(low) != visit(high) and high - low > 1:
            middle = (low + high) // 2
            gaps += (low, middle), (middle, high)


def _compile(programs: Sequence[Program], arch: str, bar: Callable[..., Iterable[Any]]) -> None:
    """Largest first, so that no processor is left with a long one at the end."""
    ordered = sorted(programs, key=lambda program: -len(program.source))
    pool, nbytes = ThreadPoolExecutor(toolchain.processors(), "workbench-compile"), 0
    try:
        finishing = as_completed([pool.submit(_bytes_compiled, each, arch) for each in ordered])
        for done in bar(finishing, f"compiling for {arch}", len(ordered), unit="program"):
            nbytes += done.result()
    finally:
        pool.shutdown(cancel_futures=True)
    if nbytes > limit_bytes():
        warnings.warn(
            f"these programs take {nbytes // 10**6 + 1:,} MB, so the cache will not keep them all: "
            "set WORKBENCH_CACHE_MB above that, here and where they run",
            RuntimeWarning,
            stacklevel=3,
        )


def _bytes_compiled(program: Program, arch: str) -> int:
    # A copy, so that the text of its headers is not kept.
    cubin, *_ = nvcc.compile_offline(dataclasses.replace(program), arch).cubins.values()
    return sum(path.stat().st_size for path in cubin.parent.iterdir())


def _target(gpu: Any, sm_count: int | None) -> tuple[GpuModel, str | None]:
    """As the `cuda` back end will plan there, and the device's name if it is here."""
    if gpu is None and sm_count is None:
        try:
            here = open_cuda()
        except BackendUnavailableError:
            toolchain.nvcc()
            message = "no GPU can be used here, so the programs are for an H100: name any other"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        else:
            return here.model, here.device_name
    model = gpu_model("h100" if gpu is None else gpu)
    sm_count = model.sm_count if sm_count is None else positive("sm_count", sm_count)
    capability = nvcc.nearest_capability(model.capability)
    return dataclasses.replace(model, capability=capability, sm_count=sm_count), None


def _several(given: Any) -> list[Any]:
    is_one = isinstance(given, str | type) or not isinstance(given, Iterable)
    return [given] if is_one else list(given)


def _combinations(axes: Mapping[str, Iterable[Any]]) -> Iterator[_Options]:
    """Descriptions and commands give their numbers as text."""
    for values in product(*axes.values()):
        numbers = (int(each) if str(each).isdecimal() else each for each in values)
        yield dict(zip(axes, numbers, strict=True))


def _number_type(given: Any) -> np.dtype[Any]:
    if not is_number(dtype := as_dtype(given)):
        raise TypeError(f"dtype is {dtype}, but must be {NUMBER_TYPES}")
    return dtype


def _operation_named(name: object) -> type[Operation]:
    kinds = {kind.name: kind for kind in OPERATIONS}
    if kind := kinds.get(str(name).strip().lower().replace("-", "_")):
        return kind
    raise ValueError(f"{name!r} is not an operation: choose {', '.join(kinds)}")
