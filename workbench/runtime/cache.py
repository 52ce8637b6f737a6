"""The folder where compiled programs are kept between processes.

Each entry is a folder with a seal that lists its files and their checksums. Whatever the seal does
not vouch for is deleted before use, and so is built again.
"""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from workbench.runtime.errors import CompileError

_SEAL = "seal.json"
_READ_ONLY = "read-only"  # in a temporary cache, a link to the one that it stands in for
_DEFAULT_LIMIT_MB = 2000
_IN_USE_SECONDS = 600  # A process loads an entry's files after it has let go of the lock.
_ROOM_BYTES = 16 << 20  # more than any entry needs

_bytes_until_trim = 0


def cache_dir() -> Path:
    """The user's cache or, if that cannot be written, a temporary one that falls back on it."""
    named = os.environ.get("WORKBENCH_CACHE_DIR") or platformdirs.user_cache_path("workbench")
    folder = Path(os.path.expanduser(named)).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        with suppress(OSError):  # With no room for that either, what is compiled still loads.
            spare = tempfile.mkdtemp(prefix="workbench-")
            atexit.register(shutil.rmtree, spare, ignore_errors=True)
            Path(spare, _READ_ONLY).symlink_to(folder)
            os.environ["WORKBENCH_CACHE_DIR"] = spare  # A sweep's workers must find it too.
            warnings.warn(
                f"the cache {folder} cannot be written ({error.strerror}), so every run will "
                "compile what it lacks: name another folder in WORKBENCH_CACHE_DIR",
                RuntimeWarning,
                stacklevel=2,
            )
            return Path(spare)
    return folder


def limit_bytes() -> int:
    text = os.environ.get("WORKBENCH_CACHE_MB", "").strip() or str(_DEFAULT_LIMIT_MB)
    if not text.isdecimal():
        raise ValueError(f"WORKBENCH_CACHE_MB is {text!r}, but must be a whole number of megabytes")
    return int(text) * 10**6


@contextmanager
def cache_entry(*key: object) -> Iterator[Path]:
    """A folder for the files that `key` determines, locked against other threads and processes.

    A file that is there on entry is whole. Files that are added are kept unless an error leaves.
    """
    root, limit = cache_dir(), limit_bytes()
    entry = Path("programs", hashlib.sha256(repr(key).encode()).hexdigest()[:24])
    folder, link = root / entry, root / _READ_ONLY
    try:
        # It is used where it lies, since other entries' keys hold its path.
        if link.is_symlink() and _is_whole(link.readlink() / entry):
            yield link.readlink() / entry
            return
        with ExitStack() as locked:
            try:
                locked.enter_context(_lock(folder))
            except OSError:  # To read a whole entry takes no lock.
                if not _is_whole(folder):
                    raise
                yield folder
                return
            sealed = _keep_only_sealed_files(folder)
            try:
                yield folder
            except CompileError:
                require_room(folder)
                raise
            added = {path.name: path for path in _files(folder) if path.name not in sealed}
            if added:
                require_room(folder)
                sealed |= {name: _checksum(path) for name, path in added.items()}
                (folder / _SEAL).write_text(json.dumps(sealed))
                _grew(folder, limit)
    except OSError as error:
        raise OSError(
            f"cannot compile into the cache {root} ({error}): "
            "make room there, or name another folder in WORKBENCH_CACHE_DIR"
        ) from None


def _lock(folder: Path) -> FileLock:
    """Deleting a lock's file would be a race, so entries share a bounded number of them."""
    locks = folder.parent.with_name("locks")
    locks.mkdir(exist_ok=True)
    return FileLock(locks / folder.name[:3])


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name != _SEAL and path.is_file()]


def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


def _seal(folder: Path) -> dict[str, int]:
    """The sealed files' checksums. One damaged file discards them all."""
    with suppress(OSError, ValueError, RecursionError):
        sealed = json.loads((folder / _SEAL).read_text())
        found = {path.name: _checksum(path) for path in _files(folder)}
        if isinstance(sealed, dict) and sealed.items() <= found.items():
            return sealed
    return {}


def _is_whole(folder: Path) -> bool:
    return bool(sealed := _seal(folder)) and len(sealed) == len(_files(folder))


def _keep_only_sealed_files(folder: Path) -> dict[str, int]:
    if sealed := _seal(folder):
        for path in _files(folder):
            if path.name not in sealed:
                path.unlink()
        with suppress(OSError):  # It may be another user's.
            os.utime(folder)
        return sealed
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return {}


def require_room(folder: Path) -> None:
    """On a full disk, compilers blame something else, or report a short file as a success."""
    with tempfile.TemporaryFile(dir=folder) as probe:
        probe.write(bytes(_ROOM_BYTES))


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*"))


def _grew(folder: Path, limit: int) -> None:
    """Trims at a process's first new entry, and then only now and then: it looks at every file."""
    global _bytes_until_trim
    _bytes_until_trim = min(_bytes_until_trim, limit // 50) - _size(folder)
    if _bytes_until_trim < 0:
        _bytes_until_trim = limit // 50
        _trim(folder.parent, limit)


def _trim(programs: Path, limit: int) -> None:
    """Deletes the entries that were used longest ago, until the rest fit."""
    entries = []
    for folder in programs.glob("[0-9a-f]" * 24):
        with suppress(OSError):  # Another process may be trimming too.
            entries.append((folder.stat().st_mtime, _size(folder), folder))
    excess = sum(size for _, size, _ in entries) - limit
    for _, size, folder in sorted(entries):
        if excess <= 0:
            return
        with suppress(Timeout, OSError), _lock(folder).acquire(blocking=False):
            if folder.stat().st_mtime < time.time() - _IN_USE_SECONDS:
                shutil.rmtree(folder)
                excess -= size
