"""The user's own kernel is tuned, launched, saved and found again."""

import json
import time
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.cli import main
from workbench.operations import saved
from workbench.runtime import open_backend
from workbench.subjects.user_kernel import kernel as kernel_module

SOURCE = """
__global__ void stamp(T* out, int n) {
  const int i = blockIdx.x * THREADS + threadIdx.x;
  if (i < n) out[i] = i + (blockDim.x == THREADS && PAD < 2 ? 0 : 1);
}
"""


def stamp(source=SOURCE, **more):
    return wb.Kernel(
        source,
        "stamp",
        reference=lambda n: np.arange(n),
        parameters={"THREADS": 32, "PAD": 0, "T": "int"},
        arguments=lambda c: [wb.Out(c.n, c.T), c.n],
        grid=lambda c: -(-c.n // c.THREADS),
        block=lambda c: c.THREADS,
        **{"problem": {"n": 100}, "where": lambda c: c.THREADS != 96} | more,
    )


STAMP = stamp()


def near(threads):
    return lambda policy: 1 + abs(policy.THREADS - threads) / 100 + policy.PAD


@pytest.fixture
def _on_the_emulator(monkeypatch):
    monkeypatch.setattr(kernel_module, "open_cuda", lambda device: open_backend("emulator"))


def test_the_winner_is_among_the_values_that_where_admits_and_launches(timed_by):
    measured = timed_by(near(100))
    best = wb.tune(STAMP, THREADS=[64, 96, 128], n=300)
    assert best.parameters == {"THREADS": 128, "PAD": 0, "T": "int"}
    assert sorted(policy.THREADS for policy in measured) == sorted(best.table.THREADS) == [64, 128]
    assert (best.time_ms, best.row["n"]) == (1.28, 300)
    best(out := np.zeros(300, np.int32), 300, backend="emulator")
    np.testing.assert_array_equal(out, np.arange(300))


def test_a_space_too_large_for_a_sweep_is_searched_for_so_many_tries(timed_by):
    measured = timed_by(lambda policy: near(700)(policy) - 0.99 * policy.PAD)
    axes = {"THREADS": range(1, 1025), "PAD": range(1000)}
    with pytest.raises(ValueError, match="a sweep takes at most"):
        wb.sweep(STAMP, **axes)
    assert wb.tune(STAMP, tries=70, **axes).time_ms < 1.2
    assert len(measured) == 70


def test_one_row_is_made_however_short_the_time(timed_by):
    measured = timed_by(lambda policy: time.sleep(0.01) or 1)
    assert wb.tune(STAMP, 1e-6, THREADS=range(1, 90)).parameters["THREADS"] == 32
    assert len(measured) == 1


def test_a_failure_never_wins_and_if_all_fail_the_first_is_told(timed_by):
    wrong = {"status": "wrong_answer", "detail": "item 0 is 1, not 0"}
    timed_by(lambda policy: wrong if policy.PAD else 5)
    assert wb.tune(STAMP, PAD=[0, 2, 3]).parameters["PAD"] == 0
    with pytest.raises(wb.PolicyError, match=r"works, of 2 tried.*wrong_answer: item 0 is 1"):
        wb.tune(STAMP, PAD=[2, 3])
    with pytest.raises(wb.PolicyError, match="can be tried: where leaves out THREADS=96"):
        wb.tune(STAMP, THREADS=96)


@pytest.mark.usefixtures("_on_the_emulator")
def test_a_winner_is_saved_for_its_gpu_source_and_problem(timed_by, tuned_dir):
    for n, threads in (200, 64), (300, 64), (300, 128):
        timed_by(near(threads))
        wb.tune(STAMP, THREADS=[64, 128], n=n, save=True)
    assert [stamp().tuned(n=n).parameters["THREADS"] for n in (200, np.int64(300))] == [64, 128]
    stamp().tuned(n=200)(out := np.zeros(200, np.int32), 200, backend="emulator")
    np.testing.assert_array_equal(out, np.arange(200))
    with pytest.raises(LookupError, match=r"not tuned for n=100 .*it is for n=[23]00; n=[23]00"):
        STAMP.tuned()
    with pytest.raises(LookupError, match="source or parameters have changed"):
        stamp(SOURCE + "// edited").tuned(n=200)
    for path in tuned_dir.glob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"gpu": "T4"}))
    with pytest.raises(LookupError, match="it is on the T4"):
        STAMP.tuned(n=200)


@pytest.mark.usefixtures("_on_the_emulator")
def test_a_parameter_that_is_held_has_a_winner_for_each_value(timed_by):
    for threads, held in (64, {}), (128, {"T": np.float32}):
        timed_by(near(threads))
        wb.tune(STAMP, THREADS=[64, 128], save=True, **held)
    found = [STAMP.tuned(), STAMP.tuned(T="int"), STAMP.tuned(T="float")]
    assert [each.parameters["THREADS"] for each in found] == [64, 64, 128]
    with pytest.raises(LookupError, match="n=100, T=double"):
        STAMP.tuned(T="double")


@pytest.mark.usefixtures("_on_the_emulator")
@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:-9],
        lambda text: "[1]",
        lambda text: '{"row":' * 100_000,
        lambda text: text.replace('"problem": {', f'"problem": {{"m": {"[" * 900}{"]" * 900},'),
        lambda text: text.replace('"time_ms"', '"time"'),
        lambda text: json.dumps(json.loads(text) | {"problem": 7}),
        lambda text: text.replace('"int"', '"int; int x"'),
        lambda text: text.replace('"THREADS": 64', '"THREADS": [64]'),
    ],
)
def test_a_damaged_file_is_named_and_tuning_again_replaces_it(timed_by, tuned_dir, spoil):
    timed_by(near(64))
    wb.tune(STAMP, THREADS=[32, 64], save=True)
    (path,) = tuned_dir.glob("*.json")
    path.write_text(spoil(path.read_text()))
    with pytest.warns(UserWarning, match=f"{path.name} cannot be read"), pytest.raises(LookupError):
        STAMP.tuned()
    wb.tune(STAMP, THREADS=[32, 64], save=True)
    assert STAMP.tuned().parameters["THREADS"] == 64


@pytest.mark.usefixtures("_on_the_emulator")
def test_a_kernel_in_the_short_form_has_its_tile_searched(timed_by):
    source = Path(__file__).parents[1] / "unruly.cu"
    kernel = wb.Kernel(source, "unruly", lambda items: 2 * items, parameters={"mode": 0})
    timed_by(lambda policy: 1 + abs(policy.block_threads - 512) + policy.items_per_thread, 60)
    best = wb.tune(kernel, size=4096, save=True)
    assert best.parameters == {"block_threads": 512, "items_per_thread": 1, "mode": 0}
    assert kernel.tuned(size=4096).parameters == best.parameters


def test_the_command_line_tunes_lists_and_clears(timed_by, tmp_path, capsys):
    timed_by(near(128))
    options = f"--vary THREADS=64,128 --set n=500 --save --csv {tmp_path / 'tried.csv'}"
    assert main(["tune", f"{__file__}:STAMP", *options.split()]) == 0
    assert "takes 1 ms.\nTHREADS=128, PAD=0, T=int\n" in capsys.readouterr().out
    assert "1.64" in (tmp_path / "tried.csv").read_text()
    assert main(["tune", "--list"]) == 0
    assert "n=500" in capsys.readouterr().out
    assert saved.clear() == 1


@pytest.mark.parametrize(
    ("kernel", "arguments", "message"),
    [
        (STAMP, {}, "list the values to try for some of stamp's parameters: THREADS, PAD, T"),
        (STAMP, {"PAD": [0, 1], "n": [1, 2]}, "one value for each axis"),
        (STAMP, {"TILE": [1, 2]}, "stamp has no axis TILE"),
        (STAMP, {"PAD": []}, "PAD has no values"),
        (STAMP, {"PAD": [0, 0.5]}, "PAD must be a whole number"),
        (STAMP, {"PAD": range(10**12)}, "more than 100,000 values"),
        (STAMP, {"PAD": [0, 1], "tries": 0}, "tries must be a whole number above 0"),
        (STAMP, {"PAD": [0, 1], "cub": True}, "stamp has no counterpart in CUB"),
        (stamp(problem={"n": 1, "tries": 2}), {"PAD": [0, 1]}, "tries has the name of an option"),
    ],
)
def test_a_bad_request_is_named(kernel, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wb.tune(kernel, **arguments)


@pytest.mark.gpu
def test_the_winner_runs_on_the_callers_array_and_stream():
    cupy = pytest.importorskip("cupy")
    best = wb.tune(STAMP, THREADS=[1, 256], PAD=[0, 2], n=2**20, save=True)
    assert best.parameters == STAMP.tuned(n=2**20).parameters
    assert (best.parameters["THREADS"], best.parameters["PAD"]) == (256, 0)
    assert sorted(best.table.status) == ["ok", "ok", "wrong_answer", "wrong_answer"]
    out, stream = cupy.zeros(2**20, np.int32), cupy.cuda.Stream(non_blocking=True)
    STAMP.tuned(n=2**20)(out, 2**20, stream=stream)
    np.testing.assert_array_equal(out.get(stream), np.arange(2**20))
