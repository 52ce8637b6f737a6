"""The policies that `tune` saved: one for each GPU, key type and size class, in a file each."""

import dataclasses
import hashlib
import json
import os
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import platformdirs
from filelock import FileLock

from workbench import provenance
from workbench.algorithms import ONE_TILE_STRATEGIES, Choice
from workbench.paths import real_path
from workbench.policies import DownsweepPolicy, Policy, SortPolicy
from workbench.runtime import Backend
from workbench.sort.job import SortProblem

_POLICIES = {kind.__name__: kind for kind in (SortPolicy, DownsweepPolicy)}


@dataclass(frozen=True)
class Tuned:
    gpu: str
    dtype: str
    size_class: int  # It is for more than 2**(size_class - 1) keys, and at most 2**size_class.
    policy: Policy
    speedup: float  # over the default, on the keys that it was tuned on
    compiler: str
    library_hash: str
    date: str

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if not isinstance(getattr(self, field.name), cast(type, field.type)):
                raise TypeError(f"{field.name} is {getattr(self, field.name)!r}")
        if self.size_class not in range(65):
            raise ValueError(f"size_class is {self.size_class}")

    @classmethod
    def now(cls, gpu: str, dtype: str, size_class: int, policy: Policy, speedup: float) -> Self:
        made_by = provenance.compiler(), provenance.library_hash(), provenance.now()
        return cls(gpu, dtype, size_class, policy, speedup, *made_by)

    @property
    def is_current(self) -> bool:
        return (self.compiler, self.library_hash) == (
            provenance.compiler(),
            provenance.library_hash(),
        )


def size_class(length: int) -> int:
    return (length - 1).bit_length()


def tuned_policy(backend: Backend, problem: SortProblem) -> Policy | None:
    """The saved policy for this problem, if it is of the kind that is tuned: one row of keys alone.

    The files are read once in a process.
    """
    if problem.rows > 1 or problem.value_bytes or problem.index_bytes or problem.bits:
        return None
    policy = _current_policy(backend, problem.dtype, size_class(problem.length))
    if isinstance(policy, SortPolicy) and policy.strategy in ONE_TILE_STRATEGIES:
        return policy if problem.length <= policy.tile_items else None
    return policy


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


def save(tuned: Tuned) -> None:
    fields = {
        name: value.name if isinstance(value, Choice) else value
        for name, value in vars(tuned.policy).items()
    }
    record = vars(tuned) | {"policy": [type(tuned.policy).__name__, fields]}
    path = _path(tuned.gpu, tuned.dtype, tuned.size_class)
    require_writable()
    with FileLock(path.parent / "lock"):
        path.with_suffix(".partial").write_text(json.dumps(record, indent=2))
        path.with_suffix(".partial").replace(path)
    _current_policy.cache_clear()


def forget(gpu: str, dtype: str, size_class: int) -> None:
    _path(gpu, dtype, size_class).unlink(missing_ok=True)
    _current_policy.cache_clear()


def saved() -> list[Tuned]:
    found = filter(None, map(_read, _folder().glob("tuned-*.json")))
    return sorted(found, key=lambda each: (each.gpu, each.dtype, each.size_class))


def clear() -> int:
    """Forgets them all, and returns how many there were."""
    paths = list(_folder().glob("tuned-*.json"))
    for path in paths:
        path.unlink(missing_ok=True)
    _current_policy.cache_clear()
    return len(paths)


def gpu_name(backend: Backend) -> str:
    device: Any = getattr(backend, "device", None)
    return str(device.name()) if device else backend.name


@cache
def _current_policy(backend: Backend, dtype: np.dtype[Any], size_class: int) -> Policy | None:
    tuned = _read(_path(gpu_name(backend), dtype.name, size_class))
    return tuned.policy if tuned and tuned.is_current else None


def _folder() -> Path:
    named = os.environ.get("WORKBENCH_TUNED_DIR")
    return real_path(named) if named else platformdirs.user_data_path("workbench")


def _path(*key: object) -> Path:
    return _folder() / f"tuned-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.json"


def _read(path: Path) -> Tuned | None:
    try:
        record = json.loads(path.read_text())
        kind, fields = record["policy"]
        return Tuned(**record | {"policy": _POLICIES[kind](**fields)})
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, TypeError, KeyError) as error:
        warnings.warn(
            f"the tuned policy in {path} cannot be read ({error}), so sort uses its default: "
            "tune again, or delete the file",
            stacklevel=2,
        )
        return None
