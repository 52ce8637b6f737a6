"""The figures, marks and sentences that the tables show."""

import re

import numpy as np
import pandas as pd
import pytest

from workbench.explorer.model.differences import standings
from workbench.explorer.model.results import Entry
from workbench.explorer.render.advice import what_would_lift
from workbench.explorer.render.markup import significant
from workbench.explorer.render.real_keys import digits
from workbench.explorer.render.tables import timing_note
from workbench.explorer.render.views import speed_chart
from workbench.hardware import GPU_MODELS, gpu_model, occupancy
from workbench.measure import configurations

H100 = gpu_model("h100")


def timed(times, noise=0.01, **axes):
    """Entries with made-up times."""
    return [
        Entry(each, H100, each.cells, "", live=each.cells | _timing(time, noise))
        for each, time in zip(configurations("block_store", **axes), times, strict=True)
    ]


def _timing(time, noise):
    where = {"status": "ok", "origin": "measured", "gpu": "H100", "date": "2000-01-01"}
    return where | {"time_ms": time, "noise": noise, "items_per_s": time and 1e9 / time}


@pytest.mark.parametrize(
    ("resources", "advice"),
    [
        ((256, 32, 0), "nothing: the SM is full"),
        ((256, 43, 0), "3 fewer registers give one more block"),
        ((256, 33, 0), "1 fewer register gives 2 more blocks"),
        ((256, 40, 65_536), "8,192 fewer shared bytes give one more block"),
        ((256, 72, 65_536), "8 fewer registers and 8,192 fewer shared bytes give one more block"),
        ((32, 32, 0), "larger blocks: an SM holds at most 32"),
        ((768, 24, 0), "a block size that divides the SM's 2,048 threads"),
    ],
)
def test_advice(resources, advice):
    assert what_would_lift(*resources, H100) == advice


def test_advice_is_enough_and_no_more_than_enough(rng):
    advised = 0
    for _ in range(300):
        gpu = GPU_MODELS[rng.integers(len(GPU_MODELS))]
        threads, registers, shared = map(int, rng.integers((1, 16, 0), (1025, 256, 120_000)))
        advice = what_would_lift(threads, registers, shared, gpu).replace(",", "")
        fewer, less = (
            int(found[1]) if (found := re.search(rf"(\d+) fewer {what}", advice)) else 0
            for what in ("register", "shared")
        )
        now, enough, *too_little = (
            occupancy(threads=threads, registers=registers - r, shared_bytes=shared - s, gpu=gpu)
            for r, s in [(0, 0), (fewer, less)]
            + [(fewer - 1, less)] * bool(fewer)
            + [(fewer, less - 1)] * bool(less)
        )
        advised += bool(fewer or less)
        assert (enough.blocks_per_sm > now.blocks_per_sm) == bool(fewer or less)
        assert all(each.blocks_per_sm == now.blocks_per_sm for each in too_little)
    assert advised > 200


def test_the_best_and_its_ties_are_found_within_each_job():
    entries = timed(
        [1.03, 1.0, 1.015, 9, 8, None], size=[2**20, 2**24], block_threads=[64, 128, 256]
    )
    leaders = standings(entries)
    assert [leaders.get(entry) for entry in entries] == [None, "best", "tied", None, "best", None]


def test_the_note_says_once_how_cub_departed_from_the_policy():
    entries = timed([1, 2], block_threads=[64, 128])
    for entry in entries:
        entry.live["cub_detail"] = "it ran <as shipped>"
    assert timing_note(entries).count("Beside CUB: it ran &lt;as shipped&gt;.") == 1


def test_one_axis_makes_bars_and_two_a_heat_map_with_no_estimates():
    bars = speed_chart(timed([0.5, 0.25], store_algorithm=["direct", "striped"]))
    assert {"DIRECT", "STRIPED", "2.00", "4.00"} <= set(re.findall(r">([^<>]+)</text>", bars))
    assert "currentColor" in bars
    grid = timed([1, 0.5, 0.125, None], block_threads=[64, 128], store_modifier=["wb", "cg"])
    texts = "|".join(re.findall(r">([^<>]+)</text>", speed_chart(grid)))
    assert "1.00|8.00|2.00|\N{EN DASH}" in texts or "1.00|2.00|8.00|\N{EN DASH}" in texts


def test_bars_mark_cubs_speed_where_it_was_timed():
    entries = timed([0.5, 0.25], block_threads=[64, 128])
    assert ">CUB<" not in speed_chart(entries)
    entries[0].live["speedup_over_cub"] = 0.02  # CUB's 100 G/s then sets the scale.
    assert {"CUB", "100"} <= set(re.findall(r">([^<>]+)</text>", speed_chart(entries)))


@pytest.mark.parametrize(
    ("value", "text"), [(0.024567, "0.0246"), (9.996, "10.0"), (2934.6, "2,935"), (0, "0.00")]
)
def test_digits(value, text):
    assert significant(value) == text


@pytest.mark.filterwarnings("error:.*mismatched lengths")
def test_the_digits_of_keys_of_unequal_widths_share_a_heat_map():
    page = digits({"narrow": np.arange(4, dtype="u1"), "wide": np.arange(8, dtype="u2")})
    cells = re.findall(r">(\d\.\d\d|\N{EN DASH})<", page._repr_html_())
    assert cells == ["2.00", "\N{EN DASH}", "3.00", "0.00"]


@pytest.mark.parametrize(
    "columns",
    [pd.DataFrame({"a": range(4)}), {"a": [0, 1, 2, 3]}, [[0, 1, 2, 3]], [0, 1, 2, 3]],
    ids=["table", "named list", "lists", "list"],
)
def test_digits_takes_tables_and_lists(columns):
    assert re.findall(r">(\d\.\d\d)</text", digits(columns)._repr_html_())[:8] == [
        "2.00",
        *["0.00"] * 7,
    ]


def test_digits_names_a_column_that_is_not_of_numbers():
    with pytest.raises(ValueError, match="carrier must have numbers"):
        digits(pd.DataFrame({"flight": [1], "carrier": ["UA"]}))
