"""Makes rows of configurations: compiles them in parallel, and runs them in workers."""

import os
import threading
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Self

from workbench.cub_policies import cub_departure
from workbench.measure import trials
from workbench.measure.columns import CUB, FORMAT_VERSION, MODEL, Row, Status, failure
from workbench.measure.grid import Configuration
from workbench.measure.station import Station
from workbench.measure.target import Target, require_fit, resource_cells, source_hash
from workbench.measure.worker import POLL_SECONDS, Stopped, StoppedError
from workbench.policies import Policy
from workbench.primitives import Build, Primitive, Workload
from workbench.runtime import open_cuda
from workbench.trace import TracingEmulator

_MODEL_SECONDS = 10  # on a GPU's machine, where a row is whole without its modelled columns


@dataclass(frozen=True)
class Options:
    """Those of `sweep` that bear on each row."""

    cub: bool = False
    warm: bool = False
    model: bool = True
    timeout: float = 60.0

    def __post_init__(self) -> None:
        if not self.timeout > 0:
            raise ValueError(f"timeout must be a number of seconds above 0, not {self.timeout!r}")


class Runner:
    """Keeps its workers from one call of `rows` to the next, until it is closed."""

    def __init__(self, backend: str | None = None, device: int = 0, gpu: Any = None) -> None:
        self.target = Target.find(backend, device, gpu)
        self._emulator, self._gpu = Station(), Station()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._emulator.close()
        self._gpu.close()

    def rows(
        self,
        configurations: Iterable[Configuration],
        options: Options | None = None,
        stop: threading.Event | None = None,
    ) -> Generator[Row, None, None]:
        """Each one's row, in order, as it finishes. Setting `stop` ends them within a second."""
        closed = threading.Event()

        def stopped() -> bool:
            return closed.is_set() or (stop is not None and stop.is_set())

        # Its worker starts while the first rows compile.
        (self._emulator if self.target.device is None else self._gpu).start()
        pool = ThreadPoolExecutor(_processors(), "workbench-compile")
        try:
            prepare = partial(self.prepare, options=options or Options(), stopped=stopped)
            pending = [pool.submit(prepare, each) for each in configurations]
            with suppress(StoppedError):
                for prepared in pending:
                    while not stopped() and not wait([prepared], POLL_SECONDS).done:
                        pass
                    if stopped():
                        return
                    finish = prepared.result()
                    yield finish()
        finally:
            closed.set()
            pool.shutdown(wait=False, cancel_futures=True)

    def prepare(
        self, configuration: Configuration, options: Options, stopped: Stopped = lambda: False
    ) -> Callable[[], Row]:
        """Does all that needs no GPU, and returns what finishes the row."""
        primitive, workload = configuration.primitive, configuration.workload
        row = configuration.cells | failure(Status.OK, "") | self.target.cells
        row |= {"warm": options.warm, "source_hash": source_hash(*primitive.identity())}
        row |= dict.fromkeys(MODEL if options.model else ()) | dict.fromkeys(
            CUB if options.cub else ()
        )
        cubs = failure(Status.OK, "")
        measurements: list[tuple[Row, Primitive[Any], int]] = []

        with trials.failures_into(row):
            policy = configuration.policy()
            build = primitive.build(policy, workload, self.target.model)
            row["kernel"] = build.kernel
            self._compile(primitive, build, row)
            self._emulate(configuration, policy, build, row, options, stopped)
            measurements.append((row, primitive, build.threads))
            if options.cub:
                with trials.failures_into(cubs):
                    peer = primitive.in_cub(policy)
                    peers_build = peer.build(policy, workload, self.target.model)
                    self._compile(peer, peers_build, cubs)
                    measurements.append((cubs, peer, peers_build.threads))

        compared = options.cub and bool(measurements)

        def finish() -> Row:
            for cells, each, threads in measurements if self.target.device is not None else ():
                cells |= self._measure(each, policy, threads, workload, options, stopped)
            if compared:
                row.update(self._cub_cells(row, cubs, policy))
            date = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            return row | {"date": date, "format_version": FORMAT_VERSION}

        return finish

    def _compile(self, primitive: Primitive[Any], build: Build, row: Row) -> None:
        if self.target.device is not None:
            primitive.compile(open_cuda(self.target.device), build)
        elif self.target.compiler:
            model = self.target.model
            row |= resource_cells(primitive.resources(build, model), build.threads, model)
            require_fit(row, build.threads, model)
        else:
            row["detail"] = "registers and occupancy need nvcc, which was not found"

    def _emulate(
        self,
        configuration: Configuration,
        policy: Policy,
        build: Build,
        row: Row,
        options: Options,
        stopped: Stopped,
    ) -> None:
        """With a GPU this only adds the modelled columns. Without one it decides the row."""
        decides = self.target.device is None
        if not decides and not options.model:
            return
        primitive = configuration.primitive
        emulated = failure(Status.OK, "")
        with trials.failures_into(emulated):
            primitive.compile(TracingEmulator(), build)
            small = primitive.small(policy, configuration.workload)
            emulate = partial(trials.emulate, primitive, policy, small, build.kernel)
            seconds = options.timeout if decides else min(options.timeout, _MODEL_SECONDS)
            emulated = self._emulator.call(emulate, seconds, stopped)
        if emulated["status"] == Status.OK:
            row |= {name: emulated[name] for name in MODEL if options.model}
        elif decides and emulated["status"] == Status.COMPILE_ERROR and self.target.compiler:
            detail = f"nvcc compiles it, but the emulator cannot: {emulated['detail']}"
            row |= failure(Status.UNVERIFIED, detail)
        elif decides:
            row |= emulated

    def _measure(
        self,
        primitive: Primitive[Any],
        policy: Policy,
        threads: int,
        workload: Workload,
        options: Options,
        stopped: Stopped,
    ) -> Row:
        assert self.target.device is not None
        load = partial(trials.load, self.target.device, workload, options.warm)
        measure = partial(trials.measure, primitive, policy, threads, options.warm)
        return self._gpu.call(measure, options.timeout, stopped, after=(workload, load))

    def _cub_cells(self, ours: Row, cubs: Row, policy: Policy) -> Row:
        if cubs["status"] == Status.OK and self.target.device is None:
            cubs |= failure(Status.UNVERIFIED, "CUB runs only on a GPU")
        elif cubs["status"] == Status.OK:
            cubs["detail"] = cub_departure(policy)
        cells = {name: cubs.get(name.removeprefix("cub_")) for name in CUB}
        if "time_ms" in ours and "time_ms" in cubs:
            cells["speedup_over_cub"] = cubs["time_ms"] / ours["time_ms"]
        return cells


def _processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
