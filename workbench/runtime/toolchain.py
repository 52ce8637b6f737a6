"""Finds and runs the compilers."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from workbench.extras import install_command
from workbench.runtime.errors import BackendUnavailableError, CompileError


@cache
def nvcc() -> str:
    """The toolkit's nvcc, which its installer leaves off the PATH, or else NVIDIA's wheel's."""
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "bin")
    if found := shutil.which("nvcc") or shutil.which("nvcc", path=toolkit):
        return found
    from cuda.pathfinder import find_nvidia_binary_utility

    if found := find_nvidia_binary_utility("nvcc"):
        return str(found)
    raise BackendUnavailableError(
        "nvcc was not found: install the CUDA toolkit, name its folder in CUDA_HOME, "
        f"or on Linux run {install_command('nvcc')}"
    )


@cache
def host_compiler() -> str:
    name = os.environ.get("CXX") or "c++"
    if found := shutil.which(name):
        return found
    raise BackendUnavailableError(
        f"the C++ compiler {name!r} was not found: "
        "install g++, or name another in CXX, as one program with no options"
    )


@cache
def version(compiler: str) -> str:
    """All that the compiler prints for `--version`."""
    return run(compiler, "--version")


@cache
def nvcc_include_dirs() -> tuple[str, ...]:
    """Where it finds cuda_runtime.h, unless that is among the system's headers."""
    plan = run(nvcc(), "--dryrun", "--cubin", "any.cu")
    return tuple(re.findall(r'"-I([^"]+)"', "".join(re.findall(r"#\$ INCLUDES=.*", plan))))


def nvcc_release() -> str:
    """Such as "13.0"."""
    return "".join(re.findall(r"release (\d+\.\d+)", version(nvcc())))


def require_driver(supported: int) -> None:
    """A driver loads what its own major release compiles, or an earlier one. 12040 is 12.4."""
    major, minor = supported // 1000, supported % 1000 // 10
    if major < int(nvcc_release().partition(".")[0] or 0):
        raise BackendUnavailableError(
            f"the driver is too old: it supports CUDA {major}.{minor}, but {nvcc()} is of CUDA "
            f"{nvcc_release()}. Update the driver, or put a CUDA {major} toolkit first on the PATH"
        )


def run(*command: str | Path, cwd: Path | None = None) -> str:
    """What a compiler printed; raises CompileError with the same if it failed."""
    done = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace"
    )
    if done.returncode:
        raise CompileError(done.stdout.strip() or f"{command[0]} ended with {done.returncode}")
    return done.stdout


def processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
