"""Compiles a program for a GPU model, which needs no GPU, and reads what its kernels use."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from workbench.runtime import parts, toolchain
from workbench.runtime.backend import Resources
from workbench.runtime.cache import cache_entry
from workbench.runtime.errors import BackendUnavailableError, CompileError, no_such_kernel
from workbench.runtime.program import Program
from workbench.runtime.signature import ENTRY, kernel_names, variable_prefix, with_signatures

_FLAGS = ("-std=c++17", "--cubin", "--resource-usage", "--keep")
_CHOOSES_ARCH = re.compile("-(arch|gencode|-gpu-architecture|-generate-code)")
_OLDEST_ARCH = 70  # The look-back needs the memory model that came with it.
_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")  # which nvcc reads for itself
_WHOLE = "kernel"  # the stem of the files of a program that is not in parts
_PROCESSORS_FOR_PARTS = 4  # Every part parses the headers again, which fewer do not make up for.


@dataclass(frozen=True)
class Compiled:
    cubins: dict[str, Path]  # the whole, or one for each kernel. Each has its PTX beside it.
    ptx: str
    resources: dict[str, Resources]  # by kernel name
    entry_name: str | None = None

    def cubin_of(self, kernel: str | None = None) -> Path:
        """A program's variables are in its only one."""
        return self.cubins.get(kernel or _WHOLE) or self.cubins[_WHOLE]

    def symbol(self, name: str) -> str:
        """What the PTX and the cubin call a kernel or a published variable, which C++ mangles."""
        return _symbol(ENTRY if name == self.entry_name else name, self.ptx)

    def ptx_of(self, kernel: str) -> str:
        head = rf"^[^\n]*\.entry {re.escape(self.symbol(kernel))}\([^;{{]*"
        found = re.search(rf"(?ms){head}^{{.*?^}}$", self.ptx)
        return found[0] if found else self.ptx

    def words(self, name: str, count: int) -> list[int]:
        """The first 32-bit words of a constant, or none if the program lacks it."""
        if not (found := re.search(rf"\.[bu](8|32) {name}\b[^=;]*=?([^;]*);", self.ptx)):
            return []
        # PTX leaves out the zeros that a constant ends with.
        digits = re.findall(r"\d+", found[2])
        parts = np.array([*map(int, digits), *[0] * 4 * count], f"uint{found[1]}")
        return list(map(int, parts[: 4 * count].view(np.uint32)[:count]))

    def resources_of(self, kernel: str) -> Resources:
        if (name := self.entry_name or kernel) not in self.resources:
            raise no_such_kernel(name, "") if self.entry_name else no_such_kernel(name)
        return self.resources[name]


def _symbol(prefix: str, ptx: str) -> str:
    found = re.search(rf"\.u64 {prefix}_address = (?:generic\()?([\w$]+)", ptx)
    return found[1] if found else prefix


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


def nearest_capability(capability: tuple[int, int]) -> tuple[int, int]:
    """That GPU's own, or else the newest before it that nvcc has, whose PTX the driver compiles."""
    own = 10 * capability[0] + capability[1]
    known = map(int, re.findall(r"compute_(\d+)", _listed_archs()))
    if usable := [number for number in known if _OLDEST_ARCH <= number <= own]:
        return divmod(max(usable), 10)
    if own < _OLDEST_ARCH:
        raise BackendUnavailableError(
            f"the GPU is sm_{own}, but the kernels need sm_{_OLDEST_ARCH} or later"
        )
    raise BackendUnavailableError(
        f"the nvcc of CUDA {toolchain.nvcc_release()} cannot compile for this GPU, an sm_{own}: "
        "put a CUDA 12 toolkit first on the PATH"
    )


def _listed_archs() -> str:
    """Kept in the cache, so that a process whose kernels are all there need not wait for nvcc."""
    with cache_entry("architectures", identity()) as folder:
        if not (path := folder / "listed.txt").exists():
            path.write_text(toolchain.run(toolchain.nvcc(), "--list-gpu-arch"))
        return path.read_text()


def compile_offline(program: Program, arch: str, *, in_a_hurry: bool = False) -> Compiled:
    """Compiles for `arch`, such as "sm_90". The `cuda` back end loads these very files.

    A caller `in_a_hurry` has nothing else to compile, and spends more processor time to wait less.
    """
    with cache_entry(with_signatures(program).digest, arch, _FLAGS, identity()) as folder:
        report = folder / "resources.txt"
        if not report.exists():
            has_room = in_a_hurry and toolchain.processors() >= _PROCESSORS_FOR_PARTS
            compile_one = partial(_compile_into, folder, program, arch)
            if has_room and parts.is_divisible(program):
                with ThreadPoolExecutor(toolchain.processors(), "workbench-compile") as pool:
                    report.write_text("".join(pool.map(compile_one, kernel_names(program))))
            else:
                report.write_text(compile_one(None))
        cubins = {path.stem: path for path in sorted(folder.glob("*.cubin"))}
        ptx = "".join(path.with_suffix(".ptx").read_text() for path in cubins.values())
        usage = report.read_text()
        if program.entry_name:
            usage = usage.replace(f"'{_symbol(ENTRY, ptx)}'", f"'{program.entry_name}'")
        return Compiled(cubins, ptx, _read_resources(usage, ptx), program.entry_name)


def _compile_into(folder: Path, program: Program, arch: str, only: str | None) -> str:
    """The whole, or the part with `only` this kernel. Returns nvcc's report."""
    with TemporaryDirectory(dir=as_argument(folder)) as path:
        work = Path(path)
        unit = parts.part_with(only, program, work) if only else program
        (work / "kernel.cu").write_text(with_signatures(program, only).source)
        report = _run_nvcc(unit, arch, work)
        for suffix in ".cubin", ".ptx":
            (work / f"kernel{suffix}").replace(folder / f"{only or _WHOLE}{suffix}")
    return report


def _run_nvcc(program: Program, arch: str, folder: Path) -> str:
    includes = [f"-I{as_argument(path)}" for path in program.include_path]
    target = [] if any(map(_CHOOSES_ARCH.match, program.options)) else [f"-arch={arch}"]
    options = [*target, *_FLAGS, *includes, *program.options]  # Of two standards the last counts.
    try:
        return toolchain.run(toolchain.nvcc(), *options, "kernel.cu", cwd=folder)
    except CompileError as error:
        if "Failed to preprocess host compiler properties" in str(error):
            raise BackendUnavailableError(
                f"nvcc needs a C++ compiler ({str(error).splitlines()[0]}): "
                "install g++, or name another in NVCC_CCBIN"
            ) from None
        raise _of_the_names(program, str(error)) or error from None


def _of_the_names(program: Program, message: str) -> CompileError | None:
    """The cause of an error in the lines that we put after the source, where it is the first."""
    first = "".join(re.findall(r"error: (.*\n.*)", message)[:1])
    for index, name in enumerate(program.variables):
        if variable_prefix(index) in first:
            return CompileError(f"the program has no __constant__ variable named {name!r}")
    if not (program.entry_name and ENTRY in first):
        return None
    if first.startswith("cannot determine which instance"):
        return CompileError(
            f"{program.entry} names no single function: a template needs all its arguments, "
            "and a kernel cannot share its name with another function"
        )
    is_absent = re.match(r'.* has no |name followed by "::"', first)
    return no_such_kernel(program.entry or "", "") if is_absent else None


def _read_resources(report: str, ptx: str) -> dict[str, Resources]:
    def number(pattern: str, text: str) -> int:
        return int(found[1]) if (found := re.search(pattern, text)) else 0

    sections = re.split(r"Compiling entry function '(\w+)'", report)[1:]
    return {
        name: Resources(
            registers=number(r"Used (\d+) registers", text),
            shared_bytes=number(r"(\d+) bytes smem", text)
            + number(rf" {name}_shared_bytes = (\d+)", ptx),
            local_bytes=number(r"(\d+) bytes stack frame", text),
            spill_bytes=number(r"(\d+) bytes spill stores", text),
        )
        for name, text in zip(sections[::2], sections[1::2], strict=True)
    }
