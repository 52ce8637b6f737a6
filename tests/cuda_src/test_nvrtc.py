"""The thread, warp and block layers need no standard library, so NVRTC and CuPy can use them."""

import re
import subprocess
import sys

import numpy as np
import pytest
from library_cases import HERE
from nvrtc import nvrtc_ptx

from workbench.paths import CUDA_SRC
from workbench.runtime import CompileError, Program
from workbench.runtime.program import cpp_type

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="NVRTC comes from a Linux wheel")

MANUAL = (HERE.parents[1] / "docs" / "headers.md").read_text()
KERNEL = re.search("```cuda\n(.*?)```", MANUAL, re.DOTALL)[1]


def test_nvrtc_finds_no_standard_header_here():
    with pytest.raises(CompileError, match="type_traits"):
        nvrtc_ptx(Program("#include <type_traits>"))


def test_the_manuals_kernel_beside_every_header():
    layers = ("thread", "warp", "block")
    headers = [path for layer in layers for path in sorted(CUDA_SRC.glob(f"{layer}/*.cuh"))]
    includes = "".join(f"#include <{path.relative_to(CUDA_SRC)}>\n" for path in headers)
    ptx = nvrtc_ptx(Program(includes + KERNEL))
    assert ".entry tile_sums(" in ptx
    assert "ld.global.cs" in ptx


def test_every_algorithm_is_instantiated():
    ptx = nvrtc_ptx(Program("#include <every_algorithm.cuh>", (HERE,)), "compute_90")
    assert ".entry every_algorithm(" in ptx
    assert "st.global.wt.v4" in ptx


def test_identities_and_traits_are_those_of_the_standard_library():
    claims = []
    for dtype in map(np.dtype, ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]):
        name, limits = cpp_type(dtype), np.iinfo(dtype)
        claims += [
            f"Min::IDENTITY<{name}> == {limits.max}ull",
            f"Max::IDENTITY<{name}> == {limits.min + 1} - 1",
            f"IS_INTEGER_SUM<{name}, Sum>",
            f"sizeof({name}) == {dtype.itemsize}",
            f"stl::make_unsigned_t<{name}>(-1) == {256**dtype.itemsize - 1}ull",
        ]
    for name in "float", "double":
        largest = np.finfo(np.float32 if name == "float" else np.float64).max
        claims += [f"Min::IDENTITY<{name}> > {float(largest)}", f"!IS_INTEGER_SUM<{name}, Sum>"]
        claims += [f"Max::IDENTITY<{name}> < -{float(largest)}"]
    claims += ["Min::IDENTITY<bool> && !Max::IDENTITY<bool>"]
    lines = [
        "#include <thread/operators.cuh>\nusing namespace wb;",
        "using int8_t = signed char; using int16_t = short; using int32_t = int;",
        *(f"static_assert({claim});" for claim in claims),
    ]
    assert ".version" in nvrtc_ptx(Program("\n".join(lines)))


@pytest.mark.gpu
def test_the_manuals_script_for_cupy(tmp_path):
    pytest.importorskip("cupy")
    scripts = re.findall("```python\n(.*?)```", MANUAL, re.DOTALL)
    (tmp_path / "tile_sums.cu").write_text(KERNEL)
    (tmp_path / "example.py").write_text(next(each for each in scripts if "RawKernel" in each))
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.split("\n")[0]) == (0, "[511 512   1   2]"), done.stderr
