"""The optimiser by itself, and its quality on a space that was measured in full."""

import itertools
import math

import numpy as np
import pytest
import replay

from workbench.measure import configurations
from workbench.tuning.optimiser import Optimiser


def run(optimiser, time_of, batches, width=8):
    tried = []
    for _ in range(batches):
        tried += (batch := optimiser.ask(width))
        for point in batch:
            optimiser.tell(point, time_of(point))
    return tried


@pytest.mark.parametrize("time_of", [lambda p: 1 + sum(p), lambda p: 1, lambda p: math.inf])
def test_every_allowed_point_is_tried_once_and_no_other(time_of):
    def allowed(point):
        return point[0] != point[1]

    tried = run(Optimiser([5, 4, 1, 3], [True, True, True, False], allowed), time_of, 9)
    assert sorted(tried) == list(filter(allowed, itertools.product(*map(range, [5, 4, 1, 3]))))


def test_it_finds_the_best_of_a_hundred_million_though_some_fail():
    best = np.array([2, 7, 4, 8, 1, 5, 5, 3])

    def time_of(point):
        return math.inf if point[0] > 6 else 1 + np.abs(point - best).sum() / 10

    tried = run(Optimiser([10] * 8, [True] * 8, lambda point: True), time_of, 20)
    assert min(map(time_of, tried)) <= 1.1


def test_the_first_points_come_first_and_a_trusted_search_stays_near_them():
    first = [(50, 50, 50), (10, 10, 10)]
    near, anywhere = (
        Optimiser([100] * 3, [True] * 3, lambda point: True, first, trusted=trusted).ask(12)
        for trusted in (True, False)
    )
    assert near[:2] == anywhere[:2] == first
    assert np.ptp(near, axis=1).mean() < 20 < np.ptp(anywhere, axis=1).mean()


def test_the_recorded_space_is_whole():
    grid = configurations(replay.matmul, **replay.AXES)
    assert [tuple(dict(each.settings).values()) for each in grid] == list(replay.recorded())
    assert sum(row["status"] == "ok" for row in replay.recorded().values()) >= 1000


def test_the_median_search_is_within_3_percent_of_the_best_after_15_percent():
    ours, at_random = (replay.excess(each, 0.15) for each in (replay.ours, replay.at_random))
    assert np.median(ours) <= 0.03
    assert ours.mean() < at_random.mean()
