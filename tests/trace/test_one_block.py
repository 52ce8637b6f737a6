"""A user's kernel is modelled at its real size, from one block, or the view says why it is not."""

import numpy as np
import pytest

import workbench as wb
from workbench.explorer.model.results import Entry
from workbench.explorer.render import listings, views
from workbench.hardware import gpu_model
from workbench.measure import Runner, configurations
from workbench.trace import steps

H100 = gpu_model("h100")
ROW_SUMS = """#include <math.h>
#include <stdio.h>
__global__ void sums(const float* matrix, float* out, int rows, int width) {
  const int row = blockIdx.x * THREADS + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int i = 0; i < width; ++i) {
    sum += matrix[row * width + i];
    __syncthreads();
  }
  out[row] = sum;
  LAST
}"""


def small_sums(matrix, rows, width):
    assert width == 2, "the real problem needs no answer"
    return matrix.sum(1)


def row_sums(last="", before="", **options):
    described = {
        "parameters": {"THREADS": 32},
        "problem": {"rows": 4096, "width": 64},
        "small": {"rows": 64, "width": 2},
        "arguments": lambda c: [
            np.ones((c.rows, c.width), np.float32),
            wb.Out(c.rows, np.float32),
            c.rows,
            c.width,
        ],
        "grid": lambda c: c.rows // c.THREADS,
        "block": lambda c: c.THREADS,
    }
    source = before + ROW_SUMS.replace("LAST", last)
    return wb.Kernel(source, "sums", small_sums, **described | options)


@pytest.fixture(scope="module")
def runner():
    with Runner("emulator") as runner:
        yield runner


def entry_of(runner, kernel, **axes):
    (each,) = configurations(kernel, **axes)
    (row,) = runner.rows([each])
    return Entry(each, H100, each.cells, each.source_hash(H100), row)


def test_the_columns_and_the_view_are_of_the_real_problem(runner):
    entry = entry_of(runner, row_sums())
    assert (entry["status"], entry["detail"]) == ("ok", "")
    assert (entry["modelled_sectors_per_load"], entry["modelled_barriers"]) == (32, 64)
    trace = views._traced(entry.configuration, H100, entry.source_hash)["trace"]
    assert set(trace.requests["block"]) == {64}
    first, *_, last = (step.source for step in steps(trace))
    assert (first.place, first.text) == ("sums:8", "sum += matrix[row * width + i];")
    assert (last.place, last.text) == ("sums:11", "out[row] = sum;")


def test_halves_move_whole_and_on_their_own_lines(runner):
    lines = [
        "__shared__ half2 pairs[32];",
        "pairs[threadIdx.x] = __floats2half2_rn(sum, 0);",
        "sum = __low2float(pairs[threadIdx.x]);",
        "out[row] = sum;",
    ]
    entry = entry_of(runner, row_sums("\n".join(lines), "#include <cuda_fp16.h>\n"))
    trace = views._traced(entry.configuration, H100, entry.source_hash)["trace"]
    in_shared = [step for step in steps(trace) if step.in_shared]
    assert [step.source.text for step in in_shared] == lines[1:3]
    assert [step.requests["bytes"].tolist() for step in in_shared] == [[4], [4]]


def test_the_first_block_stands_in_for_an_idle_one(runner):
    entry = entry_of(runner, row_sums(grid=1000))
    assert entry["modelled_barriers"] == 64


def test_a_problem_that_does_not_fit_is_modelled_small_and_says_so(runner):
    entry = entry_of(runner, row_sums(), rows=2**20, width=1280)
    assert entry["modelled_barriers"] == 2
    for text in entry["detail"], views.memory_picture([entry], []).__html__():
        assert "modelled on the small problem (on the real one, Unable to allocate" in text


@pytest.mark.parametrize(
    ("before", "last", "reason"),
    [
        ("", 'asm volatile("membar.gl;");', "the inline PTX at sums:12"),
        ("#include <cub/util_type.cuh>\n", "static_assert(cub::Log2<4>::VALUE == 2);", "CUB"),
    ],
)
def test_what_cannot_be_emulated_says_why_and_keeps_the_rest(runner, before, last, reason):
    entry = entry_of(runner, row_sums(last, before))
    assert (entry["status"], entry["detail"]) == ("unverified", f"the emulator cannot run {reason}")
    assert entry["registers"] > 0
    assert entry["occupancy"] == 0.5
    assert "LDG" in listings.listing(entry, "sums", "SASS")
    with pytest.raises(views.NothingToShowError, match=f"no trace: .* cannot run {reason}"):
        views.memory_picture([entry], [])
