"""Turns a sweep's axes into its configurations."""

import dataclasses
import itertools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench.algorithms import Choice
from workbench.arrays import as_dtype
from workbench.hardware import GpuModel
from workbench.policies import Policy, PolicyError
from workbench.subjects import DISTRIBUTIONS, Build, Primitive, Workload, find_primitive
from workbench.subjects.settings import Setting, parse_setting, whole_number
from workbench.tables.columns import TYPES, WORKLOAD, Row

DEFAULT_SIZE = 2**24
MAX_SIZE = 2**32
MAX_CONFIGURATIONS = 100_000
_SWEEP_OPTIONS = {
    "keys",
    "backend",
    "device",
    "cub",
    "counters",
    "model",
    "timeout",
    "journal",
    "executor",
    "progress",
}


@dataclass(frozen=True)
class Configuration:
    """What one row measures. `settings` has every field of the policy, which may be invalid."""

    primitive: Primitive[Any]
    settings: tuple[tuple[str, Setting], ...]
    workload: Workload

    @classmethod
    def of(cls, primitive: Primitive[Any], policy: Policy, workload: Workload) -> "Configuration":
        return cls(primitive, tuple(vars(policy).items()), workload)

    def with_recipe(self, name: str, recipe: Callable[[], Any]) -> "Configuration":
        """On the items that `recipe` makes, as a distribution of this name."""
        workload = dataclasses.replace(self.workload, distribution=name, recipe=recipe)
        return dataclasses.replace(self, workload=workload)

    def policy(self) -> Policy:
        """Raises PolicyError, with the reason."""
        self.workload.require_possible()
        policy: Policy = self.primitive.policy(**dict(self.settings))
        return policy

    def build(self, gpu: GpuModel) -> Build:
        """Raises PolicyError, with the reason."""
        return self.primitive.build(self.policy(), self.workload, gpu)

    def source_hash(self, gpu: GpuModel) -> str:
        """Changes with any source that its kernels reach. Empty for one that has no kernels."""
        try:
            digest = self.build(gpu).program.digest
        except PolicyError:
            return ""
        # With no prefix, a spreadsheet could take it for a number.
        return f"sha256:{digest[:12]}"

    @property
    def cells(self) -> Row:
        """The row's cells before `status`."""
        axes = {
            "primitive": self.primitive.label,
            **{
                name: str(value) if isinstance(value, Choice | str) else value
                for name, value in self.settings
            },
            **dict(self.workload.options),
        }
        if not self.primitive.has_size:
            return axes
        return axes | {
            "dtype": self.workload.dtype.name,
            "size": self.workload.size,
            "distribution": self.workload.distribution if self.primitive.reads_input else "",
        }


def configurations(primitive: str | Primitive[Any], /, **axes: Any) -> list[Configuration]:
    """The combinations of the axes that a kernel's `where` admits."""
    chosen, grid = find_primitive(primitive), every_combination(primitive, **axes)
    if not (
        admitted := [each for each in grid if chosen.admits(dict(each.settings), each.workload)]
    ):
        raise ValueError(f"the `where` of {chosen.name} leaves out every configuration")
    return admitted


def every_combination(
    primitive: str | Primitive[Any],
    /,
    *,
    dtype: Any = None,
    size: Any = None,
    distribution: Any = None,
    keys: ArrayLike | None = None,
    **axes: Any,
) -> list[Configuration]:
    """The workload varies slowest and the last field fastest."""
    chosen = find_primitive(primitive)
    defaults = vars(chosen.default)
    own = {**defaults, **chosen.problem}
    if taken := [name for name in own if _is_taken(name, own[name])]:
        raise ValueError(f"the axis {taken[0]} has the name of a column or option: rename it")
    given = {"dtype": dtype, "size": size, "distribution": distribution}
    given = {name: value for name, value in given.items() if value is not None}
    if not chosen.has_size:  # These are then axes like any other, if it has them.
        given, axes = {}, axes | given
    values = axes.pop("values", None) if chosen.takes_values else None
    known = [*own, *chosen.axes, *chosen.shape_axes]
    if unknown := [name for name in axes if name not in known]:
        raise TypeError(
            f"{chosen.name} has no axis {unknown[0]}: "
            f"its axes are {', '.join(known) or 'none'}"
            + ", dtype, size and distribution"
            * chosen.has_size
        )
    if values is not None and (keys is None or "value_dtype" in axes):
        raise ValueError("values go with keys, and have their own value_dtype")
    listed = {name: axis_values(name, each) for name, each in (given | axes).items()}
    if (count := math.prod(map(_length, listed.values()))) > MAX_CONFIGURATIONS:
        shape = " x ".join(
            f"{_length(each):,} {name}" for name, each in listed.items() if _length(each) > 1
        )
        raise ValueError(
            f"this grid has {count:,} configurations ({shape}), "
            f"but a sweep takes at most {MAX_CONFIGURATIONS:,}"
        )

    if keys is None and not chosen.has_size:
        workloads = [Workload.without_input()]
    elif keys is None:
        workloads = _generated(
            chosen, *(listed.get(name) for name in ("dtype", "size", "distribution"))
        )
    elif given:
        raise ValueError(f"keys have their own {' and '.join(given)}: give one or the other")
    elif not chosen.reads_input:
        raise ValueError(f"{chosen.name} reads no input, so it takes no keys")
    else:
        workloads = [Workload.of_keys(keys, values)]
        if not chosen.takes_keys(workloads[0].dtype):
            raise ValueError(f"{chosen.name} does not take keys of {workloads[0].dtype}")

    def parse(name: str, value: object) -> Setting:
        return parse_setting(name, own[name], value) if name in own else _option(name, value)

    further = (*chosen.axes, *chosen.shape_axes, *chosen.problem)
    options = _combinations({name: listed[name] for name in further if name in listed}, parse)
    varied = dict.fromkeys(
        chosen.completed(dataclasses.replace(each, options=(*each.options, *more.items())))
        for each in workloads
        for more in options
    )
    fields = _combinations({name: listed[name] for name in defaults if name in listed}, parse)
    grid = (
        Configuration(chosen, tuple(chosen.settings(given, workload).items()), workload)
        for workload in varied
        for given in fields
    )
    return list(dict.fromkeys(grid))


def _is_taken(axis: str, default: Setting) -> bool:
    """A kernel with no input may have a `size` or a `dtype` of its own, of that column's type."""
    if axis in WORKLOAD:
        return not isinstance(default, WORKLOAD[axis])
    return axis in TYPES or axis in _SWEEP_OPTIONS


def _combinations(
    axes: Mapping[str, Any], parse: Callable[[str, Any], Any]
) -> list[dict[str, Any]]:
    choices = [dict.fromkeys(parse(name, each) for each in axes[name]) for name in axes]
    return [dict(zip(axes, each, strict=True)) for each in itertools.product(*choices)]


def _option(name: str, value: object) -> str | int:
    """A whole number, a type by its name, or any name in any letter case."""
    word = str("default" if value is None else value).strip().lower()
    if re.fullmatch(r"[a-z_]{3,}\d*|\d+_to_\d+", word):
        return word
    if name.endswith("dtype"):
        return as_dtype(value, name).name
    return int(word) if re.fullmatch(r"-?\d+", word) else str(value)


def cells_of(row: Any) -> Mapping[str, Any]:
    """A row may be a Series, a named tuple, a dict or a table of one row."""
    if isinstance(row, pd.DataFrame):
        if len(row) != 1:
            raise ValueError(f"this table has {len(row):,} rows: choose one, as by table.iloc[0]")
        row = row.iloc[0]
    return dict(row._asdict() if hasattr(row, "_asdict") else row)


def policy_from_row(row: Any, kernel: Primitive[Any] | None = None) -> Policy:
    """The policy of a table's row. That of your own kernel also needs the `kernel`."""
    cells = cells_of(row)
    if "primitive" not in cells:
        raise ValueError("the row has no primitive column")
    if kernel is None and str(cells["primitive"]).startswith("kernel:"):
        raise ValueError(f"the row is of {cells['primitive']}: give that Kernel as well")
    primitive = find_primitive(kernel or cells["primitive"])
    defaults = vars(primitive.default)
    lower = {
        str(name).lower(): cell for name, cell in cells.items()
    }  # as a spreadsheet may have it
    cells = {name: lower[name.lower()] for name in defaults if name.lower() in lower} | dict(cells)
    if missing := [name for name in defaults if name not in cells]:
        raise ValueError(f"the row has no {missing[0]} column")
    policy: Policy = primitive.policy(
        **{name: parse_setting(name, default, cells[name]) for name, default in defaults.items()}
    )
    return policy


def axis_values(name: str, values: Any) -> Any:
    """An axis's values as something with a length, made without going through a long range."""
    if isinstance(values, np.ndarray):
        values = values.reshape(-1)
    if values is bool and not name.endswith("dtype"):
        return (False, True)
    if isinstance(values, str | bytes | np.dtype) or not isinstance(values, Iterable):
        return [values]
    if not isinstance(values, Sized):
        values = list(itertools.islice(values, MAX_CONFIGURATIONS + 1))
    if not _length(values):
        raise ValueError(f"{name} has no values")
    return values


def _length(values: Sized) -> int:
    """`len` overflows on a range past 2^63."""
    if isinstance(values, range) and values:
        return (values[-1] - values[0]) // values.step + 1
    return len(values)


def _generated(primitive: Primitive[Any], dtypes: Any, sizes: Any, names: Any) -> list[Workload]:
    combinations = itertools.product(
        [_dtype(primitive, each) for each in (primitive.dtypes[:1] if dtypes is None else dtypes)],
        [_size(each) for each in ([DEFAULT_SIZE] if sizes is None else sizes)],
        [_distribution(primitive, each) for each in (["uniform"] if names is None else names)],
    )
    return [Workload(*each) for each in dict.fromkeys(combinations)]


def _dtype(primitive: Primitive[Any], value: Any) -> np.dtype[Any]:
    text = value.strip().lower() if isinstance(value, str) else None
    dtype = as_dtype(text if text in primitive.dtypes else value)
    if dtype.name not in primitive.dtypes:
        raise ValueError(f"{primitive.name} takes {', '.join(primitive.dtypes)}, not {dtype}")
    return np.dtype(dtype.name)


def _size(value: object) -> int:
    if not 1 <= (size := whole_number("size", value)) <= MAX_SIZE:
        raise ValueError(f"size must be from 1 to {MAX_SIZE:,}, not {size:,}")
    return size


def _distribution(primitive: Primitive[Any], value: object) -> str:
    if (name := str(value).strip().lower()) not in DISTRIBUTIONS:
        raise ValueError(f"{value!r} is not a distribution: choose {', '.join(DISTRIBUTIONS)}")
    if name != "uniform" and not primitive.reads_input:
        raise ValueError(f"{primitive.name} reads no input, so it takes no distribution")
    return name
