"""Rows that were measured on a GPU and kept in data/, for machines that have none."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from workbench.hardware import GPU_MODELS, GpuModel
from workbench.measure import Configuration, Options, configurations
from workbench.paths import DATA, EXAMPLES, NOTEBOOKS
from workbench.subjects import Kernel, Primitive
from workbench.subjects.user_kernel.files import load_kernel
from workbench.tables import Row, axes_of, read_csv
from workbench.tables.columns import COUNTERS, CUB

Key = tuple[frozenset[tuple[str, Any]], bool]  # a row's axes, and `warm`

EXAMPLE_SOURCE = NOTEBOOKS / "transpose.cu"


def example_kernel() -> Kernel:
    """That of the lesson on bank conflicts."""
    return Kernel(
        EXAMPLE_SOURCE,
        "transpose",
        lambda items: items.reshape(-1, 32, 32).swapaxes(1, 2),
        parameters={"padding": 0},
        dtype=np.float32,
    )


def example(file: str, name: str = "") -> Kernel:
    """One of the kernels in `examples/`, such as "tiled" of "matmul.py"."""
    return load_kernel(EXAMPLES / file, name)


def lesson_kernels() -> dict[str, Kernel]:
    """The only ones that have recorded rows."""
    matmuls = (example("matmul.py", name) for name in ("naive", "tiled", "blocked"))
    return {kernel.name: kernel for kernel in (example_kernel(), *matmuls)}


def recording_path(primitive: Primitive[Any], gpu: GpuModel, folder: Path = DATA) -> Path:
    return folder / f"{gpu.name}_{primitive.name}.csv"


def recorded_rows(grid: list[Configuration], gpu: GpuModel, options: Options) -> list[Row | None]:
    """For each configuration, the row of exactly that one, if there is one. It has CUB's columns
    and the counters only if they were both recorded and asked for."""
    primitive = grid[0].primitive
    if isinstance(primitive, Kernel) and not _is_a_lessons(primitive):
        return [None] * len(grid)
    rows = _rows_of(primitive, gpu)

    def find(configuration: Configuration) -> Row | None:
        row = rows.get(key_of(configuration, warm=options.warm))
        if not row or (
            isinstance(primitive, Kernel) and not _is_of_source(row, configuration, gpu)
        ):
            return None
        hidden = {} if options.cub and row.get("cub_status") else CUB
        hidden = hidden | ({} if options.counters and is_counted(row) else COUNTERS)
        return {name: row[name] for name in row if name not in hidden} | {"origin": "recorded"}

    return [find(each) for each in grid]


def timed_cells(primitive: Primitive[Any]) -> list[Row]:
    """The axes, `gpu` and `warm` of each of its recorded rows that has a time."""
    return [
        dict(axes) | {"gpu": gpu.name, "warm": warm}
        for gpu in GPU_MODELS
        if (rows := _rows_of(primitive, gpu))
        if not isinstance(primitive, Kernel) or _is_unedited(primitive, gpu)
        for (axes, warm), row in rows.items()
        if row["time_ms"]
    ]


def key_of(configuration: Configuration, *, warm: bool = False) -> Key:
    return frozenset(configuration.cells.items()), warm


def is_counted(row: Row) -> bool:
    return row.get("measured_compute_percent") is not None


def measured_rows(path: Path) -> dict[Key, Row]:
    """Those of a recording, which need not exist."""
    return _read(path, path.stat().st_mtime_ns) if path.is_file() else {}


def _rows_of(primitive: Primitive[Any], gpu: GpuModel) -> dict[Key, Row]:
    """The benchmark's sorts are measured rows too, and stand in where a recording has none."""
    rows = measured_rows(recording_path(primitive, gpu, DATA))
    path = DATA / "bench.csv"
    if isinstance(primitive, Kernel) or "strategy" not in vars(primitive.default) or not rows:
        return rows
    sorts = _benchmarked(path, path.stat().st_mtime_ns, primitive) if path.is_file() else {}
    device = next(iter(rows.values()))["gpu"]
    return {key: row for key, row in sorts.items() if row["gpu"] == device} | rows


def _is_unedited(kernel: Kernel, gpu: GpuModel) -> bool:
    return any(recorded_rows(configurations(kernel), gpu, Options()))


def _is_a_lessons(kernel: Kernel) -> bool:
    ours = lesson_kernels().get(kernel.name)
    return ours is not None and kernel.contract() == ours.contract()


def _is_of_source(row: Row, configuration: Configuration, gpu: GpuModel) -> bool:
    """A lesson's kernel needs none of the library's headers, so its own text is enough to match."""
    if row["source_hash"] == configuration.source_hash(gpu):
        return True
    text = configuration.build(gpu).program.source
    return bool(row["source_hash"] == f"sha256:{hashlib.sha256(text.encode()).hexdigest()[:12]}")


@lru_cache(maxsize=32)
def _read(path: Path, _modified: int) -> dict[Key, Row]:
    return _keyed(read_csv(path))


@lru_cache(maxsize=8)
def _benchmarked(path: Path, _modified: int, primitive: Primitive[Any]) -> dict[Key, Row]:
    table = read_csv(path)
    own = table[(table["suite"] == "sort") & (table["primitive"] == primitive.label)]
    others = {*axes_of(table), "suite"} - configurations(primitive)[0].cells.keys()
    return _keyed(own.drop(columns=list(others)))


def _keyed(table: pd.DataFrame) -> dict[Key, Row]:
    measured = table[table["origin"] == "measured"].astype(object)
    rows = cast(list[Row], measured.where(measured.notna(), None).to_dict("records"))
    axes = axes_of(table)
    return {(frozenset((name, row[name]) for name in axes), row["warm"]): row for row in rows}
