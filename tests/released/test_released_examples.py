"""The code that 0.1.0's pages and notebooks showed still runs, as on a machine with no GPU."""

import ast
import shutil
from pathlib import Path

import numpy as np
import pytest
from example_runner import EXAMPLE, ROOT, run_examples, shorten

import workbench as wb

HERE = Path(__file__).parent
NOTEBOOKS = sorted(HERE.glob("examples/[0-9]*.txt"))
PAGES = sorted(HERE.glob("examples/[a-z]*.txt"))


@pytest.fixture(autouse=True)
def _users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORKBENCH_BACKEND", "emulator")
    monkeypatch.setenv("WORKBENCH_TUNED_DIR", str(tmp_path / "tuned"))
    shutil.copy(HERE / "files/transpose.cu", tmp_path)
    for name in "out.csv", "old.csv", "new.csv":
        shutil.copy(HERE / "files/downsweep.csv", name)
    Path("data").mkdir()
    shutil.copy(ROOT / "data/flights.npz", "data")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_a_pages_examples_run(page, monkeypatch, rng):
    shorten(monkeypatch)
    keys = rng.integers(0, 2**32, 100_000, dtype=np.uint32)
    names = {"np": np, "wb": wb, "keys": keys, "table": wb.read_csv("out.csv")}
    run_examples(EXAMPLE.findall(page.read_text()), names, has_gpu=False)


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebooks_cells_run_and_have_something_to_show(notebook):
    names, shown = {}, []
    for _, cell in EXAMPLE.findall(notebook.read_text()):
        *statements, last = ast.parse(cell).body
        exec(ast.unparse(ast.Module(statements, [])), names)
        result = eval(ast.unparse(last), names)
        shown.append(result._repr_html_() if hasattr(result, "_repr_html_") else "")
    page = "".join(shown)
    assert "<table" in page
    apologies = ("not recorded", "nothing to chart", "no trace", 'wb-problem"')
    assert [apology for apology in apologies if apology in page] == []
