"""What the hazard check finds: two accesses to one place, with nothing to order them."""

import ctypes
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from workbench.trace.source_lines import with_places

_VERBS = ("reads", "writes", "updates atomically")


class Gravity(IntEnum):
    NONE = 0
    # The memory model forbids it, but common code does it and gets away with it: a store of the
    # value that is there already, lanes that only a shuffle orders, or a reader with no fence.
    FORMAL = 1
    # It may be meant: lanes that rely on `volatile` to keep in step, or a read beside an atomic.
    DOUBTFUL = 2
    HARMFUL = 3


class Found(ctypes.Structure):
    """The twin of Race in cuda_src/emulator/watch/hazards.cpp."""

    _fields_ = (
        ("sides", ctypes.c_uint32 * 4 * 2),
        ("gravity", ctypes.c_uint8),
        ("in_shared", ctypes.c_bool),
        ("within_warp", ctypes.c_bool),
    )


@dataclass(frozen=True, order=True)
class Race:
    """A graver one is greater."""

    gravity: Gravity
    between_warps: bool
    description: str

    @classmethod
    def of(cls, found: Found, library: Path) -> "Race":
        in_one_block = found.sides[0][0] == found.sides[1][0]
        first, second = (
            f"thread {thread}{f' of block {block}' * (not in_one_block)} "
            f"{_VERBS[operation]} at <{site:#x}>"
            for block, thread, site, operation in found.sides
        )
        lacking = "__syncwarp() or " * found.within_warp + "__syncthreads()"
        text = (
            f"a race in {'shared' if found.in_shared else 'global'} memory: {first}, and {second}, "
            f"with no {lacking if in_one_block else 'atomic flag between two fences'} to order them"
        )
        return cls(Gravity(found.gravity), not found.within_warp, with_places(text, library))
