"""Rows that were measured on a GPU and kept in data/, for machines that have none."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.hardware import GPU_MODELS, GpuModel
from workbench.measure import Configuration, configurations
from workbench.paths import DATA, EXAMPLES, NOTEBOOKS
from workbench.subjects import Kernel, Primitive
from workbench.subjects.user_kernel.files import load_kernel
from workbench.tables import Row, axes_of, read_csv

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


def recorded_rows(grid: list[Configuration], gpu: GpuModel, *, warm: bool) -> list[Row | None]:
    """For each configuration, the row of exactly that one, if there is one."""
    primitive = grid[0].primitive
    path = recording_path(primitive, gpu, DATA)
    is_own = isinstance(primitive, Kernel)
    if not path.is_file() or (isinstance(primitive, Kernel) and not _is_a_lessons(primitive)):
        return [None] * len(grid)
    rows = _read(path, path.stat().st_mtime_ns)
    found = [rows.get((frozenset(each.cells.items()), warm)) for each in grid]
    return [
        row if row and (not is_own or _is_of_source(row, each, gpu)) else None
        for row, each in zip(found, grid, strict=True)
    ]


def timed_cells(primitive: Primitive[Any]) -> list[Row]:
    """The axes, `gpu` and `warm` of each of its recorded rows that has a time."""
    return [
        dict(axes) | {"gpu": gpu.name, "warm": warm}
        for gpu in GPU_MODELS
        if (path := recording_path(primitive, gpu, DATA)).is_file()
        if not isinstance(primitive, Kernel) or _is_unedited(primitive, gpu)
        for (axes, warm), row in _read(path, path.stat().st_mtime_ns).items()
        if row["time_ms"]
    ]


def _is_unedited(kernel: Kernel, gpu: GpuModel) -> bool:
    return _is_a_lessons(kernel) and any(recorded_rows(configurations(kernel), gpu, warm=False))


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
def _read(path: Path, _modified: int) -> dict[tuple[frozenset[tuple[str, Any]], bool], Row]:
    table = read_csv(path)
    axes, rows = axes_of(table), {}
    for cells in table[table["origin"] == "measured"].to_dict("records"):
        row = {str(name): None if pd.isna(cell) else cell for name, cell in cells.items()}
        key = frozenset((name, row[name]) for name in axes)
        rows[key, bool(row["warm"])] = row | {"origin": "recorded"}
    return rows
