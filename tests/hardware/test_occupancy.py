import ctypes
from pathlib import Path

import numpy as np
import pytest
from cuda.pathfinder import find_nvidia_header_directory

import workbench as wb
from workbench.hardware import GPU_MODELS, gpu_model
from workbench.runtime import toolchain

LIMITS = ("warps", "registers", "shared_memory", "blocks")  # in the order of NVIDIA's mask
UNLIMITED = 2**31 - 1
# NVIDIA's published threads per SM, and KB of shared memory per SM and per block.
PUBLISHED = {
    "sm_75": (1024, 64, 64),
    "sm_80": (2048, 164, 163),
    "sm_86": (1536, 100, 99),
    "sm_87": (1536, 164, 163),
    "sm_88": (1536, 100, 99),
    "sm_89": (1536, 100, 99),
    "sm_90": (2048, 228, 227),
    "sm_100": (2048, 228, 227),
    "sm_103": (2048, 228, 227),
    "sm_110": (1536, 228, 227),
    "sm_120": (1536, 100, 99),
    "sm_121": (1536, 100, 99),
}


@pytest.fixture(scope="module")
def oracle(tmp_path_factory):
    library = tmp_path_factory.mktemp("oracle") / "oracle.so"
    headers = find_nvidia_header_directory("cudart")
    source = Path(__file__).with_name("oracle.cpp")
    toolchain.run(
        toolchain.host_compiler(), "-shared", "-fPIC", f"-I{headers}", source, "-o", library
    )
    return ctypes.CDLL(str(library)).oracle


def kernels(rng, shared_per_block):
    """Seeded threads, registers and shared bytes: anywhere, and beside the steps."""
    for _ in range(1500):
        step = (shared_per_block + 1024) // rng.integers(1, 33) - 1024
        threads = rng.choice([rng.integers(1, 1025), 32 * rng.integers(1, 9)])
        registers = rng.choice([rng.integers(256), rng.integers(65)])
        shared = rng.choice([0, rng.integers(300_000), step + rng.integers(-300, 300)])
        yield int(threads), int(registers), int(shared)
    for shared in (48 * 1024, 48 * 1024 + 1, shared_per_block, shared_per_block + 1):
        yield 1024, 64, shared


@pytest.mark.parametrize("model", GPU_MODELS, ids=lambda model: model.arch)
def test_it_agrees_with_nvidias_calculator(oracle, rng, model):
    threads_per_sm, per_sm, per_block = PUBLISHED[model.arch]
    limits = (*model.capability, threads_per_sm, per_sm * 1024, per_block * 1024)
    assert model.max_shared_bytes == per_block * 1024
    answer, seen = (ctypes.c_int * 6)(), set()

    for kernel in kernels(rng, per_block * 1024):
        assert oracle(*limits, *kernel, answer) == 0
        blocks, mask, *allowed = answer
        threads, registers, shared = kernel
        ours = wb.occupancy(threads=threads, registers=registers, shared_bytes=shared, gpu=model)
        binding = [limit for bit, limit in enumerate(LIMITS) if mask >> bit & 1]
        assert (ours.blocks_per_sm, ours.limiter) == (blocks, "+".join(binding)), kernel
        assert [ours.blocks_allowed.get(limit, UNLIMITED) for limit in LIMITS] == allowed, kernel
        assert ours.occupancy == blocks * -(-threads // 32) * 32 / threads_per_sm
        seen.update(binding)
    assert seen == set(LIMITS)


@pytest.mark.parametrize(
    ("threads", "registers", "shared_bytes", "blocks", "share", "limiter"),
    [
        (64, 32, 0, 32, 1, "warps+registers+blocks"),
        (128, 32, 0, 16, 1, "warps+registers"),
        (256, 32, 16_384, 8, 1, "warps+registers"),
        (256, 33, 0, 6, 0.75, "registers"),
        (384, 56, 30_000, 3, 0.5625, "registers"),
        (256, 40, 65_536, 3, 0.375, "shared_memory"),
        (1024, 65, 0, 0, 0, "registers"),
        (32, 32, 232_449, 0, 0, "shared_memory"),
    ],
)
def test_known_figures_on_an_h100(threads, registers, shared_bytes, blocks, share, limiter):
    ours = wb.occupancy(threads=threads, registers=registers, shared_bytes=shared_bytes, gpu="h100")
    assert (ours.blocks_per_sm, ours.occupancy, ours.limiter) == (blocks, share, limiter)


@pytest.mark.parametrize(
    ("arch", "names"),
    [
        ("sm_75", ["t4", "Tesla T4", "RTX 2080 Ti", "7.5"]),
        ("sm_80", ["A100", "NVIDIA A100-SXM4-80GB"]),
        ("sm_86", ["a10", "rtx3090", "NVIDIA RTX A6000"]),
        ("sm_89", ["rtx4090", "RTX-4090", "rtx_4090", "NVIDIA GeForce RTX 4070Ti", "L40S"]),
        ("sm_90", [" H100 ", "NVIDIA H100 80GB HBM3", "h200", "SM_90", "sm90", "sm_90a", (9, 0)]),
        ("sm_100", ["b200", "10.0", "compute_100"]),
        ("sm_120", ["RTX5090", (12, 0)]),
    ],
)
def test_gpus_as_people_and_drivers_name_them(arch, names):
    assert {gpu_model(name).arch for name in names} == {arch}


def test_every_model_is_found_by_each_of_its_names():
    for model in GPU_MODELS:
        for name in (model.arch, model.name, model.capability, *model.products):
            assert gpu_model(name) is model


@pytest.mark.parametrize("gpu", ["v100", "sm_70", (6, 1), "", None, "h1000", "RTX 4000 Ada"])
def test_an_unknown_gpu_is_refused_with_the_choices(gpu):
    with pytest.raises(ValueError, match=r"not a known model: choose sm_75 \(t4\), "):
        wb.occupancy(threads=32, registers=32, gpu=gpu)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("threads", [0, 1025, 2.5, "256", None, True, 10**400]),
        ("registers", [-1, 256, float("nan")]),
        ("shared_bytes", [-1, float("inf")]),
    ],
)
def test_a_bad_number_is_named(name, values):
    for value in values:
        with pytest.raises(ValueError, match=f"{name} must be a whole number from"):
            wb.occupancy(**{"threads": 32, "registers": 32, name: value})


def test_numbers_from_a_table_are_accepted():
    ours = wb.occupancy(threads=np.uint16(256), registers=np.float64(33), shared_bytes=np.int8(1))
    assert repr(ours.blocks_per_sm) == "6"
