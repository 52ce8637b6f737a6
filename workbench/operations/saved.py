"""The policies that `tune` saved: a file for each GPU, operation, item type and size class."""

import dataclasses
import hashlib
import json
import os
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self, cast

import platformdirs
from filelock import FileLock

from workbench import provenance
from workbench.algorithms import Choice
from workbench.operations import OPERATIONS, Operation
from workbench.paths import real_path
from workbench.policies import Policy

_MAX_FILE_BYTES = 1 << 20
_MAX_DEPTH = 8  # of lists and dicts. One that JSON can just read would still be too deep to print.

changes = 0  # counts them, so that plans made before one are not used again


class Key(NamedTuple):
    gpu: str
    dtype: str
    size_class: int  # It is for more than 2**(size_class - 1) items, and at most 2**size_class.
    operation: str = "sort"  # its name, and then the values of its axes

    @classmethod
    def of(cls, gpu: str, operation: Operation) -> Self:
        label = " ".join([operation.name, *map(str, operation.axis_values.values())])
        return cls(gpu, operation.dtype.name, (operation.length - 1).bit_length(), label)


@dataclass(frozen=True)
class Tuned:
    gpu: str
    dtype: str
    size_class: int
    policy: Policy
    speedup: float  # over the default, on the input that it was tuned on
    compiler: str
    library_hash: str
    date: str
    operation: str = "sort"

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if not isinstance(getattr(self, field.name), cast(type, field.type)):
                raise TypeError(f"{field.name} is {getattr(self, field.name)!r}")
        if self.size_class not in range(65):
            raise ValueError(f"size_class is {self.size_class}")

    @property
    def is_current(self) -> bool:
        return (self.compiler, self.library_hash) == (
            provenance.compiler(),
            provenance.library_hash(),
        )


def saved_policy(gpu: str, operation: Operation) -> Policy | None:
    """What was read is remembered, so another process's later save may go unseen."""
    return _current_policy(Key.of(gpu, operation)) if operation.is_tunable else None


def require_writable() -> None:
    """Makes the folder, or raises OSError."""
    try:
        _folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=_folder()).close()
    except OSError as error:
        raise OSError(
            f"cannot save tuned policies in {_folder()} ({error.strerror}): "
            "name another folder in WORKBENCH_TUNED_DIR"
        ) from None


def save(key: Key, policy: Policy, speedup: float) -> None:
    fields = {
        name: value.name if isinstance(value, Choice) else value
        for name, value in vars(policy).items()
    }
    record = key._asdict() | {
        "policy": [type(policy).__name__, fields],
        "speedup": speedup,
        "compiler": provenance.compiler(),
        "library_hash": provenance.library_hash(),
        "date": provenance.now(),
    }
    write(_path(key), record)


def write(path: Path, record: Mapping[str, Any]) -> None:
    require_writable()
    with FileLock(path.parent / "lock"):
        path.with_suffix(".partial").write_text(json.dumps(record, indent=2))
        path.with_suffix(".partial").replace(path)
    _reread()


def read(path: Path) -> Any:
    """What `write` wrote. Raises OSError, or ValueError if the file is damaged."""
    with path.open("rb") as file:
        text = file.read(_MAX_FILE_BYTES + 1)
    if len(text) > _MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {_MAX_FILE_BYTES >> 20} MiB")
    with suppress(RecursionError):
        if not _is_deeper(record := json.loads(text), _MAX_DEPTH):
            return record
    raise ValueError("it is nested too deeply")


def _is_deeper(value: Any, depth: int) -> bool:
    items = list(value.values()) if isinstance(value, dict) else value
    return isinstance(items, list) and (not depth or any(_is_deeper(e, depth - 1) for e in items))


def forget(key: Key) -> None:
    _path(key).unlink(missing_ok=True)
    _reread()


def saved() -> list[Tuned]:
    found = filter(None, map(_read, files("tuned")))
    return sorted(found, key=lambda each: (each.gpu, each.operation, each.dtype, each.size_class))


def clear() -> int:
    """Forgets them all, and returns how many there were."""
    paths = [*files("tuned"), *files("kernel")]
    for path in paths:
        path.unlink(missing_ok=True)
    _reread()
    return len(paths)


def files(kind: str) -> list[Path]:
    """Those of operations are "tuned", and those of the user's own are "kernel"."""
    return list(_folder().glob(f"{kind}-{'[0-9a-f]' * 16}.json"))


def file_for(kind: str, key: tuple[Any, ...]) -> Path:
    return _folder() / f"{kind}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.json"


def _reread() -> None:
    global changes
    changes += 1
    _current_policy.cache_clear()


@lru_cache(maxsize=1024)  # Each k of a top-k has its own key.
def _current_policy(key: Key) -> Policy | None:
    tuned = _read(_path(key))
    return tuned.policy if tuned and tuned.is_current else None


def _folder() -> Path:
    named = os.environ.get("WORKBENCH_TUNED_DIR")
    return real_path(named) if named else platformdirs.user_data_path("workbench")


def _path(key: Key) -> Path:
    # A sort's is named as in release 0.1.0.
    return file_for("tuned", key[:3] if key.operation == "sort" else key[:])


def _read(path: Path) -> Tuned | None:
    try:
        record = read(path)
        kind, fields = record["policy"]
        name = str(record.get("operation", "sort")).partition(" ")[0]
        operation = {each.name: each for each in OPERATIONS}[name]
        kinds = {each.__name__: each for each in operation.policy_kinds}
        return Tuned(**record | {"policy": kinds[kind](**fields)})
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        warnings.warn(
            f"the tuned policy in {path} cannot be read ({error}), so the default is used: "
            "tune again, or delete the file",
            stacklevel=2,
        )
        return None
