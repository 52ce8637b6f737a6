"""The benchmark's inputs, its check of a sort, and its command."""

import re
import string

import numpy as np
import pytest

from workbench.bench.chart import draw
from workbench.bench.suites import Selection, suite_grid
from workbench.bench.summary import summary
from workbench.cli import main
from workbench.cub.device import shipped_program
from workbench.subjects.inputs import generate
from workbench.subjects.sort_check import is_sorted
from workbench.tables import read_csv, to_table


def drawn(backend, distribution, dtype, size=20_000):
    with backend.queue() as queue:
        target = queue.allocate(8 * size)
        generate(queue, target, distribution, np.dtype(dtype), size)
        return queue.to_host(target, size, dtype)


def test_the_inputs_are_what_their_names_say(backend):
    for name, density in ("uniform", 1 / 2), ("and3", 1 / 8), ("and5", 1 / 32):
        assert np.bitwise_count(drawn(backend, name, "u4")).mean() / 32 == pytest.approx(
            density, 0.03
        )
    normal = drawn(backend, "normal", "f4")
    assert (normal.mean(), normal.std()) == pytest.approx((0, 1), abs=0.03)
    assert drawn(backend, "uniform", "f4").mean() == pytest.approx(0.5, 0.03)
    assert drawn(backend, "below_size", "u4").max() in range(19_900, 20_000)
    assert (drawn(backend, "zipf", "u4") == 1).mean() == pytest.approx(
        np.log(2) / np.log(20_000), 0.1
    )
    assert (np.diff(drawn(backend, "sorted", "u4").astype(int)) >= 0).all()
    assert (np.diff(drawn(backend, "reversed", "f4")) <= 0).all()
    assert np.unique(drawn(backend, "equal", "u4")).size == 1
    assert np.isnan(drawn(backend, "flights", "f4")).mean() == pytest.approx(8255 / 336_776, 0.2)


def test_the_shapes_of_real_keys(backend):
    edges = drawn(backend, "edges", "u8").view("u4")
    assert edges.max() < 2**24
    assert np.median(edges) == pytest.approx(2**24 / 8, 0.1)
    letters = np.bincount(drawn(backend, "words", "u4").view("u1"))
    assert bytes(np.flatnonzero(letters).tolist()) == string.ascii_lowercase.encode()
    assert letters[ord("e")] > 5 * letters[ord("z")]
    assert (drawn(backend, "sparse", "f4") == 0).mean() == pytest.approx(0.7, 0.03)
    places = np.arange(120_000)
    assert (drawn(backend, "sawtooth", "u4", places.size) == places % 100_003 * 4099).all()
    assert (drawn(backend, "falling_runs", "u4", places.size) == places[::-1] // 32).all()
    splats = drawn(backend, "splats", "u8")
    assert (splats >> 32).max() < 120 * 68 < 2**13
    assert np.log(splats.view("f4")[::2]).std() == pytest.approx(1, 0.05)


def test_both_sides_are_told_the_bits_of_a_splat():
    for each in suite_grid("splats", Selection()):
        operation = each.primitive.operation(each.workload)
        assert operation.bits == (0, 45)
        assert "END_BIT = 45" in shipped_program(operation).source


def test_the_mean_of_large_sorts_leaves_out_ordered_keys():
    cell = {"suite": "sort", "dtype": "uint32", "gpu": "GPU", "cub_version": "CUB"}
    names = "primitive", "size", "distribution", "speedup_over_cub"
    cells = [
        ("sort", 2**20, "uniform", 3),
        ("sort", 2**24, "uniform", 4),
        ("sort", 2**24, "sorted", 9),
        ("sort_pairs", 2**24, "edges", 1),
    ]
    lines = summary(to_table(cell | dict(zip(names, each, strict=True)) for each in cells))
    assert re.findall(r"(?m)^  (.*), without.*: (.*)", lines) == [
        ("up to 2^20", "3.00"),
        ("larger", "2.00"),
        ("larger pairs", "1.00"),
    ]


@pytest.mark.parametrize(
    ("keys_out", "indices", "right"),
    [
        ([1, 2, 2, np.nan], None, True),
        ([1, 2, 2, np.nan], [2, 0, 3, 1], True),
        (None, [2, 0, 3, 1], True),
        ([2, 1, 2, np.nan], None, False),
        ([np.nan, 1, 2, 2], None, False),
        ([1, 1, 2, np.nan], None, False),
        ([1, 2, 2, np.nan], [2, 3, 0, 1], False),
        ([1, 2, 2, np.nan], [1, 0, 3, 2], False),
        (None, [2, 0, 0, 1], False),
        (None, [2, 0, 99, 1], False),
    ],
)
def test_the_check_tells_right_from_wrong(backend, keys_out, indices, right):
    with backend.queue() as queue:
        arrays = ([2, np.nan, 1, 2], "f4"), (keys_out, "f4"), (indices, "u8")
        addresses = [queue.to_device(np.array(*array)) if array[0] else 0 for array in arrays]
        named = dict(zip(("input", "sorted", "indices"), addresses, strict=True))
        assert is_sorted(queue, np.dtype("f4"), 8, 4, **named) == right


def test_the_summary_and_the_chart_show_losses_too():
    cell = {"suite": "sort", "primitive": "sort", "dtype": "uint32", "size": 4096, "gpu": "GPU"}
    table = to_table(
        cell | {"distribution": name, "cub_version": "CUB", "speedup_over_cub": speedup}
        for name, speedup in (("uniform", 4.0), ("equal", 0.5))
    )
    assert "geometric mean 1.41, worst 0.50" in summary(table)
    (panel,) = draw(table).axes
    assert [text.get_text() for text in panel.texts] == ["4.00", "0.50"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cub", "."], "no CUB headers"),
        (["--cub", "~no-such-user"], "no CUB headers"),
        (["--csv", "missing/a.csv"], "no folder {here}/missing"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("WORKBENCH_CUB", "")  # The command sets it.
    monkeypatch.chdir(tmp_path)
    assert main(["bench", *options]) == 2
    assert message.format(here=tmp_path.resolve()) in capsys.readouterr().err


@pytest.mark.gpu
def test_the_command(tmp_path):
    options = "--suite sort scan --operation uint32_keys --size 2^12 100000 --input uniform zipf"
    assert main(["bench", *options.split(), "--csv", str(tmp_path / "bench.csv")]) == 0
    table = read_csv(tmp_path / "bench.csv")
    assert table["suite"].tolist() == ["sort"] * 4 + ["scan"] * 2
    assert list(table.speedup_over_cub) == pytest.approx(list(table.cub_time_ms / table.time_ms))
