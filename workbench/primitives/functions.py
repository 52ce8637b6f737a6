"""Tells whether a user's function is the same as in an earlier process."""

import hashlib
import inspect
import re
from functools import partial
from typing import Any

import numpy as np


def describe(value: Any, callers: tuple[object, ...] = ()) -> object:
    """With no address or file name, which differ from run to run.

    A function includes the variables that it reads, and the functions of its module that it calls.
    """
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if inspect.iscode(value):
        return value.co_code, value.co_names, [describe(each) for each in value.co_consts]
    if isinstance(value, partial):
        parts = value.func, *value.args, *value.keywords.values()
        return [*value.keywords, *(describe(part, callers) for part in parts)]
    if inspect.ismethod(value):
        return describe(value.__func__, callers), describe(value.__self__, callers)
    if not inspect.isfunction(value):
        return re.sub(r" at 0x\w+", "", repr(value))
    if value in callers or (callers and value.__module__ != callers[0].__module__):
        return value.__qualname__
    variables = inspect.getclosurevars(value)
    read = {**variables.globals, **variables.nonlocals}
    defaults = *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
    parts = value.__code__, *defaults, *(read[name] for name in sorted(read))
    return [describe(part, (*callers, value)) for part in parts]
