"""An argument that does not suit its parameter is named, with both types."""

import numpy as np
import pytest

import workbench as wb
from workbench.measure import Options, Runner, configurations

SCALE = """
extern "C" __global__ void scale(const T* input, T* output, int64_t size, float factor) {
  for (int64_t i = threadIdx.x; i < size; i += blockDim.x) output[i] = factor * input[i];
}
"""


@pytest.fixture(scope="module", params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def runner(request):
    with Runner(request.param) as runner:
        yield runner


def row_with(runner, *arguments):
    kernel = wb.Kernel(SCALE, "scale", lambda x: 2 * x, dtype=np.float32, arguments=arguments)
    (row,) = runner.rows(configurations(kernel, size=100), Options(model=False))
    return row


def test_an_argument_of_the_parameters_type_runs(runner):
    assert row_with(runner, np.float32(2))["status"] == "ok"


@pytest.mark.parametrize(
    ("argument", "kind"),
    [(np.int32(2), "int32"), (np.float64(2), "float64"), (np.float32([2]), "an array")],
)
def test_one_of_another_type_is_named(runner, argument, kind):
    row = row_with(runner, argument)
    assert row["status"] == "error"
    assert f"parameter factor of scale is float32, but its argument is {kind}" in row["detail"]


def test_a_missing_one_is_counted(runner):
    assert "takes 4 arguments (input, output, size, factor), not 3" in row_with(runner)["detail"]
