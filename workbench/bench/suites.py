"""The benchmark's suites. Each is a grid of configurations, which is measured as any sweep is."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from workbench.bench import family, hostile, small, splats
from workbench.bench.tuned_cub import tuned_rows
from workbench.measure import Configuration, Options, configurations
from workbench.measure.sweeps.sweep import sweep_grid
from workbench.operations.sort import Argsort, Sort
from workbench.subjects import DISTRIBUTIONS, Primitive
from workbench.subjects.calls import WholeCall
from workbench.subjects.inputs import suits
from workbench.tables import to_table

SUITES = (
    *("sort", "tuned", "splats", "hostile", "scan"),  # on the device, beside CUB
    *("calls", "small", "rows", "family", "host", "costs"),  # whole calls
)
SUBJECTS = {"keys": "sort", "pairs": "sort_pairs", "argsort": "argsort"}
OPERATIONS = (  # a key type, and what is sorted
    *(f"{dtype}_keys" for dtype in ("uint32", "float32", "uint64", "float64")),
    *("uint32_pairs", "float32_argsort", "int64_argsort"),
)
LARGE_SIZE = 2**26  # enough for buckets at every key width
_CUB_SUITES = ("sort", "splats", "hostile", "scan")
# The grid has over two thousand times to take, so each gets a tenth of a sweep's longest.
# The family's rows compile their CUB as they run.
_OPTIONS = Options(model=False, sampling_seconds=0.05, timeout=180)
_ROW_LENGTHS = tuple(2**power for power in range(4, 21, 2))
_CALLS = {"keys": WholeCall(Sort), "argsort": WholeCall(Argsort)}


@dataclass(frozen=True)
class Selection:
    suites: Sequence[str] = SUITES
    operations: Sequence[str] = OPERATIONS
    sizes: Sequence[int] = (2**12, 2**16, 2**20, 5_000_000, 2**24, 2**28)
    inputs: Sequence[str] = tuple(name for name in DISTRIBUTIONS if name != "splats")
    cub_tries: int = 96  # of CUB's policies, for each row of the tuned suite

    def cells(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """What is sorted, and the axes for it."""
        for dtype, kind in (name.split("_") for name in self.operations):
            if inputs := [name for name in self.inputs if suits(name, np.dtype(dtype))]:
                yield kind, {"dtype": dtype, "size": self.sizes, "distribution": inputs}


def measure(chosen: Selection) -> pd.DataFrame:
    """A row for each cell, with its suite's name in the column `suite`."""
    rows = []
    for suite in (name for name in SUITES if name in chosen.suites):
        if suite == "tuned":
            tuned = tuned_rows(
                chosen.operations, chosen.inputs, max(chosen.sizes), chosen.cub_tries
            )
            rows += [row | {"suite": suite} for row in tuned]
        elif grid := list(suite_grid(suite, chosen)):
            options = dataclasses.replace(_OPTIONS, cub=suite in _CUB_SUITES and "shipped")
            rows += [row | {"suite": suite} for row in sweep_grid(grid, options, backend="cuda")]
    return to_table(rows)


def suite_grid(suite: str, chosen: Selection) -> Iterator[Configuration]:
    callers = [name for name in ("cupy", "torch") if find_spec(name)]
    match suite:
        case "sort":
            for kind, axes in chosen.cells():
                indices = {"index_dtype": "int32"} if kind == "argsort" else {}
                yield from _by_default(SUBJECTS[kind], **axes, **indices)
        case "splats":
            yield from splats.grid()
        case "hostile":
            yield from _hostile(chosen)
        case "scan":
            yield from configurations("inclusive_scan", result_dtype="uint32", size=chosen.sizes)
        case "calls":
            for (kind, axes), caller in product(chosen.cells(), callers):
                # torch.sort has no unsigned keys wider than a byte.
                if kind in _CALLS and not (caller == "torch" and axes["dtype"].startswith("u")):
                    yield from _by_default(_CALLS[kind], caller=caller, **axes)
        case "small":
            yield from small.grid(callers)
        case "rows" if "torch" in callers:
            rows = {"dtype": "float32", "distribution": "normal", "row_length": _ROW_LENGTHS}
            for subject in _CALLS.values():
                yield from _by_default(subject, caller="torch", size=2**24, **rows)
        case "family" if "torch" in callers:
            yield from family.grid()
        case "host" if "cupy" in callers:
            yield from _by_default(_CALLS["keys"], caller="numpy", dtype="int32", size=LARGE_SIZE)


def _by_default(subject: str | Primitive[Any], **axes: Any) -> list[Configuration]:
    return configurations(subject, strategy="AUTO", **axes)


def _hostile(chosen: Selection) -> Iterator[Configuration]:
    for dtype, kind in (name.split("_") for name in chosen.operations if name.startswith("u")):
        for each, name in product(
            _by_default(SUBJECTS[kind], dtype=dtype, size=LARGE_SIZE), hostile.MAKERS
        ):
            yield each.with_recipe(name, partial(hostile.make, name, np.dtype(dtype), LARGE_SIZE))
