"""Searches the sort's policies for one GPU and one array of keys."""

import dataclasses
import itertools
import math
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from workbench.algorithms import SortStrategy
from workbench.measure.sweeps.grid import Configuration
from workbench.measure.sweeps.runner import Options, Runner, processors
from workbench.measure.sweeps.sweep import progress_bar
from workbench.policies import Policy, SortPolicy
from workbench.runtime import BackendUnavailableError, DeviceError
from workbench.sort import tuned
from workbench.sort.order import is_key_type
from workbench.subjects import Workload
from workbench.subjects.sort import UntunedSort
from workbench.tables.columns import Row, Status
from workbench.tuning.space import configuration, is_promising, neighbours, seeds

_OPTIONS = Options(model=False)
_SEARCH_SHARE = 0.85  # of the budget; the rest is for the final
_FINALISTS = 3
_FINAL_ROUNDS = 3
_LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Outcome:
    policy: Policy
    time_ms: float
    default_time_ms: float
    beats_default: bool
    measured: int
    pruned: int
    gpu: str
    dtype: str
    size: int

    def save(self) -> None:
        """Makes `sort` use the winner, which may be its own default again."""
        key = self.gpu, self.dtype, tuned.size_class(self.size)
        if self.beats_default:
            tuned.save(tuned.Tuned.now(*key, self.policy, self.default_time_ms / self.time_ms))
        else:
            tuned.forget(*key)


def tune(
    keys: ArrayLike,
    seconds: float = 60,
    save: bool = False,
    *,
    device: int = 0,
    progress: bool | None = None,
) -> Policy:
    """The fastest policy that about `seconds` of search finds for sorting `keys` on this GPU.

    It is the default's, unless another beats that by more than the noise. With `save`, `sort` uses
    it from then on for keys of this type and size class.
    """
    if save:
        tuned.require_writable()  # Better refused now than after the search.
    outcome = search(keys, seconds, device=device, progress=progress)
    if save:
        outcome.save()
    return outcome.policy


def search(
    keys: ArrayLike, seconds: float, *, device: int = 0, progress: bool | None = None
) -> Outcome:
    started = time.monotonic()
    if not 0 < seconds < threading.TIMEOUT_MAX:
        raise ValueError(f"seconds must be a finite number above 0, not {seconds!r}")
    workload = Workload.of_keys(keys)
    if np.ndim(keys) != 1:
        raise ValueError(f"tune takes one row of keys, not an array of shape {np.shape(keys)}")
    if not is_key_type(workload.dtype):
        raise ValueError(f"sort does not take keys of {workload.dtype}")
    try:
        runner = Runner("cuda", device)
    except BackendUnavailableError as error:
        raise BackendUnavailableError(f"tuning needs a GPU to time the sort on: {error}") from None

    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s{postfix}"
    with runner, progress_bar("tune", progress, total=seconds, bar_format=layout) as bar:

        def report(best_ms: float) -> None:
            bar.set_postfix_str(f"best {best_ms:.4g} ms", refresh=False)
            bar.update(min(time.monotonic() - started, seconds) - bar.n)

        stop = threading.Event()
        timer = threading.Timer(started + _SEARCH_SHARE * seconds - time.monotonic(), stop.set)
        timer.start()
        try:
            return Search(runner, workload, report).run(stop)
        finally:
            timer.cancel()


class Search:
    """Best first: each batch is of the untried neighbours of the fastest policies so far."""

    def __init__(self, runner: Runner, workload: Workload, report: Callable[[float], None]) -> None:
        self._runner, self._workload, self._report = runner, workload, report
        untuned = UntunedSort(runner.target.model, runner.target.sm_count or 1)
        self._default = untuned.policy_for(workload)
        self._baseline = Configuration.of(untuned, self._default, workload)
        self._times: dict[Policy, float] = {}
        self._seen: set[Policy] = set()
        self._pruned = 0

    def run(self, stop: threading.Event) -> Outcome:
        width = max(processors(), 4)
        while not stop.is_set() and (batch := list(itertools.islice(self._untried(), width))):
            grid = [configuration(policy, self._workload) for policy in batch]
            for policy, row in zip(batch, self._runner.rows(grid, _OPTIONS, stop), strict=False):
                if row["status"] == Status.OK:
                    self._times[policy] = row["time_ms"]
                    self._report(min(self._times.values()))
        return self._final()

    def _ranking(self) -> list[Policy]:
        return sorted(self._times, key=self._times.__getitem__)

    def _untried(self) -> Iterator[Policy]:
        around = map(neighbours, [*self._ranking(), self._default])
        for policy in itertools.chain(seeds(self._default), *around):
            if policy not in self._seen:
                self._seen.add(policy)
                if is_promising(policy, self._workload, self._runner.target.model):
                    yield policy
                else:
                    self._pruned += 1

    def _final(self) -> Outcome:
        """The fastest of many is partly lucky, so the best few are timed again, in turns."""
        same = self._same_as_default()
        finalists = [policy for policy in self._ranking() if policy not in same][:_FINALISTS]
        field = [self._baseline, *(configuration(each, self._workload) for each in finalists)]
        rows = list(self._runner.rows(field * _FINAL_ROUNDS, _OPTIONS))
        defaults, *others = (rows[place :: len(field)] for place in range(len(field)))
        if failed := next((row for row in defaults if row["status"] != Status.OK), None):
            raise DeviceError(f"the default sort gave {failed['status']}: {failed['detail']}")

        default_ms = _median_ms(defaults)
        winners = {
            policy: _median_ms(rounds)
            for policy, rounds in zip(finalists, others, strict=True)
            if all(map(_clearly_faster, rounds, defaults))
        }
        fallback = min(same, key=lambda policy: self._times.get(policy, math.inf))
        best = min(winners, key=winners.__getitem__, default=fallback)
        return Outcome(
            policy=best,
            time_ms=winners.get(best, default_ms),
            default_time_ms=default_ms,
            beats_default=bool(winners),
            measured=len(self._times),
            pruned=self._pruned,
            gpu=self._runner.target.gpu,
            dtype=self._workload.dtype.name,
            size=self._workload.size,
        )

    def _same_as_default(self) -> list[SortPolicy]:
        """By default HYBRID may turn to ONESWEEP on seeing the keys. As a policy it never does."""
        if self._default.strategy is not SortStrategy.HYBRID:
            return [self._default]
        return [dataclasses.replace(self._default, strategy=SortStrategy.ONESWEEP), self._default]


def _median_ms(rows: list[Row]) -> float:
    return float(statistics.median(row["time_ms"] for row in rows))


def _clearly_faster(row: Row, default: Row) -> bool:
    if row["status"] != Status.OK:
        return False
    margin = max(_LEAST_GAIN, math.hypot(row["noise"], default["noise"]))
    return bool(default["time_ms"] / row["time_ms"] > 1 + margin)
