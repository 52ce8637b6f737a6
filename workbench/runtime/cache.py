"""The folder where compiled programs are kept between processes."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock


def cache_dir() -> Path:
    return Path(os.environ.get("WORKBENCH_CACHE_DIR") or platformdirs.user_cache_path("workbench"))


@contextmanager
def cache_entry(*key: object) -> Iterator[Path]:
    """A folder for whatever `key` determines, locked against other threads and processes."""
    folder = cache_dir() / hashlib.sha256(repr(key).encode()).hexdigest()[:24]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        yield folder
