"""Soaks every operation at sizes that NumPy would be too slow for, beside PyTorch on the device.

The sizes lie on either side of each point where the plan changes, and each meets every input of the
benchmark. Calls take turns: plain, beside other streams, in a graph, and on a nearly full GPU.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import torch
from soak import stage
from soak_rivals import Rivals

import workbench as wb
from workbench.bench import hostile
from workbench.bench.family_calls import chained_argsorts
from workbench.runtime import open_backend
from workbench.subjects import DISTRIBUTIONS, PRIMITIVES, Input, Workload, WrongAnswerError
from workbench.subjects.inputs import generate, suits
from workbench.subjects.segments import segment_offsets

K, SEGMENTS = 100, "power_law"
HOSTILE_SIZE = 2**24  # They are made on the host, and repeated to the size.
LIMITS = 2**31, 2**32
SORTS_AT_LIMITS = {  # and the most items that fit in 80 GB
    ("sort", "u4"): 2**32 + 1,
    ("sort", "u8"): 2**31 + 1,
    ("argsort", "u4"): 2**31 + 1,
}
BALLAST_BYTES, CHECKING_BYTES = 1 << 30, 128  # of a piece, and the most that a check takes an item


class Call(NamedTuple):
    """`ours` and `theirs` take the keys and the offsets, and give a sequence of tensors."""

    operation: str
    dtype: str
    ours: object
    theirs: object
    options: tuple = ()

    def job(self, gpu, size):
        size *= dict(self.options).get("columns", 1)
        workload = Workload(np.dtype(self.dtype), size, options=self.options)
        operation = PRIMITIVES[self.operation].operation(workload)
        return operation.plan(gpu, operation.default_policy())


def places(keys):
    return torch.arange(len(keys), dtype=torch.int32, device=keys.device)


def stable_sort(keys, _=None, **options):
    return keys.sort(stable=True, **options)


def segments_of(offsets):
    return torch.repeat_interleave(offsets.diff())


def ragged_sums(keys, offsets):
    before = keys.cumsum(0) - keys
    return [before - before[offsets[segments_of(offsets)]]]


RAGGED = (("segments", SEGMENTS),)
CALLS = [
    *(
        Call("sort", dtype, lambda keys, _: [wb.sort(keys)], lambda keys, _: keys.sort()[:1])
        for dtype in ("int32", "float64")
    ),
    Call("argsort", "float32", lambda k, _: [wb.argsort(k)], lambda k, _: stable_sort(k)[1:]),
    Call("sort_pairs", "int32", lambda keys, _: wb.sort_pairs(keys, places(keys)), stable_sort),
    Call("sort_with_indices", "int64", lambda k, _: wb.sort(k, return_indices=True), stable_sort),
    Call(
        "argsort",
        "int32",
        lambda keys, offsets: [wb.argsort(keys, offsets=offsets)],
        lambda keys, offsets: [chained_argsorts([keys, segments_of(offsets)])],
        RAGGED,
    ),
    Call(
        "topk",
        "int32",
        lambda keys, _: wb.topk(keys, K),
        lambda keys, _: [each[:K].clone() for each in stable_sort(keys, descending=True)],
        (("k", K),),
    ),
    Call(
        "lexsort",
        "int32",
        lambda keys, _: [wb.lexsort([keys.flip(0), keys])],
        lambda keys, _: [chained_argsorts([keys.flip(0), keys])],
        (("columns", 2),),
    ),
    Call(
        "unique",
        "int32",
        lambda keys, _: wb.unique(keys, return_counts=True),
        lambda keys, _: keys.unique(return_counts=True),
        (("extras", "counts"),),
    ),
    Call(
        "inclusive_scan", "int64", lambda k, _: [wb.inclusive_scan(k)], lambda k, _: [k.cumsum(0)]
    ),
    Call(
        "exclusive_scan",
        "int64",
        lambda k, o: [wb.exclusive_scan(k, offsets=o)],
        ragged_sums,
        RAGGED,
    ),
]


def sizes_of(call, gpu, smallest, largest):
    """The ends, and both neighbours of each change of program."""
    if call.options == RAGGED:  # Planning one draws its offsets, which is too slow to bisect.
        return [smallest, largest // 8 + 1, largest]
    programs = cache(lambda size: call.job(gpu, size).programs)
    gaps, sizes = list(pairwise(map(round, np.geomspace(smallest, largest, 30)))), set()
    while gaps:
        low, high = gaps.pop()
        if programs(low) != programs(high):
            middle = (low + high) // 2
            gaps += [(low, middle), (middle, high)] if high - low > 1 else []
            sizes |= {low, high} if high - low == 1 else set()
    return sorted({smallest, largest, *sizes})


@cache
def hostile_keys(name, itemsize, size, device):
    keys = hostile.make(name, np.dtype(f"u{itemsize}"), size)
    return torch.from_numpy(keys.view(f"i{itemsize}")).to(device)


def inputs(backend, device, dtype, size, seed):
    keys = torch.empty(size, dtype=getattr(torch, dtype.name), device=device)
    for name in (name for name in DISTRIBUTIONS if suits(name, dtype)):
        with backend.queue() as queue:
            generate(queue, keys.data_ptr(), name, dtype, size, seed)
        yield name, keys
    for name in hostile.MAKERS if dtype.kind == "i" else ():
        made = hostile_keys(name, dtype.itemsize, min(HOSTILE_SIZE, 1 << size.bit_length()), device)
        yield name, made.repeat(size // len(made) + 1)[:size]


def plainly(run):
    return run()


def in_a_graph(run):
    run()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = run()
    for result in results:
        result.fill_(7)
    graph.replay()
    torch.cuda.synchronize()
    return results


def device_bytes(nbytes):
    return torch.empty(nbytes, dtype=torch.uint8, device="cuda")


def on_a_full_gpu(run):
    """With a tenth less than the call would like, and then with more until it fits."""
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    run()
    wanted = torch.cuda.max_memory_allocated() - before
    filler = []
    torch.cuda.empty_cache()
    for step in count():
        room = wanted * (18 + step) // 20 + (step + 1 << 22)
        try:  # The driver keeps a little of what it calls free, so the filler may fail too.
            filler.append(device_bytes(torch.cuda.mem_get_info()[0] - room))
            return run()
        except (MemoryError, torch.OutOfMemoryError):
            if step > 20:
                raise
        finally:
            filler.clear()
            torch.cuda.empty_cache()


def leave_room(ballast, nbytes):
    """Takes or gives back pieces of the GPU's memory, until little more than that is free.

    To fill all of it for each call would take far longer than the call.
    """
    torch.cuda.empty_cache()
    spare = (torch.cuda.mem_get_info()[0] - nbytes) // BALLAST_BYTES
    del ballast[max(len(ballast) + spare, 0) :]
    ballast += [device_bytes(BALLAST_BYTES) for _ in range(spare)]
    torch.cuda.empty_cache()


def is_same(ours, theirs):
    return all(
        a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())
        for a, b in zip(ours, theirs, strict=True)
    )


def soak(call, sizes, backend, seed, ballast):
    """Yields whether each result was right."""
    on_gpu = backend.name == "cuda"
    device, rivals = ("cuda", Rivals(backend)) if on_gpu else ("cpu", None)

    def beside_rivals(run):
        with rivals.coming_and_going():
            results = run()
            torch.cuda.current_stream().synchronize()
        return results

    ways = [plainly, *[beside_rivals, on_a_full_gpu] * on_gpu]
    ways += [in_a_graph] * (on_gpu and call.operation != "unique")
    for number, size in enumerate(sizes):
        if on_gpu:
            leave_room(ballast, 2 * BALLAST_BYTES + CHECKING_BYTES * size)
        is_ragged = call.options == RAGGED
        offsets = (
            torch.tensor(segment_offsets(SEGMENTS, size), device=device) if is_ragged else None
        )
        for turn, (name, keys) in enumerate(
            inputs(backend, device, np.dtype(call.dtype), size, seed)
        ):
            way = ways[(number + turn) % len(ways)]
            if not (
                right := is_same(way(partial(call.ours, keys, offsets)), call.theirs(keys, offsets))
            ):
                print(f"WRONG: {call.operation} of {size:,} {call.dtype}, {name}, {way.__name__}")
            yield right


def soak_limits(backend, sizes):
    """PyTorch cannot sort so many. The sorts get a sweep's check, and the rest a known answer."""
    for size in sizes:
        for name, dtype in (each for each, most in SORTS_AT_LIMITS.items() if size <= most):
            subject = PRIMITIVES[name]
            with backend.queue() as queue:
                source = Input(queue, Workload(np.dtype(dtype), size))
                try:
                    subject.trial(queue, wb.SortPolicy(strategy="AUTO"), source).verify()
                except WrongAnswerError:
                    print(f"WRONG: {name} of {size:,} {dtype}")
                    yield False
                else:
                    yield True
            wb.release_memory()
        keys = torch.ones(size, dtype=torch.uint8, device=backend.name.replace("emulator", "cpu"))
        keys[-1] = 2
        yield wb.topk(keys, 2)[1].tolist() == [size - 1, 0]
        yield wb.unique(keys, return_counts=True)[1].tolist() == [size - 1, 1]
        yield wb.inclusive_scan(keys, offsets=[1, size], dtype="i8")[-1].item() == size
        yield wb.sort(keys, offsets=[size - 3, size], descending=True)[-3].item() == 2
        del keys
        torch.cuda.empty_cache()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--smallest", type=int, default=2**18, metavar="ITEMS")
    add("--largest", type=int, default=2**29, metavar="ITEMS")
    add("--limits", type=int, nargs="*", default=LIMITS, help="try one item more and one less")
    add("--only", nargs="*", metavar="OPERATION", default=[call.operation for call in CALLS])
    add("--hang", type=float, default=300, metavar="SECONDS", help="the limit for an operation")
    add("--backend", choices=["cuda", "emulator"], default="cuda")
    args = parser.parse_args()

    sys.stdout.reconfigure(line_buffering=True)
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")  # as in soak.py
    os.environ["WORKBENCH_BACKEND"] = args.backend
    backend, calls = open_backend(args.backend), [c for c in CALLS if c.operation in args.only]
    sizes = [sizes_of(call, backend.model, args.smallest, args.largest) for call in calls]
    planned = zip(calls, sizes, strict=True)
    programs = {
        p for call, own in planned for n in own for p in call.job(backend.model, n).programs
    }
    with (
        stage(f"Compiling {len(programs)} programs", 3600),
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        list(pool.map(backend.compile, programs))

    results, ballast = [], []
    for call, own in zip(calls, sizes, strict=True):
        with stage(f"{call.operation} of {call.dtype} at {len(own)} sizes", args.hang):
            results += soak(call, own, backend, args.seed, ballast)
    ballast.clear()
    hostile_keys.cache_clear()
    torch.cuda.empty_cache()
    with stage("The limits of 32 bits", args.hang):
        results += soak_limits(backend, [limit + step for limit in args.limits for step in (-1, 1)])
    print(f"Seed {args.seed}: {results.count(False)} wrong results of {len(results):,}.")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
