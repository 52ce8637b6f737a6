"""The axes of the user's own kernel, and its policy, which has a field for each parameter."""

import dataclasses
import keyword
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from workbench.algorithms import Choice
from workbench.arrays import as_dtype
from workbench.policies import FIELD_RANGES, Policy, PolicyError, cpp_constant

_AXIS = re.compile(r"[A-Za-z]\w*", re.ASCII)
_CPP_NAME = re.compile(r"[A-Za-z_][\w:<>,* ]*", re.ASCII)
_TILE_FIELDS = ("block_threads", "items_per_thread")
_CPP_TYPES = {  # by NumPy's name; the first of each is the one that we write
    "float16": ("__half", "half"),
    "bfloat16": ("__nv_bfloat16", "nv_bfloat16"),
    "float32": ("float",),
    "float64": ("double",),
    "bool": ("bool",),
    "int8": ("int8_t", "signed char"),
    "int16": ("int16_t", "short"),
    "int32": ("int32_t", "int"),
    "int64": ("int64_t", "long long", "long"),
    "uint8": ("uint8_t", "unsigned char"),
    "uint16": ("uint16_t", "unsigned short"),
    "uint32": ("uint32_t", "unsigned", "unsigned int"),
    "uint64": ("uint64_t", "unsigned long long", "unsigned long", "size_t"),
}


class CppName(str):
    """A parameter's value that names something in C++, such as a type."""

    @classmethod
    def parse(cls, value: object) -> "CppName":
        """A NumPy type stands for its counterpart. Raises ValueError."""
        if isinstance(value, np.dtype | type) and np.dtype(value).name in _CPP_TYPES:
            return cls(_CPP_TYPES[np.dtype(value).name][0])
        if not (isinstance(value, str) and _CPP_NAME.fullmatch(value.strip())):
            raise ValueError(f"{value!r} is not a C++ name, such as float")
        return cls(value.strip())

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy itself would take "float" for float64."""
        for name, spellings in _CPP_TYPES.items():
            if self.removeprefix("std::") in spellings:
                return as_dtype(name)
        raise TypeError(f"the C++ name {self} has no counterpart in NumPy")


Parameter = bool | int | Choice | CppName


def cpp_text(value: Parameter) -> str:
    if isinstance(value, Choice):
        return f"wb::{value!r}".replace(".", "::")
    if isinstance(value, bool):
        return str(value).lower()
    return f"({value})" if isinstance(value, int) and value < 0 else str(value)


@dataclass(frozen=True, kw_only=True)
class KernelPolicy(Policy):
    """The base of a kernel's own policy, in which a whole number may be any C++ int."""

    has_tiles: ClassVar[bool]  # whether `block_threads` and `items_per_thread` are ours

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, self._parse(field))
        if self.has_tiles and (problem := next(self._problems(), None)):
            raise PolicyError(problem)

    @property
    def macros(self) -> dict[str, Parameter]:
        """A source in the short form may have variables that are named as its parameters."""
        return {
            name: value
            for name, value in vars(self).items()
            if not (self.has_tiles and name.islower() and not isinstance(value, CppName))
        }

    def as_struct(self, name: str = "Policy") -> str:
        members = (
            f"  static {cpp_constant(field.upper(), value)}\n"
            for field, value in vars(self).items()
            if not isinstance(value, CppName)
        )
        return f"struct {name} {{\n{''.join(members)}}};"

    def to_cpp(self, cub: bool = False, *, name: str = "Policy") -> str:
        """The struct, and then the macros."""
        if cub:
            return super().to_cpp(cub, name=name)
        macros = (f"#define {field} {cpp_text(value)}" for field, value in self.macros.items())
        return "\n".join([self.as_struct(name), *macros])

    def _parse(self, field: dataclasses.Field[Any]) -> Any:
        value = getattr(self, field.name)
        if isinstance(field.default, Choice | CppName):
            try:
                return field.default.parse(value)
            except ValueError as error:
                raise PolicyError(f"{field.name}: {error}") from None
        if isinstance(field.default, bool):
            return bool(operator.index(value))
        allowed = (self.has_tiles and FIELD_RANGES.get(field.name)) or range(-(2**31), 2**31)
        if operator.index(value) not in allowed:
            raise PolicyError(
                f"{field.name} must be from {allowed[0]} to {allowed[-1]}, not {value}"
            )
        return operator.index(value)


def policy_class(parameters: Mapping[str, Any], *, has_tiles: bool) -> type[KernelPolicy]:
    # A class variable takes an inherited field's place.
    hidden = [name for name in _TILE_FIELDS if not has_tiles and name not in parameters]
    fields: list[tuple[str, Any, Any]] = [(name, ClassVar[int], 0) for name in hidden]
    fields.append(("has_tiles", ClassVar[bool], has_tiles))
    spellings = {name.upper(): name for name in _TILE_FIELDS if has_tiles}
    for name, default in parameters.items():
        _check_name(name, "a parameter")
        if name == "has_tiles" or (name not in _TILE_FIELDS and hasattr(KernelPolicy, name)):
            raise ValueError(f"{name!r} cannot name a parameter: a policy has its own {name}")
        if (other := spellings.setdefault(name.upper(), name)) != name:
            raise ValueError(f"the parameters {other} and {name} are both Policy::{name.upper()}")
        value = _parameter(name, default)
        fields.append((name, type(value), dataclasses.field(default=value)))
    return dataclasses.make_dataclass(
        "KernelPolicy", fields, bases=(KernelPolicy,), frozen=True, kw_only=True
    )


def problem_value(name: str, value: object) -> bool | int | float | str:
    """The default of a problem's axis, as a table's cell holds it."""
    _check_name(name, "a problem's axis")
    if isinstance(value, np.dtype | type):
        return as_dtype(value, name).name
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, bool | int | float | str):
        raise TypeError(
            f"the default of {name} must be one number, bool, text or dtype, not {value!r}"
        )
    return plain


def _parameter(name: str, default: object) -> Parameter:
    if isinstance(default, np.integer | np.bool_):
        default = default.item()
    try:
        return default if isinstance(default, int | Choice) else CppName.parse(default)
    except ValueError:
        raise TypeError(
            f"the default of {name} must be one int, bool, enum member or C++ name, "
            f"not {default!r}" + ": list its values in the sweep" * isinstance(default, list)
        ) from None


def _check_name(name: object, what: str) -> None:
    if not (isinstance(name, str) and _AXIS.fullmatch(name)) or keyword.iskeyword(name):
        raise ValueError(f"{name!r} cannot name {what}: use an identifier")
