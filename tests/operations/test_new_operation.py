"""A copy of the package gains an operation by its kernel, its description and one line."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import workbench as wb

TOY = Path(__file__).with_name("toy")
PUBLIC_FUNCTION = """
import numpy as np, pytest, workbench as wb
from workbench.cli import main
from workbench.operations.add import Add, AddPolicy
from workbench.operations.call import call

def add(left, right, *, out=None, backend=None, **options):
    return call(Add, [left, right], [out], None, backend, None, options)[0]

left, right = np.arange(600, dtype=np.uint32).reshape(2, 300)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    root = tmp_path_factory.mktemp("package")
    shutil.copytree(Path(wb.__file__).parent, root / "workbench")
    shutil.copytree(wb.include_dir(), root / "cuda_src")
    shutil.copy(TOY / "add.cuh", root / "cuda_src/device")
    shutil.copy(TOY / "add.py", root / "workbench/operations")
    with (root / "workbench/operations/__init__.py").open("a") as file:
        file.write("from workbench.operations.add import Add; OPERATIONS += (Add,)\n")

    def run(script):
        settings = {"WORKBENCH_BACKEND": "emulator", "WORKBENCH_TUNED_DIR": str(root / "tuned")}
        done = subprocess.run(
            [sys.executable, "-c", PUBLIC_FUNCTION + script],
            cwd=root,
            env=os.environ | settings | {"PYTHONPATH": str(root)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_it_can_be_called(run):
    run("""
for backend in "numpy", "emulator":
    assert (add(left[::-1], right, offset=5, backend=backend) == 604).all()
with pytest.raises(ValueError, match="out overlaps right"):
    add(left, right, out=right)
assert add(left, right, out=left) is left and left[:2].tolist() == [300, 302]
""")


def test_it_can_be_swept_and_explored_and_its_rows_saved(run):
    printed = run("""
table = wb.sweep("add", keys=left, values=right, offset=[0, 1], unroll=2, cub=True)
assert table.status.tolist() == ["ok", "ok"], table.detail.tolist()
assert set(table.cub_detail) == {"add has no counterpart in CUB"}
wb.to_csv(table, "add.csv")
assert wb.read_csv("add.csv").equals(table)
policy = wb.policy_from_row(wb.read_csv("add.csv").iloc[1])
assert policy == AddPolicy(block_threads=64, items_per_thread=2, unroll=2)
assert main(["compare", "add.csv", "add.csv"]) == 0
assert main(["sweep", "add", "--vary", "offset", "--size", "300"]) == 0
explorer = wb.explore("add", size=300, block_threads=64, offset=[0, 1]).wait()
explorer._follow_controls()
assert explorer.wait().table.status.tolist() == ["ok", "ok"]
""")
    assert "2 untimed" in printed


def test_it_can_be_tuned_and_calls_then_run_the_winner(run):
    printed = run("""
from unittest.mock import MagicMock
from workbench.operations.add import AddJob
from workbench.runtime import open_backend
from workbench.tuning import search

def rows(grid, options, stop=None):
    for each in grid:
        time = 1 if each.policy() == AddPolicy(block_threads=128, items_per_thread=2) else 2
        yield {"status": "ok", "noise": 0, "time_ms": time, "gpu": "emulator"}

search.Runner = MagicMock()
search.Runner().rows, search.Runner().target.model = rows, open_backend("emulator").model
wb.tune("add", keys=left, block_threads=[64, 128], save=True)
AddJob.enqueue = lambda job, *_: print(job.policy.block_threads)
add(left, right), add(left, right, offset=1)
main(["tune", "--list"])
""")
    assert printed.split()[:2] == ["128", "64"]
    assert "AddPolicy(block_threads=128, items_per_thread=2, unroll=1)" in printed
