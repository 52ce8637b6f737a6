import dataclasses
import re
import threading
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from workbench.cli import main
from workbench.hardware import gpu_model
from workbench.paths import DATA
from workbench.runtime import open_backend, open_cuda
from workbench.sort import tuned
from workbench.sort.job import SortProblem
from workbench.subjects import Workload
from workbench.subjects.sort import UntunedSort
from workbench.tuning.search import Outcome, Search
from workbench.tuning.space import is_promising

H100 = gpu_model("h100")
WORKLOAD = Workload(np.dtype("uint32"), 2**22)
DEFAULT = UntunedSort(H100, 132).policy_for(WORKLOAD)
WINNER = wb.DownsweepPolicy(block_threads=64, items_per_thread=6, radix_bits=4)


@pytest.fixture(autouse=True)
def tuned_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_TUNED_DIR", str(tmp_path))
    tuned.clear()
    yield tmp_path
    tuned.clear()


class ScriptedRunner:
    """Gives `cells(policy, times measured before)` as rows; the default's policy is None."""

    target = SimpleNamespace(model=H100, sm_count=132, gpu="Test GPU")

    def __init__(self, cells):
        self.cells = cells
        self.measured = Counter()

    def rows(self, grid, options, stop=None):
        for each in grid:
            policy = None if isinstance(each.primitive, UntunedSort) else each.policy()
            yield {"status": "ok", "noise": 0.002} | self.cells(policy, self.measured[policy])
            self.measured[policy] += 1
            if stop and len(self.measured) > 150:
                stop.set()


def search(cells):
    return Search(ScriptedRunner(cells), WORKLOAD, lambda best: None).run(threading.Event())


def test_the_search_walks_to_a_distant_optimum():
    def cells(policy, before):
        policy = policy or DEFAULT
        distance = abs(policy.block_threads - 256) / 64 + abs(policy.items_per_thread - 47)
        return {"time_ms": 1 + distance / 10 + 9 * isinstance(policy, wb.DownsweepPolicy)}

    outcome = search(cells)
    assert (outcome.policy.block_threads, outcome.policy.items_per_thread) == (256, 47)
    assert outcome.beats_default
    assert outcome.time_ms == 1 < outcome.default_time_ms


@pytest.mark.parametrize(
    "challenger",
    [
        lambda before: {"time_ms": 1.0 if before else 0.5},  # lucky once
        lambda before: {"time_ms": 1.1 if before == 2 else 0.5},  # not every time
        lambda before: {"time_ms": 0.95, "noise": 0.1},
        lambda before: {"time_ms": 0.995},
        lambda before: {"status": "wrong_answer"} if before else {"time_ms": 0.5},
    ],
)
def test_noise_never_wins(challenger):
    outcome = search(
        lambda policy, before: {"time_ms": 1.0} if policy in (None, DEFAULT) else challenger(before)
    )
    assert (outcome.policy, outcome.beats_default) == (DEFAULT, False)


def test_policies_are_pruned_by_validity_and_occupancy():
    assert is_promising(DEFAULT, WORKLOAD, H100)
    assert not is_promising(wb.SortPolicy(strategy="BLOCK"), WORKLOAD, H100)
    assert not is_promising(wb.SortPolicy(block_threads=1024, items_per_thread=60), WORKLOAD, H100)
    starving = wb.SortPolicy(block_threads=128, items_per_thread=100)
    assert is_promising(starving, WORKLOAD, H100)
    assert not is_promising(starving, WORKLOAD, gpu_model("t4"))


def save_winner(backend, policy=WINNER, beats_default=True):
    Outcome(policy, 1.0, 2.0, beats_default, 9, 0, tuned.gpu_name(backend), "int16", 1000).save()


def test_a_saved_winner_is_for_its_type_and_size_class_alone(backend):
    save_winner(backend)
    problem = SortProblem(np.dtype("int16"), 1000)
    for change in ({}, {"length": 513}, {"length": 1024}, {"descending": True}):
        assert tuned.tuned_policy(backend, problem._replace(**change)) == WINNER
    others = [{"length": 512}, {"length": 1025}, {"dtype": np.dtype("uint16")}, {"rows": 2}]
    for change in [*others, {"value_bytes": 4}, {"index_bytes": 8}, {"bits": (0, 3)}]:
        assert tuned.tuned_policy(backend, problem._replace(**change)) is None

    save_winner(backend, wb.SortPolicy(strategy="BLOCK", block_threads=32, items_per_thread=30))
    assert tuned.tuned_policy(backend, problem._replace(length=960)) is not None
    assert tuned.tuned_policy(backend, problem) is None
    save_winner(backend, beats_default=False)
    assert tuned.saved() == []


def launched_by_sort(backend, keys, monkeypatch):
    with backend.queue() as queue:
        kind = type(queue)
    programs, launch = set(), kind.launch

    def logged(queue, kernel, *arguments):
        programs.add(kernel.program.source)
        launch(queue, kernel, *arguments)

    monkeypatch.setattr(kind, "launch", logged)
    np.testing.assert_array_equal(wb.sort(keys, backend=backend.name), np.sort(keys))
    return "".join(programs)


def test_sort_runs_the_saved_winner(backend, rng, monkeypatch):
    save_winner(backend)
    keys = rng.integers(-999, 999, 1000).astype(np.int16)
    assert WINNER.to_cpp() in launched_by_sort(backend, keys, monkeypatch)


@pytest.mark.parametrize("changed", ["compiler", "library_hash", "gpu"])
def test_a_winner_from_another_compiler_library_or_gpu_is_not_used(backend, changed):
    entry = tuned.Tuned.now(tuned.gpu_name(backend), "int16", 10, WINNER, 2.0)
    tuned.save(dataclasses.replace(entry, **{changed: "another"}))
    assert tuned.tuned_policy(backend, SortProblem(np.dtype("int16"), 1000)) is None


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: "",
        lambda text: text[:-30],
        lambda text: "[1]",
        lambda text: "\udcff" + text,
        lambda text: text.replace('"radix_bits": 4', '"radix_bits": "4; int x"'),
        lambda text: text.replace('"size_class": 10', '"size_class": "10"'),
        lambda text: text.replace('"size_class": 10', '"size_class": 10000000000'),
        lambda text: text.replace("DownsweepPolicy", "ScanPolicy"),
        lambda text: re.sub(r'"library_hash": "\w+",', "", text),
    ],
)
def test_a_damaged_file_is_ignored_with_advice_until_it_is_replaced(tuned_dir, spoil):
    backend, problem = open_backend("emulator"), SortProblem(np.dtype("int16"), 1000)
    save_winner(backend)
    (path,) = tuned_dir.glob("*.json")
    path.write_text(spoil(path.read_text()), errors="surrogateescape")
    with pytest.warns(UserWarning, match=f"{path.name} cannot be read.*tune again, or delete"):
        assert (tuned.tuned_policy(backend, problem), tuned.saved()) == (None, [])
    save_winner(backend)
    assert tuned.tuned_policy(backend, problem) == WINNER


def test_the_folder_may_be_named_from_home(backend, tuned_dir, monkeypatch):
    monkeypatch.setenv("HOME", str(tuned_dir))
    monkeypatch.setenv("WORKBENCH_TUNED_DIR", "~/mine")
    save_winner(backend)
    assert list((tuned_dir / "mine").rglob("*.json"))


def test_a_folder_that_cannot_be_saved_in_is_refused_before_the_search(tuned_dir, monkeypatch):
    (tuned_dir / "file").touch()
    monkeypatch.setenv("WORKBENCH_TUNED_DIR", str(tuned_dir / "file" / "below"))
    with pytest.raises(OSError, match="name another folder in WORKBENCH_TUNED_DIR"):
        wb.tune([2, 1], save=True)


def test_winners_are_listed_and_cleared(backend, capsys):
    save_winner(backend)
    assert main(["tune", "--list"]) == 0
    printed = capsys.readouterr().out
    assert "513 to 1,024" in printed
    assert eval(printed[printed.index("wb.") :]) == WINNER
    assert main(["tune", "--clear"]) == main(["tune", "--list"]) == 0
    assert capsys.readouterr().out == "Saved policies cleared: 1.\nNo policy is saved.\n"


@pytest.mark.parametrize(
    ("keys", "seconds", "message"),
    [([1], 0, "above 0"), ([1], np.inf, "finite"), ([[1]], 5, "one row"), ([1j], 5, "complex")],
)
def test_bad_requests_name_their_cause(keys, seconds, message):
    with pytest.raises(ValueError, match=message):
        wb.tune(keys, seconds)


@pytest.mark.gpu
def test_tuning_on_real_keys_gives_the_policy_that_sort_then_runs(monkeypatch):
    keys = np.load(DATA / "flights.npz")["departure_delay"]
    policy = wb.tune(keys, seconds=15, save=True)
    assert policy.to_cpp() in launched_by_sort(open_cuda(), keys, monkeypatch)
