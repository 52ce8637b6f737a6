"""Runs every exercise under each of compute-sanitizer's four tools."""

import argparse
import faulthandler
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from canaries import CANARIES, launch_canary
from exercises import add_selection, exercises
from scratch_bands import banded_scratch

from workbench.runtime import BackendUnavailableError, open_cuda

CANARY_OF_TOOL = {
    "memcheck": "past_the_end",
    "racecheck": "no_barrier",
    "synccheck": "wrong_mask",
    "initcheck": "never_written",
}
FINISHED = "every result was right"


def under(tool, *arguments):
    """How many errors and hazards the tool found, or None if it did not say; and the output."""
    command = ["compute-sanitizer", "--tool", tool, "--target-processes", "application-only"]
    # Asking a module for a symbol that it may lack is an API error, and is meant.
    command += ["--report-api-errors", "no", "--print-limit", "30", "--show-backtrace", "device"]
    command += [sys.executable, "-u", __file__, *arguments]
    printed = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout
    counts = re.findall(r"SUMMARY: (\d+)", printed)
    return sum(map(int, counts)) if counts else None, printed


def check(tool, args):
    start = time.monotonic()
    found, printed = under(
        tool, "--watched", f"--tool={tool}", "--only", args.only, f"--hang={args.hang}"
    )
    clean = found == 0 and FINISHED in printed
    verdict = "clean" if clean else f"FAILED\n{printed}"
    print(f"{tool}, {time.monotonic() - start:.0f} s: {verdict}", flush=True)
    return clean


def check_canary(tool):
    found, printed = under(tool, "--canary", CANARY_OF_TOOL[tool])
    if not (caught := found and CANARY_OF_TOOL[tool] in printed):
        print(f"{tool} FAILED to find the fault in {CANARY_OF_TOOL[tool]}\n{printed}", flush=True)
    return caught


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection(parser)
    parser.add_argument("--tool", choices=CANARY_OF_TOOL, help="only this one")
    parser.add_argument("--hang", type=float, default=600, metavar="SECONDS", help="for a tool")
    parser.add_argument("--compile-only", action="store_true")
    parser.add_argument("--watched", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--canary", help=argparse.SUPPRESS)
    args = parser.parse_args()

    os.environ.setdefault("NVCC_APPEND_FLAGS", "-lineinfo")  # so that a report names the line
    gpu = open_cuda()
    if args.canary:
        return launch_canary(gpu, args.canary)
    chosen = exercises(gpu, args.only)
    if args.watched:
        faulthandler.dump_traceback_later(args.hang, exit=True)
        with banded_scratch() if args.tool == "memcheck" else nullcontext():
            for exercise in chosen:
                print(exercise.name)
                exercise.run()
        return print(FINISHED)

    if not shutil.which("compute-sanitizer"):
        return "compute-sanitizer was not found: it comes with the CUDA toolkit"
    print(f"Compiling {len(chosen)} exercises.", flush=True)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(gpu.compile, [*(each.program for each in chosen), CANARIES]))
    if args.compile_only:
        return 0
    tools = [args.tool] if args.tool else CANARY_OF_TOOL
    with ThreadPoolExecutor(2 * len(tools)) as threads:
        checks = [threads.submit(check, tool, args) for tool in tools]
        checks += [threads.submit(check_canary, tool) for tool in tools]
    return int(not all(each.result() for each in checks))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BackendUnavailableError as error:
        sys.exit(str(error))
