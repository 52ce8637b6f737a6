"""What the thread and block primitives share: one kernel, in which each block takes a full tile.

Its other half is cuda_src/harness/tiles.cuh.
"""

import copy
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.policies import Policy, PolicyError
from workbench.runtime import Program, Queue
from workbench.subjects.base import FLOATS, INTEGERS, Build, P, Primitive, Trial
from workbench.subjects.guards import Guards
from workbench.subjects.verification import fetch, poison, require_same
from workbench.subjects.workload import Input, Workload

_WRITE_OUT = 0
_RARE_CHECKSUM = 0x9E3779B9


class TilePrimitive(Primitive[P]):
    dtypes: tuple[str, ...] = (*INTEGERS, *FLOATS, "complex128")
    _rewrite: Callable[[Program], Program] | None = None

    def item_type(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The kernel's T. To most primitives, only an item's width matters."""
        return np.dtype("V16" if dtype.itemsize == 16 else f"u{dtype.itemsize}")

    def build(self, policy: P, workload: Workload, gpu: GpuModel) -> Build:
        if workload.size < policy.tile_items:
            raise PolicyError(
                f"size {workload.size:,} is less than one tile of {policy.tile_items:,} items"
            )
        return Build(self._program(policy, workload), self.name, policy)

    def rewritten(self, rewrite: Callable[[Program], Program]) -> Self:
        """The same kernel and checks, on the primitive that `rewrite` puts in place of ours."""
        other = copy.copy(self)
        other._rewrite = rewrite
        return other

    def _program(self, policy: P, workload: Workload) -> Program:
        item = self.item_type(workload.dtype)
        program = Program.from_header(f"harness/{self.name}.cuh", Policy=policy, T=item)
        return self._rewrite(program) if self._rewrite else program


class TileWriter(TilePrimitive[P]):
    """Writes items that are made from their places, and reads nothing."""

    reads_input = False

    def trial(self, queue: Queue, policy: P, source: Input) -> Trial:
        workload = source.workload
        kernel = queue.backend.kernel(self._program(policy, workload), self.name)
        tiles = workload.size // policy.tile_items
        items = tiles * policy.tile_items
        made = source.reference("made", lambda: _made_items(workload))
        expected = made[:items]
        guards = Guards(queue)
        output = guards.allocate("the output", expected.nbytes)

        def run() -> None:
            queue.launch(kernel, tiles, policy.block_threads, output=output)

        def check() -> None:
            guards.check()
            require_same(fetch(queue, output, expected), expected)

        def verify() -> None:
            guards.arm()
            poison(queue, output, expected)
            run()
            check()

        return Trial(run, verify, check, items, expected.nbytes, kernel.resources)


class TileReader(TilePrimitive[P]):
    """Reads its input, and writes what each thread then holds only when it is being verified."""

    timed_rounds = 1

    @abstractmethod
    def expected(self, policy: P, source: Input) -> NDArray[Any]:
        """What the threads hold at the end, by tile and then thread after thread."""

    def tolerance(self, policy: P, source: Input) -> NDArray[Any] | None:
        return None

    def output_itemsize(self, dtype: np.dtype[Any]) -> int:
        return dtype.itemsize

    def arguments(self, workload: Workload, rounds: int | None) -> dict[str, int]:
        """The kernel's further arguments, for a timed run of `rounds` or for verification."""
        return {}

    def trial(self, queue: Queue, policy: P, source: Input) -> Trial:
        workload = source.workload
        # Nothing is timed off the GPU, and the model of a single round is easier to read.
        rounds = self.timed_rounds if queue.backend.name == "cuda" else 1
        timed, verified = self.arguments(workload, rounds), self.arguments(workload, None)
        kernel = queue.backend.kernel(self._program(policy, workload), self.name)
        tiles = workload.size // policy.tile_items
        items = tiles * policy.tile_items
        address = source.address
        guards = Guards(queue)
        output = guards.allocate("the output", items * self.output_itemsize(workload.dtype))

        launch = partial(
            queue.launch, kernel, tiles, policy.block_threads, input=address, output=output
        )

        def verify() -> None:
            expected = self.expected(policy, source)
            guards.arm()
            poison(queue, output, expected)
            launch(rare_checksum=_WRITE_OUT, **verified)
            guards.check()
            actual = fetch(queue, output, expected)
            require_same(actual, expected, tolerance=self.tolerance(policy, source))

        run = partial(launch, rare_checksum=_RARE_CHECKSUM, **timed)
        read = items * workload.dtype.itemsize
        return Trial(
            run, verify, guards.check, items * rounds, read, kernel.resources, verifies_run=False
        )


def as_words(items: NDArray[Any]) -> NDArray[Any]:
    """The items' bits, as unsigned integers: two of them to an item of 16 bytes."""
    return items.view(f"u{min(items.itemsize, 8)}")


def held(items: NDArray[Any], policy: Policy, lanes: int) -> NDArray[Any]:
    """The full tiles, each thread after thread, once consecutive items have gone round groups of
    `lanes` threads: 1 for a blocked arrangement, a warp for a warp-striped one, or the block."""
    tiles = len(items) // policy.tile_items
    dealt = items[: tiles * policy.tile_items].reshape(-1, policy.items_per_thread, lanes)
    return np.ascontiguousarray(dealt.swapaxes(1, 2)).reshape(tiles, -1)


def _made_items(workload: Workload) -> NDArray[Any]:
    """A row of words for each item."""
    hashes = np.arange(workload.size, dtype=np.uint32)[:, None]
    hashes *= np.uint32(0x9E3779B1)
    width = workload.dtype.itemsize
    if width < 4:
        return (hashes >> 8 * (4 - width)).astype(f"u{width}")
    return np.repeat(hashes, width // 4, axis=1)
