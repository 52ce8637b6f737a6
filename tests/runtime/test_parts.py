"""A first call compiles its program's kernels side by side."""

import numpy as np
import pytest

from workbench.hardware import gpu_model
from workbench.operations import Item
from workbench.operations.scan import InclusiveScan
from workbench.operations.sort import Argsort
from workbench.runtime import CompileError, Program, nvcc, parts, toolchain
from workbench.runtime.signature import kernel_names


def argsort_program(length):
    argsort = Argsort(inputs=(Item(np.dtype("f4")),), length=length)
    return argsort.plan(gpu_model("h100"), argsort.default_policy()).program


@pytest.fixture
def _many_processors(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(toolchain, "processors", lambda: 8)


def test_each_part_has_one_kernel(tmp_path):
    program = argsort_program(10**8)
    assert parts.is_divisible(program)
    for name in kernel_names(program):
        assert kernel_names(parts.part_with(name, program, tmp_path / name)) == [name]


def test_only_our_own_operations_are_divided():
    source = argsort_program(10**6).source
    for program in (
        Program.from_header("harness/stopwatch.cuh"),
        Program(source, entry="onesweep"),
        Program(source, variables=("table",)),
        Program(f'extern "C" __global__ void own() {{}}\n{source}'),
        argsort_program(10**3),
    ):
        assert not parts.is_divisible(program)


@pytest.mark.usefixtures("_many_processors")
def test_the_parts_stand_for_the_whole(monkeypatch):
    scan = InclusiveScan(inputs=(Item(np.dtype("f4")),), length=10**4)
    program = scan.plan(gpu_model("h100"), scan.default_policy()).program
    divided = nvcc.compile_offline(program, "sm_90", in_a_hurry=True)
    assert nvcc.compile_offline(program, "sm_90") == divided
    monkeypatch.delenv("WORKBENCH_CACHE_DIR")
    whole = nvcc.compile_offline(program, "sm_90")
    assert divided.resources == whole.resources
    for name in kernel_names(program):
        assert divided.cubin_of(name).read_bytes().count(b"\0.text." + name.encode() + b"\0")
        assert divided.words(f"{name}_signature", 200) == whole.words(f"{name}_signature", 200)
    assert len(set(divided.cubins.values())) == len(whole.resources) > 1


@pytest.mark.usefixtures("_many_processors")
def test_a_part_that_fails_leaves_nothing_that_is_used(monkeypatch):
    def run_nvcc(program, arch, folder):
        for name in "kernel.cubin", "kernel.ptx":
            (folder / name).touch()
        if kernel_names(program) == ["onesweep"]:
            raise CompileError("refused")
        return ""

    monkeypatch.setattr(nvcc, "_run_nvcc", run_nvcc)
    program = argsort_program(10**6)
    with pytest.raises(CompileError, match="refused"):
        nvcc.compile_offline(program, "sm_90", in_a_hurry=True)
    assert len(nvcc.compile_offline(program, "sm_90").cubins) == 1
