"""The family's suite: its grid, and its calls beside PyTorch's at small sizes."""

import dataclasses

import numpy as np
import pytest

from workbench.bench import family
from workbench.bench.summary import summary
from workbench.cub.family import has_topk
from workbench.hardware import gpu_model
from workbench.subjects import Input, WrongAnswerError
from workbench.tables import read_csv, to_csv, to_table


def shrunk(each, **changes):
    options = dict(each.workload.options) | changes
    if "row_length" in options:
        options["row_length"] = 600 if options["row_length"] == each.workload.size else 60
    if "k" in options:
        options["k"] = 7
    options = tuple(options.items())
    workload = dataclasses.replace(each.workload, size=600, options=options)
    return dataclasses.replace(each, workload=workload)


@pytest.fixture
def grid(monkeypatch):
    monkeypatch.setattr(family, "_SIZE", 600)
    return list(family.grid())


def test_each_call_agrees_with_its_peer(backend, grid):
    pytest.importorskip("torch")
    for each in grid:
        each = shrunk(each, **{} if backend.name == "cuda" else {"caller": "torch"})
        with backend.queue() as queue:
            each.primitive.trial(queue, each.policy(), Input(queue, each.workload)).verify()


def test_a_wrong_call_is_caught(backend, grid, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("workbench.topk", lambda keys, k, **_: keys.topk(k, largest=False))
    each = shrunk(grid[0])
    with backend.queue() as queue, pytest.raises(WrongAnswerError):
        each.primitive.trial(queue, each.policy(), Input(queue, each.workload)).verify()


def test_every_case_has_a_plan_and_a_line_of_its_own(grid, tmp_path):
    assert all(each.build(gpu_model("h100")).kernel for each in grid)
    figures = {"suite": "family", "gpu": "GPU", "status": "ok", "speedup_over_peer": np.pi}
    to_csv(to_table(each.cells | figures for each in grid), tmp_path / "family.csv")
    lines = [
        line for line in summary(read_csv(tmp_path / "family.csv")).split("\n") if "3.14" in line
    ]
    assert len(set(lines)) == len(grid) == 25 + 3 * has_topk()
