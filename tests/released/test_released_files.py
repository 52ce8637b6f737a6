"""The files that 0.1.0 wrote still open, with every cell."""

import csv
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import workbench as wb
from workbench.cli import main

FILES = Path(__file__).with_name("files")
TABLES = ["block_store.csv", "downsweep.csv", "sort.csv", "own_kernel.csv"]
JOURNALLED = {"store_algorithm": ["DIRECT", "VECTORIZE"], "items_per_thread": 3, "size": 4096}


def written_rows(name):
    with (FILES / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def transpose():
    return wb.Kernel(
        FILES / "transpose.cu",
        "transpose",
        reference=lambda items: items.reshape(-1, 32, 32).swapaxes(1, 2),
        parameters={"padding": 0},
        dtype="float32",
    )


@pytest.mark.parametrize("name", TABLES)
def test_a_table_opens_whole_and_can_be_saved_again(name, tmp_path):
    table, rows = wb.read_csv(FILES / name), written_rows(name)
    for column in rows[0].keys() - {"format_version"}:
        cells = ["" if pd.isna(cell) else str(cell) for cell in table[column]]
        assert cells == [row[column] for row in rows], column
    wb.to_csv(table, tmp_path / name)
    pd.testing.assert_frame_equal(wb.read_csv(tmp_path / name), table)


@pytest.mark.parametrize("name", TABLES)
def test_a_tables_rows_give_their_policies(name):
    table = wb.read_csv(FILES / name)
    kernel = transpose() if name == "own_kernel.csv" else None
    for number, row in enumerate(written_rows(name)):
        if row["status"] == "ok":
            policy = wb.policy_from_row(table.iloc[number], kernel)
            for field in list(row)[1 : list(row).index("dtype")]:
                assert str(getattr(policy, field)) == row[field]


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_shown(name, capsys):
    assert main(["show", str(FILES / name)]) == 0
    assert capsys.readouterr().out.count(" ok ") == [
        row["status"] for row in written_rows(name)
    ].count("ok")


@pytest.mark.parametrize(
    ("name", "subject", "axes"),
    [
        ("block_store.csv", "block_store", JOURNALLED),
        ("sort.csv", "sort", {"strategy": "ONESWEEP"}),
        ("own_kernel.csv", transpose(), {"padding": [0, 1]}),
    ],
    ids=["primitive", "sort", "own kernel"],
)
def test_a_table_is_compared_with_todays(name, subject, axes, tmp_path, capsys):
    wb.to_csv(wb.sweep(subject, backend="emulator", model=False, **axes), tmp_path / "new.csv")
    assert main(["compare", str(FILES / name), str(tmp_path / "new.csv")]) == 0
    printed = capsys.readouterr().out
    assert "untimed" in printed
    assert "added" not in printed
    assert "broken" not in printed


def test_a_journal_opens_and_its_rows_are_reused_while_they_are_current(tmp_path):
    def sweep(journal):
        return wb.sweep("block_store", backend="emulator", journal=journal, **JOURNALLED)

    def entries(journal):
        return [json.loads(line) for line in journal.read_text().splitlines()[1:] if line]

    old, today, current = (tmp_path / name for name in ("old", "today", "current"))
    shutil.copy(FILES / "journal.jsonl", old)
    assert list(sweep(old).status) == list(sweep(today).status) == ["ok", "invalid"]
    assert old.read_bytes().startswith((FILES / "journal.jsonl").read_bytes())

    # The same rows, had 0.1.0 made them of today's source and with this compiler.
    lines = (FILES / "journal.jsonl").read_text().splitlines()[:1]
    released = entries(FILES / "journal.jsonl")
    for (_, row, timeout), (key, new, *_) in zip(released, entries(today), strict=True):
        made_by = {name: new[name] for name in ("source_hash", "compiler")}
        lines.append(json.dumps([key, row | made_by, timeout]))
    current.write_text("\n".join(lines))
    assert list(sweep(current).date) == [row["date"] for _, row, _ in released]


@pytest.mark.filterwarnings("error")
def test_tuned_policies_are_listed_and_cleared(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WORKBENCH_TUNED_DIR", str(shutil.copytree(FILES / "tuned", tmp_path / "t")))
    assert main(["tune", "--list"]) == 0
    listed = capsys.readouterr().out.splitlines()
    for dtype, sizes, speedup, policy in [
        (
            "uint32",
            "8,388,609 to 16,777,216",
            "1.250",
            wb.SortPolicy(strategy="HYBRID", block_threads=384, items_per_thread=20),
        ),
        (
            "float64",
            "524,289 to 1,048,576",
            "1.500",
            wb.DownsweepPolicy(rank_algorithm="MATCH", radix_bits=7),
        ),
    ]:
        (line,) = (line for line in listed if dtype in line)
        assert all(each in line for each in ("NVIDIA H100 80GB HBM3", sizes, speedup))
        assert eval(line[line.index("wb.") :]) == policy
    assert main(["tune", "--clear"]) == 0
    assert list((tmp_path / "t").glob("*.json")) == []
