"""After `precompile`, calls find every program in the cache."""

import dataclasses
import os
import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from workbench import precompiling
from workbench.cli import main
from workbench.hardware import gpu_model
from workbench.operations import OPERATIONS, Item, saved
from workbench.operations.offsets import Offsets
from workbench.operations.sort import Argsort
from workbench.runtime import BackendUnavailableError, open_cuda

FLOAT = np.dtype(np.float32)


@pytest.fixture
def compiled(monkeypatch):
    """The architecture of each program that would be compiled."""
    programs = {}

    def note(program, arch):
        programs[program] = arch
        return 10**6

    monkeypatch.setattr(precompiling, "_bytes_compiled", note)
    return programs


def programs_of(operation, gpu):
    job = operation.plan(gpu, operation.default_policy())
    return {*job.programs, *(operation.plan(gpu, job.leaner).programs if job.leaner else [])}


def random_call(kind, rng):
    def up_to(most):
        return round(most ** rng.random())

    size, cut = up_to(2**30), rng.choice(["", *kind.shape_axes])
    rows = up_to(size) if cut == "row_length" else 1
    options = {"offsets": Offsets(1 + up_to(size))} if cut == "segments" else {}
    options |= {"k": up_to(min(size // rows, 2048))} if "k" in kind.axes else {}
    inputs = (Item(FLOAT),) * (2 if "columns" in kind.axes else len(kind.input_names))
    return kind(inputs=inputs, rows=rows, length=size // rows // len(inputs) or 1, **options)


@pytest.mark.parametrize("kind", OPERATIONS, ids=lambda kind: kind.name)
def test_no_shape_of_a_call_is_missed(compiled, kind, rng):
    assert wb.precompile(FLOAT, kind.name, gpu="h100") == len(compiled)
    for call in (random_call(kind, rng) for _ in range(200)):
        assert programs_of(call, gpu_model("h100")) <= compiled.keys(), call


def test_calls_then_compile_nothing(tmp_path):
    script = """
import mock_driver; mock_driver.install(capability=(8, 0))
import numpy as np, workbench as wb
from workbench.cli import main
main("precompile --gpu a100 --sm-count 2 --dtype float32 --operation topk --max-size 99".split())
wb.runtime.toolchain.run = None
mock_driver._ANSWERS["cuLaunchKernelEx"] = lambda *_: print("launched")
keys = mock_driver.GPUArray((9, 11), np.float32)
wb.topk(keys, 3, axis=0)
"""
    settings = {"WORKBENCH_CACHE_DIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    report, *launches = done.stdout.splitlines()
    count = len(list(tmp_path.glob("programs/*/*.cubin")))
    assert report == f"{count} programs are in {tmp_path}"
    assert f"{count}/{count}" in done.stderr.rpartition("compiling for sm_80")[2]
    assert len(launches) > 1  # With the copies, since the axis is not the last.


def test_a_named_gpu_and_axes(compiled):
    command = "precompile --gpu T4 --sm-count 40 --dtype f4 --operation argsort,sort"
    assert main([*command.split(), "--max-size", "2^25", "--vary", "index-dtype=int32"]) == 0
    t4 = dataclasses.replace(gpu_model("t4"), sm_count=40)
    narrow, wide = (
        programs_of(Argsort(inputs=(Item(FLOAT),), length=2**25, index_dtype=each), t4)
        for each in ("int32", "int64")
    )
    assert narrow <= compiled.keys()
    assert wide.isdisjoint(compiled)
    assert set(compiled.values()) == {"sm_75"}


def test_this_gpus_tuned_policies_are_compiled(compiled, monkeypatch, tmp_path):
    gpu = type("Gpu", (), {"model": gpu_model("a100"), "device_name": "Mock"})
    monkeypatch.setattr(precompiling, "open_cuda", gpu)
    monkeypatch.setenv("WORKBENCH_TUNED_DIR", str(tmp_path))
    argsort = Argsort(inputs=(Item(FLOAT),), length=5000)
    saved.save(saved.Key.of("Mock", argsort), policy := wb.SortPolicy(items_per_thread=7), 2.0)
    wb.precompile(np.float32, ["argsort"], max_size=10**4)
    saved.clear()
    assert compiled[argsort.plan(gpu.model, policy).program] == "sm_80"


def test_with_no_gpu_it_says_which_it_takes(compiled, monkeypatch):
    def no_gpu():
        raise BackendUnavailableError

    monkeypatch.setattr(precompiling, "open_cuda", no_gpu)
    with pytest.warns(RuntimeWarning, match="the programs are for an H100"):
        wb.precompile("int8", "sort", max_size=1)
    assert set(compiled.values()) == {"sm_90"}


@pytest.mark.usefixtures("compiled")
def test_it_warns_if_the_cache_cannot_keep_them(monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE_MB", "3")
    monkeypatch.setattr("workbench.runtime.nvcc.nearest_capability", lambda own: own)
    with pytest.warns(RuntimeWarning, match="take 7 MB.*WORKBENCH_CACHE_MB"):
        wb.precompile("int8", "sort", gpu="h100", max_size=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dtype complex64", "dtype is complex64, but must be"),
        ("--dtype float33", "'float33', which is not a data type"),
        ("--operation shuffle", "'shuffle' is not an operation: choose sort, "),
        ("--gpu voodoo", "not a known model"),
        ("--max-size 0", "max_size must be at least 1"),
        ("--sm-count 0", "sm_count must be at least 1"),
        ("--vary k", "--vary k needs its values"),
        ("--operation argsort --vary k=3", "no axis 'k': choose index_dtype"),
        ("--operation argsort --vary index_dtype=int8", "dtype must be int32 or int64"),
        ("--operation inclusive_scan --dtype f4 --vary op=mean", "op is 'mean'"),
    ],
)
def test_a_mistake_is_named_before_anything_is_compiled(compiled, capsys, options, message):
    assert main(["precompile", "--gpu", "h100", *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert not compiled


@pytest.mark.gpu
def test_by_default_it_is_for_this_gpu(compiled):
    wb.precompile(FLOAT, "argsort")
    model = open_cuda().model
    assert programs_of(Argsort(inputs=(Item(FLOAT),), length=10**8), model) <= compiled.keys()
    assert set(compiled.values()) == {model.arch}
