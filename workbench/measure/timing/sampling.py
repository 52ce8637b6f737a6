"""How many samples make a time."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

WARM_UP_SAMPLES = 3
BATCH_SAMPLES = 10
LOW_NOISE = 0.005
LOW_STANDARD_ERROR = 0.001  # A short kernel's samples always scatter; their mean still settles.
MAX_SECONDS = 0.5
MIN_SAMPLES = 5


@dataclass(frozen=True)
class Timing:
    time_ms: float  # the median
    noise: float  # the relative standard deviation
    samples: int
    throttled: bool | None


def time_until_steady(
    sample: Callable[[], float],
    is_throttled: Callable[[], bool | None],
    clock: Callable[[], float] = time.monotonic,
    seconds: float = MAX_SECONDS,
) -> Timing:
    """Warms up, then takes samples, in milliseconds, until the noise is low or the time is up."""
    for _ in range(WARM_UP_SAMPLES):
        sample()
    deadline = clock() + seconds
    samples: list[float] = []
    throttled = None
    while True:
        samples.append(sample())
        late = len(samples) >= MIN_SAMPLES and clock() >= deadline
        if not late and len(samples) % BATCH_SAMPLES:
            continue
        throttled = throttled or is_throttled()
        noise = relative_deviation(samples)
        settled = noise <= max(LOW_NOISE, LOW_STANDARD_ERROR * math.sqrt(len(samples)))
        if late or (settled and len(samples) > BATCH_SAMPLES):
            return Timing(statistics.median(samples), noise, len(samples), throttled)


def relative_deviation(samples: list[float]) -> float:
    return statistics.stdev(samples) / statistics.fmean(samples)
