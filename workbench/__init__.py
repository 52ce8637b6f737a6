"""CUDA primitives to explore and tune, and a sort and a scan built from them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from workbench.algorithms import (
    BankSize,
    CarryAlgorithm,
    LoadAlgorithm,
    LoadModifier,
    RankAlgorithm,
    ScanAlgorithm,
    SortStrategy,
    StoreAlgorithm,
    StoreModifier,
)
from workbench.paths import include_dir
from workbench.policies import (
    BlockLoadPolicy,
    BlockRankPolicy,
    BlockScanPolicy,
    BlockStorePolicy,
    DownsweepPolicy,
    Policy,
    PolicyError,
    RingPartitionPolicy,
    ScanPolicy,
    SortPolicy,
    ThreadLoadPolicy,
    ThreadStorePolicy,
)
from workbench.runtime import BackendUnavailableError, CompileError, DeviceError, release_memory
from workbench.scan import exclusive_scan, inclusive_scan
from workbench.sort import argsort, lexsort, sort_pairs, topk, unique

if TYPE_CHECKING:
    from workbench.explorer.widgets.app import explore
    from workbench.hardware import occupancy
    from workbench.measure import policy_from_row, profile, sweep
    from workbench.precompiling import precompile
    from workbench.sort import sort as _sort
    from workbench.subjects import InOut, Kernel, Out
    from workbench.tables import read_csv, to_csv
    from workbench.tuning import tune

    class _SortModule:
        """What `workbench.sort` is at run time: a module that can be called."""

        __call__ = staticmethod(_sort)
        sort = staticmethod(_sort)
        argsort = staticmethod(argsort)
        sort_pairs = staticmethod(sort_pairs)
        topk = staticmethod(topk)
        lexsort = staticmethod(lexsort)
        unique = staticmethod(unique)

    sort: _SortModule

__version__ = "0.2.0"

# Imported on first use, so that a script that only sorts loads neither pandas nor widgets.
_LAZY = {
    "InOut": "workbench.subjects",
    "Kernel": "workbench.subjects",
    "Out": "workbench.subjects",
    "explore": "workbench.explorer.widgets.app",
    "occupancy": "workbench.hardware",
    "policy_from_row": "workbench.measure",
    "precompile": "workbench.precompiling",
    "profile": "workbench.measure",
    "read_csv": "workbench.tables",
    "sweep": "workbench.measure",
    "to_csv": "workbench.tables",
    "tune": "workbench.tuning",
}

__all__ = [
    "BackendUnavailableError",
    "BankSize",
    "BlockLoadPolicy",
    "BlockRankPolicy",
    "BlockScanPolicy",
    "BlockStorePolicy",
    "CarryAlgorithm",
    "CompileError",
    "DeviceError",
    "DownsweepPolicy",
    "InOut",
    "Kernel",
    "LoadAlgorithm",
    "LoadModifier",
    "Out",
    "Policy",
    "PolicyError",
    "RankAlgorithm",
    "RingPartitionPolicy",
    "ScanAlgorithm",
    "ScanPolicy",
    "SortPolicy",
    "SortStrategy",
    "StoreAlgorithm",
    "StoreModifier",
    "ThreadLoadPolicy",
    "ThreadStorePolicy",
    "argsort",
    "exclusive_scan",
    "explore",
    "include_dir",
    "inclusive_scan",
    "lexsort",
    "occupancy",
    "policy_from_row",
    "precompile",
    "profile",
    "read_csv",
    "release_memory",
    "sort",
    "sort_pairs",
    "sweep",
    "to_csv",
    "topk",
    "tune",
    "unique",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
