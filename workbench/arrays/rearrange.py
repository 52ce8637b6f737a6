"""Launches the copies of cuda_src/device/rearrange.cuh."""

from functools import cache
from itertools import chain
from math import gcd, prod
from typing import Any

import numpy as np

from workbench.arrays.protocols import Shape
from workbench.runtime import Backend, Module, Program, Queue, ceil_div

_MAX_AXES = 8
_THREADS = 256
_SQUARE_SIDE = 32


def usual_programs() -> list[Program]:
    """Those for rows of up to 2^32 items."""
    return [_program(word_bytes, 4) for word_bytes in (1, 2, 4, 8, 16)]


def _program(word_bytes: int, index_bytes: int) -> Program:
    word = np.dtype("V16" if word_bytes == 16 else f"u{word_bytes}")
    index = np.dtype(f"u{index_bytes}")
    return Program.from_header("device/rearrange.cuh", Word=word, Index=index)


@cache
def _module(backend: Backend, word_bytes: int, index_bytes: int) -> Module:
    return backend.load(_program(word_bytes, index_bytes))


def _launch(queue: Queue, name: str, word_bytes: int, index_bytes: int, **arguments: Any) -> None:
    kernel = _module(queue.backend, word_bytes, index_bytes).kernel(name)
    blocks = arguments.get("squares") or ceil_div(arguments["words"], _THREADS)
    queue.launch(kernel, min(blocks, 64 * queue.backend.model.sm_count), _THREADS, **arguments)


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

    # Where the source's fastest axis is not the target's, it goes second, for copy_transposed.
    fastest = min(range(len(merged)), key=lambda axis: abs(merged[axis][2]))
    transposes = fastest > 0 and min(merged[0][0], merged[fastest][0]) >= _SQUARE_SIDE // 4
    if transposes:
        merged.insert(1, merged.pop(fastest))

    inner_axes, outer_axes = merged[:_MAX_AXES], merged[_MAX_AXES:]
    padded = inner_axes + [(1, 0, 0)] * (_MAX_AXES - len(inner_axes))
    extents, target_strides, source_strides = zip(*padded, strict=True)
    layout = {
        "extents": extents,
        "target_strides": target_strides,
        "source_strides": source_strides,
        "count": len(inner_axes),
    }
    if transposes:
        squares = prod(ceil_div(side, _SQUARE_SIDE) for side in extents[:2]) * prod(extents[2:])
        name, size = "copy_transposed", {"squares": squares}
    else:
        name, size = "copy_strided", {"words": prod(extents)}
    for index in np.ndindex(*(axis[0] for axis in outer_axes)):
        to_offset, from_offset = (
            sum(i * axis[side] for i, axis in zip(index, outer_axes, strict=True))
            for side in (1, 2)
        )
        ends = {"target": to + to_offset, "source": start + from_offset}
        _launch(queue, name, word, 4, **size, axes=layout, **ends)


def number_items(queue: Queue, target: int, index_bytes: int, rows: int, length: int) -> None:
    """Writes each item's index in its row."""
    _launch(
        queue, "number_items", 4, index_bytes, target=target, words=rows * length, length=length
    )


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
    arrays = {"target": target, "source": source, "indices": indices}
    sizes = {"length": length, "item_words": item_bytes // word}
    _launch(
        queue, "gather", word, index_bytes, words=rows * prod(sizes.values()), **arrays, **sizes
    )
