"""Builds one program from many instantiations of the case templates in the headers beside this.

A case is a struct with a `Shape`, a `Storage` for dynamic shared memory, and a static
`run(storage, input, output, count)`. Each becomes a kernel of its own.
"""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from workbench.algorithms import Choice
from workbench.runtime import Program

HERE = Path(__file__).parent
UNTOUCHED = 0xEE  # every byte of an output, before the launch


@dataclass(frozen=True)
class Shape:
    x: int
    y: int = 1
    z: int = 1

    @property
    def threads(self):
        return self.x * self.y * self.z

    @property
    def whole_warps(self):
        return self.threads % 32 == 0

    def __str__(self):
        return f"BlockShape<{self.x},{self.y},{self.z}>"


@dataclass(frozen=True)
class Blob:
    """A type of any size and alignment, with no default constructor."""

    size: int
    alignment: int

    def __str__(self):
        return f"Blob<{self.size},{self.alignment}>"


class Case:
    """An instantiation. Its template arguments, in order, also become its attributes."""

    def __init__(self, template, **arguments):
        vars(self).update({"shape": Shape(32), **arguments})
        self.type = f"{template}<{','.join(map(_cpp, arguments.values()))}>"

    def __str__(self):
        return self.type


def _cpp(value):
    if isinstance(value, Choice):
        return repr(value).replace(".", "::")
    return str(value).lower() if isinstance(value, bool) else str(value)


class Suite:
    def __init__(self, header, *groups):
        self._names = {case: f"case_{i}" for i, case in enumerate(itertools.chain(*groups))}
        stubs = (
            f'WB_DYNAMIC_SHARED({name}, {case}::Storage);\nextern "C" __global__ void '
            f"__launch_bounds__({case.shape.threads}) {name}(char* in, char* out, int count) "
            f"{{ run_case<{case}>(in, out, count); }}"
            for case, name in self._names.items()
        )
        self.program = Program("\n".join([f"#include <{header}>", *stubs, ""]), (HERE,))

    def name(self, case):
        return self._names[case]

    def run(self, backend, case, source, shape, dtype, *, blocks=1, count=0, offset=0):
        """The case's output. With `offset`, both buffers start that many bytes off alignment."""
        kernel = backend.kernel(self.program, self.name(case))
        nbytes = math.prod(shape) * np.dtype(dtype).itemsize
        with backend.queue() as queue:
            input_at = queue.allocate(offset + source.nbytes) + offset
            output_at = queue.allocate(offset + nbytes) + offset
            queue.upload(input_at, np.ascontiguousarray(source))
            queue.fill(output_at, UNTOUCHED, nbytes)
            block = (case.shape.x, case.shape.y, case.shape.z)
            queue.launch(kernel, blocks, block, input_at, output_at, count)
            return queue.to_host(output_at, shape, dtype)


def tile_order(arrangement, threads, items):
    """For each item of each thread in turn, its place in the tile."""
    places = np.arange(threads * items)
    if arrangement == "STRIPED":
        return places.reshape(items, threads).T.ravel()
    if arrangement == "WARP_STRIPED":
        return places.reshape(-1, items, 32).transpose(0, 2, 1).ravel()
    return places


def random_bytes(rng, *shape):
    return rng.integers(0, 256, shape, dtype=np.uint8)


def ptx_of(ptx, kernel):
    """The body of one kernel."""
    return ptx.split(f".entry {kernel}(")[1].split(".entry ")[0]
