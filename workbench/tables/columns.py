"""A table's columns, their types, and the values of `status`."""

from collections.abc import Iterable, Mapping
from enum import StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd

from workbench.subjects import PRIMITIVES
from workbench.subjects.calls import CALL_AXES
from workbench.trace import COLUMNS as MODELLED

FORMAT_VERSION = 1

Row = dict[str, Any]


class Status(StrEnum):
    OK = auto()
    INVALID = auto()  # The policy cannot work, or does not fit the GPU.
    COMPILE_ERROR = auto()
    WRONG_ANSWER = auto()
    FAULT = auto()
    TIMEOUT = auto()
    OUT_OF_MEMORY = auto()
    UNVERIFIED = auto()  # Nothing here can run it.
    ERROR = auto()  # Python code raised, such as a kernel's reference.


POLICY_FIELDS = {  # each with one of its defaults
    name: value for each in PRIMITIVES.values() for name, value in vars(each.default).items()
}
OPERATION_AXES = {
    *(name for each in PRIMITIVES.values() for name in (*each.axes, *each.shape_axes)),
    *CALL_AXES,
}
WORKLOAD: dict[str, type] = {"dtype": str, "size": int, "distribution": str}
RESULTS: dict[str, type] = {
    "status": str,
    "detail": str,
    "time_ms": float,
    "noise": float,
    "items_per_s": float,
    "gb_per_s": float,
    "percent_of_copy": float,
    "kernel": str,
    "registers": int,
    "shared_bytes": int,
    "local_bytes": int,
    "spill_bytes": int,
    "blocks_per_sm": int,
    "occupancy": float,
    "limiter": str,
    "gpu": str,
    "origin": str,
}
ROOFLINE: dict[str, type] = {
    "gflop_per_s": float,
    "flops_per_byte": float,
    "peak_gflop_per_s": float,
    "percent_of_roofline": float,
    "roof": str,
}
CUB: dict[str, type] = {
    "cub_status": str,
    "cub_detail": str,
    "cub_time_ms": float,
    "cub_noise": float,
    "speedup_over_cub": float,
    "cub_registers": int,
    "cub_shared_bytes": int,
    "cub_version": str,
}
PEER: dict[str, type] = {"peer_time_ms": float, "speedup_over_peer": float}
MODEL: dict[str, type] = dict.fromkeys(MODELLED, float)
COUNTERS: dict[str, type] = {
    "measured_dram_percent": float,
    "measured_l2_percent": float,
    "measured_l1_percent": float,
    "measured_compute_percent": float,
    "measured_occupancy": float,
    "measured_sectors_per_load": float,
    "measured_sectors_per_store": float,
    "measured_bank_conflicts": float,
    "measured_stall": str,
    "measured_stall_percent": float,
    "counters_detail": str,
}
# Tells the axes of the user's own kernel from columns that were added to its table.
OWN_KERNEL: dict[str, type] = {"kernel_parameters": str}
OWN_PROBLEM: dict[str, type] = {"kernel_problem": str}
PROVENANCE: dict[str, type] = {
    "samples": int,
    "warm": bool,
    "throttled": bool,
    "copy_gb_per_s": float,
    "gpu_uuid": str,
    "driver": str,
    "compiler": str,
    "source_hash": str,
    "date": str,
    "format_version": int,
}
AFTER_AXES = (
    RESULTS | ROOFLINE | CUB | PEER | MODEL | COUNTERS | OWN_KERNEL | OWN_PROBLEM | PROVENANCE
)
TYPES: dict[str, type] = {"primitive": str} | WORKLOAD | AFTER_AXES

_DTYPES: dict[type, Any] = {str: str, int: "Int64", float: "float64", bool: "boolean"}


def failure(status: Status, detail: object) -> Row:
    return {"status": status.value, "detail": str(detail)}


def axes_of(table: pd.DataFrame) -> list[str]:
    """The columns that say what a row is a measurement of."""
    axes = {"primitive", *POLICY_FIELDS, *operation_axes(table), *WORKLOAD, *own_axes(table)}
    return [name for name in table.columns if name in axes]


def operation_axes(table: pd.DataFrame | Mapping[str, Iterable[str]]) -> set[str]:
    """Those of the operations in it. In any other table a column `k` is one that the user added."""
    names = {str(cell).strip().lower() for cell in set(table.get("primitive", ()))}
    subjects = [PRIMITIVES[name] for name in names & PRIMITIVES.keys()]
    axes = {axis for each in subjects for axis in (*each.axes, *each.shape_axes)}
    return axes | set(CALL_AXES if "caller" in table else ())


def own_axes(table: pd.DataFrame | Mapping[str, Iterable[str]]) -> set[str]:
    """Those of the user's own kernels."""
    lists = (cell for name in (*OWN_KERNEL, *OWN_PROBLEM) for cell in table.get(name, ()))
    return {axis for cell in lists for axis in str(cell).split()}


def spelled_as(table: pd.DataFrame, axes: Iterable[str]) -> pd.DataFrame:
    """With these axes in place of its own that differ from them in letter case alone."""
    wanted = {axis.lower(): axis for axis in axes if axis not in table}
    names = {axis: wanted[axis.lower()] for axis in own_axes(table) if axis.lower() in wanted}
    lists = {
        name: [
            " ".join(names.get(axis, axis) for axis in str(cell).split()) for cell in table[name]
        ]
        for name in (*OWN_KERNEL, *OWN_PROBLEM)
        if names and name in table
    }
    return table.rename(columns=names).assign(**lists)


def to_table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """The rows as a DataFrame, with the columns in their order and of their types."""
    rows = list(rows)
    present = dict.fromkeys(name for row in rows for name in row)
    types = {"primitive": str} | {
        name: _axis_type(name, rows) for name in present if name not in TYPES
    }
    is_own = "kernel_parameters" in present  # It may have no input.
    types |= {name: kind for name, kind in WORKLOAD.items() if name in present or not is_own}
    types |= RESULTS
    for optional in (ROOFLINE, CUB, PEER, MODEL, COUNTERS, OWN_KERNEL, OWN_PROBLEM):
        if not present.keys().isdisjoint(optional):
            types |= optional
    types |= PROVENANCE
    return pd.DataFrame(
        {name: column([row.get(name) for row in rows], kind) for name, kind in types.items()}
    )


def column(cells: list[Any], kind: type) -> "pd.Series[Any]":
    """An empty cell, given as None, is "" among texts and missing among the rest."""
    if kind is str:
        cells = ["" if cell is None else str(cell) for cell in cells]
    series: pd.Series[Any] = pd.Series(cells, dtype=_DTYPES[kind])
    return series


def _axis_type(name: str, rows: list[Mapping[str, Any]]) -> type:
    cell = next(row[name] for row in rows if name in row)
    if isinstance(cell, bool | np.bool_):
        return bool
    if isinstance(cell, float):
        return float
    return int if isinstance(cell, int | np.integer) else str
