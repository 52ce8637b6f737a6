"""A unit of CUDA source, and the few lines that instantiate one of the library's kernel headers."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from workbench.algorithms import HEADERS, Choice
from workbench.paths import CUDA_SRC
from workbench.policies import Policy, cpp_constant

_INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


class CppType(str):
    """The name of a C++ type that no NumPy dtype stands for. Never made from a user's text."""


Definition = Policy | np.dtype[Any] | CppType | Choice | bool | int


def cpp_type(dtype: np.dtype[Any]) -> CppType:
    if dtype.kind in "iu":
        return CppType(f"{dtype.name}_t")
    if dtype.kind == "V" and dtype.itemsize == 16:
        return CppType("uint4")
    if dtype.name in ("float32", "float64"):
        return CppType("float" if dtype.itemsize == 4 else "double")
    raise TypeError(f"dtype {dtype} has no counterpart in a kernel")


def bare_name(function: str) -> str:
    """Without its namespaces and template arguments."""
    return function.partition("<")[0].rpartition("::")[2].strip()


def _define(name: str, value: Definition) -> str:
    if isinstance(value, Policy):
        return value.to_cpp(name=name)
    if isinstance(value, np.dtype):
        value = cpp_type(value)
    if isinstance(value, CppType):
        return f"using {name} = {value};"
    return cpp_constant(name, value)


def _enum_headers(value: Definition) -> list[str]:
    members = vars(value).values() if isinstance(value, Policy) else [value]
    return [HEADERS[type(member)] for member in members if isinstance(member, Choice)]


@dataclass(frozen=True)
class Program:
    """Source whose `extern "C"` kernels a back end can load. It may include our headers.

    Source that is not ours names its `entry`: the one kernel that is wanted, of any linkage, such
    as `demo::matmul<float, 16>`. That kernel then goes by its bare name, `matmul`.
    """

    source: str
    include_dirs: tuple[Path, ...] = ()
    entry: str | None = None
    variables: tuple[str, ...] = ()  # those in constant or global memory that the host will fill
    options: tuple[str, ...] = ()  # nvcc's
    file_name: str | None = None  # that the entry's source came from, for the emulator's messages

    @classmethod
    def from_source(cls, source: str, /, *headers: str, **definitions: Definition) -> "Program":
        """`source`, after a struct for each policy, an alias for each type and the constants.

        `headers` come first, for the types that the definitions name.
        """
        enums = (header for value in definitions.values() for header in _enum_headers(value))
        needed = dict.fromkeys(["stdint.h", *enums, *headers])
        includes = [f"#include <{header}>" for header in needed]
        defined = map(_define, definitions, definitions.values())
        return cls("\n".join([*includes, *defined, source, ""]))

    @classmethod
    def from_header(cls, header: str, /, **definitions: Definition) -> "Program":
        """The kernels of `header`, a path under `cuda_src/`, for these definitions."""
        return cls.from_source(f"#include <{header}>", **definitions)

    @property
    def entry_name(self) -> str | None:
        return self.entry and bare_name(self.entry)

    @property
    def title(self) -> str:
        """For messages: its entry, or the header that its stub ends with."""
        stub = _INCLUDE.fullmatch(self.source.rstrip().rpartition("\n")[2])
        return self.entry or (stub[1] if stub else "a kernel")

    @property
    def include_path(self) -> tuple[Path, ...]:
        return (*self.include_dirs, CUDA_SRC)

    @cached_property
    def texts(self) -> tuple[str, ...]:
        return (self.source, *self.headers.values())

    @cached_property
    def headers(self) -> dict[Path, str]:
        """The text of every one on the include path that the source reaches."""
        headers, seen = {}, set()
        pending: list[tuple[str, tuple[Path, ...]]] = [(self.source, ())]
        while pending:
            text, beside = pending.pop()
            for name in _INCLUDE.findall(text):
                candidates = (
                    os.path.join(folder, name) for folder in (*beside, *self.include_path)
                )
                if (
                    found := next(filter(os.path.isfile, candidates), None)
                ) is None or found in seen:
                    continue
                seen.add(found)
                if (path := Path(os.path.realpath(found))) not in headers:
                    headers[path] = path.read_text(errors="replace")
                    pending.append((headers[path], (path.parent,)))
        return headers

    @cached_property
    def digest(self) -> str:
        """A hash that changes with the source, any header that it reaches, and the options."""
        instance = [self.entry] if self.entry and self.entry != self.entry_name else []
        parts = (*self.texts, *instance, *self.options)
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]
