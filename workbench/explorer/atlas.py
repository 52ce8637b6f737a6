"""The atlas: the rows that are recorded, so that ordinary views have times with no GPU."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from workbench.algorithms import (
    CarryAlgorithm,
    Choice,
    LoadAlgorithm,
    LoadModifier,
    RankAlgorithm,
    ScanAlgorithm,
    StoreAlgorithm,
)
from workbench.explorer.model.bundled_rows import lesson_kernels
from workbench.explorer.model.request import SUGGESTED, first_view
from workbench.measure import Configuration, Options, configurations
from workbench.policies import ScanPolicy
from workbench.subjects import DISTRIBUTIONS, PRIMITIVES, Kernel, Primitive
from workbench.subjects.tiles import TilePrimitive

_NUMBERS = {
    "block_threads": [64, 128, 256, 512, 1024],
    "items_per_thread": [1, 2, 4, 8, 12, 16, 24, 32],
    "radix_bits": SUGGESTED["radix_bits"],
    "size": SUGGESTED["size"],
}
_DTYPES = ("uint8", "uint32", "uint64", "float32", "float64")
_BLIND_TO_VALUES = ("thread_load", "block_load", "block_scan")  # and the device-wide scans
# Samples are taken for as long as in the benchmark. NumPy is slow to check 2^28 items.
_OPTIONS = Options(sampling_seconds=0.05, timeout=180)

# The lessons' runs.
_LESSONS: dict[str, list[dict[str, Any]]] = {
    "block_load": [
        {"load_algorithm": ["DIRECT", "VECTORIZE", "STRIPED"], "load_modifier": LoadModifier}
    ],
    "block_store": [
        {"store_algorithm": StoreAlgorithm, "items_per_thread": SUGGESTED["items_per_thread"]},
        {"store_algorithm": StoreAlgorithm, "dtype": "uint64"},
    ],
    "block_scan": [{"scan_algorithm": ScanAlgorithm, "items_per_thread": [1, 2, 4, 16]}],
    "block_rank": [
        {"rank_algorithm": RankAlgorithm, "radix_bits": SUGGESTED["radix_bits"]},
        {"rank_algorithm": RankAlgorithm, "distribution": "equal"},
    ],
    "ring_partition": [
        {"by_splitters": bool, "stable_ranks": bool, "distribution": ["uniform", "normal"]}
    ],
    "downsweep": [
        {"rank_algorithm": ["MEMOIZE", "MATCH"], "radix_bits": range(4, 9), "size": 2**26},
        {"block_threads": [128, 256], "items_per_thread": [4, 8, 16]},
        {"load_algorithm": LoadAlgorithm},
        {"scan_algorithm": ScanAlgorithm},
        {"load_modifier": ["DEFAULT", "CG", "LDG"]},
    ],
    "sort": [
        {"rank_algorithm": ["MATCH_EARLY_COUNTS_ANY", "MATCH_EARLY_COUNTS_ATOMIC_OR", "ATOMIC"]},
        {"dtype": ["uint32", "float32"], "distribution": ["uniform", "flights", "sorted"]},
        {"dtype": ["uint32", "uint64"], "strategy": ["ONESWEEP", "HYBRID"]},
    ],
    "scan": [{"carry_algorithm": CarryAlgorithm, "size": [2**24, 2**26]}],
    "matmul_naive": [{"BLOCK_X": [1, 4, 16, 32]}],
    "matmul_tiled": [{"TILE": [8, 16, 32]}],
    "matmul_blocked": [
        {"TM": [2, 4, 8], "TN": [2, 4, 8]},
        {"BM": [64, 128], "BN": [64, 128], "BK": [16, 32], "TM": 8, "TN": [4, 8]},
    ],
    "transpose": [{"padding": [0, 1], "items_per_thread": SUGGESTED["items_per_thread"]}],
}


def recordable() -> dict[str, Primitive[Any]]:
    return PRIMITIVES | lesson_kernels()


def planned(primitive: Primitive[Any]) -> dict[Configuration, Options]:
    """Each of its rows, and how to measure it. Those of one workload are together."""
    first = first_view(primitive)
    plan = dict.fromkeys(first.configurations(), replace(_OPTIONS, cub=True, counters=True))
    if not isinstance(primitive, Kernel):
        for axes in (*_single_changes(primitive), *_grids(primitive)):
            for each in configurations(primitive, **axes):
                plan.setdefault(each, replace(_OPTIONS, cub=first.options.cub))
    for each in lesson_rows(primitive):
        plan.setdefault(each, _OPTIONS)
    workloads = list(dict.fromkeys(each.workload for each in plan))
    return dict(sorted(plan.items(), key=lambda item: workloads.index(item[0].workload)))


def lesson_rows(primitive: Primitive[Any]) -> list[Configuration]:
    runs = _LESSONS.get(primitive.name, ())
    return [each for axes in runs for each in configurations(primitive, **axes)]


def _single_changes(primitive: Primitive[Any]) -> Iterator[dict[str, Any]]:
    """A control holds the policy's other fields, while an argument lets them follow the change."""
    first = first_view(primitive)
    held = dict(first.configurations()[0].settings)
    for name, values in _choices(primitive).items():
        for value in values:
            yield {**held, **first.axes, name: value}
            yield {**first.axes, name: value}


def _choices(primitive: Primitive[Any]) -> dict[str, Iterable[Any]]:
    choices: dict[str, Iterable[Any]] = {**primitive.axes, "size": _NUMBERS["size"]}
    choices["dtype"] = [name for name in _DTYPES if name in primitive.dtypes]
    is_blind = primitive.name in _BLIND_TO_VALUES or isinstance(primitive.default, ScanPolicy)
    if primitive.reads_input and not is_blind:
        choices["distribution"] = DISTRIBUTIONS
    for name, default in vars(primitive.default).items():
        if isinstance(default, Choice):
            choices[name] = type(default)
        else:
            choices[name] = (False, True) if isinstance(default, bool) else _NUMBERS.get(name, ())
    return choices


def _grids(primitive: Primitive[Any]) -> Iterator[dict[str, Any]]:
    """For a thread or block primitive: threads by items, and its enumerators' combinations."""
    if isinstance(primitive, TilePrimitive):
        tiles = {name: _NUMBERS[name] for name in ("block_threads", "items_per_thread")}
        yield {**first_view(primitive).axes, **tiles}
        fields = vars(primitive.default).items()
        yield {name: type(value) for name, value in fields if isinstance(value, Choice)}
