"""Warns of a parameter of the user's kernel that is swept but changes nothing."""

import re
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import cache

from workbench.hardware import GpuModel
from workbench.measure.sweeps.grid import Configuration
from workbench.runtime import nvcc
from workbench.runtime.toolchain import processors
from workbench.subjects import Kernel

_PRIVATE_NAME = re.compile(r"(_INTERNAL_|_GLOBAL__N_)\w+")  # nvcc puts a hash of the file in it


def warn_of_idle_axes(grid: Sequence[Configuration], gpu: GpuModel) -> None:
    """An axis is idle if all rows that differ in it alone have the same launch and PTX."""
    if not isinstance(kernel := grid[0].primitive, Kernel):
        return
    with ThreadPoolExecutor(processors()) as pool:
        idle = [axis for axis in vars(kernel.default) if _is_idle(axis, grid, gpu, pool)]
    for axis in idle:
        macro = f"the macro {axis} and " * (axis in kernel.default.macros)
        warnings.warn(
            f"the axis {axis} changes no code: rows that differ in it alone measure the same "
            f"kernel. The source of {kernel.name} sees it only as {macro}Policy::{axis.upper()}",
            RuntimeWarning,
            stacklevel=3,
        )


def _is_idle(axis: str, grid: Sequence[Configuration], gpu: GpuModel, pool: Executor) -> bool:
    firsts: dict[object, Configuration] = {}
    pairs = []
    for each in dict.fromkeys(grid):
        others = each.workload, *(setting for setting in each.settings if setting[0] != axis)
        if (first := firsts.setdefault(others, each)) is not each:
            pairs.append((first, each))

    @cache
    def code(each: Configuration) -> str:
        return _PRIVATE_NAME.sub("", nvcc.compile_offline(each.build(gpu).program, gpu.arch).ptx)

    def launch(each: Configuration) -> object:
        build = each.build(gpu)
        return build.launch, build.program.options

    def alike(pair: tuple[Configuration, Configuration]) -> bool:
        return code(pair[0]) == code(pair[1])

    try:
        if not pairs or any(launch(first) != launch(other) for first, other in pairs):
            return False
        # One pair settles it for nearly every axis that is read.
        return alike(pairs[0]) and all(pool.map(alike, pairs[1:]))
    except Exception:  # There is no nvcc, or a row has failed and says why.
        return False
