"""The CUB that sweeps measure: the one in WORKBENCH_CUB, or else the one that comes with nvcc."""

import re
from functools import cached_property

from workbench.cub.device import cub_hash, cub_include_dir
from workbench.runtime import Program, nvcc


class _CubProgram(Program):
    @cached_property
    def texts(self) -> tuple[str, ...]:
        """One hash stands for CUB's headers: following their includes would take a second."""
        return (*Program(self.source).texts, cub_hash())


def with_cub(program: Program) -> Program:
    folder = cub_include_dir()
    return _CubProgram(program.source, (folder,)) if folder else program


def cub_version() -> str:
    """Such as "CUB 3.5.0", as the compiler sees it."""
    program = Program("#include <cub/version.cuh>\n__device__ int release = CUB_VERSION;")
    ptx = nvcc.compile_offline(with_cub(program), "sm_90").ptx
    number = int(re.findall(r"release = (\d+)", ptx)[0])
    return f"CUB {number // 100_000}.{number // 100 % 1000}.{number % 100}"
