"""Runs a function under ncu, in a process of its own, and reads the report."""

import io
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
import pandas as pd

from workbench.measure.sweeps.worker import POLL_SECONDS, Stopped, StoppedError
from workbench.runtime import BackendUnavailableError

_WHERE = (
    "It comes with the CUDA toolkit, from conda-forge as nsight-compute, and from "
    "https://developer.nvidia.com/nsight-compute"
)
NEEDS = f"counters need a GPU and Nsight Compute (ncu). {_WHERE}"
_CALL = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))()"
_NO_PERMISSION = (
    "this user may not read the GPU's counters (ERR_NVGPUCTRPERM). Run as root, in Docker with "
    "--cap-add=SYS_ADMIN; or put 'options nvidia NVreg_RestrictProfilingToAdminUsers=0' in a "
    "file in /etc/modprobe.d, and reboot. See https://developer.nvidia.com/ERR_NVGPUCTRPERM"
)


def find() -> str:
    """Raises BackendUnavailableError, which says how to get it."""
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda", "bin")
    if found := shutil.which("ncu") or shutil.which("ncu", path=toolkit):
        return found
    raise BackendUnavailableError(
        f"ncu was not found: install Nsight Compute, and put its folder on the PATH. {_WHERE}"
    )


def record(
    function: Callable[[], None],
    report: Path,
    options: Sequence[str],
    *,
    warm: bool,
    seconds: float,
    stopped: Stopped = lambda: False,
    variables: Mapping[str, str] | None = None,
) -> None:
    """Profiles what `function` launches between cuProfilerStart and cuProfilerStop.

    Raises BackendUnavailableError with the cause, or StoppedError.
    """
    with TemporaryDirectory() as folder:
        (call := Path(folder, "call")).write_bytes(cloudpickle.dumps(function))
        command = [
            find(),
            "--profile-from-start=off",
            "--target-processes=application-only",  # not the compilers that it may start
            "--clock-control=none",  # The clocks are those that the row was timed at.
            f"--cache-control={'none' if warm else 'all'}",
            f"--export={folder}/report",  # ncu would expand a % in the user's own path.
            *options,
            *(sys.executable, "-P", "-c", _CALL, str(call)),
        ]
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        _run(command, {**os.environ, "PYTHONPATH": path, **(variables or {})}, seconds, stopped)
        if not (written := Path(folder, "report.ncu-rep")).exists():
            raise BackendUnavailableError("ncu saw no kernel launched")
        shutil.move(written, report)


def read(report: Path) -> pd.DataFrame:
    """A row for each launch, in order, with its `Kernel Name` and a column for each metric."""
    options = "--csv", "--page=raw", "--print-units=base", "--print-kernel-base=function"
    # Another locale would group the digits.
    text = _run([find(), f"--import={report}", *options], {**os.environ, "LC_ALL": "C"})
    table = "\n".join(line for line in text.splitlines() if line.startswith('"'))
    return pd.read_csv(io.StringIO(table), skiprows=[1], thousands=",")  # Line 1 has the units.


def _run(
    command: Sequence[str],
    variables: Mapping[str, str],
    seconds: float = 600,
    stopped: Stopped = lambda: False,
) -> str:
    deadline, printed = time.monotonic() + seconds, None
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        env=variables,
        start_new_session=True,  # so that the process under ncu can be ended with it
    ) as process:
        try:
            while printed is None:
                if stopped():
                    raise StoppedError
                if time.monotonic() > deadline:
                    raise BackendUnavailableError(f"ncu did not finish within {seconds:g} s")
                with suppress(subprocess.TimeoutExpired):
                    printed = process.communicate(timeout=POLL_SECONDS)[0]
        finally:
            if printed is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if "ERR_NVGPUCTRPERM" in printed:
        raise BackendUnavailableError(_NO_PERMISSION)
    if process.returncode:
        said = [line for line in printed.splitlines() if not line.startswith("==PROF==")]
        ending = f"ncu ended with status {process.returncode}:"
        raise BackendUnavailableError("\n".join([ending, *said[-10:]]))
    return printed
