"""The policy of the user's own kernel, which has a field for each of its parameters."""

import dataclasses
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.algorithms import Choice
from workbench.policies import FIELD_RANGES, Policy, PolicyError

_PARAMETER = re.compile(r"[a-z][a-z0-9_]*")


@dataclass(frozen=True, kw_only=True)
class _KernelPolicy(Policy):
    """The base of a kernel's own policy, in which a whole number may be any C++ int."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(field.default, Choice):
                value = field.default.parse(value)
            elif isinstance(field.default, bool):
                value = bool(operator.index(value))
            else:
                value = operator.index(value)
                allowed = FIELD_RANGES.get(field.name, range(-(2**31), 2**31))
                if value not in allowed:
                    raise PolicyError(
                        f"{field.name} must be from {allowed[0]} to {allowed[-1]}, not {value}"
                    )
            object.__setattr__(self, field.name, value)
        if problem := next(self._problems(), None):
            raise PolicyError(problem)


def policy_class(parameters: Mapping[str, int | bool | Choice]) -> type[Policy]:
    fields: list[tuple[str, type, Any]] = []
    for name, default in parameters.items():
        taken = name not in FIELD_RANGES and hasattr(Policy, name)
        if not _PARAMETER.fullmatch(name) or taken:
            raise ValueError(f"{name!r} cannot name a parameter: use a lower-case identifier")
        if not isinstance(default, int | np.integer | Choice):
            raise TypeError(
                f"the default of {name} must be one int, bool or enum member, not {default!r}"
            )
        fields.append((name, type(default), dataclasses.field(default=default)))
    return dataclasses.make_dataclass(
        "KernelPolicy", fields, bases=(_KernelPolicy,), frozen=True, kw_only=True
    )
