"""Whole sweeps, through the public interface."""

import numpy as np
import pytest
from measure_helpers import UNRULY_SOURCE, unruly

import workbench as wb
from workbench.measure import Options, Runner, configurations
from workbench.runtime import BackendUnavailableError, toolchain
from workbench.subjects import PRIMITIVES
from workbench.tables.columns import RESULTS

TIMES = ["time_ms", "noise", "items_per_s", "gb_per_s", "percent_of_copy"]


def test_a_sweep_gives_the_whole_table(backend):
    algorithms = ["DIRECT", "WARP_TRANSPOSE"]
    table = wb.sweep(
        "block_store", store_algorithm=algorithms, backend=backend.name, size=2**22, cub=True
    )
    axes = "block_threads items_per_thread store_algorithm store_modifier dtype size distribution"
    assert list(table.columns[: 8 + len(RESULTS)]) == ["primitive", *axes.split(), *RESULTS]
    assert list(table.store_algorithm) == algorithms
    assert list(table.status) == ["ok", "ok"]
    assert list(table.shared_bytes) == [0, 16_896]
    assert (table.shared_bytes <= table.cub_shared_bytes).all()
    assert list(table.modelled_sectors_per_store) == [32, 4]
    for row in table.itertuples():
        fit = wb.occupancy(
            threads=256, registers=row.registers, shared_bytes=row.shared_bytes, gpu=row.gpu
        )
        assert (row.blocks_per_sm, row.limiter) == (fit.blocks_per_sm, fit.limiter)
    if backend.name == "emulator":
        assert set(table.origin) == {"emulated"}
        assert table[TIMES].isna().all(axis=None)
    else:
        assert set(table.origin) == {"measured"}
        assert list(table.cub_status) == ["ok", "ok"]
        assert table.gpu_uuid.str.startswith("GPU-").all()
        assert table.throttled.notna().all()
        np.testing.assert_allclose(table.gb_per_s, 4 * 2**22 / table.time_ms / 1e6)
        np.testing.assert_allclose(
            table.percent_of_copy, 100 * table.gb_per_s / table.copy_gb_per_s
        )
        np.testing.assert_allclose(table.speedup_over_cub, table.cub_time_ms / table.time_ms)


@pytest.mark.parametrize(
    ("primitive", "axes", "reason"),
    [
        ("block_store", {"block_threads": 100}, "needs whole warps"),
        ("block_store", {"block_threads": 2048}, "from 1 to 1024"),
        ("block_store", {"size": 100}, "less than one tile"),
        ("block_store", {"block_threads": 1024, "gpu": "t4"}, "67,584 bytes of shared memory"),
        ("block_rank", {"radix_bits": 11}, "1,048,576 bytes of shared memory"),
        ("downsweep", {"load_algorithm": "striped"}, "unstable"),
        ("sort", {"strategy": "block"}, "fit in a tile"),
        ("sort", {"distribution": "and3", "dtype": "float32"}, "does not suit"),
    ],
)
def test_an_impossible_combination_is_a_row_that_says_why(primitive, axes, reason):
    (row,) = wb.sweep(primitive, backend="emulator", **axes).itertuples()
    assert row.status == "invalid"
    assert reason in row.detail


def test_with_neither_compiler_rows_say_what_is_missing(monkeypatch):
    def missing(*arguments):
        raise BackendUnavailableError("there is no compiler")

    monkeypatch.delenv("WORKBENCH_BACKEND", raising=False)
    monkeypatch.setattr("workbench.measure.timing.target.open_cuda", missing)
    monkeypatch.setattr(toolchain, "nvcc", missing)
    monkeypatch.setattr(toolchain, "host_compiler", missing)
    table = wb.sweep("block_store", block_threads=[100, 128])
    assert list(table.status) == ["invalid", "unverified"]
    assert table.detail[1] == "there is no compiler"


@pytest.mark.gpu
def test_the_figures_with_no_gpu_are_those_of_the_loaded_kernel():
    figures = ["kernel", "registers", "shared_bytes", "local_bytes", "blocks_per_sm", "limiter"]
    figures += ["spill_bytes"]
    with Runner("cuda") as gpu, Runner("emulator", gpu=gpu.target.model) as none:
        grid = [*configurations("block_rank"), *configurations("downsweep", size=2**20)]
        for loaded, compiled in zip(gpu.rows(grid), none.rows(grid), strict=True):
            assert [loaded[name] for name in figures] == [compiled[name] for name in figures]


@pytest.mark.gpu
def test_cub_runs_beside_every_primitive():
    ours_alone = "ring_partition", "sort_with_indices", "topk", "lexsort", "unique"
    in_cub = [name for name in PRIMITIVES if name not in ours_alone]
    grid = [each for name in in_cub for each in configurations(name, size=2**20)]
    grid += configurations("sort", block_threads=256, rank_algorithm="MATCH_EARLY_COUNTS_ANY")
    with Runner("cuda") as runner:
        for row in runner.rows(grid, Options(cub=True, model=False)):
            assert (row["status"], row["cub_status"]) == ("ok", "ok"), row
            assert row["cub_time_ms"] > 0
            assert row["cub_registers"] or "as shipped" in row["cub_detail"]


@pytest.mark.gpu
def test_a_workload_too_large_for_the_gpu_is_a_row(monkeypatch):
    monkeypatch.setattr("workbench.measure.sweeps.grid.MAX_SIZE", 2**40)
    table = wb.sweep(unruly(), size=[2**40, 1000], block_threads=1024, backend="cuda")
    assert list(table.status) == ["out_of_memory", "ok"]


def test_a_notebook_sweeps_its_own_reference_under_a_progress_bar():
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    code = f"""
import pathlib, workbench as wb
factor = 2
source = pathlib.Path({str(UNRULY_SOURCE)!r})
parameters = dict(block_threads=32, items_per_thread=1, mode=0)
kernel = wb.Kernel(source, "unruly", lambda items: factor * items, parameters=parameters)
print(*wb.sweep(kernel, size=100, progress=True).status)
"""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    bar, printed = nbclient.execute(notebook).cells[0].outputs
    assert "application/vnd.jupyter.widget-view+json" in bar.data
    assert printed.text == "ok\n"
