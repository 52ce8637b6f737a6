"""Compiles a program for a GPU model with no GPU present, and reads what its kernels use."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from workbench.runtime import toolchain
from workbench.runtime.backend import Resources
from workbench.runtime.cache import cache_entry
from workbench.runtime.errors import BackendUnavailableError, CompileError
from workbench.runtime.program import Program

_FLAGS = ("-std=c++17",)
_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")  # which nvcc reads for itself


@dataclass(frozen=True)
class Compiled:
    cubin: Path
    ptx: str
    resources: dict[str, Resources]  # by kernel name


def as_argument(path: Path) -> str:
    """nvcc hands its paths on to a shell, and no quoting gets these characters through."""
    if found := re.search(r"""[,'"`\\\n]""", str(path)):
        raise CompileError(
            f"nvcc cannot take {path}, which has {found[0]!r} in it: rename or move that folder"
        )
    return str(path)


def identity() -> tuple[str | None, ...]:
    """What decides nvcc's output, besides its arguments."""
    return toolchain.version(toolchain.nvcc()), *map(os.environ.get, _VARIABLES)


@contextmanager
def staged(program: Program, arch: str) -> Iterator[tuple[Path, list[str]]]:
    """The program's locked cache folder, and the options that make nvcc compile it.

    The source goes in by --pre-include, since PyCUDA would run the preprocessor on every cache
    hit if it saw an #include. The folder's name already depends on all the headers.
    """
    with cache_entry(program.digest, arch, _FLAGS, identity()) as folder:
        stub = folder / "program.cu"
        if not stub.exists():
            stub.write_text(program.source)
        includes = [f"-I{as_argument(path)}" for path in program.include_path]
        try:
            yield folder, [*_FLAGS, *includes, "--pre-include", as_argument(stub)]
        except CompileError as error:
            if "Failed to preprocess host compiler properties" not in str(error):
                raise
            raise BackendUnavailableError(
                f"nvcc needs a C++ compiler ({str(error).splitlines()[0]}): "
                "install g++, or name another in NVCC_CCBIN"
            ) from None


def compile_offline(program: Program, arch: str) -> Compiled:
    """Compiles for `arch`, such as "sm_90", with the stub and flags of the `cuda` back end."""
    with staged(program, arch) as (folder, options):
        report = folder / "resources.txt"
        if not report.exists():
            with TemporaryDirectory(dir=folder) as name:
                work = Path(name)
                (work / "kernel.cu").touch()
                flags = ["--cubin", f"-arch={arch}", "--resource-usage", "--keep", *options]
                (work / report.name).write_text(
                    toolchain.run(toolchain.nvcc(), *flags, "kernel.cu", cwd=work)
                )
                for result in ("kernel.cubin", "kernel.ptx", report.name):
                    (work / result).replace(folder / result)
        ptx = (folder / "kernel.ptx").read_text()
        return Compiled(folder / "kernel.cubin", ptx, _read_resources(report.read_text(), ptx))


def _read_resources(report: str, ptx: str) -> dict[str, Resources]:
    def number(pattern: str, text: str) -> int:
        return int(found[1]) if (found := re.search(pattern, text)) else 0

    sections = re.split(r"Compiling entry function '(\w+)'", report)[1:]
    return {
        name: Resources(
            registers=number(r"Used (\d+) registers", text),
            shared_bytes=number(r"(\d+) bytes smem", text)
            + number(rf"\b{name}_shared_bytes = (\d+)", ptx),
            local_bytes=number(r"(\d+) bytes stack frame", text),
        )
        for name, text in zip(sections[::2], sections[1::2], strict=True)
    }
