"""CUB's DeviceRadixSort and DeviceScan, built into shared libraries and called on our queues."""

import ctypes
import hashlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.paths import real_path
from workbench.runtime import CppType, DeviceError, Program, nvcc, toolchain
from workbench.runtime.cache import cache_entry

if TYPE_CHECKING:
    from workbench.runtime.cuda import CudaQueue


def cub_include_dir(given: str | Path | None = None) -> Path | None:
    """The folder that holds `cub/`, under the one given or WORKBENCH_CUB. None is nvcc's own."""
    if not (root := given or os.environ.get("WORKBENCH_CUB")):
        return None
    if header := next(real_path(root).glob("**/cub/version.cuh"), None):
        return header.parent.parent
    raise FileNotFoundError(f"no CUB headers under {root}: cub/version.cuh is missing")


def cub_hash(given: str | Path | None = None) -> str:
    """Changes with any edit to the CUB of `cub_include_dir`. nvcc's own changes only with nvcc."""
    digest = hashlib.sha256()
    if folder := cub_include_dir(given):
        for header in sorted(folder.glob("cub/**/*.cuh")):
            digest.update(header.read_bytes())
    return digest.hexdigest()


def sort_program(dtype: np.dtype[Any], value_bytes: int = 0, *, argsort: bool = False) -> Program:
    """With `argsort`, the values are filled with indices before each sort."""
    value = np.dtype(f"u{value_bytes}") if value_bytes else CppType("void")
    return Program.from_header("peers/device.cu", Item=dtype, Value=value, ARGSORT=argsort)


def scan_program(dtype: np.dtype[Any]) -> Program:
    """An inclusive sum, in the items' own type."""
    return Program.from_source("#define WB_SCAN\n#include <peers/device.cu>", Item=dtype)


class CubPeer:
    """Compiles one of the programs above, which takes a while the first time. It needs no GPU."""

    def __init__(self, program: Program, arch: str, include: str | Path | None = None) -> None:
        headers = cub_include_dir(include)
        with cache_entry(program.digest, arch, cub_hash(headers), nvcc.identity()) as folder:
            if not (library := folder / "peer.so").exists():
                (folder / "peer.cu").write_text(program.source)
                paths = filter(None, (headers, *program.include_path))
                includes = [f"-I{nvcc.as_argument(path)}" for path in paths]
                flags = ["-std=c++17", "-O3", f"-arch={arch}", "-shared", "-Xcompiler=-fPIC"]
                files = "peer.cu", "-o", library.name
                toolchain.run(toolchain.nvcc(), *flags, *includes, *files, cwd=folder)
        self._library = ctypes.CDLL(str(library))
        self._library.error_text.restype = ctypes.c_char_p
        pointer = ctypes.c_void_p
        self._library.run.argtypes = [*[pointer] * 6, ctypes.c_int64, ctypes.c_int, pointer]

    @property
    def version(self) -> str:
        number = self._library.cub_version()
        return f"{number // 100_000}.{number // 100 % 1000}.{number % 100}"

    def launchers(self, queue: "CudaQueue", count: int, *arrays: int) -> list[Callable[[], object]]:
        """A function that queues one run, for each width of the item count: time them all, and
        take the best. `arrays` are the addresses of the items in and out, then of any values."""
        addresses = (*arrays, 0, 0)[:4]
        widths = (False, True) if count < 2**31 else (True,)

        def call(scratch: int, nbytes: int, wide: bool) -> int:
            size = ctypes.c_size_t(nbytes)
            arguments = scratch, ctypes.byref(size), *addresses, count, wide, int(queue.stream)
            if error := self._library.run(*arguments):
                raise DeviceError(f"CUB: {self._library.error_text(error).decode()}")
            return size.value

        nbytes = max(call(0, 0, wide) for wide in widths)
        scratch = queue.allocate(nbytes)
        return [partial(call, scratch, nbytes, wide) for wide in widths]
