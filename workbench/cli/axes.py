"""Reads what a command is to measure, and its axes."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from workbench.algorithms import Choice
from workbench.measure.sweeps.sizes import parse_counts
from workbench.subjects import DISTRIBUTIONS, Primitive, find_primitive
from workbench.subjects.user_kernel.files import load_kernel

WORKLOAD_AXES = ("dtype", "size", "distribution")
_COMMA = re.compile(r",(?![^<]*>)")  # but not one among a template's arguments


def find_subject(text: str) -> Primitive[Any]:
    """A primitive by its name, or the user's own kernel as `file.py:name`."""
    if found := re.fullmatch(r"(.+\.py)(?::(.*))?", text, re.IGNORECASE):
        return load_kernel(Path(found[1]).expanduser(), found[2] or "")
    if re.fullmatch(r".+\.cuh?(:.*)?", text, re.IGNORECASE):
        raise ValueError(f"{text} needs a wb.Kernel in a Python file: give that as file.py:name")
    return find_primitive(text)


def parse_axes(primitive: Primitive[Any], texts: Iterable[str]) -> dict[str, Any]:
    """Each text is `AXIS=VALUES`, or the name of an axis for all its values."""
    axes: dict[str, Any] = {}
    for name, values in (_axis(primitive, text) for text in texts):
        if name in axes:
            raise ValueError(f"{name} is given twice: list its values once, with commas")
        axes[name] = values
    return axes


def _axis(primitive: Primitive[Any], text: str) -> tuple[str, Any]:
    typed, has_values, values = text.partition("=")
    name = typed.strip().replace("-", "_")
    defaults = {**vars(primitive.default), **primitive.problem}
    usual: dict[str, Any] = {**primitive.axes, **dict.fromkeys(primitive.shape_axes, ())}
    if primitive.has_size:
        usual |= {"dtype": primitive.dtypes, "size": (), "distribution": list(DISTRIBUTIONS)}
    if name not in (axes := [*defaults, *usual]):
        if len(alike := [axis for axis in axes if axis.lower() == name.lower()]) != 1:
            raise ValueError(f"{primitive.name} has no axis {name!r}: choose {', '.join(axes)}")
        (name,) = alike
    default = defaults.get(name, 0 if name in ("size", "row_length", "k") else None)
    if has_values:
        listed = [each.strip() for each in _COMMA.split(values)]
        return name, parse_counts(name, values) if type(default) is int else listed
    if isinstance(default, Choice | bool):
        return name, type(default)
    if not usual.get(name):
        example = "128,256" if type(default) is int else {"segments": "1_to_16"}.get(name, default)
        raise ValueError(f"{name} needs its values, as in {name}={example}")
    return name, usual[name]
