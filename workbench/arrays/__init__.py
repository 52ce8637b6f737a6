"""Takes the caller's arrays, of whatever library and layout, to the kernels and back."""

from workbench.arrays.array import Array
from workbench.arrays.copies import download, first_items, to_numpy
from workbench.arrays.libraries import as_dtype, describe
from workbench.arrays.outputs import check_output
from workbench.arrays.placement import choose_backend, stream_handle
from workbench.arrays.protocols import Shape
from workbench.arrays.workspace import Form, Workspace

__all__ = [
    "Array",
    "Form",
    "Shape",
    "Workspace",
    "as_dtype",
    "check_output",
    "choose_backend",
    "describe",
    "download",
    "first_items",
    "stream_handle",
    "to_numpy",
]
