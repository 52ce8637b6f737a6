"""Tells someone who is waiting at a terminal or a notebook that a compile is the cause."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from workbench.runtime.program import Program

PATIENCE_SECONDS = 2.0

is_wanted = True  # It is not in a sweep's worker, whose parent shows the progress.


@contextmanager
def announced_if_slow(program: Program, device_name: str) -> Iterator[None]:
    """Around a compile, or the wait for another process that is compiling the same."""
    if not (is_wanted and _is_watched(sys.stderr)):
        yield
        return
    text = f"workbench: compiling {program.title} for {device_name}; it will be cached"
    timer = threading.Timer(PATIENCE_SECONDS, _say, [text])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _is_watched(stream: Any) -> bool:
    try:
        return type(stream).__module__.startswith("ipykernel.") or bool(stream.isatty())
    except (AttributeError, ValueError):  # There is none, or it is closed.
        return False


def _say(text: str) -> None:
    from tqdm import tqdm

    tqdm.write(text, sys.stderr)  # above any bar of the caller's, rather than through it
    sys.stderr.flush()
