"""What binds a kernel, and what would lift its occupancy, in words."""

from bisect import bisect_left
from functools import lru_cache, partial

from workbench.explorer.model.results import Entry
from workbench.explorer.render.markup import brief, counted
from workbench.hardware import GpuModel, occupancy
from workbench.policies import WARP_THREADS

_UNITS = {"dram": "DRAM", "l2": "L2", "l1": "L1 and shared memory", "compute": "instructions"}
_BUSY_PERCENT = 60  # With no unit this busy, Nsight Compute too puts it down to latency.
_MOST_COALESCED_SECTORS = 16  # a warp's 16-byte words, side by side
_STALLS = {
    "barrier": "at barriers",
    "branch_resolving": "on branches",
    "drain": "for their last stores to finish",
    "imc_miss": "for constants",
    "lg_throttle": "for room in the queue to global memory",
    "long_scoreboard": "for global or local memory",
    "math_pipe_throttle": "for an arithmetic unit",
    "membar": "at memory fences",
    "mio_throttle": "for room in the queue to shared memory",
    "no_instruction": "for instructions to be fetched",
    "not_selected": "for their turn to issue",
    "short_scoreboard": "for shared memory or special functions",
    "wait": "for the instruction before",
}


def what_binds(entry: Entry) -> str:
    """One sentence, from the row's counters."""
    shares = {unit: entry[f"measured_{unit}_percent"] or 0 for unit in _UNITS}
    busiest = max(shares, key=shares.__getitem__)
    waste = "" if busiest == "compute" else _waste(entry, in_l1=busiest == "l1")
    dram, l2 = shares["dram"], shares["l2"]
    if busiest == "l2" and dram >= _BUSY_PERCENT:  # All that DRAM moves passes through L2.
        return f"Bound by DRAM and L2, at {dram:.0f}% and {l2:.0f}% of peak throughput{waste}."
    if shares[busiest] >= _BUSY_PERCENT:
        return f"Bound by {_UNITS[busiest]}, at {shares[busiest]:.0f}% of peak throughput{waste}."
    sentence = f"Bound by latency: no unit passes {shares[busiest]:.0f}% of its peak"
    if stall := entry["measured_stall"]:
        cause, share = _STALLS.get(stall, f"on {stall}"), entry["measured_stall_percent"]
        active = entry["measured_occupancy"] or 0
        sentence += f", and at {active:.0%} occupancy warps wait {cause} {share:.0f}% of the time"
    return f"{sentence}{waste}."


def _waste(entry: Entry, *, in_l1: bool) -> str:
    found = [
        f"each {access} is scattered over {brief(sectors)} sectors"
        for access in ("load", "store")
        if (sectors := entry[f"measured_sectors_per_{access}"] or 0) > _MOST_COALESCED_SECTORS
    ]
    if in_l1 and (conflicts := entry["measured_bank_conflicts"] or 0) >= WARP_THREADS:
        found.append(f"each block has {brief(conflicts)} bank conflicts")
    return "; " + " and ".join(found) if found else ""


@lru_cache(maxsize=1024)  # A table is drawn again as each of its rows finishes.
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
