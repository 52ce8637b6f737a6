"""What would lift a kernel's occupancy, in words."""

from bisect import bisect_left

from workbench.explorer.render.markup import counted
from workbench.hardware import GpuModel, occupancy
from workbench.policies import WARP_THREADS


def what_would_lift(threads: int, registers: int, shared_bytes: int, gpu: GpuModel) -> str:
    """The smallest change that lets more run on an SM, such as "3 fewer registers give one more
    block"."""

    def blocks(registers: int = registers, shared_bytes: int = shared_bytes) -> int:
        return occupancy(
            threads=threads, registers=registers, shared_bytes=shared_bytes, gpu=gpu
        ).blocks_per_sm

    now = occupancy(threads=threads, registers=registers, shared_bytes=shared_bytes, gpu=gpu)
    limits = now.limiter.split("+")
    if now.warps_per_sm == gpu.warps_per_sm:
        return "nothing: the SM is full"
    if "warps" in limits:
        return f"a block size that divides the SM's {gpu.warps_per_sm * WARP_THREADS:,} threads"
    if "blocks" in limits:
        return f"larger blocks: an SM holds at most {gpu.max_blocks_per_sm}"

    fewer = next(n for n in range(registers + 1) if blocks(registers - n, 0) > now.blocks_per_sm)
    less = bisect_left(
        range(shared_bytes + 1), True, key=lambda n: blocks(0, shared_bytes - n) > now.blocks_per_sm
    )
    savings = [f"{fewer} fewer register{'s' * (fewer > 1)}"] * bool(fewer)
    savings += [f"{less:,} fewer shared byte{'s' * (less > 1)}"] * bool(less)
    gain = blocks(registers - fewer, shared_bytes - less) - now.blocks_per_sm
    verb = "gives" if fewer + less == 1 else "give"
    more = "one more block" if gain == 1 else counted(gain, "more block")
    return f"{' and '.join(savings)} {verb} {more}"
