"""The `emulator` back end: the kernels' own source, compiled for the CPU and run as fibers."""

import ctypes
import os
import re
import struct
import sys
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.paths import CUDA_SRC
from workbench.runtime import toolchain
from workbench.runtime.backend import Backend, Extent, Kernel, Queue, dim3
from workbench.runtime.cache import cache_entry
from workbench.runtime.errors import BackendUnavailableError, CompileError, DeviceError
from workbench.runtime.program import Program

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
_UNDEFINED = re.compile(r"undefined (?:reference to [`'‘](.+)['’]|symbol: (.+))")  # noqa: RUF001
_KERNEL_NAME = re.compile(
    r'extern\s+"C"\s+__global__\s+(?:__launch_bounds__\s*\([^;{]*?\)\s*)?void\s+'
    r"(?:__launch_bounds__\s*\([^;{]*?\)\s*)?(?!__launch_bounds__)(\w+)\s*\("
)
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
        ("argument_bytes", ctypes.c_size_t),
        ("seed", ctypes.c_uint64),
        ("scramble_lanes", ctypes.c_bool),
    )


def build_library(source: str, *options: str | Path, include_dirs: tuple[Path, ...] = ()) -> Path:
    """The cached shared library that the host's compiler makes of `source`."""
    program = Program(source, (_EMULATOR_SRC, *include_dirs))
    compiler = toolchain.host_compiler()
    with cache_entry(program.digest, _FLAGS, options, toolchain.version(compiler)) as folder:
        library = folder / "program.so"
        if not library.exists():
            (folder / "program.cpp").write_text(source)
            includes = [f"-I{path}" for path in program.include_path]
            command = [compiler, *_FLAGS, *includes, "program.cpp", *options, "-o", library]
            try:
                toolchain.run(*command, "-ldl", cwd=folder)
            except CompileError as error:
                if lacking := dict.fromkeys(map("".join, _UNDEFINED.findall(str(error)))):
                    raise BackendUnavailableError(
                        f"the emulator cannot link it, since it lacks {', '.join(lacking)}"
                    ) from None
                raise
        return library


def scheduler_library() -> Path:
    return build_library("#include <scheduler.cpp>\n", "-O2")


def with_entries(program: Program) -> str:
    """The program's source, then an entry point for each of its kernels."""
    names = dict.fromkeys(name for text in program.texts for name in _KERNEL_NAME.findall(text))
    entries = "".join(f"WB_EMULATOR_ENTRY({name})\n" for name in names)
    return f"#include <entry.h>\n{program.source}\n{entries}"


class Emulator(Backend):
    """`seed` draws the order of blocks and warps, and with `scramble_lanes` that of lanes too."""

    name = "emulator"
    sm_count = 2
    max_shared_bytes = 227 * 1024

    def __init__(self, seed: int = 0, *, scramble_lanes: bool = False) -> None:
        if sys.platform != "linux":
            raise BackendUnavailableError("the emulator runs on Linux and WSL2 only")
        toolchain.host_compiler()
        self.seed = seed
        self.scramble_lanes = scramble_lanes

    def compile(self, program: Program) -> None:
        self.library(program)

    def library(self, program: Program) -> Path:
        options = ("-Og", scheduler_library())
        return build_library(with_entries(program), *options, include_dirs=program.include_dirs)

    def kernel(self, program: Program, name: str, signature: str) -> Kernel:
        library = ctypes.CDLL(str(self.library(program)))
        if not hasattr(library, f"{name}_entry"):
            raise CompileError(f'the program has no extern "C" __global__ function named {name!r}')
        entry = library[f"{name}_entry"]
        entry.restype = ctypes.c_char_p
        declared = f"{name}_shared_bytes"
        shared = (
            ctypes.c_uint32.in_dll(library, declared).value if hasattr(library, declared) else 0
        )
        self._check_shared_bytes(name, shared)
        return Kernel(program, name, signature, shared, None, entry)

    def queue(self, stream: int = 0) -> Queue:
        return EmulatorQueue(self)


@cache
def default_emulator() -> Emulator:
    return Emulator()


class EmulatorQueue(Queue):
    """Runs everything at once. Memory starts poisoned, between guards that no kernel may touch."""

    backend: Emulator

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

    def launch(self, kernel: Kernel, grid: Extent, block: Extent, *arguments: Any) -> None:
        packed = struct.pack(kernel.signature, *arguments)
        self._launches += 1
        launch = _Launch(
            dim3(grid),
            dim3(block),
            kernel.dynamic_shared_bytes,
            packed,
            len(packed),
            hash((self.backend.seed, self._launches)),
            self.backend.scramble_lanes,
        )
        with one_launch_at_a_time:
            failure = kernel.function(ctypes.byref(launch))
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
