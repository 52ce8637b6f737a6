"""CUB's counterparts of top-k and of a sort of ragged pairs."""

from workbench.cub.headers import cub_version, with_cub
from workbench.operations import Operation
from workbench.operations.sort.job import word_type
from workbench.operations.topk import TopK
from workbench.runtime import Program


def has_topk() -> bool:
    major, minor, _ = map(int, cub_version().removeprefix("CUB ").split("."))
    return (major, minor) >= (3, 2)


def family_program(operation: Operation) -> Program:
    include = "#include <peers/family.cu>"
    if isinstance(operation, TopK):
        return with_cub(Program.from_source(f"#define WB_TOPK\n{include}", Item=operation.dtype))
    value = word_type(operation.inputs[1].nbytes)
    return with_cub(Program.from_source(include, Item=operation.dtype, Value=value))
