"""Runs every exercise in the emulator: under AddressSanitizer and UBSan, and watching for hazards.

Blocks and warps take turns in an order that is drawn from the seed, first with the lanes in order
and then with those shuffled too.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from canaries import launch_canary
from exercises import add_selection, exercises
from scratch_bands import banded_scratch
from watchful_emulators import HazardEmulator, SanitizedEmulator

from workbench.runtime import toolchain

EMULATORS = {"memory": SanitizedEmulator, "hazards": HazardEmulator}
SHARES = 2 * os.cpu_count()  # of the exercises, for each tool
REPORT_OF_CANARY = {
    ("memory", "past_the_end"): "heap-buffer-overflow",
    ("memory", "long_shift"): "shift exponent",
    ("hazards", "no_barrier"): "a race in shared memory",
    ("hazards", "no_warp_barrier"): "a race in shared memory",
    ("hazards", "past_the_shared_end"): "past the end of dynamic shared memory",
    ("hazards", "never_written"): "never written",
}


def watched(tool, *arguments):
    """Runs this script in a process that the tool may end."""
    environment = dict(os.environ)
    if tool == "memory":
        # The sanitizer needs the C++ library as it starts, and Python does not link that.
        environment["LD_PRELOAD"] = " ".join(
            toolchain.run(toolchain.host_compiler(), f"-print-file-name={name}").strip()
            for name in ("libasan.so", "libstdc++.so")
        )
        environment["ASAN_OPTIONS"] = "detect_leaks=0:detect_stack_use_after_return=0"
    command = [sys.executable, "-u", __file__, "--tool", tool, "--watched", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def check(tool, share, args):
    """A process takes seconds to start, so each runs many exercises, up to its first fault."""
    done = watched(tool, "--only", args.only, f"--seed={args.seed}", f"--share={share}")
    begun = done.stdout.splitlines()
    for name in begun[: -1 if done.returncode else None]:
        print(f"{tool}: {name}: clean")
    if done.returncode:
        print(f"{tool}: {''.join(begun[-1:])}: FAILED\n{done.stderr}")
    return not done.returncode


def run_share(args):
    emulators = [EMULATORS[args.tool](2 * args.seed + n, scramble_lanes=bool(n)) for n in (0, 1)]
    twins = list(zip(*(exercises(emulator, args.only) for emulator in emulators), strict=True))
    for in_order, scrambled in twins[args.share :: SHARES]:
        print(in_order.name)
        in_order.run()
        with banded_scratch() if args.tool == "memory" else nullcontext():
            scrambled.run()


def check_canary(tool, name):
    done = watched(tool, "--canary", name)
    if not (caught := done.returncode and REPORT_OF_CANARY[tool, name] in done.stderr):
        print(f"{tool}: FAILED to find the fault in {name}\n{done.stderr}")
    return caught


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection(parser)
    parser.add_argument("--tool", choices=EMULATORS, help="only this one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--watched", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--share", type=int, default=0, help=argparse.SUPPRESS)
    parser.add_argument("--canary", help=argparse.SUPPRESS)
    args = parser.parse_args()

    if args.watched:
        os.environ.pop("LD_PRELOAD", None)  # not for the compiler
        if args.canary:
            return launch_canary(EMULATORS[args.tool](), args.canary)
        return run_share(args)

    tools = [args.tool] if args.tool else EMULATORS
    shares = range(min(SHARES, len(exercises(HazardEmulator(), args.only))))
    sys.stdout.reconfigure(line_buffering=True)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        checks = [threads.submit(check, tool, share, args) for tool in tools for share in shares]
        checks += [threads.submit(check_canary, *at) for at in REPORT_OF_CANARY if at[0] in tools]
    failures = sum(not each.result() for each in checks)
    print(f"{failures} of {len(checks)} checks failed.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
