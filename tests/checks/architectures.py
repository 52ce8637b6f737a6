"""Compiles every exercise and the default sorts and scans with nvcc, for GPUs that are not here.

Each is planned for that GPU's shared memory, and must fit on one of its SMs. On the GPU and with
the compiler that they were tuned for, no default may spill a register.
"""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
from exercises import AUTO, exercises

import workbench as wb
from workbench.hardware import GpuModel, gpu_model
from workbench.operations import Item
from workbench.operations.lexsort import Lexsort
from workbench.operations.offsets import Offsets
from workbench.operations.scan import InclusiveScan
from workbench.operations.sort import Argsort, SortPairs
from workbench.operations.sort.job import SortProblem
from workbench.operations.sort.plan import plan_sort
from workbench.operations.topk import TopK
from workbench.operations.unique import Unique
from workbench.runtime import CompileError, Program, toolchain
from workbench.runtime.nvcc import compile_offline

# One for each strategy but TWOSWEEP, which only some types get.
SHAPES = (1, 4000), (1, 9000), (1000, 8000), (4, 2**26), (1, 2**28)
# Keys, length and the bytes of values. Only the first gets it on a GPU with 64 KB or less.
TWOSWEEPS = ("u2", 2**17, 4), ("f4", 2**18, 8), ("u2", 2**20, 8)
# Only CUDA 12 compiles for these. Before sm_70 a block has at most 48 KB.
BEFORE_TURING = {
    "sm_60": GpuModel((6, 0), 64, 32, 48 * 1024, ()),
    "sm_70": GpuModel((7, 0), 64, 32, 96 * 1024, ()),
}
TUNED_FOR = "sm_90", "13.0"
# The sorts that come closest to their registers' limit: keys, length, rows, and the bytes of values
# and of indices.
TIGHT_SORTS = (
    ("u8", 2**28, 1, 0, 0),
    ("u4", 2**28, 1, 4, 0),
    ("u4", 2**28, 1, 8, 0),
    ("f4", 2**28, 1, 0, 4),
    ("u4", 2**26, 1, 0, 8),
    ("u8", 2**31, 1, 0, 0),
    ("u4", 2**31, 1, 0, 8),
    ("f8", 2**31, 1, 8, 0),
    ("u4", 16_000, 1000, 8, 0),
)


def default_jobs(gpu):
    """The narrowest items that get every strategy, and the widest, which take the most room."""
    for dtype, value_bytes in ("u4", 0), ("f8", 8):
        for rows, length in SHAPES:
            job = plan_sort(gpu, SortProblem(np.dtype(dtype), length, rows, value_bytes), AUTO)
            yield f"default sort of {rows}x{length} {dtype}: {job.policy.strategy}", job
        scan = InclusiveScan(inputs=(Item(np.dtype(dtype)),), length=2**28, result_dtype=dtype)
        yield f"default scan of {dtype}", scan.plan(gpu, scan.default_policy())
    for dtype, length, value_bytes in TWOSWEEPS:
        job = plan_sort(gpu, SortProblem(np.dtype(dtype), length, 1, value_bytes), AUTO)
        yield f"default sort of 1x{length} {dtype}: {job.policy.strategy}", job
    for dtype, length, rows, *widths in TIGHT_SORTS if gpu.arch == TUNED_FOR[0] else ():
        name = f"default sort of {rows}x{length} {dtype} with {sum(widths)} bytes each"
        yield name, plan_sort(gpu, SortProblem(np.dtype(dtype), length, rows, *widths), AUTO)
    wide = {"inputs": (Item(np.dtype("f8")),), "length": 2**26}
    rows = TopK(k=2048, inputs=wide["inputs"], rows=4096, length=8192)
    yield "default topk of rows of f8", rows.plan(gpu, AUTO)
    for each in TopK(k=2048, **wide), Argsort(offsets=Offsets(1000), **wide):
        yield f"default {each.name} of f8", each.plan(gpu, AUTO)
    for dtype in ("f4", "u8") if gpu.arch == TUNED_FOR[0] else ():
        for name, each in common_calls(Item(np.dtype(dtype))):
            yield f"default {name} {dtype}", each.plan(gpu, each.default_policy())


def common_calls(key):
    """Their tiles differ from those of the largest sorts, and so do their spills."""
    long = {"inputs": (key,), "length": 2**26}
    yield "top-k of", TopK(k=8, **long)
    for k in 8, 2048, 3072, 4096, 6144:
        yield f"top {k} of rows of", TopK(k=k, inputs=(key,), rows=4096, length=16_384)
    yield "ragged argsort of", Argsort(offsets=Offsets(1000), **long)
    word = Item(np.dtype(f"u{key.nbytes}"))
    yield (
        "ragged pairs as wide as",
        SortPairs(inputs=(word, word), offsets=Offsets(1000), length=2**26),
    )
    yield "ragged scan of", InclusiveScan(offsets=Offsets(1000), **long)
    yield "unique of", Unique(**long)
    yield "lexsort of", Lexsort(inputs=(key, key), length=2**26)
    for power in 10, 14, 18, 20, 22:
        yield f"argsort of 2^{power}", Argsort(inputs=(key,), length=2**power)


def supporting_programs():
    """Those that neither a job nor an exercise has."""
    word = np.dtype("u4")
    return {
        "stopwatch": Program.from_header("harness/stopwatch.cuh"),
        "inputs": Program.from_header("harness/inputs.cuh", Item=word),
        "check_sort": Program.from_header("harness/check_sort.cuh", Item=word, Index=word),
        "rearrange": Program.from_header("device/rearrange.cuh", Word=word, Index=word),
    }


def check(model, name, program, job=None):
    try:
        kernels = compile_offline(program, model.arch).resources
    except CompileError as error:
        print(f"FAILED: {model.arch}: {name}\n{error}")
        return False
    fits = max(each.shared_bytes for each in kernels.values()) <= model.max_shared_bytes
    is_main = job and program == job.program
    if is_main:
        main = kernels[job.main_kernel]
        resident = wb.occupancy(
            threads=job.policy.block_threads,
            registers=main.registers,
            shared_bytes=main.shared_bytes,
            gpu=model,
        )
        fits = fits and resident.blocks_per_sm > 0
    if is_main or not fits:
        print(f"{'' if fits else 'FAILED: '}{model.arch}: {name}: {main if is_main else kernels}")
    is_tuned = job and (model.arch, toolchain.nvcc_release()) == TUNED_FOR
    spills = {
        kernel: each.spill_bytes
        for kernel, each in kernels.items()
        if is_tuned and each.spill_bytes
    }
    if spills:
        print(f"FAILED: {model.arch}: {name} spills bytes of registers: {spills}")
    return fits and not spills


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpus", nargs="*", default=["sm_75", "sm_80", "sm_90", "sm_120"])
    parser.add_argument("--quick", action="store_true", help="give each program only one GPU")
    args = parser.parse_args()
    builds = []
    for number, name in enumerate(args.gpus):
        model = BEFORE_TURING.get(name) or gpu_model(name)
        gpu = SimpleNamespace(name="absent", model=model)
        jobs = dict(default_jobs(model))
        strategies = {getattr(job.policy, "strategy", None) for job in jobs.values()}
        if missing := set(wb.SortStrategy) - strategies - {AUTO.strategy}:
            return f"on {model.arch} no shape gets the strategies {missing}"
        own = [(model, name, each, job) for name, job in jobs.items() for each in job.programs]
        # The default sorts have the strategies' kernels already, and those take the longest.
        small = [each for each in exercises(gpu) if "hybrid" not in each.name]
        builds += own[number :: len(args.gpus)] if args.quick else own
        # Their tiles fit anywhere, so after the first GPU the others take turns at them.
        in_turn = small[number :: len(args.gpus)] if number or args.quick else small
        builds += [(model, each.name, each.program) for each in in_turn]
        builds += [(model, name, program) for name, program in supporting_programs().items()]

    sys.stdout.reconfigure(line_buffering=True)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        failures = sum(not fits for fits in threads.map(lambda build: check(*build), builds))
    print(f"{failures} of {len(builds)} programs failed.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
