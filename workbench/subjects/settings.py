"""An axis's value, as a script, a command, a control or a table's cell gives it."""

import math
import numbers
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np

from workbench.algorithms import Choice
from workbench.policies import PolicyError

Setting = bool | int | float | str | Choice
_S = TypeVar("_S", bound=Setting)


def parse_setting(name: str, default: _S, value: object) -> _S:
    """`value` as one of the same kind as `default`. Its range is for the policy to judge."""
    parsers: dict[type, Any] = {bool: _flag, int: whole_number, float: _number, str: _text}
    if not hasattr(default, "parse"):  # as an enum and a C++ name have
        kind = next(kind for kind in parsers if isinstance(default, kind))
        return cast(_S, parsers[kind](name, value))
    try:
        return cast(_S, cast(Any, default).parse(value))
    except ValueError as error:
        raise PolicyError(f"{name}: {error}") from None


def whole_number(name: str, value: object) -> int:
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number: Any = value
        if abs(number) < 2**63 and number == int(number):
            return int(number)
    raise PolicyError(f"{name} must be a whole number, not {value!r}")


def _flag(name: str, value: object) -> bool:
    if (word := str(value).strip().lower()) not in ("true", "false", "1", "0"):
        raise PolicyError(f"{name} must be True or False, not {value!r}")
    return word in ("true", "1")


def _number(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError):
        if math.isfinite(float(value)):
            return float(value)
    raise PolicyError(f"{name} must be a finite number, not {value!r}")


def _text(name: str, value: object) -> str:
    if isinstance(value, np.dtype | type):
        return np.dtype(value).name
    if not isinstance(value, str):
        raise PolicyError(f"{name} must be text, not {value!r}")
    return value
