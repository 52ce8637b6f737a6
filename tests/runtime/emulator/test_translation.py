"""A user's .cu file runs as it is, or the emulator says what in it cannot run."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from workbench.runtime import BackendUnavailableError, DeviceError, Program, toolchain
from workbench.runtime.emulator import Emulator

FILE = Path(__file__).with_name("whole_program.cu")
WHOLE = Program(
    f"#include <thread/storage.cuh>\n#include <{FILE.name}>\n", (FILE.parent,), entry="reverse"
)


def run(backend, program, **arguments):
    with backend.queue() as queue:
        out = queue.allocate(4 * 9 * 64)
        queue.launch(backend.kernel(program, program.entry), 9, 64, out=out, **arguments)
        return queue.to_host(out, (9, 64), np.int32)


def one_line(before, body):
    return Program(f'{before}\nextern "C" __global__ void k(int* out) {{ {body} }}', entry="k")


def line_of(text):
    return f"{FILE.name}:{FILE.read_text().partition(text)[0].count(chr(10)) + 1}"


def test_a_file_with_host_code_and_dynamic_shared_memory(backend):
    assert_array_equal(run(backend, WHOLE, mode=0), np.add.outer(100 * np.r_[:9], np.r_[63:-1:-1]))


@pytest.mark.parametrize(
    ("mode", "error", "message"),
    [
        (1, BackendUnavailableError, f"cannot run the inline PTX at {line_of('asm volatile')}$"),
        (2, DeviceError, "past the end of its dynamic shared memory"),
        (3, DeviceError, rf"assert\(mode != 3\) failed at {line_of('assert(mode')}$"),
    ],
)
def test_what_ends_a_launch_is_named(mode, error, message):
    with pytest.raises(error, match=message):
        run(Emulator(), WHOLE, mode=mode)


@pytest.mark.parametrize(
    ("header", "body", "reason"),
    [
        ("cub/cub.cuh", "*out = cub::Log2<4>::VALUE;", "CUB"),
        ("cuda_runtime.h", "*out = tex2D<int>(0, 1.f, 2.f);", "textures"),
        ("cooperative_groups.h", "cooperative_groups::this_grid().sync();", "a barrier for the"),
    ],
)
def test_what_the_emulator_cannot_run_is_named(header, body, reason):
    with pytest.raises(BackendUnavailableError, match=f"the emulator cannot run {reason}"):
        run(Emulator(), one_line(f"#include <{header}>", body))


def test_device_code_needs_no_toolkit(monkeypatch):
    def missing():
        raise BackendUnavailableError("nvcc was not found")

    monkeypatch.setattr(toolchain, "nvcc_include_dirs", missing)
    program = one_line("#include <cuda_fp16.h>", "*out = hsqrt(half(make_char2(9, 0).x));")
    assert run(Emulator(), program)[0, 0] == 3
