"""A kernel's declaration is the only definition of its parameters and of their structs."""

import numpy as np
import pytest

from workbench.runtime import Program

ECHO = Program("""
#include <stdint.h>

struct Range {
  uint8_t flag;  // Padding follows, as in struct Other { int a; };
  int64_t first, last;
};
struct Plan {
  static constexpr int STEPS = 3;
  int16_t steps[STEPS];
  Range range;
  float scale;
  __device__ int64_t length() const { return range.last - range.first; }
};
extern "C" __global__ void echo(bool skip, Plan plan, double* output) {
  const double values[] = {double(plan.steps[2]), double(plan.range.flag), double(plan.length()),
                           plan.scale, double(skip)};
  for (int i = 0; i < 5; ++i) output[i] = values[i];
}
""")
RANGE = {"last": 2**40, "flag": 200, "first": -1}
PLAN = {"scale": 0.5, "steps": (1, 2, -3), "range": RANGE}


def echo(backend, plan):
    with backend.queue() as queue:
        output = queue.allocate(40)
        queue.launch(backend.kernel(ECHO, "echo"), 1, 1, output=output, plan=plan, skip=True)
        return queue.to_host(output, 5, np.float64).tolist()


def test_members_are_packed_by_name_at_the_compilers_offsets(backend):
    assert echo(backend, PLAN) == [-3, 200, 2**40 + 1, 0.5, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shift": 1}, "plan.shift is unknown"),
        ({"range": {"flag": 0, "first": 0}}, "plan.range.last is missing"),
        ({"range": {"flag": 0, "first": 0, "end": 0}}, "last is missing; plan.range.end is unk"),
        ({"range": 7}, "plan.range.flag is missing"),
        ({"range": RANGE | {"flag": 256}}, "plan.range.flag is uint8, which cannot hold 256"),
        ({"range": RANGE | {"first": 0.5}}, "plan.range.first is int64, which cannot hold 0.5"),
        ({"steps": (1, 2)}, r"plan.steps is int16\[3\], which cannot hold \(1, 2\)"),
    ],
)
def test_a_member_that_disagrees_with_python_is_named(backend, change, message):
    with pytest.raises(TypeError, match=f"the arguments do not fit echo: .*{message}"):
        echo(backend, PLAN | change)
