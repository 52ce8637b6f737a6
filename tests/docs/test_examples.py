"""Runs the Python and shell examples of the README and the manual. See docs/checks.md."""

import re
import shutil

import numpy as np
import pytest
from example_runner import EXAMPLE, ROOT, run_examples, shorten

import workbench as wb
from workbench.operations import saved

PAGES = {
    page.name: examples
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if page.name != "headers.md"  # tests/cuda_src/test_headers.py runs its kernel and its script
    if page.name != "recipes.md"
    if (examples := EXAMPLE.findall(page.read_text()))
}


@pytest.fixture
def names(tmp_path, monkeypatch, rng):
    """What an example may take for granted, in a folder of its page's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORKBENCH_TUNED_DIR", str(tmp_path / "tuned"))
    for folder in "data", "examples":
        shutil.copytree(ROOT / folder, folder)
    for name in "out.csv", "old.csv", "new.csv":
        shutil.copy("data/h100_downsweep.csv", name)
    keys = rng.integers(0, 2**32, 100_000, dtype=np.uint32)
    yield {"np": np, "wb": wb, "keys": keys, "table": wb.read_csv("out.csv")}
    saved.clear()


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_of_a_page_run_in_order(page, backend, names, monkeypatch):
    has_gpu = backend.name == "cuda"
    if not has_gpu:
        monkeypatch.setenv("WORKBENCH_BACKEND", "emulator")
    shorten(monkeypatch)
    run_examples(PAGES[page], names, has_gpu)


def test_the_recipes_agree_with_pytorch(torch, capsys, monkeypatch):
    """They choose their own device, and each checks its result."""
    monkeypatch.setenv("WORKBENCH_BACKEND", "numpy")  # for tensors on the CPU
    blocks = [text for _, text in EXAMPLE.findall((ROOT / "docs/recipes.md").read_text())]
    try:
        exec("".join(blocks), {})
    finally:
        torch.set_default_device(None)
    assert capsys.readouterr().out.count("PyTorch takes") == 4


@pytest.mark.parametrize("page", [ROOT / "README.md", *ROOT.glob("d*/*.md")], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", EXAMPLE.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
