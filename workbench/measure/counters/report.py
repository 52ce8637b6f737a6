"""A full Nsight Compute report of one row, to open in its interface."""

import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from workbench.measure.counters import ncu
from workbench.measure.counters.launches import launch_each
from workbench.measure.sweeps.grid import Configuration, cells_of, configurations, every_combination
from workbench.runtime import open_cuda
from workbench.subjects import Kernel, Primitive, find_primitive
from workbench.tables.columns import WORKLOAD
from workbench.tables.csv_files import writable_path

_SUFFIX = ".ncu-rep"


def profile(
    kernel: str | Primitive[Any],
    row: Any,
    path: str | os.PathLike[str] | None = None,
    *,
    keys: ArrayLike | None = None,
    values: ArrayLike | None = None,
    device: int = 0,
    timeout: float = 600.0,
) -> Path:
    """Writes a report of the launches that `row` timed, and returns its path, for `ncu-ui`.

    `kernel` is a `Kernel` of your own or a primitive's name, and `row` is one of its sweep's. The
    report has every section, and the source with each line's counters. By default it is named
    after the kernel, in the current folder. A row of your own `keys` and `values` needs them again.
    """
    subject, cells = find_primitive(kernel), cells_of(row)
    configuration = _configuration(subject, cells, keys, values)
    name = os.fspath(path) if path is not None else re.sub(r"\W+", "_", subject.name).strip("_")
    report = writable_path(name if name.endswith(_SUFFIX) else name + _SUFFIX)
    ncu.find()
    configuration.build(open_cuda(device).model)  # An invalid row raises here, with its reason.
    with TemporaryDirectory() as sources:
        if isinstance(subject, Kernel):  # Its lines are compiled under its name, not from a file.
            Path(sources, subject.name).write_text(subject.text, "utf-8")
        ncu.record(
            partial(launch_each, [configuration], device, marked=False),
            report,
            ["--set=full", "--import-source=yes", f"--source-folders={sources}"],
            warm=str(cells.get("warm")) == "True",
            seconds=timeout,
            # It changes no instruction, and nvcc reads this variable for every program.
            variables={"NVCC_APPEND_FLAGS": f"{os.environ.get('NVCC_APPEND_FLAGS', '')} -lineinfo"},
        )
    return report


def _configuration(
    subject: Primitive[Any], cells: Mapping[str, Any], keys: Any, values: Any
) -> Configuration:
    """An axis that the row lacks has its default."""
    if cells.get("primitive", subject.label) != subject.label:
        raise ValueError(f"the row is of {cells['primitive']}, not of {subject.label}")
    names = every_combination(subject)[0].cells.keys() - {"primitive"}
    axes = {name: cells[name] for name in names & cells.keys()}
    axes = {name: cell for name, cell in axes.items() if not pd.isna(cell) and cell != ""}
    if keys is not None:
        axes = {name: axes[name] for name in axes.keys() - WORKLOAD.keys()} | {"keys": keys}
    elif str(axes.get("distribution")).startswith("keys:"):
        raise ValueError("the row is of your own array: give that as keys")
    if values is not None:
        axes.pop("value_dtype", None)
        axes["values"] = values
    (configuration,) = configurations(subject, **axes)
    return configuration
