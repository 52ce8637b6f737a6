"""A configuration's run in the emulator, in a worker, on as little of its workload as will do."""

import math
from functools import partial

from workbench.hardware import GpuModel
from workbench.measure.sweeps.grid import Configuration
from workbench.measure.sweeps.station import Station
from workbench.measure.sweeps.worker import Stopped
from workbench.measure.timing import trials
from workbench.subjects import Kernel, Workload
from workbench.tables.columns import Row, Status, failure
from workbench.trace import TracingEmulator

_MAX_TRACED_ITEMS = 2**16
_MAX_VERIFIED_ITEMS = 2**24
_MAY_COME_OF_A_CUT = (Status.WRONG_ANSWER, Status.FAULT, Status.TIMEOUT, Status.ERROR)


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
        self._is_large = not self._primitive.has_size and threads > _MAX_TRACED_ITEMS
        self._primitive.compile(TracingEmulator(), build)

    def run(
        self,
        station: Station,
        seconds: float,
        stopped: Stopped = lambda: False,
        *,
        decides: bool = False,
        keep_trace: bool = False,
    ) -> Row:
        """A status and the modelled columns, and with `keep_trace` the cell `trace`.

        If it `decides` a row's status, it goes on without the model where it must.
        """

        def call(workload: Workload, traced: bool) -> Row:
            kernel = self._kernel if traced else None
            arguments = self._primitive, self._policy, workload, kernel, keep_trace
            row = station.call(partial(trials.emulate, *arguments), seconds, stopped)
            too_long_to_trace = traced and decides and row["detail"].endswith("to trace")
            return call(workload, False) if too_long_to_trace else row

        cut, size = call(self._small, True), self._whole.size
        if cut["status"] == Status.TIMEOUT and self._is_large:
            advice = "give the Kernel a `small` problem for the emulator, or a smaller one"
            return failure(Status.UNVERIFIED, f"{cut['detail']}: {advice}")
        # A user's source, arguments and reference may each be made for one size alone.
        is_cut = isinstance(self._primitive, Kernel) and self._small.size < size
        if not is_cut or cut["status"] not in _MAY_COME_OF_A_CUT:
            return cut
        if size <= (_MAX_VERIFIED_ITEMS if decides else _MAX_TRACED_ITEMS):
            station.close()  # The failed run may have left state in the kernel's variables.
            whole = call(self._whole, size <= _MAX_TRACED_ITEMS)
            if whole["status"] != Status.TIMEOUT or cut["status"] == Status.TIMEOUT:
                return whole
        return failure(
            Status.UNVERIFIED,
            f"{size:,} items are too many for the emulator, "
            f"and it fails on the first {self._small.size:,}: {cut['detail']}",
        )
