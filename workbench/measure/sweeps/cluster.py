"""Rows measured on a Dask cluster that has one worker for each GPU.

Dask schedules the rows, and runs those of a lost worker again. Each worker has a `Runner`, so its
threads compile in parallel and take turns at its GPU.
"""

import dataclasses
import threading
from collections.abc import Generator, Sequence
from typing import Any

from workbench.extras import install_command
from workbench.measure.sweeps.grid import Configuration
from workbench.measure.sweeps.runner import Options, Runner
from workbench.measure.timing.target import Target
from workbench.provenance import library_hash
from workbench.runtime import BackendUnavailableError
from workbench.subjects import Workload
from workbench.tables.columns import Row

_WAIT_FOR_A_WORKER_SECONDS = 60

_Request = tuple[str | None, int, Any]  # a Runner's arguments
_runners: dict[_Request, Runner] = {}  # in a Dask worker
_runners_lock = threading.Lock()


class Cluster:
    def __init__(self, executor: Any, backend: str | None, device: int, gpu: Any) -> None:
        try:
            from distributed import Client, comm
        except ImportError:
            raise BackendUnavailableError(
                f"an executor needs Dask: run {install_command('dask')}"
            ) from None
        if isinstance(executor, str):
            comm.resolve_address(executor)  # A Client that fails to start takes a minute to close.
        self._borrowed = isinstance(executor, Client)
        self._client = executor if self._borrowed else Client(executor, set_as_default=False)
        self._request = (backend, device, gpu)
        try:
            self._client.wait_for_workers(1, timeout=_WAIT_FOR_A_WORKER_SECONDS)
            described = self._client.run(_describe, self._request, library_hash())
        except BaseException:
            self.close()
            raise
        self.targets: list[Target] = list(described.values())

    def numbered_rows(
        self, grid: Sequence[Configuration], options: Options
    ) -> Generator[tuple[int, Row], None, None]:
        """Each row as it finishes, with its place in `grid`."""
        from distributed import as_completed

        # A user's keys travel once, as a task's result: scattered data is lost with its worker.
        workloads = {
            workload: self._client.submit(dataclasses.replace, workload, pure=False)
            for workload in {each.workload for each in grid}
        }
        numbers = {
            self._client.submit(
                _measure,
                self._request,
                each.primitive,
                each.settings,
                workloads[each.workload],
                options,
                pure=False,
                priority=-number,  # so that a worker seldom changes its workload
            ): number
            for number, each in enumerate(grid)
        }
        try:
            for future, row in as_completed(numbers, loop=self._client.loop, with_results=True):
                yield numbers.pop(future), row
                future.release()  # Or losing the worker that holds it would measure it again.
        finally:
            self._client.cancel([*numbers, *workloads.values()])

    def close(self) -> None:
        try:
            self._client.run(_close_runners, on_error="ignore")
        finally:
            if not self._borrowed:
                self._client.close()


def _runner(request: _Request) -> Runner:
    with _runners_lock:
        if request not in _runners:
            _runners[request] = Runner(*request)
        return _runners[request]


def _describe(request: _Request, clients_source: str) -> Target:
    if library_hash() != clients_source:
        raise ValueError("a Dask worker has other CUDA source than this process: install the same")
    return _runner(request).target


def _measure(
    request: _Request, primitive: Any, settings: Any, workload: Workload, options: Options
) -> Row:
    runner, configuration = _runner(request), Configuration(primitive, settings, workload)
    row = runner.prepare(configuration, options)()
    return runner.counted([(configuration, row)], options)[0] if options.counters else row


def _close_runners() -> None:
    """Frees the GPU. A row in flight finishes first, which must not hold up Dask's event loop."""
    for runner in list(_runners.values()):
        threading.Thread(target=runner.close, daemon=True).start()
