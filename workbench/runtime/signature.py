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
from numpy.typing import NDArray

from workbench.runtime.program import Program, bare_name

ENTRY = "wb_entry"  # a macro for a program's `entry`, and the prefix of what is published of it

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
KERNEL = re.compile(r'extern\s+"C"\s+__global__\b[^;{]*?(\w+)\s*\([^()]*\)\s*\{')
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
    kind: str  # NumPy's letter, or else P for a pointer and E for bfloat16
    members: tuple["Field", ...] = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of its items, if they are numbers."""
        name: Any = f"{self.kind}{self.item_bytes}"
        if self.kind == "E":
            from ml_dtypes import bfloat16 as name
        dtype: np.dtype[Any] = np.dtype(name)
        return dtype

    @property
    def type_name(self) -> str:
        named = {"P": "a pointer", "V": f"a struct of {self.item_bytes} bytes"}
        item = named.get(self.kind) or self.dtype.name
        return f"{item}[{self.length}]" if self.length > 1 else item

    @property
    def code(self) -> str:
        """Its format for the `struct` module."""
        special = {"P": "P", "E": "2s", "V": f"{self.item_bytes}s"}.get(self.kind)
        return (special or self.dtype.char) * self.length

    def holds(self, dtype: np.dtype[Any]) -> bool:
        """Whether its items may be read from these. An integer's sign may differ, as in C++."""
        if self.kind in "iuP":
            return dtype.kind in "biumM" and dtype.itemsize == self.item_bytes
        if self.kind == "V":
            return dtype.kind in "cV" and dtype.itemsize == self.item_bytes
        return dtype.name == self.dtype.name

    def views(self, dtype: np.dtype[Any]) -> bool:
        """Whether an array of its items may lie over one of these: bytes and structs fit all."""
        parts = np.empty(0, dtype).real.dtype  # of a complex number
        return self.kind == "V" or self.item_bytes == 1 or bool(dtype.names) or self.holds(parts)

    def filled_with(self, values: Any) -> NDArray[Any]:
        """As a variable of this type holds them. Raises TypeError if they misfit."""
        is_typed = isinstance(values, np.ndarray | np.generic) or self.kind in "PV"
        array = np.asarray(values, None if is_typed else self.dtype)
        if not self.views(array.dtype) or array.nbytes > self.length * self.item_bytes:
            raise TypeError(
                f"the constant {self.name} is {self.type_name}, "
                f"but is given {array.dtype.name}[{array.size}]"
            )
        return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


class Signature:
    """A struct's argument is a mapping with all its members, and an array's is a sequence."""

    def __init__(
        self, program: Program, kernel: str, table: Sequence[int], pointees: Sequence[int] = ()
    ) -> None:
        _, count, *words = table
        rows = zip(*[iter(words)] * 4, strict=True)
        top = [next(rows) for _ in range(count)]
        declared = _kernels(program.texts, program.entry)[kernel]
        if len({each.name for each in declared}) != count:  # A user's macro hid the names.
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
        # Only a program's entry has these.
        described = dict(zip(self.names, zip(*[iter(pointees)] * 3, strict=True), strict=False))
        self._pointees = {
            name: Field(name, 0, size, 1, chr(kind)) for name, (size, kind, _) in described.items()
        }
        self.read_only = {name for name, (_, _, is_const) in described.items() if is_const}

    def flatten(self, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """The values for `layout`. Raises TypeError unless it can pack them."""
        given = self.named(positional, len(named)) if positional else {}
        try:
            return list(_flatten(self.fields, given | dict(named)))
        except TypeError as error:
            raise TypeError(f"the arguments do not fit {self.kernel}: {error}") from None

    def named(self, positional: Sequence[Any], more: int = 0) -> dict[str, Any]:
        """All the arguments but the last `more`, by name. Raises TypeError for a wrong type."""
        if (given := len(positional) + more) != len(self.fields):
            names = ", ".join(self.names)
            raise TypeError(
                f"{self.kernel} takes {len(self.fields)} arguments ({names}), not {given}"
            )
        for field, value in zip(self.fields, positional, strict=False):
            if misfit := self._misfit(field, value):
                raise TypeError(
                    f"the parameter {field.name} of {self.kernel} is {misfit[0]}, "
                    f"but its argument is {misfit[1]}"
                )
        return dict(zip(self.names, map(_plain, self.fields, positional), strict=False))

    def _misfit(self, field: Field, value: Any) -> tuple[str, str] | None:
        """Both types, if they disagree. Python's numbers have no size of their own."""
        pointee = self._pointees.get(field.name)
        if isinstance(value, Address):
            if field.kind != "P":
                return field.type_name, "an array"
            if pointee and value.dtype is not None and not pointee.views(value.dtype):
                return f"a pointer to {pointee.type_name}", f"an array of {value.dtype.name}"
            return None
        if field.kind == "P":  # To a user's kernel, no number but 0 is an address.
            is_address = isinstance(value, int | np.integer) and not (pointee and value)
            fits = is_address or value is None
        elif isinstance(value, np.generic):
            fits = field.holds(value.dtype)
        else:
            fits = field.kind != "V" and value is not None
        return None if fits else (field.type_name, type(value).__name__)


class Address(int):
    """That of an array, which only a pointer may take: with a `dtype`, only one to such items."""

    dtype: np.dtype[Any] | None

    def __new__(cls, address: int, dtype: np.dtype[Any] | None = None) -> "Address":
        self = super().__new__(cls, address)
        self.dtype = dtype
        return self


def _plain(field: Field, value: Any) -> Any:
    """As the `struct` module takes it."""
    if value is None:
        return 0
    if field.kind in "EV":
        return (value if field.kind == "V" else field.dtype.type(value)).tobytes()
    if field.kind not in "iu":
        return value
    if isinstance(value, np.generic):
        return value.view(field.dtype).item()
    return int(value) if isinstance(value, float) and value.is_integer() else value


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
        except (TypeError, OverflowError, struct.error):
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
    """Those by which C++ knows its kernels, after `with_signatures`."""
    return [ENTRY] if program.entry else list(_kernels(program.texts, None))


def variable_prefix(index: int) -> str:
    """That of what is published of one of a program's `variables`."""
    return f"wb_variable_{index}"


def with_signatures(program: Program, only: str | None = None) -> Program:
    """The program, and after it a table of each kernel's parameters, or `only` of that one's."""

    def members(struct: str, path: str, declared: Sequence[_Declared]) -> Iterator[str]:
        for each in declared:
            yield f" WB_MEMBER({struct}, {path}{each.name})"
            yield from members(struct, f"{path}{each.name}.", each.members)

    header = "#include <device/signature.cuh>"
    if program.entry:  # The header comes before any macro of the user's.
        lines = [header, program.source, f"#define {ENTRY} ::{program.entry}"]
        lines += [f"WB_SIGNATURE({ENTRY},);", f"WB_EXPORT_ENTRY({ENTRY});"]
    else:
        lines = [program.source, header]
        kernels = _kernels(program.texts, None)
        for kernel in [only] if only else kernels:
            listed = (line for p in kernels[kernel] for line in members(p.type, "", p.members))
            lines.append(f"WB_SIGNATURE({kernel},{''.join(listed)});")
    for index, variable in enumerate(program.variables):
        lines.append(f"WB_EXPORT_VARIABLE({variable_prefix(index)}, {variable});")
    return dataclasses.replace(program, source="\n".join([*lines, ""]))


@lru_cache(maxsize=256)
def _kernels(texts: tuple[str, ...], entry: str | None) -> dict[str, tuple[_Declared, ...]]:
    source = COMMENT.sub("", "\n".join(("", *texts)))

    def parameters(kernel: str) -> list[str]:
        found = re.search(rf"__global__\b[^;{{]*?\b{kernel}\s*\(([^()]*)\)\s*\{{", source)
        listed = _erase(found[1], "<>").split(",") if found else []
        return [each.partition("=")[0] for each in listed if each.strip()]

    def declare(statement: str, declarator: str) -> _Declared:
        name, kind = _DECLARATOR.search(declarator), _TYPE_NAME.match(statement)
        # A user's structs may be any C++, which this could not read.
        is_plain = kind and not entry and not re.search(r"[*[]", statement)
        members = members_of(kind[2]) if kind and is_plain else ()
        return _Declared(name[1] if name else declarator.strip(), kind[1] if kind else "", members)

    def members_of(name: str) -> tuple[_Declared, ...]:
        # A pattern that starts with plain text, rather than ^, is found many times faster.
        if alias := re.search(rf"\nusing {name} =\s*(?:\w+::)*(\w+)", source):
            name = alias[1]
        if not (body := re.search(rf"(?s)\nstruct {name} \{{(.*?\n)\}};", source)):
            return ()
        statements = [_erase(each, "<>") for each in _erase(body[1], "{}", ";").split(";")]
        return tuple(
            declare(statement, declarator.replace(")", ""))
            for statement in statements
            if statement.strip()
            and not re.search(r"\b(using|static\w*|struct|__device__|WB_DEVICE)\b", statement)
            for declarator in statement.split(",")
        )

    names = [bare_name(entry)] if entry else KERNEL.findall(source)
    return {name: tuple(declare(each, each) for each in parameters(name)) for name in names}


def _erase(text: str, brackets: str, replacement: str = "") -> str:
    """Without what stands between these brackets, however deeply they nest."""
    innermost = re.compile(f"[{brackets[0]}][^{brackets}]*[{brackets[1]}]")
    while innermost.search(text):
        text = innermost.sub(replacement, text)
    return text
