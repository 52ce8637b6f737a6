"""The policies that tuning may try, and which of them are worth compiling."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from workbench.algorithms import Choice
from workbench.hardware import GpuModel, occupancy
from workbench.measure.sweeps.grid import Configuration
from workbench.policies import WARP_THREADS, Policy, PolicyError

_THREADS = (128, 192, 256, 384, 512, 768, 1024)
_FEWEST_WARPS = 8  # on an SM; fewer cannot hide the latency of memory
_MOST_REGISTERS = 255
_REGISTERS_BESIDES_KEYS = 16


def neighbours(policy: Policy) -> Iterator[Policy]:
    """The valid policies one step away. The tile matters most, so its steps come first."""
    threads, items = policy.block_threads, policy.items_per_thread
    fewer = max((each for each in _THREADS if each < threads), default=threads - WARP_THREADS)
    more = min((each for each in _THREADS if each > threads), default=threads + WARP_THREADS)
    stride = max(2, items // 4)
    steps: list[dict[str, Any]] = [{"items_per_thread": items + by} for by in (stride, -stride)]
    for other in (more, fewer):
        same_tile = round(policy.tile_items / max(other, 1))
        steps += [{"block_threads": other, "items_per_thread": each} for each in (items, same_tile)]
    steps += [{"items_per_thread": items + by} for by in (1, -1)]
    for field, value in vars(policy).items():
        # A sort stays with AUTO, whose checks protect it from keys unlike those it was tuned on.
        if isinstance(value, Choice) and field != "strategy":
            steps += [{field: each} for each in type(value)]
    for step in steps:
        with suppress(PolicyError):
            # 0 would leave the tile to the sort again.
            if 0 not in step.values() and (near := dataclasses.replace(policy, **step)) != policy:
                yield near


def is_promising(configuration: Configuration, gpu: GpuModel) -> bool:
    """False if it cannot work, or if holding its tile would alone starve an SM."""
    try:
        policy = configuration.build(gpu).policy
    except PolicyError:
        return False
    key_bytes = configuration.workload.dtype.itemsize
    registers = policy.items_per_thread * max(key_bytes // 4, 1) + _REGISTERS_BESIDES_KEYS
    if registers > _MOST_REGISTERS:
        return False
    at_best = occupancy(
        threads=policy.block_threads,
        registers=registers,
        shared_bytes=policy.tile_items * key_bytes,
        gpu=gpu,
    )
    return at_best.warps_per_sm >= _FEWEST_WARPS
