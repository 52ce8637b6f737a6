"""Copies of whole arrays, or of their first items."""

from typing import Any

from numpy.typing import NDArray

from workbench.arrays.array import Array, layout_of
from workbench.arrays.libraries import describe
from workbench.arrays.protocols import Shape
from workbench.arrays.workspace import Form, Workspace
from workbench.runtime import open_cuda
from workbench.runtime.recording import Recording


def to_numpy(name: str, source: Any) -> NDArray[Any]:
    """The items of an array of any library, copied to the host if they are not there."""
    array = describe(name, source)
    return array.host if array.host is not None else download(_dense_copy(array, array.shape))


def download(dense: Array) -> NDArray[Any]:
    """Waits for the work on its library's current stream."""
    if dense.host is not None:
        return dense.host
    gpu = open_cuda(dense.device or 0, dense.library.context(dense))
    with gpu.queue(dense.library.current_stream(dense)) as queue:
        return queue.to_host(dense.address, dense.shape, dense.dtype)


def first_items(array: Array, count: int) -> Any:
    """Of a dense 1-D result. A slice would keep all its memory, so a small part is copied."""
    if 2 * count >= array.layout.size:
        return array.library.result(array)[:count]
    return array.library.result(_dense_copy(array, (count,)))


def _dense_copy(array: Array, shape: Shape) -> Array:
    """Of as many of its first items as fill this shape."""
    dense = array.like(array.name, layout_of(shape, array.dtype, None, array.device))
    if array.host is not None and dense.host is not None:
        dense.host[...] = array.host.reshape(-1)[: dense.layout.size].reshape(shape)
        return dense
    work = Workspace(open_cuda(array.device or 0, array.library.context(array)), [array, dense])
    work.record(Recording.copy, work.output(1, Form()), work.input(0, Form()), dense.layout.nbytes)
    work.run([array, dense], None)
    return dense
