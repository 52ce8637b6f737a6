"""Reads the files that `workbench bench` wrote in release 0.1.0, which were not yet tables."""

import pandas as pd

from workbench.policies import ScanPolicy, SortPolicy
from workbench.tables.columns import TYPES, to_table

COLUMNS = {"suite", "operation", "input", "size", "ms", "peer", "peer_ms", "speedup"}
_SORT = vars(SortPolicy(strategy="AUTO"))
_OPERATIONS = {  # by the end of its old name
    "keys": {"primitive": "sort", **_SORT},
    "pairs": {"primitive": "sort_pairs", **_SORT, "value_dtype": "uint32"},
    "argsort": {"primitive": "argsort", **_SORT, "index_dtype": "int64"},
    "sum": {
        "primitive": "inclusive_scan",
        **vars(ScanPolicy(block_threads=128, items_per_thread=60)),
        "op": "sum",
        "result_dtype": "uint32",
    },
}
_ITEMS_IN_ROWS = 2**24


def migrate(old: pd.DataFrame) -> pd.DataFrame:
    """`ms` has been read as `time_ms`. Columns that were added to the file stay as they are."""
    rows = []
    for cells in old.to_dict("records"):
        suite, peer = str(cells["suite"]).lower(), str(cells["peer"])
        dtype, _, kind = str(cells["operation"]).lower().partition("_")
        if kind not in _OPERATIONS:
            raise ValueError(f"{cells['operation']!r} is not an operation of the benchmark")
        row = {str(name): cell for name, cell in cells.items() if not pd.isna(cell)}
        row |= _OPERATIONS[kind] | {"dtype": dtype, "distribution": str(cells["input"]).lower()}
        row |= {"status": "ok", "origin": "measured", "warm": False}
        row |= {
            "percent_of_copy": 100 * cells.get("memory_share", float("nan")),
            "format_version": 1,
        }
        if peer.upper().startswith("CUB"):
            row |= {"cub_status": "ok", "cub_version": peer, "cub_time_ms": cells["peer_ms"]}
            row["speedup_over_cub"] = cells["speedup"]
        else:
            row["caller"] = "numpy" if suite == "host" else peer.lower().removeprefix("py")
            row |= {"peer_time_ms": cells["peer_ms"], "speedup_over_peer": cells["speedup"]}
        if suite == "rows":
            row |= {"row_length": cells["size"], "size": _ITEMS_IN_ROWS}
        rows.append(row)
    table = to_table(rows).drop(columns=list(old.columns.difference(list(TYPES))))
    return table.join(
        old.drop(columns=[*TYPES, *COLUMNS - {"suite"}, "memory_share"], errors="ignore")
    )
