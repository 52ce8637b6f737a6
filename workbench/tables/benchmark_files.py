"""Reads the files that `workbench bench` wrote in release 0.1.0, which were not yet tables."""

import pandas as pd

from workbench.policies import ScanPolicy, SortPolicy
from workbench.tables.cells import Cells, parse_cells
from workbench.tables.columns import FORMAT_VERSION, TYPES, to_table

_LABELS = ("suite", "operation", "peer")
_RENAMED = {
    "input": "distribution",
    "ms": "time_ms",
    "peer_ms": "peer_time_ms",
    "speedup": "speedup_over_peer",
    "memory_share": "percent_of_copy",
}
COLUMNS = {*_LABELS, *_RENAMED, "size"}
REQUIRED = COLUMNS - {"memory_share"}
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


def migrate(texts: Cells) -> pd.DataFrame:
    """Columns that were added to the file stay as they are."""
    old = parse_cells(texts.renamed(lambda name: _RENAMED.get(name, name)))
    rows = []
    for line, cells in zip(texts.lines, old.to_dict("records"), strict=True):
        row = {str(name): cell for name, cell in cells.items() if name in TYPES}
        suite, operation, peer = (str(cells[name]).strip() for name in _LABELS)
        dtype, _, kind = operation.lower().partition("_")
        if kind not in _OPERATIONS:
            raise ValueError(f"line {line}: {operation!r} is not an operation of the benchmark")
        row |= _OPERATIONS[kind] | {"suite": suite.lower(), "dtype": dtype, "status": "ok"}
        row |= {"origin": "measured", "warm": False, "format_version": FORMAT_VERSION}
        row["percent_of_copy"] = 100 * row.get("percent_of_copy", float("nan"))
        if peer.upper().startswith("CUB"):
            row |= {"cub_status": "ok", "cub_version": peer, "cub_time_ms": row.pop("peer_time_ms")}
            row["speedup_over_cub"] = row.pop("speedup_over_peer")
        else:
            row["caller"] = "numpy" if row["suite"] == "host" else peer.lower().removeprefix("py")
        if row["suite"] == "rows":
            row |= {"row_length": row["size"], "size": _ITEMS_IN_ROWS}
        rows.append(row)
    return to_table(rows).join(old.drop(columns=[*TYPES, *_LABELS], errors="ignore"))
