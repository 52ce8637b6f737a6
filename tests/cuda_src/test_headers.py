"""The headers as a whole: their storage, their refusals, their layers and their manual."""

import re
import subprocess
import sys

import numpy as np
import pytest
from library_cases import HERE, Case, Shape, Suite

from workbench import RankAlgorithm, provenance
from workbench.paths import CUDA_SRC
from workbench.runtime import CompileError, Program, open_backend
from workbench.runtime.nvcc import compile_offline

MANUAL = (HERE.parents[1] / "docs" / "headers.md").read_text()
LAYERS = ("thread", "warp", "block")
ALL_LAYERS = (*LAYERS, "device/look_back", "device/scan", "device/sort", "harness")

# Our size in the manual, and CUB's, at 256 threads of 16 four-byte items.
SIZES = {
    Case("SizeOf", collective=collective.replace("Shape", "BlockShape<256>")): sizes
    for collective, sizes in {
        "BlockLoad<int,Shape,16,LoadAlgorithm::TRANSPOSE>": (16_896, 16_896),
        "BlockStore<int,Shape,16,StoreAlgorithm::WARP_TRANSPOSE>": (16_896, 16_896),
        "BlockLoad<int,Shape,16,LoadAlgorithm::WARP_TRANSPOSE_TIMESLICED>": (2_112, 2_112),
        "BlockStore<int,Shape,16,StoreAlgorithm::WARP_TRANSPOSE_TIMESLICED>": (2_112, 2_112),
        "BlockScan<int,Shape,ScanAlgorithm::RAKING>": (1_160, 1_184),
        "BlockScan<int,Shape,ScanAlgorithm::WARP_SCANS>": (48, 64),
        "BlockRadixRank<Shape,16,4,RankAlgorithm::BASIC>": (9_264, 9_280),
        "BlockRadixRank<Shape,16,8,RankAlgorithm::BASIC>": (132_144, 132_160),
        "BlockRadixRank<Shape,16,8,RankAlgorithm::MATCH>": (8_240, 9_280),
    }.items()
}
UNIONS = [
    Case("SortInUnion", shape=Shape(8, 4, 4), algorithm=algorithm)
    for algorithm in (RankAlgorithm.MEMOIZE, RankAlgorithm.ATOMIC)
]
SUITE = Suite("storage_cases.cuh", list(SIZES), UNIONS)


@pytest.mark.parametrize("case", SIZES, ids=str)
def test_temp_storage_is_no_larger_than_cubs(backend, case):
    ours, cubs = SIZES[case]
    assert SUITE.run(backend, case, np.zeros(1), (1,), np.int32)[0] == ours <= cubs
    assert f"| {ours:,} | {cubs:,} |" in MANUAL


@pytest.mark.parametrize("case", UNIONS, ids=str)
def test_collectives_share_one_union(backend, rng, case):
    items = rng.integers(0, 2**32, (1024, 2), dtype=np.uint32)
    result = SUITE.run(backend, case, items, items.shape, items.dtype)
    np.testing.assert_array_equal(result, items[np.argsort(items[:, 0] % 256, kind="stable")])


@pytest.mark.parametrize("arch", ["sm_75", "sm_120"])
def test_nvcc_keeps_items_in_registers_and_the_union_at_its_largest_member(arch):
    resources = compile_offline(SUITE.program, arch).resources
    for case in UNIONS:
        assert resources[SUITE.name(case)].local_bytes == 0
        assert resources[SUITE.name(case)].shared_bytes in range(8448, 8448 + 32)


def test_choices_that_cannot_work_do_not_compile():
    with pytest.raises(CompileError) as refusal:
        open_backend("emulator").compile(Program("#include <refusals.cuh>\n", (HERE,)))
    for reason in (
        "a warp-striped arrangement needs whole warps",
        "VECTORIZE needs an even number",
        "VECTORIZE needs a pointer",
        "cannot write to a const item",
        "a block has 1 to 1,024 threads",
        "WARP_SCANS needs whole warps",
        "the match and atomic ranks need whole warps",
        "at most 65,535 keys",
    ):
        assert re.search(f"error: static.assert.*{reason}", str(refusal.value)), reason


@pytest.mark.parametrize("layer", ALL_LAYERS)
def test_a_layer_includes_only_those_before_it(layer):
    text = "".join(header.read_text() for header in (CUDA_SRC / layer).rglob("*.cuh"))
    included = set(re.findall(r'#include [<"]((?:device/)?\w+)/', text)) - {"device"}
    assert included
    assert included <= set(ALL_LAYERS[: ALL_LAYERS.index(layer) + 1])


def test_the_librarys_hash_sees_a_header_at_any_depth(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "CUDA_SRC", tmp_path)
    (header := tmp_path / "device/sort/hybrid/sample.cuh").parent.mkdir(parents=True)
    header.write_text("// before")
    before = provenance.library_hash()
    header.write_text("// after")
    assert provenance.library_hash() != before


def example(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def test_the_manuals_kernel(backend, rng):
    values = rng.integers(-99, 99, 1000, dtype=np.int32)
    kernel = backend.kernel(Program(example("cuda")), "tile_sums")
    with backend.queue() as queue:
        sums = queue.allocate(values.nbytes)
        queue.launch(kernel, 2, 128, queue.to_device(values), sums, values.size)
        result = queue.to_host(sums, values.shape, values.dtype)
    np.testing.assert_array_equal(result, np.r_[values[:512].cumsum(), values[512:].cumsum()])


@pytest.mark.gpu
def test_the_manuals_script_includes_the_headers_in_its_own_source_module(tmp_path):
    (tmp_path / "tile_sums.cu").write_text(example("cuda"))
    (tmp_path / "example.py").write_text(example("python"))
    done = subprocess.run(
        [sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.split("\n")[0]) == (0, "[511 512   1   2]"), done.stderr
