"""What a person who waits for a compile is told."""

import io
import sys
import threading

import pytest
from ipykernel.iostream import OutStream

from workbench.measure.sweeps.worker import Worker
from workbench.runtime import Program, emulator, notice, nvcc

PROGRAM = Program.from_header("thread/load_store.cuh")


class Stream(io.StringIO):
    def __init__(self):
        super().__init__()
        self.flushed = threading.Event()

    def flush(self):
        self.flushed.set()


class Terminal(Stream):
    def isatty(self):
        return True


class Notebook(Stream):
    __module__ = OutStream.__module__


def said_while_loading(backend, stream, monkeypatch):
    """The compiler is held up until the notice is out, or should have been."""

    def slow(*_, **__):
        stream.flushed.wait(0.1 if type(stream) is Stream else 60)
        raise KeyboardInterrupt

    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(notice, "PATIENCE_SECONDS", 0.001)
    monkeypatch.setattr(emulator, "build_program", slow)
    monkeypatch.setattr(nvcc, "compile_offline", slow)
    with pytest.raises(KeyboardInterrupt):
        backend.load(Program(f"// never loaded\n{PROGRAM.source}"))
    return stream.getvalue()


@pytest.mark.parametrize("watched", [Terminal, Notebook])
def test_a_slow_compile_says_what_it_is_for(backend, watched, monkeypatch):
    device = "the emulator" if backend.name == "emulator" else backend.device_name
    assert said_while_loading(backend, watched(), monkeypatch) == (
        f"workbench: compiling thread/load_store.cuh for {device}; it will be cached\n"
    )


def test_a_log_gets_no_notice(backend, monkeypatch):
    assert said_while_loading(backend, Stream(), monkeypatch) == ""


def test_a_quick_compile_says_nothing_then_or_later(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(notice, "PATIENCE_SECONDS", 60)
    threads = set(threading.enumerate())
    with notice.announced_if_slow(PROGRAM, "a GPU"):
        (timer,) = set(threading.enumerate()) - threads
    assert (sys.stderr.getvalue(), timer.is_alive()) == ("", False)


def test_a_sweeps_worker_leaves_the_terminal_to_the_sweeps_bar():
    worker = Worker()
    try:
        assert worker.call(lambda: notice.is_wanted, 60, lambda: False) is False
    finally:
        worker.close()


def test_a_users_kernel_goes_by_its_name():
    assert Program("#include <a.h>\n", entry="matmul<16>").title == "matmul<16>"
    assert Program("#include <a.h>\nint x;\n").title == "a kernel"
