"""Finds a `Kernel` in a Python file."""

import runpy
import sys
import traceback
from pathlib import Path

from workbench.subjects.user_kernel.kernel import Kernel


def load_kernel(path: Path, name: str = "") -> Kernel:
    """Runs the file, as an import would. With no `name`, it must define just one Kernel."""
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    # It stays there, since a worker imports the modules that the file's functions use.
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        variables = runpy.run_path(str(path))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        raise ValueError(f"{path}{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
    kernels = {key: value for key, value in variables.items() if isinstance(value, Kernel)}
    if name in kernels or (not name and len(kernels) == 1):
        return kernels[name or next(iter(kernels))]
    if not kernels:
        raise ValueError(f"{path} defines no wb.Kernel at its top level")
    problem = f"no wb.Kernel named {name!r}" if name else "several kernels"
    choices = ", ".join(f"{path}:{each}" for each in kernels)
    raise ValueError(f"{path} has {problem}: choose {choices}")
