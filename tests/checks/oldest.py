"""Runs a few tests in a new environment that has each dependency at exactly its lower bound."""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from workbench.runtime import toolchain

ROOT = Path(__file__).parents[2]
TESTS = [
    "tests/explorer/render/test_explorer_figures.py",
    "tests/explorer/widgets/test_explorer_on_colab.py",
    "tests/explorer/widgets/test_explorer_widget.py",
    "tests/measure/sweeps/test_cluster.py",
    "tests/tables/test_tables.py",
    "tests/released",
    "tests/operations/sort/test_sort_cases.py",
]


def main():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    # PyCUDA builds only on a machine with a driver.
    wanted = project["dependencies"] + extras["dask"] + extras["gpu"] * (sys.platform == "linux")
    wanted += [each for each in extras["test"] if each.startswith(("pytest", "psutil"))]
    pins = [each.replace(">=", "==") for each in wanted if not each.startswith("pycuda")]
    with tempfile.TemporaryDirectory() as folder:
        python = Path(folder, "bin", "python")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", *pins], check=True)
        # The nvcc that the other tests use may be in their environment alone.
        path = os.pathsep.join([os.environ["PATH"], str(Path(toolchain.nvcc()).parent)])
        command = [python, "-m", "pytest", "-q", "-nlogical", "-mnot gpu", *(sys.argv[1:] or TESTS)]
        return subprocess.run(command, cwd=ROOT, env=os.environ | {"PATH": path}).returncode


if __name__ == "__main__":
    sys.exit(main())
