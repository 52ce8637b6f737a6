"""A sweep: a grid of configurations in, a table out."""

import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from tqdm.auto import tqdm

from workbench.measure.sweeps.cluster import Cluster
from workbench.measure.sweeps.grid import Configuration, configurations
from workbench.measure.sweeps.idle_axes import warn_of_idle_axes
from workbench.measure.sweeps.journal import Journal, fingerprint, row_keys
from workbench.measure.sweeps.runner import Options, Runner
from workbench.runtime.cache import cache_dir
from workbench.subjects import Primitive
from workbench.tables.columns import Row, to_table


def sweep(
    primitive: str | Primitive[Any],
    /,
    *,
    backend: str | None = None,
    device: int = 0,
    gpu: Any = None,
    cub: bool | Literal["shipped"] = False,
    counters: bool = False,
    warm: bool = False,
    model: bool = True,
    timeout: float = 60.0,
    journal: str | os.PathLike[str] | bool = True,
    executor: Any = None,
    progress: bool | None = None,
    **axes: Any,
) -> pd.DataFrame:
    """Verifies and times every combination of the axes, and returns a row for each.

    `primitive` is a name, such as "block_store", or a `Kernel` of your own. The axes are its
    policy's fields, `dtype`, `size` and `distribution`. Each takes one value, a list, or an enum
    class for all its members. `keys`, an array, takes the place of the last three. An operation,
    such as "argsort", has axes for its types or operator too, and "sort_pairs" takes `values`.

    With no GPU, or `backend="emulator"`, rows are verified in the emulator, compiled for the model
    `gpu` (by default an H100), and not timed.

    `cub` also measures CUB's counterpart of each row: under the row's policy, or with "shipped"
    under CUB's own. `warm` leaves L2 unflushed between samples.
    `model` adds the modelled memory columns, and `counters` measured ones from Nsight Compute.
    `timeout` is the seconds that one row may run for.
    `journal` is a file that keeps the finished rows; by default they are kept only until the sweep
    ends, so that the same call resumes it if it is interrupted, and with False not at all.
    `executor` is a Dask client, cluster or scheduler's address.
    `progress` forces the progress bar on or off.
    """
    grid = configurations(primitive, **axes)
    options = Options(
        cub=cub if cub == "shipped" else bool(cub),
        counters=bool(counters),
        warm=bool(warm),
        model=bool(model),
        timeout=timeout,
    )
    return to_table(sweep_grid(grid, options, backend, device, gpu, journal, executor, progress))


def sweep_grid(
    grid: Sequence[Configuration],
    options: Options,
    backend: str | None = None,
    device: int = 0,
    gpu: Any = None,
    journal: str | os.PathLike[str] | bool = True,
    executor: Any = None,
    progress: bool | None = None,
) -> list[Row]:
    with ExitStack() as stack:
        machines: Runner | Cluster
        if executor is None:
            machines = stack.enter_context(Runner(backend, device, gpu))
            targets = [machines.target]
        else:
            machines = stack.enter_context(closing(Cluster(executor, backend, device, gpu)))
            targets = machines.targets

        keys = row_keys(grid, options)
        saved = _open_journal(journal, [*keys, backend, device, gpu])
        wanted = dict(zip(keys, grid, strict=True))
        rows = saved.current_rows(wanted, targets, options.timeout) if saved else {}
        missing = [index for index, key in enumerate(keys) if key not in rows]

        bar = stack.enter_context(
            progress_bar(
                grid[0].primitive.name, progress, total=len(grid), initial=len(grid) - len(missing)
            )
        )
        finishing = _numbered_rows(machines, [grid[index] for index in missing], options)
        for number, row in stack.enter_context(closing(finishing)):
            key = keys[missing[number]]
            rows[key] = row
            if saved:
                saved.add(key, row, options.timeout)
            bar.update()

    warn_of_idle_axes(grid, targets[0].model)
    if saved and journal is True:
        with suppress(OSError):
            saved.path.unlink()
    return [rows[key] for key in keys]


def progress_bar(label: str, shown: bool | None, **more: Any) -> "tqdm[Any]":
    """By default it appears in a terminal or a notebook, once the work has taken a second."""
    disable = None if shown is None else not shown
    return tqdm(desc=label, unit="row", disable=disable, delay=0 if shown else 1, **more)


def _numbered_rows(
    machines: Runner | Cluster, grid: Sequence[Configuration], options: Options
) -> Generator[tuple[int, Row], None, None]:
    if isinstance(machines, Cluster):
        yield from machines.numbered_rows(grid, options)
    elif grid:
        with closing(machines.rows(grid, options)) as rows:
            yield from enumerate(rows)


def _open_journal(journal: str | os.PathLike[str] | bool, sweep: list[object]) -> Journal | None:
    if journal is True:
        path = cache_dir() / "journals" / f"{fingerprint(sweep)}.jsonl"
        with suppress(OSError):  # It is only a convenience.
            try:
                return Journal(path)
            except ValueError:  # It is ours, so its header has been damaged.
                path.unlink()
                return Journal(path)
    elif journal:
        named = Journal(Path(os.path.expanduser(journal)))
        if not named.rows:
            named.append(b"")  # Better refused now than after the first row.
        return named
    return None
