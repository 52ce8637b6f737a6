"""The small calls' suite, and the first calls from an empty cache."""

import numpy as np
import pytest

from workbench.bench import small
from workbench.bench.costs import cold_calls
from workbench.bench.summary import speedups
from workbench.hardware import gpu_model
from workbench.subjects import Input, WrongAnswerError
from workbench.tables import read_csv, to_csv, to_table


def smallest(backend):
    callers = ["torch", "cupy"] if backend.name == "cuda" else ["torch"]
    for name in callers:
        pytest.importorskip(name)
    return [each for each in small.grid(callers) if each.workload.size == 2**8]


def verify(backend, each):
    with backend.queue() as queue:
        each.primitive.trial(queue, each.policy(), Input(queue, each.workload)).verify()


def test_each_call_agrees_with_its_peer(backend):
    for each in smallest(backend):
        assert np.unique(each.workload.recipe()).size > 50
        verify(backend, each)


def test_a_wrong_call_is_caught(backend, monkeypatch):
    monkeypatch.setattr("workbench.sort.argsort", lambda keys, **_: keys.argsort(descending=True))
    with pytest.raises(WrongAnswerError):
        verify(backend, smallest(backend)[0])


def test_every_case_has_a_plan_and_a_cell_of_its_own(tmp_path):
    grid = list(small.grid(["torch", "cupy"]))
    assert all(each.build(gpu_model("h100")).kernel for each in grid)
    figures = {"suite": "small", "gpu": "GPU", "status": "ok", "speedup_over_peer": 2}
    to_csv(to_table(each.cells | figures for each in grid), tmp_path / "small.csv")
    cells = speedups(read_csv(tmp_path / "small.csv"))
    assert cells.groupby(["peer", "operation", "input"])["size"].nunique().to_dict() == {
        ("cupy", "float32_keys", "scores"): 13,
        ("cupy", "int32_keys", "ids"): 13,
        ("torch", "bfloat16_argsort", "scores"): 13,
        ("torch", "float32_argsort", "scores"): 13,
        ("torch", "int32_argsort", "ids"): 13,
    }


def test_first_calls_leave_the_users_cache_alone(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CACHE_DIR", str(tmp_path))
    assert np.shape(cold_calls([10, 11, 12], backend.name)) == (3, 2)
    assert not list(tmp_path.iterdir())
