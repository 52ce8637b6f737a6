"""Makes many random calls from several threads, and checks each against NumPy.

It fails on a wrong result, a hang, or growth in memory. It needs the GPU to itself.
"""

import argparse
import ctypes
import faulthandler
import gc
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from queue import SimpleQueue

import numpy as np
import psutil
from soak_cases import Case, families
from soak_rivals import FREE_SMS, Rivals, new_stream

import workbench as wb
from workbench.operations import call
from workbench.runtime import BackendUnavailableError, open_backend

ROUNDS = 5
BUSY_ROUNDS = (1, 3)
THREADS = 8
WATCHED_CALLS = 1000  # It is a hang if this many take too long.
# Allowed from the end of the second round to the end of the last. Some growth is no leak: a few
# programs are first used late, and the bounded cache of saved policies is still filling.
ALLOWED_GROWTH = {"device bytes": 16 << 20, "host bytes": 32 << 20, "Python objects": 3000}


class Soak:
    def __init__(self, args):
        self.seed = args.seed
        self.backend = open_backend(args.backend)
        self.on_gpu = args.backend == "cuda"
        self.families = list(families(args.seed, args.families, args.largest))
        self.wrong = 0
        self._shares = np.cumsum([family.share for family in self.families])
        self._streams = SimpleQueue()
        for _ in range(THREADS):
            self._streams.put(new_stream(self.backend) if self.on_gpu else 0)

    def check_numbered(self, number):
        rng = np.random.default_rng([self.seed, number])
        family = self.families[self._shares.searchsorted(rng.random() * self._shares[-1])]
        self.check(f"call {number}", Case.draw(rng, family, rng.random()))

    def extreme(self, number, fraction):
        rng = np.random.default_rng([self.seed, number, 1 + fraction])
        return Case.draw(rng, self.families[number], fraction)

    def warm_up(self):
        """Both ends of each family's range of sizes, which compiles nearly every program."""

        def check(end):
            self.check("warm-up", self.extreme(*end), stream=0)

        ends = [(n, fraction) for fraction in (0, 1) for n in reversed(range(len(self.families)))]
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            list(threads.map(check, ends))

    def check(self, label, case, expected=None, stream=None):
        expected = expected or case.expected()
        try:
            with self._stream() if stream is None else nullcontext(stream) as handle:
                results = case.run(self.backend, handle, expected)
        except Exception as error:
            error.add_note(f"{label}: {case}")
            raise
        if not case.is_right(results, expected):
            self.wrong += 1
            print(f"WRONG: {label}: {case}")

    def memory(self):
        wb.release_memory()
        call._plans.clear()  # These are bounded, but how full they are comes and goes.
        call.loaded_job.cache_clear()
        if self.on_gpu:
            from workbench.runtime import launches

            launches._config.cache_clear()
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)
        used = {
            "host bytes": psutil.Process().memory_info().rss,
            "Python objects": len(gc.get_objects()),
        }
        if self.on_gpu:
            from workbench.runtime.driver import checked, cu

            with self.backend.activated():
                free, total = checked(cu.cuMemGetInfo())
            used["device bytes"] = total - free
        return used

    @contextmanager
    def _stream(self):
        stream = self._streams.get()
        try:
            yield stream
        finally:
            self._streams.put(stream)


def return_freed_memory():
    """Makes resident memory a measure of what is in use.

    Once large arrays have been freed, glibc lets each thread's heap keep up to 64 MiB of free
    memory at its top, where malloc_trim does not reach. It does reach that of the main heap.
    """
    m_arena_max = -8
    ctypes.CDLL(None).mallopt(m_arena_max, 1)


@contextmanager
def stage(name, seconds):
    """A hang ends the process, with every thread's traceback."""
    start = time.monotonic()
    faulthandler.dump_traceback_later(seconds, exit=True)
    yield
    faulthandler.cancel_dump_traceback_later()
    print(f"{name}: {time.monotonic() - start:.1f} s")


def run_rounds(soak, rivals, threads, args):
    """Returns whether memory grew."""
    memory = []
    for number, calls in enumerate(np.array_split(np.arange(args.calls), ROUNDS)):
        busy = rivals and number in BUSY_ROUNDS
        name = f"{len(calls):,} calls{' beside other streams' if busy else ''}"
        with stage(name, args.hang), rivals.coming_and_going() if busy else nullcontext():
            for done, _ in enumerate(threads.map(soak.check_numbered, calls.tolist())):
                if done % WATCHED_CALLS == 0:
                    faulthandler.dump_traceback_later(args.hang, exit=True)
        memory.append(soak.memory())
        print("   ", ", ".join(f"{used:,} {name}" for name, used in memory[-1].items()))
    growth = {name: memory[-1][name] - memory[1][name] for name in memory[0]}
    if excess := {name: more for name, more in growth.items() if more > ALLOWED_GROWTH[name]}:
        print(f"GROWTH: {excess}")
    return bool(excess)


def run_besieged(soak, rivals, threads, args):
    middling = [n for n, each in enumerate(soak.families) if 2**16 <= each.size <= 2**23]
    cases = [soak.extreme(number, 1) for number in middling]
    expected = list(threads.map(Case.expected, cases))
    # Once beforehand, since loading a program or pinning memory may wait for the whole GPU.
    list(threads.map(soak.check, ["before the siege"] * len(cases), cases, expected))
    with stage(f"{len(cases)} calls on {FREE_SMS} SMs", args.hang), rivals.besieging():
        list(threads.map(soak.check, ["besieged"] * len(cases), cases, expected))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--calls", type=int, default=20_000)
    add("--families", type=int, default=132, help="each costs a compile or two")
    add("--largest", type=int, default=2**24, metavar="ITEMS")
    add("--hang", type=float, default=120, metavar="SECONDS", help=f"for {WATCHED_CALLS:,} calls")
    add("--backend", choices=["cuda", "emulator"], default="cuda")
    add("--replay", type=int, metavar="CALL", help="make only this call")
    add("--compile-only", action="store_true", help="stop after the warm-up")
    args = parser.parse_args()

    sys.stdout.reconfigure(line_buffering=True)
    # With fewer hardware queues than streams, a call could be queued behind a rival.
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")
    return_freed_memory()
    soak = Soak(args)
    if args.replay is not None:
        soak.check_numbered(args.replay)
        return int(bool(soak.wrong))
    with stage("Compiling and warming up", 3600):
        soak.warm_up()
    if args.compile_only:
        return int(bool(soak.wrong))

    rivals = Rivals(soak.backend) if soak.on_gpu else None
    with ThreadPoolExecutor(THREADS) as threads:
        grew = run_rounds(soak, rivals, threads, args)
        if rivals:
            run_besieged(soak, rivals, threads, args)
    print(f"Seed {args.seed}: {soak.wrong} wrong results in {args.calls:,} calls.")
    return int(bool(soak.wrong or grew))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BackendUnavailableError as error:
        sys.exit(str(error))
