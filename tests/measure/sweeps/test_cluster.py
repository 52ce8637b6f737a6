"""Sweeps on a real Dask cluster, on loopback."""

import os
import signal
import sys
import threading
import time

import pytest
from distributed import Client, LocalCluster
from measure_helpers import FAULTS, RIGHT, UNRULY_SOURCE

import workbench as wb


@pytest.fixture
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, **options)
    with cluster, Client(cluster) as client:
        yield client


def test_a_lost_workers_rows_are_measured_by_another(backend, client, tmp_path):
    holder, killed = tmp_path / "holder", tmp_path / "killed"

    def reference(items):
        """On first getting to size 2, it names its Dask worker and waits to be killed."""
        if items.size == 2 and not killed.exists():
            (tmp_path / "partial").write_text(str(os.getppid()))
            (tmp_path / "partial").rename(holder)
            time.sleep(100)
        return 2 * items

    def kill_the_holder():
        while not holder.exists() and not finished.wait(0.05):
            pass
        if holder.exists() and (pid := int(holder.read_text())) in workers:
            killed.touch()
            os.kill(pid, signal.SIGKILL)

    parameters = {"block_threads": 32, "items_per_thread": 1, "mode": RIGHT}
    kernel = wb.Kernel(UNRULY_SOURCE, "unruly", reference, parameters=parameters)
    workers, finished = set(client.run(os.getpid).values()), threading.Event()
    threading.Thread(target=kill_the_holder).start()
    options = {"backend": backend.name, "model": False}
    try:
        table = wb.sweep(kernel, size=[1, 2, 3], executor=client.scheduler.address, **options)
    finally:
        finished.set()
    assert killed.exists()
    assert list(table["size"]) == [1, 2, 3]
    assert list(table.status) == ["ok"] * 3
    assert set(table.gpu) == {backend.device.name() if backend.name == "cuda" else "h100"}

    # A kernel's fault ends only the process that ran it, and not the Dask worker.
    client.wait_for_workers(2)
    workers = client.run(os.getpid)
    table = wb.sweep(
        kernel,
        keys=table.registers.to_numpy("uint32"),
        mode=[FAULTS, RIGHT],
        executor=client,
        **options,
    )
    assert list(table.status) == ["fault", "ok"]
    assert client.run(os.getpid) == workers


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(RuntimeError, match="pip install 'distributed"):
        wb.sweep("block_store", executor="tcp://127.0.0.1:1")


def test_a_malformed_address_is_refused():
    with pytest.raises(ValueError, match="unknown address scheme"):
        wb.sweep("block_store", executor="nonsense://127.0.0.1")
