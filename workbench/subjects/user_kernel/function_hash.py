"""Tells whether a user's function is the same as in an earlier process.

A pickle cannot tell: it has a module's functions by name alone, and a notebook's with the cell's
file name and line numbers.
"""

import hashlib
import inspect
import re
from functools import partial
from typing import Any

import numpy as np

from workbench.subjects.user_kernel.arguments import InOut, is_device_array, on_host


def describe(value: Any, holders: tuple[object, ...] = ()) -> object:
    """With no address or file name, which differ from run to run.

    A function includes the values that it reads, and what those hold. Whatever comes from
    another module than the first function's counts by its `repr` alone.
    """
    if any(value is holder for holder in holders):
        return "itself"

    def each_of(*parts: object) -> list[object]:
        return [describe(part, (*holders, value)) for part in parts]

    if isinstance(value, InOut):
        return "InOut", each_of(value.array)
    if is_device_array(value):
        value = on_host("an array", value)
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if inspect.iscode(value):
        return value.co_code, value.co_names, each_of(*value.co_consts)
    if isinstance(value, partial):
        return each_of(value.func, value.args, value.keywords)
    if inspect.ismethod(value):
        return each_of(value.__func__, value.__self__)
    if isinstance(value, staticmethod | classmethod):
        return each_of(value.__func__)
    if isinstance(value, property):
        return each_of(value.fget)
    if isinstance(value, list | tuple):
        return each_of(*value)
    if isinstance(value, dict):
        return each_of(*value.items())

    called = (each for each in holders if callable(each) and not isinstance(each, partial))
    home = next((getattr(each, "__module__", None) for each in called), None)
    if home not in (None, getattr(value, "__module__", None)) or inspect.ismodule(value):
        return _plain(value)
    if inspect.isfunction(value):
        variables = inspect.getclosurevars(value)
        read = sorted({**variables.globals, **variables.nonlocals}.items())
        return each_of(value.__code__, value.__defaults__, value.__kwdefaults__, read)
    if inspect.isclass(value):
        members = {name: each for name, each in vars(value).items() if name != "__slotnames__"}
        return each_of(value.__bases__, members)
    if hasattr(value, "__dict__"):
        return each_of(_plain(value), type(value), vars(value))
    return _plain(value)


def _plain(value: object) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))
