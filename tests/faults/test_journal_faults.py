"""A journal whose lines are damaged."""

import json
import os

import pandas as pd
import pytest

import workbench as wb

LONG_AGO = "2013-01-01T00:00:00Z"


def sweep(journal):
    """Its one row is invalid, and so is made at once."""
    axes = {"block_threads": 99, "store_algorithm": "WARP_TRANSPOSE"}
    return wb.sweep("block_store", backend="emulator", journal=journal, **axes)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("journal") / "rows.jsonl"
    table = sweep(path)
    header, _, line = path.read_text().splitlines()
    key, row, _ = json.loads(line)
    return table, header, key, row | {"date": LONG_AGO}


def test_damaged_lines_are_skipped_and_their_row_is_measured_again(written, tmp_path):
    table, header, key, row = written
    needed = ["status", "origin", "source_hash", "format_version", "block_threads", "primitive"]
    rows = [
        *({name: cell for name, cell in row.items() if name != lost} for lost in needed),
        *(row | {"status": status} for status in ["splendid", None, 7, ["ok"]]),
        *(row | {"registers": count} for count in ["many", 1.5, 2**70, {}]),
        row | {"cub_status": "splendid"},
        row | {"time_ms": "fast"},
        row | {"block_threads": 64},
        row | {"gpu": []},
        row | {"colour": "red"},
    ]
    values = [7, None, "abc", [], [key, 7, 60], [[], row, 60], [key, row, "long"], [key, row]]
    lines = [json.dumps(each) for each in [*values, *([key, each, 60.0] for each in rows)]]
    lines += ["[" * 100_000, "\0\0\xff", json.dumps([key, row, 60.0])[:-9]]

    path = tmp_path / "rows.jsonl"
    path.write_text("\n".join([header, *lines]), encoding="latin-1")
    again = sweep(path)
    assert again.date[0] != LONG_AGO
    pd.testing.assert_frame_equal(again.drop(columns="date"), table.drop(columns="date"))

    path.write_text("\n".join([header, json.dumps([key, row, 60.0]), *lines]), encoding="latin-1")
    assert sweep(path).date[0] == LONG_AGO


def test_a_journal_past_the_limit_is_refused_and_kept(written, tmp_path):
    (path := tmp_path / "rows.jsonl").write_text(written[1] + "\n")
    os.truncate(path, 2**40)  # It takes no room.
    with pytest.raises(ValueError, match="a journal has at most 512 MiB"):
        sweep(path)
    assert path.stat().st_size == 2**40


def test_a_journal_stops_growing_at_the_limit(written, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.tables.limits.MAX_BYTES", 100)
    with pytest.warns(RuntimeWarning, match="a journal has at most"):
        assert list(sweep(path := tmp_path / "rows.jsonl").status) == ["invalid"]
    assert path.read_text() == written[1] + "\n"


def test_a_header_that_was_cut_short_is_finished(written, tmp_path):
    header, path = written[1], tmp_path / "rows.jsonl"
    path.write_text(header[:9])
    sweep(path)
    assert path.read_text().splitlines()[0] == header


def test_a_sweeps_own_journal_is_replaced_if_its_header_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.measure.sweeps.sweep.cache_dir", lambda: tmp_path)
    monkeypatch.setattr("workbench.measure.sweeps.sweep.fingerprint", lambda _: "name")
    (tmp_path / "journals").mkdir()
    (tmp_path / "journals/name.jsonl").write_bytes(bytes(100))  # as a power cut leaves it
    assert list(sweep(True).status) == ["invalid"]
    assert list((tmp_path / "journals").iterdir()) == []
