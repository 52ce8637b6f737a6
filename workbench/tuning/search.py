"""Measures the configurations that the optimiser asks for, and then holds a final."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from numbers import Integral, Real

from workbench.measure.sweeps.grid import Configuration
from workbench.measure.sweeps.runner import Options, Runner
from workbench.measure.sweeps.sweep import progress_bar
from workbench.policies import Policy, PolicyError
from workbench.runtime import BackendUnavailableError, DeviceError
from workbench.runtime.toolchain import processors
from workbench.subjects.tiles import TilePrimitive
from workbench.tables.columns import Row, Status
from workbench.tuning.optimiser import Point
from workbench.tuning.space import Request, Space

_OPTIONS = Options(model=False)
_SEARCH_SHARE = 0.85  # of the budget; the rest is for the final
_FINALISTS = 3
_FINAL_ROUNDS = 3
_LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Outcome:
    request: Request
    fastest: Policy
    row: Row  # its median round in the final
    baseline_row: Row | None
    beats_baseline: bool  # in every round, by more than the noise
    rows: list[Row]  # all that the search tried, in order
    pruned: int

    @property
    def keeps_default(self) -> bool:
        """Whether a call's own default won. It competes unless the request narrows the choice."""
        request = self.request
        competes = request.baseline is not None and not (request.is_cubs or request.named)
        return competes and not self.beats_baseline

    @property
    def policy(self) -> Policy:
        baseline = self.request.baseline
        return baseline.policy() if baseline and self.keeps_default else self.fastest

    @property
    def speedup(self) -> float:
        """That of the fastest over the baseline, or NaN where there is none."""
        return float((self.baseline_row or {}).get("time_ms", math.nan) / self.row["time_ms"])


def search(
    request: Request,
    seconds: float,
    *,
    tries: int | None = None,
    known: Sequence[Policy] = (),
    options: Options = _OPTIONS,
    device: int = 0,
    progress: bool | None = None,
) -> Outcome:
    """It ends after about `seconds`, after that many `tries`, or once it has tried them all."""
    started = time.monotonic()
    if not (isinstance(seconds, Real) and 0 < seconds < threading.TIMEOUT_MAX):
        raise ValueError(f"seconds must be a finite number above 0, not {seconds!r}")
    if tries is not None and not (isinstance(tries, Integral) and tries > 0):
        raise ValueError(f"tries must be a whole number above 0, not {tries!r}")
    try:
        runner = Runner("cuda", device)
    except BackendUnavailableError as error:
        raise BackendUnavailableError(f"tuning needs a GPU to time on: {error}") from None

    layout = "{desc}: {percentage:3.0f}%|{bar}| {n:.0f}/{total:.0f} s{postfix}"
    with runner, progress_bar("tune", progress, total=seconds, bar_format=layout) as bar:
        stop, has_row = threading.Event(), threading.Event()
        deadline = started + _SEARCH_SHARE * seconds

        def report(best_ms: float) -> None:
            has_row.set()
            if time.monotonic() >= deadline:
                stop.set()
            bar.set_postfix_str(f"best {best_ms:.4g} ms", refresh=False)
            bar.update(min(time.monotonic() - started, seconds) - bar.n)

        def time_is_up() -> None:
            if has_row.is_set():  # The first is waited for, however slowly it compiles.
                stop.set()

        timer = threading.Timer(deadline - time.monotonic(), time_is_up)
        timer.start()
        try:
            running = Search(runner, request, options, known)
            running.explore(stop, tries, report)
            return running.final()
        finally:
            timer.cancel()


class Search:
    def __init__(
        self,
        runner: Runner,
        request: Request,
        options: Options = _OPTIONS,
        known: Sequence[Policy] = (),
        seed: int = 0,
    ) -> None:
        self._runner, self._request, self._options = runner, request, options
        self._space = Space(request, runner.target.model)
        self._optimiser = self._space.optimiser(known, seed)
        self._rows: dict[Point, Row] = {}
        self._costs: dict[Point, float] = {}

    def explore(
        self,
        stop: threading.Event,
        tries: int | None = None,
        report: Callable[[float], None] = lambda best_ms: None,
        width: int | None = None,
    ) -> None:
        """In batches of `width`, which compile side by side."""
        width, best = width or max(processors(), 4), math.inf
        while not stop.is_set():
            wanted = min(width, tries - len(self._rows)) if tries else width
            if not (batch := self._optimiser.ask(wanted)):
                return
            grid = list(map(self._space.configuration, batch))
            with closing(self._runner.rows(grid, self._options, stop)) as rows:
                for point, each, row in zip(batch, grid, rows, strict=False):
                    self._rows[point], self._costs[point] = row, _cost(each, row)
                    self._optimiser.tell(point, self._costs[point])
                    report(best := min(best, row.get("time_ms") or math.inf))
                    if stop.is_set():
                        return

    def final(self) -> Outcome:
        """The fastest of many is partly lucky, so the best few are timed again, in turns."""
        baseline = self._request.baseline
        working = [point for point, cost in self._costs.items() if cost < math.inf]
        finalists = sorted(working, key=self._costs.__getitem__)[:_FINALISTS]
        field = [*filter(None, [baseline]), *map(self._space.configuration, finalists)]
        rows = list(self._runner.rows(field * _FINAL_ROUNDS, self._options))
        rounds = {each: rows[place :: len(field)] for place, each in enumerate(field)}
        defaults = rounds[baseline] if baseline else []
        if failed := next((row for row in defaults if row["status"] != Status.OK), None):
            raise DeviceError(f"the default gave {failed['status']}: {failed['detail']}")

        costs = {
            each: [_cost(each, row) for row in rounds[each]] for each in field[bool(baseline) :]
        }
        reliable = [each for each in costs if max(costs[each]) < math.inf]
        winners = [each for each in reliable if all(map(_clearly_faster, rounds[each], defaults))]
        best = min(winners or reliable, key=lambda c: statistics.median(costs[c]), default=None)
        if best is None and (self._request.named or self._request.is_cubs or not baseline):
            raise PolicyError(self._why_none_works(rows))
        best = best or field[0]
        return Outcome(
            self._request,
            best.policy(),
            _median_row(rounds[best]),
            _median_row(defaults) if baseline else None,
            beats_baseline=bool(baseline and winners),
            rows=list(self._rows.values()),
            pruned=len(self._space.refusals),
        )

    def _why_none_works(self, finals: Sequence[Row]) -> str:
        name, tried = self._request.ours.name, len(self._rows)
        rows = (*finals, *self._rows.values())
        if failed := next((row for row in rows if row["status"] != Status.OK), None):
            first = f"{failed['status']}: {failed['detail']}"
            return f"no configuration of {name} works, of {tried:,} tried. The first gave {first}"
        return f"no configuration of {name} can be tried: {self._space.refusals[0]}"


def _cost(configuration: Configuration, row: Row) -> float:
    if row["status"] != Status.OK:
        return math.inf
    # These leave out a last, partial tile, which would favour large ones.
    is_in_whole_tiles = isinstance(configuration.primitive, TilePrimitive)
    return float(1 / row["items_per_s"] if is_in_whole_tiles else row["time_ms"])


def _median_row(rows: Sequence[Row]) -> Row:
    return sorted(rows, key=lambda row: row["time_ms"])[len(rows) // 2]


def _clearly_faster(row: Row, default: Row) -> bool:
    margin = max(_LEAST_GAIN, math.hypot(row["noise"], default["noise"]))
    return bool(default["time_ms"] / row["time_ms"] > 1 + margin)
