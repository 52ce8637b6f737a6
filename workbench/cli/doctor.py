"""Says what this machine has, which back end will run, and how to get what is missing."""

import argparse
import csv
import platform
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from importlib import import_module

from workbench.extras import install_command
from workbench.hardware import GPU_MODELS
from workbench.runtime import (
    BackendUnavailableError,
    CompileError,
    Program,
    backend_name,
    open_backend,
    toolchain,
)
from workbench.runtime.cache import cache_dir, limit_bytes, require_room
from workbench.runtime.nvcc import compile_offline

_GET_GPU_EXTRA = (
    "with NVIDIA's driver installed and the CUDA toolkit's nvcc on the PATH, run `make lab` "
    f"again, or {install_command('gpu')}"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    """Fails only if the back end that WORKBENCH_BACKEND names cannot run."""
    requested = backend_name(None)
    _report("Python", lambda: f"{platform.python_version()} on {platform.system()}")
    _report("Driver", _driver)
    _report("GPU", _gpus)
    _report("PyCUDA", _pycuda)
    has_nvcc = _report("nvcc", _nvcc)
    _report("C++", _host_compiler)
    _report("Cache", _cache)
    print()
    runs = {name: _report(name, partial(_backend, name)) for name in ("cuda", "emulator")}
    print()

    if requested:
        works = runs.get(requested, True)
        print(f"Back end: {requested}, by WORKBENCH_BACKEND{'' if works else '. It cannot run'}.")
        return int(not works)
    if runs["cuda"]:
        print("Back end: cuda.")
    elif runs["emulator"] and has_nvcc:
        print("Back end: numpy for sort and scan. Sweeps are verified in the emulator, untimed.")
    else:
        print("Back end: numpy for sort and scan. Recorded rows and wb.occupancy work too.")
    return 0


def _report(label: str, find: Callable[[], str]) -> bool:
    try:
        print(f"{label:<9} ok       {find()}")
    except BackendUnavailableError as error:
        print(f"{label:<9} missing  {error}")
        return False
    return True


def _ask_driver(fields: str) -> list[list[str]]:
    """A row of `fields` for each GPU."""
    if not shutil.which("nvidia-smi"):
        raise BackendUnavailableError(
            "nvidia-smi was not found: install NVIDIA's driver (for WSL2, on the Windows side)"
        )
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode or not done.stdout.strip():
        cause = " ".join((done.stdout + done.stderr).split()) or "it lists no GPU"
        raise BackendUnavailableError(f"nvidia-smi failed: {cause}")
    return list(csv.reader(done.stdout.strip().splitlines(), skipinitialspace=True))


def _driver() -> str:
    return _ask_driver("driver_version")[0][0]


def _gpus() -> str:
    try:
        gpus = _ask_driver("name,compute_cap")
    except BackendUnavailableError:
        raise BackendUnavailableError("none can be seen without a working driver") from None
    known = {"{}.{}".format(*model.capability) for model in GPU_MODELS}
    return "; ".join(
        f"{name}, compute capability {capability}"
        + ("" if capability in known else ", which the workbench has no model of")
        for name, capability in gpus
    )


def _pycuda() -> str:
    try:
        import_module("pycuda.driver")
    except ImportError as error:
        raise BackendUnavailableError(f"{error}: {_GET_GPU_EXTRA}") from None
    return str(import_module("pycuda").VERSION_TEXT)


def _nvcc() -> str:
    try:
        # nvcc may be there and yet refuse the machine's C++ compiler, or lack its own headers.
        compile_offline(Program.from_header("thread/load_store.cuh"), GPU_MODELS[0].arch)
    except (CompileError, OSError) as error:
        raise BackendUnavailableError(f"{toolchain.nvcc()} cannot compile: {error}") from None
    return f"{toolchain.nvcc_release()} at {toolchain.nvcc()}"


def _host_compiler() -> str:
    compiler = toolchain.host_compiler()
    try:
        return toolchain.version(compiler).partition("\n")[0] + f" at {compiler}"
    except CompileError as error:
        raise BackendUnavailableError(f"{compiler} does not run: {error}") from None


def _cache() -> str:
    try:
        require_room(cache_dir())
    except OSError as error:
        raise BackendUnavailableError(
            f"{cache_dir()}: {error.strerror}. Name another folder in WORKBENCH_CACHE_DIR"
        ) from None
    return f"{cache_dir()}, up to {limit_bytes() // 10**6:,} MB"


def _backend(name: str) -> str:
    open_backend(name)
    return "runs kernels on the " + ("GPU" if name == "cuda" else "CPU")
