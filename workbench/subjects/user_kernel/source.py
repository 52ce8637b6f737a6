"""The user's source as a program, with each parameter's value put where the source looks for it."""

import dataclasses
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workbench.algorithms import HEADERS, Choice
from workbench.paths import CUDA_SRC
from workbench.runtime import Program
from workbench.runtime.program import bare_name, cpp_type
from workbench.subjects.user_kernel.macros import code_of, require_open, takes_macro, with_value
from workbench.subjects.user_kernel.policy import KernelPolicy, cpp_text

_NAME = re.compile(r"(\w+::)*[A-Za-z_]\w*\s*(<[\w\s:<>,*+\-/%(){}]*>)?", re.ASCII)
_INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]\s*(//.*|/\*.*\*/\s*)?')
_OWN_POLICY = re.compile(r"\b(struct|class|using|typename)\s+Policy\b(?!\s*::)")


@dataclass(frozen=True)
class Source:
    text: str
    entry: str  # with a template's arguments, in which `{NAME}` stands for a parameter
    include_dirs: tuple[Path, ...]
    file_name: str | None

    @classmethod
    def of(
        cls,
        source: str | Path,
        entry: str,
        parameters: Sequence[str],
        include_dirs: str | Path | Sequence[str | Path],
    ) -> "Source":
        if not (isinstance(entry, str) and _NAME.fullmatch(entry)):
            raise ValueError(
                "name must be that of the kernel's function, such as matmul or "
                f"matmul<float, {{TILE}}>, not {entry!r}"
            )
        if unknown := [name for name in re.findall(r"{(.*?)}", entry) if name not in parameters]:
            raise ValueError(f"the name {entry} has {{{unknown[0]}}}, which is not a parameter")
        if isinstance(source, str) and re.fullmatch(r".*\.cuh?", source):
            raise ValueError(f"source is taken as CUDA text: for a file, give Path({source!r})")
        folders = [include_dirs] if isinstance(include_dirs, str | Path) else [*include_dirs]
        file_name = None
        if isinstance(source, Path):
            file_name = re.sub(r"[^\w.+-]", "_", source.name, flags=re.ASCII)
            folders.insert(0, source.parent)
            source = source.read_text("utf-8-sig", errors="replace")
        return cls(source, entry, tuple(Path(folder).resolve() for folder in folders), file_name)

    @property
    def name(self) -> str:
        return bare_name(self.entry)

    def program(
        self,
        policy: KernelPolicy,
        item_type: np.dtype[Any] | None,
        variables: Sequence[str],
        options: str | Sequence[str],
    ) -> Program:
        """With an `item_type`, the source knows that as `T`."""
        defines, folders, others = _split(options)
        bare = Program(self.text, (*self.include_dirs, *folders))
        own = (text for path, text in bare.headers.items() if not path.is_relative_to(CUDA_SRC))
        text, headers = self.text, code_of("\n".join(own))
        for name, value in policy.macros.items():
            require_open(headers, name)
            text = with_value(text, name, value)
        code = f"{code_of(text)}\n{headers}"
        macros = {
            name: cpp_text(value)
            for name, value in policy.macros.items()
            if takes_macro(code, name, value)
        }

        enums = (HEADERS[type(each)] for each in vars(policy).values() if isinstance(each, Choice))
        lines = [f"#include <{header}>" for header in dict.fromkeys(["stdint.h", *enums])]
        if policy.has_tiles or not _OWN_POLICY.search(code):
            lines.append(policy.as_struct())
        if item_type is not None and "T" not in vars(policy):
            lines.append(f"using T = {cpp_type(item_type)};")
        lines += [*defines, *_defined(macros)]
        # Compilers' messages then give the lines of the user's own text.
        lines += [f'#line 1 "{self.name}"', *self._shielded(text, macros, bare), ""]
        # Our own code follows. Only a source's macro in the kernel's name may still need them.
        bodies = " ".join(re.findall(r"(?m)^\s*#\s*define\s+\w+(.*)", code))
        lines += [f"#undef {name}" for name in macros if name not in re.findall(r"\w+", bodies)]
        return dataclasses.replace(
            bare,
            source="\n".join(lines),
            entry=self._instance(policy),
            variables=tuple(variables),
            options=others,
            file_name=self.file_name,
        )

    def _instance(self, policy: KernelPolicy) -> str:
        """Kernel Tuner names a template's arguments without braces, so that is taken too."""
        values = {name: cpp_text(value) for name, value in vars(policy).items()}
        function, bracket, rest = self.entry.partition("<")
        rest = re.sub(r"{?\b(\w+)\b}?", lambda word: values.get(word[1], word[0]), rest)
        return function + bracket + rest

    def _shielded(self, text: str, macros: Mapping[str, str], bare: Program) -> Iterator[str]:
        """Its lines. A macro such as T or N would break the headers that are not the user's."""
        for number, line in enumerate(text.split("\n"), 1):
            found = _INCLUDE.fullmatch(line) if macros else None
            if found and not any((folder / found[1]).is_file() for folder in bare.include_dirs):
                yield from (f"#undef {name}" for name in macros)
                yield from (f"#line {number}", line, *_defined(macros), f"#line {number + 1}")
            else:
                yield line


def _defined(macros: Mapping[str, str]) -> list[str]:
    return [f"#define {name} {value}" for name, value in macros.items()]


def _split(options: str | Sequence[str]) -> tuple[list[str], list[Path], tuple[str, ...]]:
    """nvcc's options: the macros and folders, which the emulator needs too, and the rest."""
    words = iter(shlex.split(options) if isinstance(options, str) else map(str, options))
    defines, folders, others = [], [], []
    for word in words:
        if word.startswith("-D"):
            name, is_set, value = (word[2:] or next(words, "")).partition("=")
            defines.append(f"#define {name} {value if is_set else 1}")
        elif word.startswith("-I"):
            folders.append(Path(word[2:] or next(words, "")).resolve())
        else:
            others.append(word)
    return defines, folders, tuple(others)
