"""How many blocks of a kernel fit on one multiprocessor (SM), and what stops more."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from workbench.hardware.models import GpuModel, gpu_model
from workbench.policies import WARP_THREADS

_REGISTER_ALLOCATION_UNIT = 256  # per warp
_SM_PARTITIONS = 4


@dataclass(frozen=True)
class Occupancy:
    """`blocks_allowed` has the blocks that each limit alone would let in: "warps", "registers",
    "shared_memory" and "blocks", but for a resource that the kernel takes none of."""

    blocks_per_sm: int  # 0 where one block is too large to launch
    warps_per_sm: int
    occupancy: float  # the share of the SM's warps, from 0 to 1
    limiter: str  # all the limits that bind, joined by "+"
    blocks_allowed: dict[str, int] = field(hash=False)


def occupancy(
    *,
    threads: int,
    registers: int,
    shared_bytes: int = 0,
    gpu: str | tuple[int, int] | GpuModel = "h100",
) -> Occupancy:
    """The theoretical occupancy of blocks of `threads` threads, with `registers` per thread and
    `shared_bytes` per block, static and dynamic together."""
    model = gpu_model(gpu)
    warps = _units(_whole_number("threads", threads, 1, 1024), WARP_THREADS)
    registers = _whole_number("registers", registers, 0, 255)
    shared_bytes = _whole_number("shared_bytes", shared_bytes, 0, 2**32 - 1)

    allowed = {"warps": model.warps_per_sm // warps}
    if registers:
        # A warp takes all its registers from one partition of the SM.
        per_warp = _round_up(registers * WARP_THREADS, _REGISTER_ALLOCATION_UNIT)
        warps_per_partition = model.registers_per_sm // _SM_PARTITIONS // per_warp
        allowed["registers"] = warps_per_partition * _SM_PARTITIONS // warps
    if taken := _round_up(shared_bytes + model.reserved_shared_bytes, model.shared_allocation_unit):
        allowed["shared_memory"] = model.shared_bytes_per_sm // taken
    allowed["blocks"] = model.max_blocks_per_sm

    blocks = min(allowed.values())
    return Occupancy(
        blocks_per_sm=blocks,
        warps_per_sm=blocks * warps,
        occupancy=blocks * warps / model.warps_per_sm,
        limiter="+".join(limit for limit, count in allowed.items() if count == blocks),
        blocks_allowed=allowed,
    )


def _whole_number(name: str, value: Any, least: int, most: int) -> int:
    # A table's column of whole numbers holds floats as soon as one cell is empty.
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and least <= value <= most and value == int(value):
        return int(value)
    raise ValueError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")


def _units(amount: int, unit: int) -> int:
    return -(-amount // unit)


def _round_up(amount: int, unit: int) -> int:
    return _units(amount, unit) * unit
