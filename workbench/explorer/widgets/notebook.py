"""The variables of the notebook that shows the explorer."""

import itertools
import sys
from typing import Any

import numpy as np
from IPython.core.getipython import get_ipython


def arrays() -> dict[str, Any]:
    return {name: value for name, value in _variables().items() if isinstance(value, np.ndarray)}


def name_of(value: object, kind: str) -> str:
    """A variable that holds this very object. If none does, it gets a new one."""
    if name := next((name for name, each in _variables().items() if each is value), None):
        return name
    names = (f"explored_{kind}_{number}" for number in itertools.count(1))
    name = next(each for each in names if each not in namespace())
    namespace()[name] = value
    return name


def namespace() -> dict[str, Any]:
    """Where pasted code runs, which outside IPython is the main module."""
    shell = get_ipython()
    return shell.user_ns if shell else vars(sys.modules["__main__"])


def _variables() -> dict[str, Any]:
    every = list(namespace().items())  # A cell may add one meanwhile.
    return {name: value for name, value in every if not name.startswith("_")}
