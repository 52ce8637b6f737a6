import itertools

import numpy as np
import pytest
from measure_helpers import unruly

from workbench.measure.timing import sampling, trials
from workbench.subjects import Workload


def timed(samples, throttled=lambda: False, seconds_each=0.001):
    clock = itertools.count(0, seconds_each)
    return sampling.time_until_steady(samples.__next__, throttled, clock.__next__)


def test_the_first_calls_are_not_samples():
    result = timed(itertools.chain([900.0, 5.0, 3.0], itertools.repeat(1.0)))
    assert (result.time_ms, result.noise, result.samples) == (1.0, 0.0, 20)


def test_scattered_samples_go_on_until_their_mean_has_settled(rng):
    result = timed(iter(rng.normal(2, 0.02, 10_000)))
    assert 60 <= result.samples <= 160
    assert result.noise == pytest.approx(0.01, rel=0.25)
    assert result.time_ms == pytest.approx(2, rel=0.005)


def test_noisy_samples_end_when_the_time_is_up():
    result = timed(itertools.cycle([1.0, 2.0]), seconds_each=0.01)
    assert 50 <= result.samples <= 56
    assert result.noise == pytest.approx(1 / 3, rel=0.05)
    assert timed(itertools.repeat(1.0), seconds_each=100).samples == sampling.MIN_SAMPLES


@pytest.mark.parametrize(
    ("answers", "flag"), [([True, False], True), ([False, False], False), ([None, None], None)]
)
def test_a_row_is_flagged_if_it_was_throttled_at_any_time(answers, flag):
    assert timed(itertools.repeat(1.0), iter(answers).__next__).throttled is flag


@pytest.mark.gpu
@pytest.mark.parametrize("warm", [False, True])
def test_each_sample_is_reset_and_flushed_unless_warm(monkeypatch, warm):
    from workbench.runtime.cuda import CudaQueue

    steps, launch = [], CudaQueue.launch_packed

    def logged_launch(queue, kernel, grid, *arguments):
        is_empty = kernel.name == "flush_cache" and grid == (1, 1, 1)
        steps.append("empty" if is_empty else kernel.name)
        launch(queue, kernel, grid, *arguments)

    monkeypatch.setattr(CudaQueue, "launch_packed", logged_launch)
    loaded = trials.Loaded(0, Workload(np.dtype("uint32"), 1000))
    try:
        kernel = unruly()
        trial = kernel.trial(loaded.queue, kernel.default, loaded.input)
        trial.verify()
        steps.clear()
        result = loaded.time(trial.run, lambda: steps.append("reset"), warm)
    finally:
        loaded.close()
    before_any_reset, *samples = " ".join([*steps, ""]).split("reset ")
    assert not before_any_reset
    assert len(samples) == sampling.WARM_UP_SAMPLES + result.samples
    flush = "" if warm else "flush_cache "
    assert set(samples) <= {f"{flush}{'empty ' * count}hold_stream unruly " for count in range(4)}
    assert len(set(samples)) > 1
