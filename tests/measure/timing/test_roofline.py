"""A row with `flops` is placed under the lower of two measured roofs, and shown so."""

import pytest

import workbench as wb
from workbench.hardware import gpu_model
from workbench.measure import configurations
from workbench.measure.timing import roofline
from workbench.runtime import Program, nvcc
from workbench.tables import csv_text, to_table
from workbench.tables.comparison import compare
from workbench.tables.printing import format_table

H100 = gpu_model("h100")
TIMED = {"time_ms": 2.0, "copy_gb_per_s": 3000.0, "detail": ""}
HEADERS = "#include <cuda_fp16.h>\n#include <mma.h>\n"
TENSOR_CORES = """using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, row_major> b;
    fragment<accumulator, 16, 16, 16, float> sum;
    mma_sync(sum, a, b, sum);
    store_matrix_sync(x, sum, 16, mem_row_major);"""


@pytest.mark.parametrize(
    ("nbytes", "roof", "percent"), [(10**8, "compute", 25.0), (3 * 10**9, "memory", 50.0)]
)
def test_the_lower_roof_counts(nbytes, roof, percent):
    assert roofline.cells(TIMED, 3e10, nbytes, 6e13) == {
        "gflop_per_s": 15_000,
        "flops_per_byte": 3e10 / nbytes,
        "peak_gflop_per_s": 60_000,
        "percent_of_roofline": percent,
        "roof": roof,
    }


def test_with_no_peak_there_is_a_speed_but_no_place():
    cells = roofline.cells(TIMED, 3e10, 10**8, None)
    assert "percent_of_roofline" not in cells
    assert "give the Kernel peak_flops" in cells["detail"]


@pytest.mark.parametrize(
    ("item", "body", "number"),
    [
        ("int", "x[0] *= x[1];", "float"),
        ("double", "x[0] = exp(x[1]);", "double"),
        ("half", "x[0] = __half2float(x[1]) * __half2float(x[2]) + 1;", "float"),
        ("half2", "x[0] = __hfma2(x[1], x[2], x[3]);", "__half2"),
        ("float", TENSOR_CORES, None),
    ],
)
def test_the_roof_is_that_of_the_kernels_own_arithmetic(item, body, number):
    other = "__global__ void other(double* y) { for (int i = 0; i < 99; ++i) y[i] *= y[i + 1]; }"
    source = f"{HEADERS}{other}\ntemplate <int> __global__ void f({item}* x) {{ {body} }}"
    code = nvcc.compile_offline(Program(source, entry="f<0>"), H100.arch).ptx_of("f")
    assert roofline.number_type(code) == number


@pytest.mark.gpu
def test_the_measured_peaks_are_near_what_the_clock_allows():
    from workbench.measure.timing.trials import Loaded
    from workbench.subjects import Workload

    loaded = Loaded(0, Workload.without_input())
    try:
        peaks = {each: loaded.peak_flops(each) for each in ("float", "double", "__half2")}
    finally:
        loaded.close()
    clocks = 1e3 * loaded.gpu.device.clock_rate * loaded.gpu.model.sm_count
    print({name: (peak / 1e12, peak / 2 / clocks) for name, peak in peaks.items()})
    assert 0.7 * 64 < peaks["float"] / 2 / clocks < 1.1 * 128  # lanes of an SM
    assert peaks["double"] < 0.6 * peaks["float"]
    assert peaks["__half2"] > 0.9 * peaks["float"]


def table(times):
    kernel = wb.Kernel(
        "",
        "f",
        print,
        parameters={"BLOCK_THREADS": 1, "KERNEL": "tiled"},
        problem={"n": 1, "N": 2, "SIZE": 0.5},
        arguments=[wb.Out(1, int)],
        grid=1,
        block=1,
    )
    rows = [
        each.cells | TIMED | {"time_ms": time, "status": "ok", "noise": 0.001, "format_version": 1}
        for each, time in zip(configurations(kernel, BLOCK_THREADS=[1, 2]), times, strict=True)
    ]
    own = {"kernel_parameters": "BLOCK_THREADS KERNEL", "kernel_problem": "n N SIZE"}
    own |= {"percent_of_copy": 0.65}
    return to_table(row | own | roofline.cells(row, 3e10, 10**8, 6e13) for row in rows)


def test_show_and_compare_give_flops_in_place_of_the_copy(tmp_path):
    (tmp_path / "old.csv").write_text(csv_text(table([2.0, 1.0])))
    old = wb.read_csv(tmp_path / "old.csv")
    assert old.equals(table([2.0, 1.0]))
    heading, titles, *rows = format_table(old).splitlines()
    assert heading.split() == ["primitive=kernel:f", "KERNEL=tiled", "n=1", "N=2", "SIZE=0.5"]
    assert titles.split()[-3:] == ["gflop_per_s", "percent_of_roofline", "roof"]
    assert rows[1].split()[-3:] == ["30,000", "50.0", "compute"]
    changes = compare(old, table([1.0, 1.0]))
    assert changes[["old_gflop_per_s", "new_gflop_per_s", "verdict"]].values.tolist() == [
        [15_000, 30_000, "faster"],
        [30_000, 30_000, "same"],
    ]
