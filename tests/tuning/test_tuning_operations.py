"""Each operation is tuned under its own name, and its winner reaches the calls that it is for."""

import numpy as np
import pytest

import workbench as wb
from workbench.cli import main
from workbench.operations import call

KEYS = np.arange(300, dtype=np.uint32)[::-1]


@pytest.fixture(autouse=True)
def _second_policy_wins(timed_by):
    """The first that is tried is the default's tile."""
    measured = timed_by(
        lambda policy: 1 if [*dict.fromkeys([*measured, policy])][1:2] == [policy] else 2, 4
    )


@pytest.fixture
def policy_of(monkeypatch):
    """The policy that a call would run, or None for its default."""

    class PlannedError(Exception):
        pass

    def stop(backend, operation, policy):
        raise PlannedError(policy)

    def policy_of(function, *arrays, **options):
        with pytest.raises(PlannedError) as planned:
            function(*arrays, backend="emulator", **options)
        return planned.value.args[0]

    monkeypatch.setattr(call, "loaded_job", stop)
    return policy_of


@pytest.mark.parametrize(
    "tune",
    [
        lambda: wb.tune(KEYS, 5, True),
        lambda: wb.tune(keys=KEYS, save=True),
        lambda: wb.tune("sort", keys=list(KEYS), save=True),
        lambda: wb.tune(size=300, save=True),
    ],
)
def test_ways_to_tune_the_sort(tune, policy_of):
    winner = tune()
    assert winner.strategy is wb.SortStrategy.AUTO
    assert policy_of(wb.sort, KEYS) == winner != wb.SortPolicy(strategy="AUTO")
    assert policy_of(wb.argsort, KEYS) is None


@pytest.mark.parametrize(
    ("name", "axes", "same", "other"),
    [
        ("argsort", {}, {}, {"dtype": np.int32}),
        ("argsort", {"index_dtype": "int32"}, {"dtype": np.int32}, {}),
        ("inclusive_scan", {"op": "max"}, {"op": "max"}, {"op": "min"}),
        ("exclusive_scan", {}, {"initial": 7}, {"dtype": np.uint32}),
        ("exclusive_scan", {"result_dtype": "f4"}, {"dtype": np.float32}, {}),
    ],
)
def test_a_winner_is_for_the_options_that_it_was_tuned_with(name, axes, same, other, policy_of):
    winner = wb.tune(name, keys=KEYS, save=True, **axes)
    assert policy_of(getattr(wb, name), KEYS, **same) == winner
    assert policy_of(getattr(wb, name), KEYS, **other) is None


@pytest.mark.parametrize("dtype", ["f4", ">i2", "M8[ns]", "S3", "U3", "3f4", "u1,f8"])
def test_a_winner_is_for_the_values_that_it_was_tuned_on(dtype, policy_of):
    values = np.zeros(KEYS.size, dtype)
    winner = wb.tune("sort_pairs", keys=KEYS, values=values, save=True)
    assert policy_of(wb.sort_pairs, KEYS, values) == winner
    assert policy_of(wb.sort_pairs, KEYS, np.zeros(KEYS.size, np.uint8)) is None


def test_the_command_line_tunes_an_operation(tmp_path, policy_of, capsys):
    np.save(tmp_path / "keys.npy", KEYS)
    options = ["--operation", "inclusive_scan", "--set", "op=max", "--save"]
    assert main(["tune", "--keys", str(tmp_path / "keys.npy"), *options]) == 0
    printed = capsys.readouterr().out.splitlines()
    assert policy_of(wb.inclusive_scan, KEYS, op="max") == eval(printed[-2])
    assert "for 257 to 512 keys of uint32" in printed[-1]


@pytest.mark.parametrize(
    ("operation", "arguments", "message"),
    [
        ("block_store", {"save": True}, "no call would use a saved policy of block_store"),
        ("sort", {"save": True, "row_length": 32}, "saved policy for rows or segments"),
        ("argsort", {"save": True, "segments": "1_to_9"}, "saved policy for rows or segments"),
        ("shuffle", {}, "not a primitive: choose"),
        (KEYS, {"keys": KEYS}, "keys are given twice"),
        ("inclusive_scan", {"op": ["min", "max"]}, "one value for each axis"),
    ],
)
def test_a_bad_request_is_named(operation, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        wb.tune(operation, **arguments)
