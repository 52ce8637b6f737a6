import pytest
from scripted import ScriptedRunner

from workbench.operations import saved
from workbench.tuning import search


@pytest.fixture(autouse=True)
def tuned_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_TUNED_DIR", str(tmp_path))
    saved.clear()
    yield tmp_path
    saved.clear()


@pytest.fixture
def timed_by(monkeypatch):
    """Makes `tune` take its times from a function of the policy, and returns what it measures."""

    def timed_by(time_of, most=150):
        def cells(policy, before):
            time = time_of(policy)
            return time if isinstance(time, dict) else {"time_ms": time, "items_per_s": 1 / time}

        runner = ScriptedRunner(cells, most)
        monkeypatch.setattr(search, "Runner", lambda *_: runner)
        return runner.measured

    return timed_by
