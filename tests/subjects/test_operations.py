"""Each operation as something to sweep and explore, on its own axes and on the user's arrays."""

import copy
import html

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.cli import main
from workbench.explorer.widgets import notebook
from workbench.measure import Options, Runner, configurations
from workbench.measure.timing import trials
from workbench.operations import OPERATIONS
from workbench.operations.call import loaded_job
from workbench.runtime import open_backend
from workbench.subjects import operations, sort_check
from workbench.tables.columns import to_table

NAMES = [kind.name for kind in OPERATIONS]
SIZE = 300


@pytest.fixture(scope="module", params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def runner(request):
    with Runner(request.param) as runner:
        yield runner


def cells(runner, column, name, **axes):
    """A column of a sweep whose rows are all ok."""
    size = {} if "keys" in axes else {"size": SIZE}
    rows = list(runner.rows(configurations(name, **size | axes), Options(model=False)))
    assert [row["detail"] for row in rows if row["status"] != "ok"] == []
    return [row[column] for row in rows]


@pytest.mark.parametrize(
    ("name", "axis", "given", "named"),
    [
        ("argsort", "index_dtype", [np.int32, "INT64", "i8"], ["int32", "int64"]),
        ("sort_pairs", "value_dtype", [None, "u1", "V3"], ["uint32", "uint8", "void24"]),
        ("sort_pairs", "value_dtype", ["void96", "U3", "S3"], ["void96", "str96", "bytes24"]),
        ("sort_pairs", "value_dtype", bool, ["bool"]),
        ("inclusive_scan", "op", ["SUM", "max"], ["sum", "max"]),
        ("exclusive_scan", "op", ["product", "min"], ["product", "min"]),
        ("inclusive_scan", "result_dtype", [None, "default", "f4"], ["uint64", "float32"]),
        ("exclusive_scan", "result_dtype", "bfloat16", ["bfloat16"]),
        ("topk", "k", [1, "300"], [1, 300]),
        ("topk", "row_length", 70, [70]),
        ("lexsort", "columns", [2, 3], [2, 3]),
        ("unique", "extras", ["NONE", "Counts+Index"], ["none", "index+counts"]),
        ("inclusive_scan", "row_length", [7, 150], [7, 150]),
        ("inclusive_scan", "segments", ["0_to_9", "POWER_LAW"], ["0_to_9", "power_law"]),
    ],
)
def test_an_operations_own_axes(runner, name, axis, given, named):
    assert cells(runner, axis, name, **{axis: given}) == named


@pytest.mark.parametrize(
    ("name", "axes", "message"),
    [
        ("argsort", {"index_dtype": "uint8"}, "int32 or int64, not uint8"),
        ("argsort", {"op": "max"}, "argsort has no axis op"),
        ("argsort", {"keys": [1], "values": [2]}, "argsort has no axis values"),
        ("sort_pairs", {"value_dtype": "void12"}, "void12 counts bits: for bytes, write V12"),
        ("sort_pairs", {"value_dtype": object}, "no fixed size"),
        ("sort_pairs", {"value_dtype": "wide"}, "value_dtype is 'wide', which is not a data type"),
        ("sort_pairs", {"value_dtype": 12}, "value_dtype is 12, which is not a data type"),
        ("sort_pairs", {"values": [1]}, "values go with keys"),
        ("sort_pairs", {"keys": [1, 2], "values": [1]}, r"starts with \(2,\)"),
        ("inclusive_scan", {"op": "mean"}, "choose sum, product, min, max"),
        ("exclusive_scan", {"result_dtype": complex}, "cannot be scanned into"),
        ("topk", {"k": 0}, "k must be at least 1"),
        ("topk", {"k": 9, "row_length": 8}, "k is 9"),
        ("topk", {"segments": "1_to_9"}, "topk has no axis segments"),
        ("lexsort", {"columns": 3, "size": 2}, "size is 2, too few"),
        ("unique", {"extras": "sizes"}, "join any of index, inverse, counts"),
        ("sort", {"segments": "9_to_1"}, "give a range of lengths"),
        ("sort", {"segments": "1_to_9", "row_length": 8}, "not both"),
        ("sort", {"segments": "1_to_9", "row_length": 8, "size": 8}, "not both"),
    ],
)
def test_a_bad_axis_is_named_before_anything_runs(name, axes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wb.sweep(name, **axes)


def test_rows_and_the_whole_array_share_a_table():
    grid = configurations("inclusive_scan", row_length=[7, None], size=SIZE)
    assert to_table(each.cells for each in grid).row_length.fillna(0).tolist() == [7, 0]


@pytest.mark.parametrize("name", NAMES)
def test_the_users_own_keys(runner, name, rng):
    keys = rng.standard_normal(2 * SIZE).astype(">f4")[::-2]
    keys[[7, 50, 200, 250]] = -0.0, 0.0, np.inf, -np.nan
    auto = {} if "scan" in name else {"strategy": "AUTO"}
    assert cells(runner, "dtype", name, keys=keys, **auto) == ["float32"]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        (np.arange(3 * SIZE, dtype=np.float32).reshape(SIZE, 3), "void96"),
        (np.arange(SIZE).astype("U3"), "str96"),
        (np.arange(SIZE).astype("M8[s]"), "datetime64[s]"),
        (np.arange(SIZE).astype(ml_dtypes.bfloat16), "bfloat16"),
    ],
)
def test_the_users_own_values(runner, values, named, rng):
    keys = rng.integers(0, 9, SIZE, np.uint32)
    assert cells(runner, "value_dtype", "sort_pairs", keys=keys, values=values) == [named]


def test_the_command_line_takes_an_operations_axes(tmp_path):
    common = ["--size", str(SIZE), "--backend", "emulator", "--no-model", "--csv", f"{tmp_path}/a"]
    for name, axis, values, named in [
        ("argsort", "index_dtype", "", ["int64", "int32"]),
        ("sort-pairs", "value_dtype", "=uint8,V3", ["uint8", "void24"]),
        ("inclusive_scan", "op", "=sum,MAX", ["sum", "max"]),
        ("exclusive_scan", "result_dtype", "=bfloat16", ["bfloat16"]),
        ("topk", "k", "=2^3,50", [8, 50]),
        ("inclusive_scan", "segments", "=1_to_16", ["1_to_16"]),
    ]:
        assert main(["sweep", name, "--vary", axis + values, *common]) == 0
        table = wb.read_csv(tmp_path / "a")
        assert (table[axis].tolist(), set(table.status)) == (named, {"ok"})


@pytest.mark.parametrize("name", ["sort", "argsort", "sort_pairs"])
@pytest.mark.parametrize("size", [1, SIZE, 5000, 2**18, 2**28])
def test_auto_is_the_job_of_a_call_with_no_policy(name, size):
    (row,) = configurations(name, strategy="AUTO", size=size)
    operation = row.primitive.operation(row.workload)
    assert row.policy() == operation.default_policy() == wb.SortPolicy(strategy="AUTO")


def test_an_auto_row_survives_a_file_and_runs_what_a_call_runs(tmp_path):
    wb.to_csv(wb.sweep("sort", strategy="auto", size=SIZE, backend="emulator"), tmp_path / "a.csv")
    row = wb.read_csv(tmp_path / "a.csv").iloc[0]
    (configuration,) = configurations("sort", size=SIZE)
    operation = configuration.primitive.operation(configuration.workload)
    policies = wb.policy_from_row(row), None
    named, default = (loaded_job(open_backend("emulator"), operation, each) for each in policies)
    assert (row.status, row.strategy, row.kernel) == ("ok", "AUTO", default.main_kernel)
    assert (named.program, named.policy) == (default.program, default.policy)


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("sort", {"strategy": "AUTO"}),
        ("argsort", {"index_dtype": "int32"}),
        ("sort_pairs", {"keys": np.arange(SIZE, dtype="u4"), "values": np.ones((SIZE, 3), "u1")}),
        ("inclusive_scan", {"op": "max"}),
        ("exclusive_scan", {"result_dtype": "bfloat16"}),
    ],
)
def test_the_explorers_tabs(name, axes, capsys):
    held = {"scan_algorithm": "WARP_SCANS"} if "scan" in name else {"rank_algorithm": "ATOMIC"}
    size = {} if "keys" in axes else {"size": SIZE}
    explorer = wb.explore(name, backend="emulator", **held, **size, **axes).wait()
    first = explorer.table
    explorer._follow_controls()
    assert explorer.wait().table.equals(first), "the controls must ask for what was given"
    assert first.status.tolist() == ["ok"]
    assert f"{first.registers[0]}" in explorer._occupancy.html

    def tab(title):
        explorer._details.choose(title)
        return explorer.wait()._details.pages[title].html

    assert "global load" in tab("Memory")
    assert "<svg" in tab("Curves")
    assert f".entry {first.kernel[0]}(" in tab("PTX")
    code = html.unescape(tab("Python").removeprefix("<pre>").removesuffix("</pre>"))
    exec(code, names := dict(notebook.namespace()))
    same = list(first.columns[: first.columns.get_loc("status") + 1])
    assert names["table"][same].equals(first[same])
    assert "struct Policy" in capsys.readouterr().out


def skips_the_last_item(queue, run, last, nbytes):
    before = queue.to_host(last, nbytes, np.uint8)
    run()
    queue.upload(last, before)


def swaps_the_last_two(queue, run, last, nbytes):
    run()
    queue.upload(last - nbytes, queue.to_host(last - nbytes, (2, nbytes), np.uint8)[::-1].copy())


def writes_one_more(queue, run, last, nbytes):
    run()
    queue.copy(last + nbytes, last, nbytes)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("most_on_host", [0, SIZE], ids=["checked_on_device", "checked_on_host"])
@pytest.mark.parametrize(
    ("flaw", "status"),
    [
        (lambda queue, run, last, nbytes: run(), "ok"),
        (skips_the_last_item, "wrong_answer"),
        (swaps_the_last_two, "wrong_answer"),
        (writes_one_more, "fault"),
    ],
)
def test_a_wrong_kernel_is_caught(name, most_on_host, flaw, status, monkeypatch):
    """Equal keys, where there are values or indices, so that only stability tells the order."""
    distribution = "uniform" if name in ("sort", "unique") or "scan" in name else "equal"
    auto = {} if "scan" in name else {"strategy": "AUTO"}
    (row,) = configurations(name, size=SIZE, distribution=distribution, **auto)

    def flawed_job(backend, operation, policy):
        job, flawed_output = loaded_job(backend, operation, policy), 0 if name == "unique" else -1
        nbytes = operation.outputs[flawed_output].nbytes
        last = (operation.output_lengths[flawed_output] - 1) * nbytes
        flawed = copy.copy(job)
        flawed.enqueue = lambda queue, *arrays: flaw(
            queue,
            lambda: job.enqueue(queue, *arrays),
            arrays[-len(operation.outputs) :][flawed_output] + last,
            nbytes,
        )
        return flawed

    monkeypatch.setattr(operations, "loaded_job", flawed_job)
    monkeypatch.setattr(sort_check, "_MOST_ON_HOST", most_on_host)
    found = trials.emulate(row.primitive, row.policy(), row.workload, None, False)
    assert found["status"] == status, found["detail"]
