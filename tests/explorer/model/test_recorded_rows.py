"""data/ has what a machine with no GPU needs, and the explorer shows it for what it is."""

import numpy as np
import pytest

import workbench as wb
from workbench.explorer import atlas, lessons
from workbench.explorer.model import bundled_rows, nearest
from workbench.explorer.model.bundled_rows import EXAMPLE_SOURCE, example_kernel, recorded_rows
from workbench.explorer.model.differences import label, varied
from workbench.explorer.model.nearest import Neighbourhood
from workbench.explorer.model.request import Request, first_view
from workbench.explorer.model.results import Results
from workbench.explorer.render.tables import bandwidth_table, timing_note
from workbench.hardware import gpu_model
from workbench.measure import Options, configurations
from workbench.paths import DATA
from workbench.runtime import Program

H100 = gpu_model("h100")
RECORDED = {path.stem[5:] for path in DATA.glob("h100_*.csv")} - {"counters"}


def entries(primitive="block_store", **arguments):
    return Results(Request.of(primitive, backend="emulator", **arguments)).entries


def test_no_recording_has_gone():
    assert len(RECORDED) >= 18


@pytest.mark.parametrize("name", sorted(RECORDED))
def test_the_first_view_and_the_lessons_are_recorded(name):
    primitive = atlas.recordable()[name]
    grid = first_view(primitive).configurations() + atlas.lesson_rows(primitive)
    rows = recorded_rows(grid, H100, Options())
    assert None not in rows
    assert all(row["status"] == "invalid" or row["time_ms"] > 0 for row in rows)
    assert all("H100" in row["gpu"] and row["origin"] == "recorded" for row in rows)


@pytest.mark.parametrize("name", ["argsort", "sort_with_indices", "topk", "lexsort", "unique"])
def test_a_first_view_names_no_rank_that_its_kernel_ignores(name):
    shown = entries(name, **first_view(atlas.recordable()[name]).axes)
    assert [label(entry, varied(shown)) for entry in shown] == ["AUTO"]


def test_a_recorded_row_says_where_and_when():
    (entry,) = entries()
    assert f"Recorded on an {entry['gpu']}, {entry['date'][:10]}." in timing_note([entry])
    entry.source_hash = entry["source_hash"]
    assert "changed since" not in timing_note([entry])
    entry.source_hash = "another"
    assert "changed since" in timing_note([entry])


@pytest.mark.parametrize(
    "change", [{"size": 2**23}, {"dtype": "int32"}, {"gpu": "a100"}, {"warm": True}]
)
def test_a_neighbour_of_a_recorded_row_gets_no_time(change):
    (entry,) = entries(**change)
    assert entry.recorded is None
    entry.live = entry.cells | {"status": "ok"}
    assert "not recorded" in bandwidth_table([entry])


def test_a_recording_hides_no_failure():
    (entry,) = entries()
    entry.live = entry.cells | {"status": "wrong_answer"}
    assert entry["status"] == "wrong_answer"
    assert entry["time_ms"] is None


def test_another_kernel_of_the_same_name_gets_no_recorded_rows():
    edited = wb.Kernel(
        EXAMPLE_SOURCE.read_text().replace("#pragma unroll", ""),
        "transpose",
        lambda items: items.reshape(-1, 32, 32).swapaxes(1, 2),
        parameters={"padding": 0},
        dtype=np.float32,
    )
    assert entries(example_kernel())[0].recorded
    assert entries(edited)[0].recorded is None


def test_where_names_a_value_that_no_row_has():
    with pytest.raises(ValueError, match="no row whose block_threads is 7"):
        lessons.run("block_store", backend="emulator").where(block_threads=7)


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("[i / 32 % 32]", "[0]", "wrong_answer"),
        ("__syncthreads();", "__syncthreads()", "compile_error"),
        ("output[first + i]", "output[first + i + (1ll << 44)]", "fault"),
    ],
)
def test_an_edit_to_the_examples_file_gives_a_failed_row(tmp_path, monkeypatch, old, new, status):
    edited = tmp_path / "transpose.cu"
    edited.write_text(EXAMPLE_SOURCE.read_text().replace(old, new))
    monkeypatch.setattr(bundled_rows, "EXAMPLE_SOURCE", edited)
    assert entries(example_kernel())[0].row is None
    run = lessons.run(example_kernel(), size=8192, backend="emulator")
    assert run.table["status"].tolist() == [status]
    assert "no trace" in run.memory()._repr_html_()


def test_the_example_keeps_its_rows_when_only_the_librarys_headers_change(monkeypatch):
    monkeypatch.setattr(Program, "texts", property(lambda self: (self.source, "a new header")))
    assert entries(example_kernel())[0].recorded


def test_a_trace_is_made_in_another_process():
    (entry,) = entries(example_kernel())
    source = EXAMPLE_SOURCE.read_text().replace("output[first", "output[(1ll << 44) + first")
    kernel = wb.Kernel(source, "transpose", np.copy, parameters={"padding": 0}, dtype=np.float32)
    entry.configuration = configurations(kernel, size=8192)[0]
    assert "no trace" in lessons.Run([entry]).memory()._repr_html_()


def neighbourhood(primitive="block_store", **arguments):
    return Neighbourhood(Results(Request.of(primitive, backend="emulator", **arguments)))


@pytest.mark.parametrize(
    ("asked", "offered"),
    [
        ({"items_per_thread": 7}, {"items_per_thread": [8]}),
        ({"items_per_thread": [4, 7, 32]}, {"items_per_thread": [4, 32]}),
        ({"gpu": "a100", "warm": True}, {"gpu": ["h100"], "warm": [False]}),
        ({"size": 2**24 + 4096}, {"size": [2**24]}),
    ],
)
def test_the_nearest_recorded_view_changes_only_what_it_must(asked, offered):
    around = neighbourhood(store_algorithm=wb.StoreAlgorithm, **asked)
    assert around.nearest() == around.view | offered


def test_the_benchmarks_sorts_stand_in_for_rows_that_the_recording_lacks(monkeypatch):
    recording = {"another row": {"gpu": entries("sort")[0]["gpu"]}}
    monkeypatch.setattr(bundled_rows, "measured_rows", lambda _: recording)
    asked = {"strategy": "AUTO", "dtype": "float64", "size": 2**20, "distribution": "zipf"}
    (entry,) = entries("sort", cub=True, **asked)
    bench = wb.read_csv(DATA / "bench.csv").query("suite == primitive == 'sort'")
    (row,) = bench[(bench[list(asked)] == list(asked.values())).all(axis=1)].itertuples()
    assert (entry["time_ms"], entry["cub_time_ms"]) == (row.time_ms, row.cub_time_ms)
    assert "cub_time_ms" not in entries("sort", **asked)[0].row


def test_a_row_of_another_result_type_is_no_neighbour_of_the_default(monkeypatch):
    (other,) = configurations("inclusive_scan", result_dtype="uint32")
    cells = [
        *nearest.timed_cells(other.primitive)[:1],
        other.cells | {"gpu": "h100", "warm": False},
    ]
    monkeypatch.setattr(nearest, "timed_cells", lambda _: cells)
    listed = neighbourhood("inclusive_scan", scan_algorithm=wb.ScanAlgorithm).recorded_values()
    assert (other.cells["items_per_thread"], listed["items_per_thread"]) == (60, [30])
    assert listed["result_dtype"] == ["uint64", "default"]


def test_a_tile_that_is_left_open_follows_the_strategy():
    around = neighbourhood("sort", strategy="AUTO")
    assert around.view["block_threads"] == [0]
    assert set(around.recorded_values()["strategy"]) == {"AUTO", "ONESWEEP", "HYBRID"}


@pytest.mark.parametrize("name", sorted(RECORDED))
def test_what_is_offered_or_listed_as_recorded_has_times(name):
    primitive = atlas.recordable()[name]
    first = first_view(primitive).axes
    assert neighbourhood(primitive, **first).nearest() is None
    view = dict(neighbourhood(primitive, **first, warm=True).nearest())
    assert (view.pop("gpu"), view.pop("warm")) == (["h100"], [False])
    view = {axis: values for axis, values in view.items() if values != [""]}
    assert all(entry["time_ms"] for entry in entries(primitive, **view))
    listed = neighbourhood(primitive, **view).recorded_values()
    for axis in view:
        for value in listed[axis]:
            rows = recorded_rows(configurations(primitive, **view | {axis: value}), H100, Options())
            assert any(row and row["time_ms"] for row in rows)
