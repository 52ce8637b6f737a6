"""CSV files, and the commands that print and compare them."""

import csv
import io
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from measure_helpers import timed_table
from pandas.testing import assert_frame_equal

import workbench as wb
from workbench.cli import main
from workbench.measure import configurations
from workbench.tables import csv_text, limits, to_table
from workbench.tables.columns import axes_of
from workbench.tables.comparison import compare


@pytest.fixture
def table():
    table = timed_table([0.1 + 0.2, 1.234, None], items_per_s=1.5e11, throttled=False)
    table.loc[2, ["status", "detail"]] = ["compile_error", 'a.cu(1): error: "x", y; z\n  ^']
    return table


def read(tmp_path, content):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return wb.read_csv(path)


def saved_again(table, change=lambda cell: cell, separator=","):
    text = io.StringIO()
    records = csv.reader(io.StringIO(csv_text(table), newline=""))
    csv.writer(text, delimiter=separator).writerows(map(change, each) for each in records)
    return text.getvalue()


def with_decimal_comma(cell):
    return cell.replace(".", ",") if cell[:1].isdigit() else cell


def test_a_table_reads_back_equal(table, tmp_path):
    wb.to_csv(table, tmp_path / "ours.csv")
    table.to_csv(tmp_path / "plain.csv")
    for name in ("ours.csv", "plain.csv"):
        assert_frame_equal(wb.read_csv(tmp_path / name), table, check_exact=True)
    assert list(read(tmp_path, csv_text(table[:0])).columns) == list(table.columns)


def test_any_text_and_number_reads_back_equal(rng, tmp_path):
    alphabet = [*"=+-@'\",;\t\r\n a1é", "nan", "TRUE", "0", "e5", ".", "inf"]
    table = timed_table(list(np.exp(rng.normal(0, 20, 32))))
    for _ in range(10):
        for name in "detail", "my notes":
            table[name] = pd.Series(
                ["".join(rng.choice(alphabet, rng.integers(6))) for _ in table.index], dtype=str
            )
        assert_frame_equal(read(tmp_path, csv_text(table)), table, check_exact=True)


@pytest.mark.parametrize("cell", ["007", "1234e56", "1.10", "-3", "true", "'7", np.inf, -np.inf])
def test_a_column_of_the_users_own_keeps_its_type(table, tmp_path, cell):
    table = table.assign(own=cell)
    assert_frame_equal(read(tmp_path, csv_text(table)), table, check_exact=True)


@pytest.mark.parametrize(
    "text",
    ["a" * 200_000, 'a, "b"\n' * 200_000, "1" * 2_000_000 + "x", "a\0b", "primitive;size;dtype"],
    ids=["long", "of many lines", "nearly a number", "NUL", "like a header"],
)
def test_any_cell_reads_back(table, tmp_path, text):
    limit = csv.field_size_limit()
    table = table.assign(detail=["a", text, "a"], own=["", "1", text])
    wb.to_csv(table, tmp_path / "ours.csv")
    assert_frame_equal(wb.read_csv(tmp_path / "ours.csv"), table, check_exact=True)
    assert csv.field_size_limit() == limit


def test_a_column_of_the_users_own_may_come_first(table, tmp_path):
    table.insert(0, "my\nnotes", "\ufeffa")
    assert_frame_equal(read(tmp_path, csv_text(table)), table, check_exact=True)


@pytest.mark.parametrize("names", [["block_threads", "time_ms"], ["own"]])
def test_some_of_a_tables_columns_read_back_with_their_format(table, tmp_path, capsys, names):
    table = table.assign(own="size")
    wb.to_csv(table[names], path := tmp_path / "some.csv")
    assert_frame_equal(wb.read_csv(path), table[[*names, "format_version"]], check_exact=True)
    assert main(["compare", str(path), str(path)]) == 2
    assert "the old table has no" in capsys.readouterr().err


def test_a_row_that_was_added_reads_back(table, tmp_path):
    table.loc[3, ["status", "time_ms"]] = ["ok", 2.5]
    last = read(tmp_path, csv_text(table)).loc[3]
    assert (last.time_ms, last.format_version) == (2.5, 1)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"status": "fine"}, "column status: 'fine'"),
        ({"registers": 32.5}, "column registers: '32.5' is not a whole number"),
        ({"time_ms": np.inf}, "column time_ms: 'inf' is not a finite"),
        ({"Time MS": 1}, "two columns named time_ms"),
    ],
)
def test_what_would_not_read_back_is_not_written(table, tmp_path, cells, message):
    (path := tmp_path / "table.csv").write_text("old")
    with pytest.raises(ValueError, match=f"cannot write .*table.csv.* {message}"):
        wb.to_csv(table.assign(**cells), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("separator", ",;")
def test_many_rows_keep_every_bit_and_their_lines(table, rng, tmp_path, separator):
    table = table.iloc[np.arange(999) % 3].reset_index(drop=True)
    table["time_ms"] = rng.integers(0, 0x7FF << 52, len(table)).view(float)
    table["date"] = table.index.astype(str)
    assert_frame_equal(
        read(tmp_path, saved_again(table, separator=separator)), table, check_exact=True
    )
    table.loc[[900, 903], "status"] = ["splendid", "fine"]
    with pytest.raises(ValueError, match="line 1202, column status: 'splendid'"):
        read(tmp_path, saved_again(table, separator=separator))


def test_a_plain_file_is_not_split_row_by_row(table, tmp_path, monkeypatch):
    monkeypatch.delattr("workbench.tables.csv_records._transpose")
    for text in csv_text(table), table.to_csv():
        assert_frame_equal(read(tmp_path, text), table, check_exact=True)


@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    ("name", "most", "message"),
    [
        ("MAX_ROWS", 3, "a table of 3 columns has at most 2 rows"),
        ("MAX_CELLS", 9, "a table of 3 columns has at most 2 rows"),
        ("MAX_COLUMNS", 3, "at most 2 columns, not 3"),
        ("MAX_CHARACTERS", 40, "line 23: a line or a cell has at most 39 characters"),
        ("MAX_BYTES", 89, "a table's file has at most"),
    ],
)
def test_a_file_may_reach_each_limit_but_not_pass_it(
    tmp_path, monkeypatch, separator, name, most, message
):
    detail = "a\n" * 20
    text = f'status,detail,format_version\nok,,1\nok,,1\nok,"{detail}",1\n'
    text = text.replace(",", separator)
    monkeypatch.setattr("workbench.tables.csv_records._HEAD_CHARACTERS", 30)
    monkeypatch.setattr(limits, name, most)
    assert list(read(tmp_path, text).detail) == ["", "", detail]
    monkeypatch.setattr(limits, name, most - 1)
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("size", "message"), [(2**40, "at most 512 MiB"), (2**29, "line 1: .* 16,777,216 characters")]
)
def test_a_huge_file_is_refused_before_it_is_read(tmp_path, size, message):
    (path := tmp_path / "huge.csv").touch()
    os.truncate(path, size)  # It takes no room.
    with pytest.raises(ValueError, match=message):
        wb.read_csv(path)


def test_a_pipe_is_read_up_to_the_limit(table, tmp_path, monkeypatch):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as writer:
        writer.submit(pipe.write_text, csv_text(table))
        assert_frame_equal(wb.read_csv(pipe), table, check_exact=True)
        monkeypatch.setattr(limits, "MAX_BYTES", 100)
        writer.submit(pipe.write_text, csv_text(table))
        with pytest.raises(ValueError, match="a table's file has at most"):
            wb.read_csv(pipe)


@pytest.mark.parametrize("drop", [True, False])
def test_an_axis_in_the_index_is_saved(table, tmp_path, drop):
    indexed = table.set_index(["block_threads", "size"], drop=drop)
    assert_frame_equal(read(tmp_path, csv_text(indexed)), table, check_like=True)


@pytest.mark.parametrize(
    "save",
    [
        lambda table: saved_again(table, with_decimal_comma, ";"),
        lambda table: saved_again(table, with_decimal_comma, ","),
        lambda table: saved_again(table, separator=";"),
        lambda table: saved_again(table, separator="\t"),
        lambda table: saved_again(table, lambda cell: cell.replace("False", "FALSE")),
        lambda table: saved_again(table, lambda cell: cell.replace("False", "FALSCH"), ";"),
        lambda table: saved_again(table, lambda cell: cell.replace("16777216", "16,777,216")),
        lambda table: saved_again(table, lambda cell: cell.replace("0.75", "75%")),
        lambda table: saved_again(table, lambda cell: cell.replace("time_ms", "Time_MS")),
        lambda table: saved_again(table, lambda cell: cell.replace("WARP_TRANS", " warp_trans")),
        lambda table: "\ufeff" + csv_text(table),
        lambda table: "Status,draft\nGPU,H100\n" + csv_text(table),
        lambda table: "Store sweep\n\n" + csv_text(table).replace("\r\n", ",\r\n,,,\r\n\r\n"),
    ],
)
def test_a_table_reads_after_a_spreadsheet_has_saved_it(table, tmp_path, save):
    assert_frame_equal(read(tmp_path, save(table)), table, check_exact=True)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: "", "not a workbench table"),
        (lambda text: "a,b\n1,2\n", "not a workbench table"),
        (lambda text: text.encode("utf-16"), "not UTF-8"),
        (lambda text: text[:-20], "line 5 has"),
        (lambda text: text.replace(",1\r\n", ",2\r\n"), "format_version '2'"),
        (lambda text: text + "Total" + "," * 33, "line 6 has no format_version"),
        (lambda text: text.replace("1.234", "soon"), "line 3, column time_ms: 'soon'"),
        (lambda text: text.replace("1.234", "inf"), "column time_ms: 'inf' is not a finite"),
        (lambda text: text.replace("1.234", "1e999"), "column time_ms: '1e999' is not a finite"),
        (lambda text: text.replace("0.75", "True"), "column occupancy: 'True' is not a number"),
        (lambda text: text.replace(",1\r\n", ",1,2\r\n"), r"line 2 has \d+ cells"),
        (lambda text: text.replace("1.234", '"1,25"'), "decimal comma"),
        (lambda text: "primitive;status;time_ms;format_version\nsort;ok;1,234;1", "or thousands"),
        (
            lambda text: "primitive,status,percent_of_copy,format_version\nsort,ok,4%,1",
            "plain number",
        ),
        (lambda text: text.replace(",ok,", ",fine,"), "column status: 'fine'"),
        (lambda text: text.replace("noise", "time_ms"), "two columns named time_ms"),
    ],
)
def test_a_spoilt_file_names_its_fault(table, tmp_path, spoil, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, spoil(csv_text(table)))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1"])
def test_text_that_looks_like_a_formula_stays_text(text):
    header, row = csv.reader(io.StringIO(csv_text(timed_table([1.0], detail=text, **{text: -5}))))
    assert row[header.index("detail")] == f"'{text}"
    assert row[header.index(f"'{text}")] == "-5"


def test_a_failed_write_leaves_the_old_file(table, tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("no space")

    (path := tmp_path / "table.csv").write_text("old")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        wb.to_csv(table, path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_only_a_regular_file_is_replaced_and_it_keeps_its_permissions(table, tmp_path):
    (path := tmp_path / "table.csv").touch(0o600)
    wb.to_csv(table, path)
    assert path.stat().st_mode & 0o777 == 0o600
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="not a regular file"):
        wb.to_csv(table, pipe)
    assert pipe.is_fifo()


def test_compare_marks_only_what_is_beyond_the_noise():
    old = timed_table([1.0] * 6, noise=0.01)
    new = timed_table([0.5, 1.02, 1.04, None, 1.0, 1.0, 1.0], noise=0.01).drop(index=4)
    new.loc[3, "status"] = "fault"
    result = compare(old, new[::-1])
    assert list(result.verdict) == [
        "faster",
        "same",
        "slower",
        "broken",
        "removed",
        "same",
        "added",
    ]
    assert result.speedup[0] == 2
    assert compare(old, new, threshold=0.05).verdict[2] == "same"


@pytest.mark.parametrize("time_ms", [0.0, -0.0, -1.0])
def test_a_time_of_zero_or_less_is_no_time(time_ms, tmp_path, capsys):
    old, new = timed_table([1.0, time_ms, time_ms]), timed_table([time_ms, 7.0, time_ms])
    result = compare(old, new)
    assert list(result.verdict) == ["untimed"] * 3
    assert result.speedup.isna().all()
    wb.to_csv(new, tmp_path / "new.csv")
    assert main(["show", str(tmp_path / "new.csv"), "--best", "1", "--columns", "time_ms"]) == 0
    assert capsys.readouterr().out.split()[-2:] == ["1", "7"]


def test_compare_is_not_misled_by_columns_that_were_moved_or_added():
    old, new = timed_table([1.0, 2.0]), timed_table([1.0, 1.0])
    new = new[new.columns[::-1]].assign(remarks="rerun")
    assert list(compare(old, new).verdict) == ["same", "faster"]


def test_a_kernels_own_axes_are_known_wherever_they_stand(tmp_path):
    own = {"primitive": "kernel:f", "block_threads": 64, "kernel_parameters": "padding"}
    old, new = (timed_table([1.0, ms]).assign(**own, padding=[0, 1]) for ms in (2.0, 1.0))
    new.insert(1, "attempt", 2)
    for each in new, new[new.columns[::-1]]:
        assert list(compare(old, read(tmp_path, csv_text(each))).verdict) == ["same", "faster"]
    shouted = read(tmp_path, csv_text(new).replace("padding", "PADDING"))
    assert list(compare(old, shouted).verdict) == ["same", "faster"]


@pytest.mark.parametrize(
    ("new", "options", "code", "printed"),
    [
        (timed_table([1.0, 4.0]), [], 0, "1 slower"),
        (timed_table([1.0, 4.0]), ["--fail-on-regression"], 1, "0.500"),
        (timed_table([1.0, 1.0]), ["--fail-on-regression"], 0, "1 faster"),
        (timed_table([None, None]), ["--fail-on-regression"], 2, "none could be slower"),
        (timed_table([1.0], gpu="Other"), [], 0, "gpu was 'Test GPU', and is 'Other'"),
        (timed_table([1.0], throttled=True), [], 0, "1 of the new table's rows were throttled"),
        (timed_table([1.0], size=5), [], 2, "no configuration in common"),
        (timed_table([1.0], radix_bits=5), [], 2, "only one has radix_bits"),
        (timed_table([1.0, 2.0], block_threads=32), [], 2, "repeats a configuration"),
    ],
)
def test_the_compare_command(tmp_path, capsys, new, options, code, printed):
    wb.to_csv(timed_table([1.0, 2.0]), tmp_path / "old.csv")
    wb.to_csv(new, tmp_path / "new.csv")
    assert main(["compare", str(tmp_path / "old.csv"), str(tmp_path / "new.csv"), *options]) == code
    assert printed in "".join(capsys.readouterr())


def test_the_show_command(table, tmp_path, capsys):
    def show(*options):
        code = main(["show", str(tmp_path / "table.csv"), *options])
        return code, "".join(capsys.readouterr())

    table["gpu"] = "Test\x1b[2JGPU"
    table["cub_detail"] = ["", "too large", "too large"]
    wb.to_csv(table, tmp_path / "table.csv")
    code, printed = show()
    assert code == 0
    assert "gpu=Test [2JGPU" in printed
    assert 'row 2: a.cu(1): error: "x", y; z' in printed
    assert "CUB in rows 1, 2: too large" in printed
    assert show("--best", "1", "--columns", "time_ms")[1].split()[-2:] == ["0", "0.3"]
    assert "BLOCK_THREADS = 64;" in show("--cpp", "1")[1]
    assert "cub::BLOCK_STORE_WARP_TRANSPOSE" in show("--cub", "0")[1]
    assert show("--cpp", "3")[0] == show("--columns", "speed")[0] == 2


def test_an_operations_axes_are_read_in_any_letter_case(tmp_path):
    grid = configurations("topk", k=[4, 9], row_length=64, index_dtype="int32")
    wb.to_csv(to_table(each.cells | {"status": "ok"} for each in grid), path := tmp_path / "a.csv")
    clean = wb.read_csv(path)
    header, rows = path.read_text().split("\n", 1)
    path.write_text(f"{header.title().replace('_', ' ')}\n{rows.replace(',int32,', ', INT32,')}")
    pd.testing.assert_frame_equal(wb.read_csv(path), clean)


def test_the_users_own_column_is_no_axis_of_an_operation_that_the_table_lacks(tmp_path):
    table = timed_table([1.0, 2.0]).assign(K=[" A", "b"], columns=[1, 2])
    wb.to_csv(table, tmp_path / "a.csv")
    read = wb.read_csv(tmp_path / "a.csv")
    assert read["K"].tolist() == [" A", "b"]
    assert axes_of(read) == axes_of(timed_table([1.0]))
