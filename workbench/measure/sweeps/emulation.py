"""A configuration's run in the emulator, in a worker, on as little of its workload as will do."""

import dataclasses
import math
from collections.abc import Callable
from functools import partial
from weakref import WeakKeyDictionary

from workbench.hardware import GpuModel
from workbench.measure.sweeps.grid import Configuration
from workbench.measure.sweeps.station import Station
from workbench.measure.sweeps.worker import Stopped
from workbench.measure.timing import trials, watching
from workbench.subjects import Kernel, Workload
from workbench.tables.columns import MODEL, Row, Status, failure
from workbench.trace import TracingEmulator
from workbench.trace.races import Gravity, Race

_MAX_SMALL_THREADS = _MAX_SMALL_ITEMS = 2**16
_MAX_VERIFIED_ITEMS = 2**24
_TRACE_SECONDS = 20
_MAY_COME_OF_A_CUT = (Status.WRONG_ANSWER, Status.FAULT, Status.TIMEOUT, Status.ERROR)
_Call = Callable[[Callable[[], Row]], Row]

# Each kernel's problems whose one block outlasted a limit, so that later rows need not wait too.
_too_slow: WeakKeyDictionary[Kernel, dict[tuple[Workload, float], Row]] = WeakKeyDictionary()


class Emulation:
    """Making one compiles it, which threads may do in parallel. Nothing is loaded here."""

    def __init__(self, configuration: Configuration, gpu: GpuModel) -> None:
        self._primitive = configuration.primitive
        # The policy that the whole workload gets, since a few tiles might get another.
        self._policy = configuration.build(gpu).policy
        self._whole = configuration.workload
        self._small = self._primitive.small(self._policy, self._whole)
        build = self._primitive.build(self._policy, self._small, gpu)
        self._kernel = build.kernel
        threads = build.threads * math.prod(build.launch.grid) if build.launch else 0
        self._is_large = not self._primitive.has_size and threads > _MAX_SMALL_THREADS
        self._primitive.compile(TracingEmulator(), build)

    def run(
        self,
        station: Station,
        seconds: float,
        stopped: Stopped = lambda: False,
        *,
        decides: bool = False,
        model: bool = True,
    ) -> Row:
        """A status and the modelled columns, and for a user's kernel the cell `race`.

        If it `decides` a row's status, it goes on without the model where it must.
        """
        call = partial(station.call, seconds=seconds, stopped=stopped)
        if not isinstance(kernel := self._primitive, Kernel):
            row = call(self._all_blocks(self._kernel))
            too_long_to_trace = decides and row["detail"].endswith("to trace")
            return call(self._all_blocks(None)) if too_long_to_trace else row

        is_verified = decides or not self._is_large
        row = self._verify(kernel, station, call, decides) if is_verified else {}
        if not model or row.get("status") not in (None, Status.OK, Status.UNVERIFIED):
            return row
        # Where all the blocks are too many, one still shows a missing barrier.
        finds_races = row.get("status") != Status.OK
        seconds = min(seconds, _TRACE_SECONDS)
        traced = self._one_block(kernel, station, seconds, stopped, finds_races=finds_races)
        cells = {name: traced.get(name) for name in (*MODEL, "race" if finds_races else "caveat")}
        return (row or failure(Status.UNVERIFIED, "")) | cells

    def trace(self, station: Station, seconds: float) -> Row:
        """A status, and if that is OK the cell `trace`."""
        if not isinstance(self._primitive, Kernel):
            return station.call(
                self._all_blocks(self._kernel, keep_trace=True), seconds, lambda: False
            )
        row = self._one_block(self._primitive, station, seconds, lambda: False, keep_trace=True)
        if "caveat" in row:
            row["trace"] = dataclasses.replace(row["trace"], caveat=row["caveat"])
        return row

    def _all_blocks(self, traced: str | None, *, keep_trace: bool = False) -> Callable[[], Row]:
        arguments = self._primitive, self._policy, self._small, traced, keep_trace
        return partial(trials.emulate, *arguments)

    def _verify(self, kernel: Kernel, station: Station, call: _Call, decides: bool) -> Row:
        def verify(workload: Workload) -> Row:
            return call(partial(watching.verify, kernel, self._policy, workload))

        cut, size = verify(self._small), self._whole.size
        if cut["status"] == Status.TIMEOUT and self._is_large:
            advice = "give the Kernel a `small` problem for the emulator, or a smaller one"
            return failure(Status.UNVERIFIED, f"{cut['detail']}: {advice}")
        # A user's source, arguments and reference may each be made for one size alone.
        if self._small.size >= size or cut["status"] not in _MAY_COME_OF_A_CUT or _race_of(cut):
            return cut
        if size <= (_MAX_VERIFIED_ITEMS if decides else _MAX_SMALL_ITEMS):
            station.close()  # The failed run may have left state in the kernel's variables.
            whole = verify(self._whole)
            if whole["status"] != Status.TIMEOUT or cut["status"] == Status.TIMEOUT:
                return whole
        return failure(
            Status.UNVERIFIED,
            f"{size:,} items are too many for the emulator, "
            f"and it fails on the first {self._small.size:,}: {cut['detail']}",
        )

    def _one_block(
        self,
        kernel: Kernel,
        station: Station,
        seconds: float,
        stopped: Stopped,
        *,
        finds_races: bool = False,
        keep_trace: bool = False,
    ) -> Row:
        """Of the real problem, or else of the small one, with a `caveat` that says why."""

        def trace(workload: Workload) -> Row:
            options = {"finds_races": finds_races, "keep_trace": keep_trace}
            function = partial(watching.trace_one_block, kernel, self._policy, workload, **options)
            return station.call(function, seconds, stopped)

        too_slow = _too_slow.setdefault(kernel, {})
        real = too_slow.get((self._whole, seconds)) or trace(self._whole)
        if real["status"] == Status.TIMEOUT:
            too_slow[self._whole, seconds] = real
        if real["status"] == Status.OK or self._small == self._whole:
            return real
        if (small := trace(self._small))["status"] != Status.OK:
            return real
        reason = real["detail"] or "its arguments do not fit in memory"
        return small | {"caveat": f"modelled on the small problem (on the real one, {reason})"}


def combined(row: Row, emulated: Row, *, decides: bool) -> Row:
    """The row's status and detail, in the light of what the emulator found.

    A race need not show in any one run, so a right answer does not clear it. Yet some races are
    meant: a row that the GPU got right fails only if another order of its warps got it wrong.
    """
    judged = emulated if decides and emulated["status"] != Status.OK else row
    status, race = judged["status"], _race_of(emulated)
    is_wrong = emulated["status"] in (Status.WRONG_ANSWER, Status.FAULT)
    details = [race.description if race else "", judged["detail"], emulated.get("caveat")]
    if race and status in (Status.OK, Status.UNVERIFIED):
        if decides and race.gravity == Gravity.HARMFUL:
            status = Status.FAULT
        elif race.between_warps and is_wrong:
            status = emulated["status"]
            details.append(f"the GPU's answer was right, but in the emulator {emulated['detail']}")
    return failure(Status(status), "; ".join(filter(None, details)))


def _race_of(emulated: Row) -> Race | None:
    """If it is one to tell a user of."""
    race: Race | None = emulated.get("race")
    return race if race and race.gravity > Gravity.FORMAL else None
