"""What would lift a kernel's occupancy, in words."""

from bisect import bisect_left
from functools import partial

from workbench.explorer.render.markup import counted
from workbench.hardware import GpuModel, occupancy
from workbench.policies import WARP_THREADS


def what_would_lift(threads: int, registers: int, shared_bytes: int, gpu: GpuModel) -> str:
    """The smallest change that helps, such as "3 fewer registers give one more block"."""
    fit = partial(occupancy, threads=threads, gpu=gpu)
    now = fit(registers=registers, shared_bytes=shared_bytes)
    limits = now.limiter.split("+")
    if now.warps_per_sm == gpu.warps_per_sm:
        return "nothing: the SM is full"
    if "warps" in limits:
        return f"a block size that divides the SM's {gpu.warps_per_sm * WARP_THREADS:,} threads"
    if "blocks" in limits:
        return f"larger blocks: an SM holds at most {gpu.max_blocks_per_sm}"

    def gain(registers: int, shared_bytes: int) -> int:
        return fit(registers=registers, shared_bytes=shared_bytes).blocks_per_sm - now.blocks_per_sm

    fewer = next(n for n in range(registers + 1) if gain(registers - n, 0) > 0)
    less = bisect_left(range(shared_bytes + 1), 1, key=lambda n: gain(0, shared_bytes - n))
    savings = {"fewer register": fewer, "fewer shared byte": less}
    change = " and ".join(counted(count, noun) for noun, count in savings.items() if count)
    blocks = gain(registers - fewer, shared_bytes - less)
    verb = "gives" if fewer + less == 1 else "give"
    more = "one more block" if blocks == 1 else counted(blocks, "more block")
    return f"{change} {verb} {more}"
