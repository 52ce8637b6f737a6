"""Opens the notebooks in JupyterLab, on loopback and with its token."""

import argparse
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import workbench
from workbench.paths import NOTEBOOKS, real_path

_FIRST_NOTEBOOK = "01_tour.ipynb"
# Turns off the news pop-up, and saves widgets with their notebook.
_CONFIG = Path(__file__).resolve().with_name("jupyter")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # An upgrade replaces what is inside the package, so nobody should edit notebooks there.
    installed = NOTEBOOKS.is_relative_to(Path(workbench.__file__).resolve().parent)
    parser.add_argument(
        "--dir",
        type=Path,
        default=Path("workbench-notebooks") if installed else NOTEBOOKS,
        metavar="FOLDER",
        help="where to work; the notebooks that it lacks are copied in (default: %(default)s)",
    )
    parser.add_argument("--port", type=int, default=8888, help="the first port to try")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument("options", nargs="*", metavar="-- OPTION", help="passed on to JupyterLab")


def run(args: argparse.Namespace) -> int:
    if args.port not in range(2**16):
        raise ValueError(f"--port must be from 0 to 65,535, not {args.port}")
    if not find_spec("jupyterlab"):  # An older Jupyter Notebook was here before us.
        raise FileNotFoundError("JupyterLab is not installed: run `pip install jupyterlab`")
    folder = real_path(args.dir)
    _copy_missing_notebooks(folder)
    print(f"The notebooks are in {folder}", flush=True)
    os.chdir(folder)
    command = [
        *(sys.executable, "-P", "-m", "jupyterlab"),
        *("--ip=127.0.0.1", f"--port={args.port}", "--ServerApp.root_dir=."),
        "--allow-root",  # as in most containers
        f"--LabApp.default_url=/lab/tree/{_FIRST_NOTEBOOK}",
        *(["--no-browser"] if args.no_browser else []),
        *args.options,
    ]
    config_path = os.pathsep.join(filter(None, [os.getenv("JUPYTER_CONFIG_PATH"), str(_CONFIG)]))
    os.execve(sys.executable, command, os.environ | {"JUPYTER_CONFIG_PATH": config_path})


def _copy_missing_notebooks(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder: name one with --dir")
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in NOTEBOOKS.glob("[!.]*"):  # and the kernels that they read
        if notebook.is_file() and not os.path.lexists(folder / notebook.name):
            shutil.copyfile(notebook, folder / notebook.name)
