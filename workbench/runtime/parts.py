"""Divides one of our programs into one for each kernel, so that they can compile side by side.

nvcc works on one kernel after another. Its own `--split-compile` gives other instructions.
"""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from workbench.paths import CUDA_SRC
from workbench.runtime.program import Program
from workbench.runtime.signature import COMMENT, KERNEL, kernel_names


def is_divisible(program: Program) -> bool:
    """The kernels under `device/` share nothing but their arguments. Others may share variables."""
    is_plain = program == Program(program.source) and not KERNEL.search(program.source)
    return is_plain and program.title.startswith("device/") and len(kernel_names(program)) > 1


def part_with(kernel: str, program: Program, folder: Path) -> Program:
    """The same stub, which finds in `folder` copies of its headers that lack the other kernels."""
    for path, text in program.headers.items():
        if KERNEL.search(text):
            copy = folder / path.relative_to(CUDA_SRC.resolve())
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text("".join(_all_but_other_kernels(kernel, COMMENT.sub("", text))))
    return dataclasses.replace(program, include_dirs=(folder,))


def _all_but_other_kernels(kernel: str, text: str) -> Iterator[str]:
    position = 0
    for head in KERNEL.finditer(text):
        if head[1] != kernel:
            yield text[position : head.start()]
            position = _end_of_body(text, head.end())
    yield text[position:]


def _end_of_body(text: str, start: int) -> int:
    depth = 1
    for brace in re.compile("[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.end()
    return len(text)
