"""CUB's DeviceRadixSort and DeviceScan, built into shared libraries and called on our queues."""

import ctypes
import hashlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from workbench.operations import Operation
from workbench.operations.scan import ExclusiveScan, InclusiveScan
from workbench.operations.sort import Argsort, Sort, SortPairs
from workbench.paths import real_path
from workbench.policies import PolicyError
from workbench.runtime import CppType, DeviceError, Program, nvcc, toolchain
from workbench.runtime.cache import cache_entry

if TYPE_CHECKING:
    from workbench.runtime.cuda import CudaQueue

OPERATIONS_IN_CUB = (Sort, Argsort, SortPairs, InclusiveScan, ExclusiveScan)


def cub_include_dir() -> Path | None:
    """The folder that holds `cub/`, under WORKBENCH_CUB. None is nvcc's own."""
    if not (root := os.environ.get("WORKBENCH_CUB")):
        return None
    if header := next(real_path(root).glob("**/cub/version.cuh"), None):
        return header.parent.parent
    raise FileNotFoundError(f"no CUB headers under {root}: cub/version.cuh is missing")


def cub_hash() -> str:
    """Changes with any edit to the CUB of `cub_include_dir`. nvcc's own changes only with nvcc."""
    digest = hashlib.sha256()
    if folder := cub_include_dir():
        for header in sorted(folder.glob("cub/**/*.cuh")):
            digest.update(header.read_bytes())
    return digest.hexdigest()


def shipped_program(operation: Operation) -> Program:
    """CUB's own call for the operation. Raises PolicyError where it has none."""
    if isinstance(operation, InclusiveScan):
        return Program.from_source(
            "#define WB_SCAN\n#include <peers/device.cu>",
            "thread/operators.cuh",
            Item=operation.dtype,
            Output=operation.result_dtype,
            Op=CppType(f"wb::{operation.op.title()}"),
            EXCLUSIVE=isinstance(operation, ExclusiveScan),
        )
    return Program.from_header("peers/device.cu", **sort_definitions(operation))


def sort_definitions(operation: Operation) -> dict[str, Any]:
    """What cuda_src/peers/ needs to know of a sort. Raises PolicyError."""
    size = 0 if type(operation) is Sort else operation.outputs[-1].nbytes
    if size not in (0, 1, 2, 4, 8, 16):
        raise PolicyError(f"CUB is not measured on values of {size} bytes")
    value = np.dtype("V16" if size == 16 else f"u{size}") if size else CppType("void")
    begin, end = cast(Sort, operation).bits or (0, 8 * operation.dtype.itemsize)
    types = {"Item": operation.dtype, "Value": value, "ARGSORT": isinstance(operation, Argsort)}
    return types | {"BEGIN_BIT": begin, "END_BIT": end}


class CubPeer:
    """Compiles a program of cuda_src/peers/, which is slow the first time. It needs no GPU."""

    def __init__(self, program: Program, arch: str) -> None:
        headers = cub_include_dir()
        with cache_entry(program.digest, arch, cub_hash(), nvcc.identity()) as folder:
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

    def launchers(
        self, queue: "CudaQueue", count: int, *arrays: int, more: Sequence[int] = ()
    ) -> list[Callable[[], object]]:
        """A function that queues one run, for each width of the item count: time them all, and
        take the best. `arrays` are the addresses of the items in and out, then of any values.
        `more` are any arguments of 64 bits that this `run` takes after the stream."""
        addresses = (*arrays, 0, 0)[:4]
        widths = (False, True) if count < 2**31 else (True,)

        def call(scratch: int, nbytes: int, wide: bool) -> int:
            size = ctypes.c_size_t(nbytes)
            arguments = scratch, ctypes.byref(size), *addresses, count, wide, int(queue.stream)
            if error := self._library.run(*arguments, *map(ctypes.c_int64, more)):
                raise DeviceError(f"CUB: {self._library.error_text(error).decode()}")
            return size.value

        nbytes = max(call(0, 0, wide) for wide in widths)
        scratch = queue.allocate(nbytes)
        return [partial(call, scratch, nbytes, wide) for wide in widths]
