"""The `emulator` back end: the kernels' own source, compiled for the CPU and run as fibers."""

import ctypes
import dataclasses
import os
import re
import sys
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel, gpu_model
from workbench.paths import CUDA_SRC
from workbench.runtime import toolchain, translation
from workbench.runtime.backend import Backend, Dim3, Kernel, Module, Queue
from workbench.runtime.cache import cache_entry
from workbench.runtime.errors import BackendUnavailableError, CompileError, DeviceError
from workbench.runtime.notice import announced_if_slow
from workbench.runtime.program import Program
from workbench.runtime.signature import kernel_names, with_signatures

_EMULATOR_SRC = CUDA_SRC / "emulator"
_FLAGS = (
    "-std=c++17",
    "-shared",
    "-fPIC",
    "-w",
    "-fno-strict-aliasing",
    "-fno-gnu-unique",  # Or same-named __shared__ variables of two programs would be merged.
    "-U_FORTIFY_SOURCE",  # Its longjmp refuses to jump between stacks.
    "-Wl,-Bsymbolic",
    "-Wl,--no-undefined",
)
_FLAGS_FOR_USERS = (
    *("-fpermissive", "-Wno-narrowing"),  # nvcc only warns of these faults.
    "-fwhole-program",  # This drops what the kernel does not reach, such as the host code.
)
_UNDEFINED = re.compile(r"undefined (?:reference to [`'‘](.+)['’]|symbol: (.+))")  # noqa: RUF001
_GUARD_BYTES = 256
_POISON = 0xA5
one_launch_at_a_time = threading.RLock()
if sys.platform == "linux":
    os.register_at_fork(  # A child must not inherit another thread's launch, half done.
        before=one_launch_at_a_time.acquire,
        after_in_parent=one_launch_at_a_time.release,
        after_in_child=one_launch_at_a_time.release,
    )


class _Launch(ctypes.Structure):
    """The twin of Launch in cuda_src/emulator/scheduler.h."""

    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("dynamic_shared_bytes", ctypes.c_size_t),
        ("arguments", ctypes.c_char_p),
        ("seed", ctypes.c_uint64),
        ("scramble_lanes", ctypes.c_bool),
        ("only_block", ctypes.c_int64),
    )


def build_library(source: str, *options: str | Path, include_dirs: tuple[Path, ...] = ()) -> Path:
    """The cached shared library that the host's compiler makes of `source`."""
    return _build(Program(source, (_EMULATOR_SRC, *include_dirs)), options)


def build_program(program: Program, *options: str | Path, first: str = "entry.h") -> Path:
    """The same of a program, with an entry point for each kernel, after the header `first`."""
    entries = "".join(f"WB_EMULATOR_ENTRY({name})\n" for name in kernel_names(program))
    source = f"{with_signatures(program).source}{entries}"
    options = (*options, scheduler_library())
    if not program.entry:
        source = f"#include <{first}>\n{source}"
        return build_library(source, *options, include_dirs=program.include_dirs)

    if program.file_name:
        source = source.replace(f'#line 1 "{program.entry_name}"', f'#line 1 "{program.file_name}"')
    source = f"#include <{first}>\n#include <ordinary/prelude.h>\n{source}"
    folders = (_EMULATOR_SRC, *program.include_dirs, _EMULATOR_SRC / "ordinary")
    standard = [f"-std={each}" for each in re.findall(r"c\+\+2\d", " ".join(program.options))]
    options = (*options, *_FLAGS_FOR_USERS, *standard)
    preprocessor = (*translation.preprocessor_options(program), *standard)
    try:
        return _build(Program(source, folders), options, preprocessor)
    except CompileError:
        translation.refuse_libraries(program)
        raise


def _build(
    program: Program, options: Sequence[str | Path], preprocessor: Sequence[str] = ()
) -> Path:
    """Source that has options for the `preprocessor` is a user's, and is translated."""
    compiler = toolchain.host_compiler()
    key = program.digest, _FLAGS, options, preprocessor, toolchain.version(compiler)
    with cache_entry(*key) as folder:
        library, source = folder / "program.so", folder / "program.cpp"
        if library.exists():
            return library
        source.write_text(program.source)
        command = [compiler, *_FLAGS, *(f"-I{path}" for path in program.include_path), source.name]
        try:
            if preprocessor:
                toolchain.run(*command, *preprocessor, "-E", "-o", "program.ii", cwd=folder)
                translation.translate(folder / "program.ii", source)
            toolchain.run(*command, *options, "-o", library, "-ldl", cwd=folder)
        except CompileError as error:
            if lacking := dict.fromkeys(map("".join, _UNDEFINED.findall(str(error)))):
                raise BackendUnavailableError(
                    f"the emulator cannot link it, since it lacks {', '.join(lacking)}"
                ) from None
            raise
        source.write_text(program.source)  # The memory view quotes it.
        return library


def scheduler_library() -> Path:
    return build_library("#include <scheduler.cpp>\n", "-O2")


class Emulator(Backend):
    """`seed` draws the order of blocks and warps, and with `scramble_lanes` that of lanes too."""

    name = device_name = "emulator"
    model = dataclasses.replace(gpu_model("h100"), sm_count=2)

    def __init__(self, seed: int = 0, *, scramble_lanes: bool = False) -> None:
        if sys.platform != "linux":
            raise BackendUnavailableError("the emulator runs on Linux and WSL2 only")
        toolchain.host_compiler()
        super().__init__()
        self.seed = seed
        self.scramble_lanes = scramble_lanes

    def compile(self, program: Program) -> None:
        self.library(program)

    def library(self, program: Program) -> Path:
        return build_program(program, "-Og")

    def _load(self, program: Program) -> Module:
        with announced_if_slow(program, "the emulator"):
            return _Library(program, self.model, self.library(program))

    def queue(self, stream: int = 0) -> Queue:
        return EmulatorQueue(self)


class _Library(Module):
    def __init__(self, program: Program, gpu: GpuModel, path: Path) -> None:
        super().__init__(program, gpu)
        self._library = ctypes.CDLL(str(path))

    def _words(self, name: str, count: int) -> Sequence[int]:
        if not hasattr(self._library, name):
            return []
        return list((ctypes.c_uint32 * count).in_dll(self._library, name))

    def _address(self, prefix: str) -> int:
        return ctypes.c_size_t.in_dll(self._library, f"{prefix}_address").value

    def _function(self, name: str, dynamic_shared_bytes: int) -> tuple[Any, None]:
        entry = self._library[f"{name}_entry"]
        entry.restype = ctypes.c_char_p
        return entry, None


@cache
def default_emulator() -> Emulator:
    return Emulator()


class EmulatorQueue(Queue):
    """Runs everything at once. Memory starts poisoned, between guards that no kernel may touch."""

    backend: Emulator
    only_block: int | None = None  # if set, the one of each grid that runs

    def __init__(self, backend: Emulator) -> None:
        self.backend = backend
        self._guards: list[NDArray[np.uint8]] = []
        self._launches = 0

    def __exit__(self, *error: object) -> None:
        self._guards.clear()

    def allocate(self, nbytes: int) -> int:
        memory = np.full(nbytes + 3 * _GUARD_BYTES, _POISON, np.uint8)
        begin = _GUARD_BYTES + -memory.ctypes.data % _GUARD_BYTES
        self._guards += [memory[:begin], memory[begin + nbytes :]]
        return memory.ctypes.data + begin

    def launch_packed(self, kernel: Kernel, grid: Dim3, block: Dim3, arguments: bytes) -> None:
        self._launches += 1
        launch = _Launch(
            grid,
            block,
            kernel.dynamic_shared_bytes,
            arguments,
            hash((self.backend.seed, self._launches)),
            self.backend.scramble_lanes,
            -1 if self.only_block is None else self.only_block,
        )
        with one_launch_at_a_time:
            failure = kernel.function(ctypes.byref(launch))
        if failure and failure.startswith(b"the emulator cannot"):
            raise BackendUnavailableError(failure.decode())
        if failure:
            raise DeviceError(f"{kernel.name}: {failure.decode()}")
        if any((guard != _POISON).any() for guard in self._guards):
            raise DeviceError(f"{kernel.name}: a write outside its buffers")

    def fill(self, target: int, byte: int, nbytes: int) -> None:
        ctypes.memset(target, byte, nbytes)

    def copy(self, target: int, source: int, nbytes: int) -> None:
        ctypes.memmove(target, source, nbytes)

    def upload(self, target: int, source: NDArray[Any]) -> None:
        self.copy(target, source.ctypes.data, source.nbytes)

    def download(self, target: NDArray[Any], source: int) -> None:
        self.copy(target.ctypes.data, source, target.nbytes)

    def synchronize(self) -> None:
        pass
