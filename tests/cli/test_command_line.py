import argparse
import subprocess
import sys
import warnings

import pytest

from workbench.cli import doctor, main
from workbench.runtime import BackendUnavailableError, CompileError, open_backend


def test_help_lists_every_command(capsys):
    with pytest.raises(SystemExit, match="0"):
        main([])
    listed = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line}
    assert listed >= {"lab", "doctor", "sweep", "tune", "show", "compare", "bench"}


def test_only_the_chosen_command_is_imported():
    script = (
        "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
        "runpy.run_module('workbench', run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "lab", "--help"], capture_output=True, text=True, check=True
    )
    modules = done.stderr.split()
    assert [name for name in modules if name.startswith("workbench.cli.")] == ["workbench.cli.lab"]
    assert "pandas" not in modules


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["swep"], "invalid choice: 'swep'"),
        (["--port", "lab"], "--port"),
        (["doctor", "--all"], "--all"),
        (["lab", "--port", "eighty"], "'eighty'"),
        (["lab", "--port", "70000"], "--port must be from 0 to 65,535"),
        (["lab", "--dir", __file__], "is not a folder"),
        (["lab", "--dir", f"{__file__}/below"], "Not a directory"),
    ],
)
def test_a_mistake_gets_one_line(capsys, words, cause):
    with pytest.raises(SystemExit, match="2"):
        raise SystemExit(main(words))
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("workbench")
    assert cause in line


def raising(error):
    def fail(*arguments):
        raise error

    return fail


def test_ctrl_c_is_quiet_but_our_own_bug_is_not(monkeypatch, capsys):
    monkeypatch.setattr(doctor, "run", raising(KeyboardInterrupt()))
    assert (main(["doctor"]), capsys.readouterr().err) == (130, "")
    monkeypatch.setattr(doctor, "run", raising(ZeroDivisionError()))
    with pytest.raises(ZeroDivisionError):
        main(["doctor"])


def test_a_warning_gets_one_line(monkeypatch, capsys):
    monkeypatch.setattr(doctor, "run", lambda args: warnings.warn("mind this", stacklevel=1) or 0)
    assert (main(["doctor"]), capsys.readouterr().err) == (0, "workbench doctor: mind this\n")


@pytest.fixture
def diagnose(monkeypatch, capsys):
    """Runs the doctor, and gives its exit status and its lines by their first word."""
    monkeypatch.delenv("WORKBENCH_BACKEND", raising=False)

    def run():
        status = doctor.run(argparse.Namespace())
        lines = (line.split() for line in capsys.readouterr().out.splitlines())
        return status, {words[0]: " ".join(words[1:]) for words in lines if words}

    return run


@pytest.fixture
def no_gpu(monkeypatch):
    refuse = raising(BackendUnavailableError("no GPU here"))
    monkeypatch.setattr(
        doctor, "open_backend", lambda name: refuse() if name == "cuda" else open_backend(name)
    )
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)


def test_doctor_without_a_gpu_says_what_runs_and_what_to_get(diagnose, no_gpu):
    status, found = diagnose()
    assert status == 0
    assert all(found[name].startswith("ok") for name in ("nvcc", "C++", "emulator"))
    assert found["cuda"] == "missing no GPU here"
    assert "pip install 'pycuda" in found["PyCUDA"]
    assert "numpy" in found["Back"]
    assert "emulator" in found["Back"]


def test_doctor_fails_if_the_requested_back_end_cannot_run(diagnose, no_gpu, monkeypatch):
    for name, expected in (("cuda", 1), ("emulator", 0), ("numpy", 0)):
        monkeypatch.setenv("WORKBENCH_BACKEND", name)
        status, found = diagnose()
        assert status == expected
        assert f"{name}, by WORKBENCH_BACKEND" in found["Back"]


def test_doctor_notices_an_nvcc_that_cannot_compile(diagnose, no_gpu, monkeypatch):
    monkeypatch.setattr(doctor, "compile_offline", raising(CompileError("unsupported GNU version")))
    _, found = diagnose()
    assert found["nvcc"].endswith("cannot compile: unsupported GNU version")
    assert "emulator" not in found["Back"]


@pytest.mark.parametrize(
    ("script", "driver", "gpu"),
    [
        (
            "case $1 in *driver*) echo 580.1; echo 580.1;; *) echo T4, 7.5; echo P4, 6.1;; esac",
            "ok 580.1",
            "ok T4, compute capability 7.5; P4, compute capability 6.1, which the workbench has no",
        ),
        (
            "echo version mismatch; exit 18",
            "missing nvidia-smi failed: version mismatch",
            "missing",
        ),
    ],
)
def test_doctor_reads_the_driver(diagnose, no_gpu, monkeypatch, tmp_path, script, driver, gpu):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    _, found = diagnose()
    assert found["Driver"] == driver
    assert found["GPU"].startswith(gpu)


@pytest.mark.gpu
def test_doctor_on_a_gpu_finds_nothing_missing(diagnose):
    status, found = diagnose()
    assert (status, found["Back"]) == (0, "end: cuda.")
    assert [line for line in found.values() if line.startswith("missing")] == []
