"""Tables as text for a terminal."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from workbench.tables.columns import COUNTERS, MODEL, axes_of

_MAIN_COLUMNS = (
    *("status", "time_ms", "noise", "gflop_per_s", "percent_of_roofline", "roof"),
    *("gb_per_s", "percent_of_copy"),
    *("registers", "shared_bytes", "occupancy", "limiter"),
    *("cub_time_ms", "speedup_over_cub", "cub_registers", "cub_shared_bytes"),
    *("peer_time_ms", "speedup_over_peer"),
    *("measured_dram_percent", "measured_l1_percent", "measured_compute_percent", "measured_stall"),
)
_PROVENANCE = ("gpu", "origin", "driver", "compiler")
_FORMATS = {
    "noise": "{:.1%}",
    "cub_noise": "{:.1%}",
    "occupancy": "{:.0%}",
    "gb_per_s": "{:,.0f}",
    "percent_of_copy": "{:.1f}",
    "percent_of_roofline": "{:.1f}",
    **{f"{side}gflop_per_s": "{:,.0f}" for side in ("", "old_", "new_", "peak_")},
    "speedup": "{:.3f}",
    "speedup_over_cub": "{:.3f}",
    **dict.fromkeys(MODEL | COUNTERS, "{:.1f}"),
    "measured_occupancy": "{:.0%}",
}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_MAX_REASON = 200


def format_table(table: pd.DataFrame, columns: Sequence[str] | None = None) -> str:
    """What all rows share, then the axes that vary and `columns`, then the failures' reasons."""
    if table.empty:
        return "The table has no rows."
    if columns is None:
        present = [name for name in _MAIN_COLUMNS if name in table]
        columns = [name for name in present if any(_cell(name, each) for each in table[name])]
        if (
            "gflop_per_s" in columns
            and table.filter(["gflop_per_s", "time_ms"]).count().nunique() == 1
        ):
            columns = [name for name in columns if name != "percent_of_copy"]  # no yardstick here
        columns += [
            each for each in ("spill_bytes", "throttled") if table.filter([each]).any().any()
        ]
    elif unknown := [name for name in columns if name not in table]:
        raise ValueError(f"there is no column {unknown[0]!r}: choose {', '.join(table.columns)}")
    provenance = [name for name in _PROVENANCE if name in table]
    lines = [format_rows(table, [*axes_of(table), *provenance], columns)]
    for name, whose in (("detail", ""), ("cub_detail", "CUB in ")):
        if name in table:
            lines += [whose + note for note in _notes(table[name])]
    return "\n".join(lines)


def _notes(details: "pd.Series[str]") -> Iterator[str]:
    """Each different reason, with the numbers of its first few rows."""
    for reason, rows in details.groupby(details.map(gist), sort=False):
        if str(reason).strip():
            numbers = ", ".join(map(str, rows.index[:8])) + ", ..." * (len(rows) > 8)
            yield f"row{'s' * (len(rows) > 1)} {numbers}: {reason}"


def format_rows(table: pd.DataFrame, labels: Sequence[str], columns: Sequence[str]) -> str:
    """`labels` that are the same in every row go in a heading, and the others before `columns`."""
    cells = {name: [_cell(name, each) for each in table[name]] for name in (*labels, *columns)}
    shared = [name for name in labels if len(set(cells[name])) == 1 and name not in columns]
    heading = "  ".join(f"{_plain(name)}={cells[name][0]}" for name in shared if cells[name][0])
    body = {_plain(name): each for name, each in cells.items() if name not in shared}
    rows = pd.DataFrame(body, index=table.index).to_string().splitlines()
    return "\n".join(map(str.rstrip, filter(None, [heading, *rows])))


def _cell(name: str, value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return _FORMATS.get(name, "{:.4g}").format(value)
    return _plain(str(value))


def _plain(text: str) -> str:
    """With nothing that a terminal would act on."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def gist(detail: str) -> str:
    """Of a compiler's many lines, the first error."""
    lines = detail.splitlines() or [""]
    return _plain(next((line for line in lines if "error" in line), lines[0]))[:_MAX_REASON]
