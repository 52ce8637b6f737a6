"""A process of its own for whatever may fault or hang.

multiprocessing would run the user's script again in it, so it is a plain subprocess.
"""

import io
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar, cast

import cloudpickle

from workbench.runtime import notice
from workbench.subjects.user_kernel.arguments import is_device_array, on_host

POLL_SECONDS = 0.05
_START_SECONDS = 300

Stopped = Callable[[], bool]
_T = TypeVar("_T")


class WorkerDiedError(Exception):
    """The process ended in the middle of a call; the message says how."""


class StoppedError(Exception):
    """The caller's `stop` was set."""


class Worker:
    """Runs one call at a time. A call that does not return ends the process."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            command = f"from {__name__} import serve; serve({theirs.fileno()})"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", command],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C is for the parent to handle.
            )
        self._ready = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[[], _T], seconds: float, stopped: Stopped) -> _T:
        """What `function` returns. Raises TimeoutError, WorkerDiedError or StoppedError."""
        request = _pickled(function)
        try:
            self._ready = self._ready or self._receive(_START_SECONDS, stopped)
            self._connection.send_bytes(request)
            return cast(_T, self._receive(seconds, stopped))
        except (EOFError, ConnectionError):
            code = self._process.wait()
            self.close()
            cause = signal.strsignal(-code) if code < 0 else f"exit status {code}"
            raise WorkerDiedError(f"the process that ran it ended: {cause}") from None
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        if self.alive:
            os.killpg(self._process.pid, signal.SIGKILL)
        with self._process:  # Leaving closes its input, and waits for it.
            self._connection.close()

    def _receive(self, seconds: float, stopped: Stopped) -> Any:
        deadline = time.monotonic() + seconds
        while not self._connection.poll(POLL_SECONDS):
            if stopped():
                raise StoppedError
            if time.monotonic() > deadline:
                raise TimeoutError(f"it did not finish within {seconds:g} s")
        return self._connection.recv()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """A device array that a user's function holds goes as its values: its address is ours alone.

    CuPy's and PyTorch's do so by themselves, and are arrays of their own library again.
    """

    def reducer_override(self, value: Any) -> Any:
        library = type(value).__module__.partition(".")[0]
        if library not in ("cupy", "torch") and is_device_array(value):
            return on_host("an array", value).__reduce__()
        return super().reducer_override(value)


def _pickled(function: object) -> bytes:
    _Pickler(file := io.BytesIO()).dump(function)
    return file.getvalue()


def serve(descriptor: int) -> None:
    notice.is_wanted = False
    threading.Thread(target=_end_with_parent, daemon=True).start()
    connection = Connection(descriptor)
    reply: object = True  # Ready.
    while True:
        try:
            connection.send(reply)
            request = connection.recv_bytes()
        except (EOFError, ConnectionError):  # The parent has gone.
            os._exit(0)
        reply = cloudpickle.loads(request)()


def _end_with_parent() -> None:
    """A killed parent must not leave a hung kernel on the GPU. Its end closes our input."""
    os.read(0, 1)
    os._exit(1)
