"""Launches that are worked out ahead, and the CUDA graph that replaces those a loop repeats.

A launch costs the host about as long as a small kernel runs. A graph of several costs little more.
"""

import ctypes
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from workbench.runtime.backend import Dim3, Kernel, Queue
from workbench.runtime.driver import checked, cu, is_capturing
from workbench.runtime.errors import DeviceError

REPEATS_BEFORE_GRAPH = 10  # Building one takes about as long as it would have saved by then.
MOST_GRAPHS = 256  # of a context

_FivePointers: Any = ctypes.c_char_p * 5


class Launch:
    """Of a kernel on one stream, with its arguments packed."""

    __slots__ = "_config", "_extra", "_words", "kernel"

    def __init__(
        self, stream: int, kernel: Kernel, grid: Dim3, block: Dim3, arguments: bytes
    ) -> None:
        self.kernel = kernel
        self._config = _config(
            grid, block, kernel.dynamic_shared_bytes, stream, kernel.starts_early
        )
        # cuLaunchKernel's `extra`: two tags and pointers, and a null.
        self._words = _FivePointers(1, arguments, 2, len(arguments).to_bytes(8, "little"))
        self._extra = ctypes.addressof(self._words) if arguments else 0

    def __call__(self, _queue: Queue) -> None:
        if (result := cu.cuLaunchKernelEx(self._config, self.kernel.function, 0, self._extra))[0]:
            try:
                checked(result)
            except DeviceError as error:
                raise DeviceError(f"{self.kernel.name}: {error}") from None

    def add_to(self, graph: Any) -> Any:
        """Returns its node, which waits for no other yet."""
        node = cu.CUDA_KERNEL_NODE_PARAMS()
        for name in (f"{kind}Dim{axis}" for kind in ("grid", "block") for axis in "XYZ"):
            setattr(node, name, getattr(self._config, name))
        node.func, node.extra = self.kernel.function, self._extra
        node.sharedMemBytes = self._config.sharedMemBytes
        return checked(cu.cuGraphAddKernelNode(graph, None, 0, node))


@dataclass
class Graph:
    executable: Any


class Graphs:
    """The latest that one context has built. Call it with that context current.

    One that is dropped may still be in use by another thread, so it is destroyed only later.
    """

    def __init__(self) -> None:
        self._latest: deque[Graph] = deque(maxlen=MOST_GRAPHS)
        self._dropped: list[Any] = []

    def build(self, launches: Sequence[Launch]) -> Callable[[], Graph | None]:
        """A weak reference. It gives None if the driver refused, or once the graph is dropped."""
        # cuda-bindings raises RuntimeError for a call that the driver is too old to have.
        with suppress(DeviceError, MemoryError, RuntimeError), _beside_any_capture():
            self._destroy_dropped()
            self._latest.append(graph := Graph(_chain(launches)))
            weakref.finalize(graph, self._dropped.append, graph.executable)
            return weakref.ref(graph)
        return lambda: None

    def release(self) -> None:
        self._latest.clear()
        self._destroy_dropped()

    def _destroy_dropped(self) -> None:
        with suppress(IndexError):
            while True:
                cu.cuGraphExecDestroy(self._dropped.pop())


class RepeatedLaunches:
    """Makes them one by one at first, and later as a graph."""

    def __init__(self, launches: Sequence[Launch], graphs: Graphs) -> None:
        self._launches, self._graphs = launches, graphs
        self._graph: Callable[[], Graph | None] = lambda: None
        self._repeats, self._next_build = 0, REPEATS_BEFORE_GRAPH

    def __call__(self, queue: Queue) -> None:
        # A graph cannot be launched into a capture. The default stream is never in one.
        is_captured = queue.stream and is_capturing(queue.stream)
        if not is_captured and (graph := self._graph() or self._build_if_due()):
            checked(cu.cuGraphLaunch(graph.executable, queue.stream))
            return
        for launch in self._launches:
            launch(queue)

    def _build_if_due(self) -> Graph | None:
        self._repeats += 1
        if self._repeats >= self._next_build:
            self._next_build *= 4  # Loops that keep pushing out each other's graphs build few.
            self._graph = self._graphs.build(self._launches)
        return self._graph()


@contextmanager
def _beside_any_capture() -> Iterator[None]:
    """Otherwise, to build or destroy a graph would spoil a user's capture of any other stream."""
    relaxed = cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    before = checked(cu.cuThreadExchangeStreamCaptureMode(relaxed))
    try:
        yield
    finally:
        cu.cuThreadExchangeStreamCaptureMode(before)


def _chain(launches: Sequence[Launch]) -> Any:
    """Node by node, since a stream capture would make other threads' cuCtxSynchronize fail."""
    # Before cuda-bindings 13, the call that takes a kind of edge has a suffix.
    add_edges = getattr(cu, "cuGraphAddDependencies_v2", None) or cu.cuGraphAddDependencies
    graph = checked(cu.cuGraphCreate(0))
    try:
        nodes = [launch.add_to(graph) for launch in launches]
        for before, node, launch in zip(nodes, nodes[1:], launches[1:], strict=False):
            edge = cu.CUgraphEdgeData()
            if launch.kernel.starts_early:
                edge.type = cu.CUgraphDependencyType.CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC
                edge.from_port = cu.CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC
            checked(add_edges(graph, [before], [node], [edge], 1))
        return checked(cu.cuGraphInstantiate(graph, 0))
    finally:
        cu.cuGraphDestroy(graph)


@lru_cache(maxsize=4096)
def _config(grid: Dim3, block: Dim3, shared_bytes: int, stream: int, is_early: bool) -> Any:
    config = cu.CUlaunchConfig()
    config.gridDimX, config.gridDimY, config.gridDimZ = grid
    config.blockDimX, config.blockDimY, config.blockDimZ = block
    config.sharedMemBytes, config.hStream = shared_bytes, stream
    if is_early:
        early = cu.CUlaunchAttribute()
        early.id = cu.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        early.value.programmaticStreamSerializationAllowed = 1
        config.attrs, config.numAttrs = [early], 1
    return config
