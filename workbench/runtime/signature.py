"""Packs a kernel's arguments by name.

The kernel's own declaration is the only definition. We read the names from it, and the compiler
gives each name's type and offset: see cuda_src/device/signature.cuh.
"""

import dataclasses
import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from workbench.runtime.program import Program

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(r'extern\s+"C"\s+__global__\b[^;{]*?(\w+)\s*\([^()]*\)\s*\{')
_DECLARATOR = re.compile(r"(\w+)\s*(?:\[[^]]*\]\s*)*$")
_TYPE_NAME = re.compile(r"(?:const\s|__grid_constant__|\s)*((?:\w+::)*(\w+))")


class _Declared(NamedTuple):
    name: str
    type: str
    members: tuple["_Declared", ...] = ()


class Field(NamedTuple):
    name: str
    offset: int
    item_bytes: int
    length: int  # above 1 for an array
    kind: str  # NumPy's letter, or P for a pointer
    members: tuple["Field", ...]

    @property
    def type_name(self) -> str:
        named = {"P": "a pointer", "V": f"a struct of {self.item_bytes} bytes"}
        item = named.get(self.kind) or np.dtype(f"{self.kind}{self.item_bytes}").name
        return f"{item}[{self.length}]" if self.length > 1 else item

    @property
    def code(self) -> str:
        """Its format for the `struct` module."""
        special = {"P": "P", "V": f"{self.item_bytes}s"}.get(self.kind)
        return (special or np.dtype(f"{self.kind}{self.item_bytes}").char) * self.length


class Signature:
    """A struct's argument is a mapping with all its members, and an array's is a sequence."""

    def __init__(self, program: Program, kernel: str, table: Sequence[int]) -> None:
        _, count, *words = table
        rows = zip(*[iter(words)] * 4, strict=True)
        top = [next(rows) for _ in range(count)]
        declared = _kernels(program.texts, program.entry)[kernel]
        if len(declared) != count:  # A macro in a user's kernel hid the names.
            declared = tuple(_Declared(f"number {n + 1}", "") for n in range(count))

        def field(each: _Declared, row: tuple[int, ...], base: int, inner_base: int) -> Field:
            members = tuple(field(m, next(rows), inner_base, inner_base) for m in each.members)
            return Field(each.name, base + row[0], row[1], row[2], chr(row[3]), members)

        self.kernel = kernel
        self.fields = tuple(field(d, row, 0, row[0]) for d, row in zip(declared, top, strict=True))
        self.names = tuple(field.name for field in self.fields)
        self.layout = struct.Struct(_format(self.fields))
        kinds = [leaf.kind for leaf in _leaves(self.fields) for _ in range(leaf.length)]
        self.pointers = [index for index, kind in enumerate(kinds) if kind == "P"]

    def flatten(self, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """The values for `layout`. Raises TypeError unless it can pack them."""
        if positional:
            self._check(positional, len(named))
        given = dict(zip(self.names, map(_plain, self.fields, positional), strict=False))
        try:
            return list(_flatten(self.fields, given | dict(named)))
        except TypeError as error:
            raise TypeError(f"the arguments do not fit {self.kernel}: {error}") from None

    def _check(self, positional: Sequence[Any], more: int) -> None:
        if (given := len(positional) + more) != len(self.fields):
            names = ", ".join(self.names)
            raise TypeError(
                f"{self.kernel} takes {len(self.fields)} arguments ({names}), not {given}"
            )
        for field, value in zip(self.fields, positional, strict=False):
            if not _suits(field, value):
                kind = "an array" if isinstance(value, Address) else type(value).__name__
                raise TypeError(
                    f"the parameter {field.name} of {self.kernel} is {field.type_name}, "
                    f"but its argument is {kind}"
                )


class Address(int):
    """That of an array, which only a pointer may take."""


def _suits(field: Field, value: Any) -> bool:
    """A NumPy scalar's sign may differ, as in C++. Python's numbers have no size of their own."""
    if isinstance(value, np.generic):
        kinds = {field.kind, value.dtype.kind}
        return value.itemsize == field.item_bytes and (kinds == {"f"} or kinds <= set("biuP"))
    return field.kind in ("P" if isinstance(value, Address) else "Piuf")


def _plain(field: Field, value: Any) -> Any:
    if isinstance(value, np.generic) and field.kind in "iu":
        return value.view(f"{field.kind}{field.item_bytes}").item()
    return value


def _flatten(fields: Sequence[Field], named: Any, path: str = "") -> Iterator[Any]:
    names, given = [field.name for field in fields], named if isinstance(named, Mapping) else {}
    odd = [f"{path}{name} is missing" for name in names if name not in given]
    if odd := odd + [f"{path}{name} is unknown" for name in given if name not in names]:
        raise TypeError("; ".join(odd))
    for field in fields:
        name, value = path + field.name, given[field.name]
        if field.members:
            yield from _flatten(field.members, value, f"{name}.")
            continue
        try:
            items = value if field.length > 1 else [value]
            struct.pack(field.code, *items)
        except (TypeError, struct.error):
            raise TypeError(f"{name} is {field.type_name}, which cannot hold {value!r}") from None
        yield from items


def _leaves(fields: Sequence[Field]) -> Iterator[Field]:
    for field in fields:
        yield from _leaves(field.members) if field.members else [field]


def _format(fields: Sequence[Field]) -> str:
    text = "@"
    for leaf in _leaves(fields):
        text += f"{leaf.offset - struct.calcsize(text)}x{leaf.code}"
    end = max((field.offset + field.item_bytes for field in fields), default=0)
    return f"{text}{end - struct.calcsize(text)}x"


def kernel_names(program: Program) -> list[str]:
    return list(_kernels(program.texts, program.entry))


def with_signatures(program: Program) -> Program:
    """The program, and after it a table of each kernel's parameters."""

    def members(struct: str, path: str, declared: Sequence[_Declared]) -> Iterator[str]:
        for each in declared:
            yield f" WB_MEMBER({struct}, {path}{each.name})"
            yield from members(struct, f"{path}{each.name}.", each.members)

    lines = [program.source, "#include <device/signature.cuh>"]
    for kernel, parameters in _kernels(program.texts, program.entry).items():
        listed = "".join(line for p in parameters for line in members(p.type, "", p.members))
        lines.append(f"WB_SIGNATURE({kernel},{listed});")
    return dataclasses.replace(program, source="\n".join([*lines, ""]))


@lru_cache(maxsize=256)
def _kernels(texts: tuple[str, ...], entry: str | None) -> dict[str, tuple[_Declared, ...]]:
    source = _COMMENT.sub("", "\n".join(texts))

    def parameters(kernel: str) -> list[str]:
        found = re.search(rf"__global__\b[^;{{]*?\b{kernel}\s*\(([^()]*)\)\s*\{{", source)
        return [each for each in _erase(found[1], "<>").split(",") if each.strip()] if found else []

    def declare(statement: str, declarator: str) -> _Declared:
        name, kind = _DECLARATOR.search(declarator), _TYPE_NAME.match(statement)
        # A user's structs may be any C++, which this could not read.
        is_plain = kind and not entry and not re.search(r"[*[]", statement)
        members = members_of(kind[2]) if kind and is_plain else ()
        return _Declared(name[1] if name else declarator.strip(), kind[1] if kind else "", members)

    def members_of(name: str) -> tuple[_Declared, ...]:
        if alias := re.search(rf"(?m)^using {name} =\s*(?:\w+::)*(\w+)", source):
            name = alias[1]
        if not (body := re.search(rf"(?ms)^struct {name} \{{(.*?)^\}};", source)):
            return ()
        statements = [_erase(each, "<>") for each in _erase(body[1], "{}", ";").split(";")]
        return tuple(
            declare(statement, declarator.replace(")", ""))
            for statement in statements
            if statement.strip()
            and not re.search(r"\b(using|static\w*|struct|__device__|WB_DEVICE)\b", statement)
            for declarator in statement.split(",")
        )

    names = [entry] if entry else _KERNEL.findall(source)
    return {name: tuple(declare(each, each) for each in parameters(name)) for name in names}


def _erase(text: str, brackets: str, replacement: str = "") -> str:
    """Without what stands between these brackets, however deeply they nest."""
    innermost = re.compile(f"[{brackets[0]}][^{brackets}]*[{brackets[1]}]")
    while innermost.search(text):
        text = innermost.sub(replacement, text)
    return text
