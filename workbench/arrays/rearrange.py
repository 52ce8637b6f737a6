"""Launches the copies of cuda_src/device/rearrange.cuh."""

from functools import cache
from itertools import chain
from math import gcd, prod

import numpy as np

from workbench.arrays.array import Shape
from workbench.runtime import Backend, Kernel, Program, Queue
from workbench.runtime.job import ceil_div

_MAX_AXES = 8
_THREADS = 256
_SIGNATURES = {
    "copy_strided": f"PPQ{'Qqq' * _MAX_AXES}Q",
    "gather": "PPPQQQ",
    "number_items": "PQQ",
}


@cache
def _kernel(backend: Backend, name: str, word_bytes: int, index_bytes: int = 4) -> Kernel:
    word = np.dtype("V16" if word_bytes == 16 else f"u{word_bytes}")
    program = Program.from_header(
        "device/rearrange.cuh", Word=word, Index=np.dtype(f"u{index_bytes}")
    )
    return backend.kernel(program, name, _SIGNATURES[name])


def _launch(queue: Queue, kernel: Kernel, words: int, *arguments: int) -> None:
    blocks = min(ceil_div(words, _THREADS), 64 * queue.backend.sm_count)
    queue.launch(kernel, blocks, _THREADS, *arguments)


def copy_strided(
    queue: Queue,
    shape: Shape,
    itemsize: int,
    target: tuple[int, Shape],
    source: tuple[int, Shape],
    *,
    swap_bytes: bool = False,
) -> None:
    """Copies between two layouts, each an address and its strides in bytes, at any alignment."""
    (to, to_strides), (start, start_strides) = target, source
    axes = [axis for axis in zip(shape, to_strides, start_strides, strict=True) if axis[0] > 1]
    word = 1 if swap_bytes else gcd(16, itemsize, to, start, *chain(*(a[1:] for a in axes)))
    # An item's own words are one more axis, which runs backwards to swap its bytes.
    merged = [(itemsize // word, word, -word if swap_bytes else word)]
    start += itemsize - 1 if swap_bytes else 0
    for extent, to_stride, from_stride in sorted(axes, key=lambda axis: abs(axis[1])):
        inner, to_inner, from_inner = merged[-1]
        if inner == 1:
            merged[-1] = extent, to_stride, from_stride
        elif (to_stride, from_stride) == (inner * to_inner, inner * from_inner):
            merged[-1] = inner * extent, to_inner, from_inner
        else:
            merged.append((extent, to_stride, from_stride))

    inner_axes, outer_axes = merged[:_MAX_AXES], merged[_MAX_AXES:]
    words = prod(axis[0] for axis in inner_axes)
    layout = *chain(*inner_axes), *[0] * 3 * (_MAX_AXES - len(inner_axes)), len(inner_axes)
    for index in np.ndindex(*(axis[0] for axis in outer_axes)):
        to_offset, from_offset = (
            sum(i * axis[side] for i, axis in zip(index, outer_axes, strict=True))
            for side in (1, 2)
        )
        addresses = to + to_offset, start + from_offset
        _launch(
            queue, _kernel(queue.backend, "copy_strided", word), words, *addresses, words, *layout
        )


def number_items(queue: Queue, target: int, index_bytes: int, rows: int, length: int) -> None:
    """Writes each item's place in its row."""
    kernel = _kernel(queue.backend, "number_items", 4, index_bytes)
    _launch(queue, kernel, rows * length, target, rows * length, length)


def gather(
    queue: Queue,
    target: int,
    source: int,
    item_bytes: int,
    indices: int,
    index_bytes: int,
    rows: int,
    length: int,
) -> None:
    """target[row, i] = source[row, indices[row, i]]"""
    word = gcd(16, item_bytes, target, source)
    words = rows * length * item_bytes // word
    kernel = _kernel(queue.backend, "gather", word, index_bytes)
    _launch(queue, kernel, words, target, source, indices, words, length, item_bytes // word)
