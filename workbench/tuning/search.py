"""Searches an operation's policies for one GPU and one input."""

import dataclasses
import itertools
import math
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from workbench.measure.sweeps.grid import Configuration, configurations
from workbench.measure.sweeps.runner import Options, Runner, processors
from workbench.measure.sweeps.sweep import progress_bar
from workbench.operations import OPERATIONS, saved
from workbench.policies import Policy
from workbench.runtime import BackendUnavailableError, DeviceError
from workbench.subjects import find_primitive
from workbench.subjects.operations import OperationSubject
from workbench.tables.columns import Row, Status
from workbench.tuning.space import is_promising, neighbours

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
    key: saved.Key

    def save(self) -> None:
        """Makes calls use the winner, which may be their own default again."""
        if self.beats_default:
            saved.save(self.key, self.policy, self.default_time_ms / self.time_ms)
        else:
            saved.forget(self.key)


def tune(
    operation: str | ArrayLike = "sort",
    /,
    seconds: float = 60,
    save: bool = False,
    *,
    keys: ArrayLike | None = None,
    device: int = 0,
    progress: bool | None = None,
    **axes: Any,
) -> Policy:
    """The fastest policy that about `seconds` of search finds for an operation on this GPU.

    `tune(keys)` is short for `tune("sort", keys=keys)`. The input is given as in `sweep`, with one
    value for each axis: `tune("sort_pairs", keys=keys, values=values)`, for example.

    The result is the default, unless another beats that by more than the noise. With `save`, calls
    use it from then on for inputs of these types and this size class.
    """
    if not isinstance(operation, str):
        if keys is not None:
            raise TypeError("keys are given twice: name an operation first, or give them once")
        operation, keys = "sort", operation
    if save:
        saved.require_writable()  # Better refused now than after the search.
    outcome = search(baseline(operation, keys, **axes), seconds, device=device, progress=progress)
    if save:
        outcome.save()
    return outcome.policy


def baseline(name: str, keys: ArrayLike | None, **axes: Any) -> Configuration:
    """The operation on its input, under the policy that a call has with none saved."""
    subject = find_primitive(name)
    names = [kind.name for kind in OPERATIONS]
    if not isinstance(subject, OperationSubject) or subject.name not in names:
        raise ValueError(
            f"{name!r} is not an operation that can be tuned: choose {', '.join(names)}"
        )
    if keys is not None and np.ndim(keys) != 1:
        raise ValueError(f"tune takes one row of keys, not an array of shape {np.shape(keys)}")
    if field := next((each for each in axes if each in vars(subject.default)), None):
        raise TypeError(f"{field} is for the search to choose: to try values of it, use sweep")
    if len(grid := configurations(subject, keys=keys, **axes)) > 1:
        raise ValueError(f"tune takes one value for each axis, but these make {len(grid)} inputs")
    workload = grid[0].workload
    return Configuration.of(subject, subject.operation(workload).default_policy(), workload)


def search(
    default: Configuration, seconds: float, *, device: int = 0, progress: bool | None = None
) -> Outcome:
    started = time.monotonic()
    if not 0 < seconds < threading.TIMEOUT_MAX:
        raise ValueError(f"seconds must be a finite number above 0, not {seconds!r}")
    try:
        runner = Runner("cuda", device)
    except BackendUnavailableError as error:
        raise BackendUnavailableError(f"tuning needs a GPU to time on: {error}") from None

    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s{postfix}"
    with runner, progress_bar("tune", progress, total=seconds, bar_format=layout) as bar:

        def report(best_ms: float) -> None:
            bar.set_postfix_str(f"best {best_ms:.4g} ms", refresh=False)
            bar.update(min(time.monotonic() - started, seconds) - bar.n)

        stop = threading.Event()
        timer = threading.Timer(started + _SEARCH_SHARE * seconds - time.monotonic(), stop.set)
        timer.start()
        try:
            return Search(runner, default, report).run(stop)
        finally:
            timer.cancel()


class Search:
    """Best first: each batch is of the untried neighbours of the fastest policies so far."""

    def __init__(
        self, runner: Runner, default: Configuration, report: Callable[[float], None]
    ) -> None:
        self._runner, self._default, self._report = runner, default, report
        # The default with its tile spelled out, which the first steps are taken from.
        tile = default.build(runner.target.model).policy
        self._start = dataclasses.replace(
            default.policy(),
            block_threads=tile.block_threads,
            items_per_thread=tile.items_per_thread,
        )
        self._times: dict[Policy, float] = {}
        self._seen: set[Policy] = set()
        self._pruned = 0

    def run(self, stop: threading.Event) -> Outcome:
        width = max(processors(), 4)
        while not stop.is_set() and (batch := list(itertools.islice(self._untried(), width))):
            grid = [self._with(policy) for policy in batch]
            for policy, row in zip(batch, self._runner.rows(grid, _OPTIONS, stop), strict=False):
                if row["status"] == Status.OK:
                    self._times[policy] = row["time_ms"]
                    self._report(min(self._times.values()))
        return self._final()

    def _with(self, policy: Policy) -> Configuration:
        return Configuration.of(self._default.primitive, policy, self._default.workload)

    def _ranking(self) -> list[Policy]:
        return sorted(self._times, key=self._times.__getitem__)

    def _untried(self) -> Iterator[Policy]:
        around = map(neighbours, [*self._ranking(), self._start])
        for policy in itertools.chain([self._start], *around):
            if policy not in self._seen:
                self._seen.add(policy)
                if is_promising(self._with(policy), self._runner.target.model):
                    yield policy
                else:
                    self._pruned += 1

    def _final(self) -> Outcome:
        """The fastest of many is partly lucky, so the best few are timed again, in turns."""
        finalists = self._ranking()[:_FINALISTS]
        field = [self._default, *map(self._with, finalists)]
        rows = list(self._runner.rows(field * _FINAL_ROUNDS, _OPTIONS))
        defaults, *others = (rows[place :: len(field)] for place in range(len(field)))
        if failed := next((row for row in defaults if row["status"] != Status.OK), None):
            raise DeviceError(f"the default gave {failed['status']}: {failed['detail']}")

        default_ms = _median_ms(defaults)
        winners = {
            policy: _median_ms(rounds)
            for policy, rounds in zip(finalists, others, strict=True)
            if all(map(_clearly_faster, rounds, defaults))
        }
        best = min(winners, key=winners.__getitem__, default=self._default.policy())
        subject = cast(OperationSubject, self._default.primitive)
        return Outcome(
            policy=best,
            time_ms=winners.get(best, default_ms),
            default_time_ms=default_ms,
            beats_default=bool(winners),
            measured=len(self._times),
            pruned=self._pruned,
            key=saved.Key.of(self._runner.target.gpu, subject.operation(self._default.workload)),
        )


def _median_ms(rows: list[Row]) -> float:
    return float(statistics.median(row["time_ms"] for row in rows))


def _clearly_faster(row: Row, default: Row) -> bool:
    if row["status"] != Status.OK:
        return False
    margin = max(_LEAST_GAIN, math.hypot(row["noise"], default["noise"]))
    return bool(default["time_ms"] / row["time_ms"] > 1 + margin)
