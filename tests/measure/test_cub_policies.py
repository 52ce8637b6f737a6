import pytest

import workbench as wb
from workbench.cub_policies import cub_departure
from workbench.hardware import gpu_model
from workbench.measure import configurations
from workbench.measure.cub_device import CubPeer
from workbench.measure.cub_headers import cub_version
from workbench.measure.peers import counterpart
from workbench.runtime import Program, nvcc

EARLY = "MATCH_EARLY_COUNTS_ATOMIC_OR"
# Each policy, and what must hold in C++ of the struct `P` that it is printed as.
CASES = [
    (wb.ThreadLoadPolicy(load_modifier="CV"), "P::LOAD_MODIFIER == cub::LOAD_CV"),
    (wb.BlockLoadPolicy(load_algorithm="DIRECT"), "sizeof(P::BlockLoad<int>::TempStorage) == 1"),
    (wb.BlockStorePolicy(), "sizeof(P::BlockStore<int>::TempStorage) >= 16384"),
    (wb.BlockScanPolicy(scan_algorithm="RAKING"), "sizeof(P::BlockScan<int>::TempStorage) > 1024"),
    (wb.BlockRankPolicy(radix_bits=4), "sizeof(P::BlockRadixRank::TempStorage) > 8192"),
    (wb.BlockRankPolicy(rank_algorithm=EARLY), "P::BlockRadixRank::RADIX_DIGITS == 32"),
    (wb.DownsweepPolicy(), "P::AgentPolicy<uint64_t>::ITEMS_PER_THREAD == 16"),
    (
        wb.DownsweepPolicy(load_algorithm="WARP_STRIPED", rank_algorithm="MATCH"),
        "P::AgentPolicy<int>::RANK_ALGORITHM == cub::RADIX_RANK_MATCH",
    ),
    (wb.SortPolicy(rank_algorithm=EARLY), "P::AgentPolicy<uint64_t>::ITEMS_PER_THREAD == 24"),
    (wb.ScanPolicy(items_per_thread=9), "P::AgentPolicy<char>::ITEMS_PER_THREAD == 9"),
]
AGENTS = ["agent_radix_sort_downsweep", "agent_radix_sort_onesweep", "agent_scan"]


def test_cub_compiles_what_is_printed_for_it():
    lines = [f"#include <cub/agent/{name}.cuh>" for name in AGENTS]
    for number, (policy, claim) in enumerate(CASES):
        struct = policy.to_cpp(cub=True, name="P")
        lines.append(f"namespace n{number} {{ {struct}\nstatic_assert({claim}); }}")
    lines.append('extern "C" __global__ void compiled() {}')
    assert "compiled" in nvcc.compile_offline(Program("\n".join(lines)), "sm_90").resources


@pytest.mark.parametrize(
    "policy",
    [
        wb.BlockLoadPolicy(load_algorithm="WARP_STRIPED"),
        wb.SortPolicy(rank_algorithm="ATOMIC"),
        wb.SortPolicy(rank_algorithm=EARLY, strategy="HYBRID"),
        wb.ScanPolicy(carry_algorithm="RUNNING_PREFIX"),
    ],
)
def test_our_own_enumerators_are_refused(policy):
    with pytest.raises(wb.PolicyError, match="CUB has no counterpart"):
        policy.to_cpp(cub=True)


def test_cubs_silent_departures_are_told():
    assert cub_departure(wb.DownsweepPolicy()) == ""
    assert "whatever the load" in cub_departure(wb.DownsweepPolicy(rank_algorithm="MATCH"))
    assert "no store_modifier" in cub_departure(wb.ScanPolicy(store_modifier="CS"))


@pytest.mark.parametrize(
    ("name", "fields"),
    [("downsweep", {}), ("sort", {"rank_algorithm": EARLY}), ("scan", {}), ("block_rank", {})],
)
def test_cubs_counterpart_compiles_with_the_rows_own_tile(name, fields):
    gpu = gpu_model("h100")
    tile = {"block_threads": 128, "items_per_thread": 8}
    (configuration,) = configurations(name, dtype="uint64", **tile, **fields)
    policy = configuration.policy()
    peer, _ = counterpart(configuration.primitive, policy)
    resources = peer.resources(peer.build(policy, configuration.workload, gpu), gpu)
    assert 128 * 8 * 8 <= resources.shared_bytes < 2 * 128 * 8 * 8


def test_another_cub_is_used_and_an_edit_to_it_is_seen(tmp_path, monkeypatch):
    assert cub_version().startswith("CUB 3.")
    (header := tmp_path / "include/cub/version.cuh").parent.mkdir(parents=True)
    monkeypatch.setenv("WORKBENCH_CUB", str(tmp_path))
    for number, version in ((901_203, "CUB 9.12.3"), (901_204, "CUB 9.12.4")):
        header.write_text(f"#define CUB_VERSION {number}")
        assert cub_version() == version


def test_the_benchmark_s_peer_is_built_again_after_an_edit_to_cub(tmp_path):
    (folder := tmp_path / "cub").mkdir()
    (folder / "version.cuh").touch()
    program = Program(
        '#include <cub/edited.cuh>\nextern "C" { int cub_version() { return EDIT; } '
        "void error_text() {} void run() {} }"
    )
    for edit in 1, 2:
        (folder / "edited.cuh").write_text(f"#define EDIT {edit}")
        assert CubPeer(program, "sm_90", tmp_path).version == f"0.0.{edit}"
