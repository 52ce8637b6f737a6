"""Takes the caller's arrays, of whatever library and layout, to the kernels and back."""

from workbench.arrays.array import Array
from workbench.arrays.libraries import as_dtype, describe
from workbench.arrays.outputs import check_apart, check_output
from workbench.arrays.workspace import Workspace, choose_backend

__all__ = [
    "Array",
    "Workspace",
    "as_dtype",
    "check_apart",
    "check_output",
    "choose_backend",
    "describe",
]
