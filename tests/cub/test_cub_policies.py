import warnings

import pytest

import workbench as wb
from workbench.cub.device import CubPeer
from workbench.cub.headers import cub_version
from workbench.cub.peers import counterpart
from workbench.cub.policies import cub_departure
from workbench.hardware import gpu_model
from workbench.measure import configurations
from workbench.runtime import CompileError, Program, nvcc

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


@pytest.mark.filterwarnings("ignore:.*48 KB")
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
@pytest.mark.peers
def test_cubs_counterpart_compiles_with_the_rows_own_tile(name, fields):
    gpu = gpu_model("h100")
    tile = {"block_threads": 128, "items_per_thread": 8}
    (configuration,) = configurations(name, dtype="uint64", **tile, **fields)
    policy = configuration.policy()
    peer, _ = counterpart(configuration.primitive, policy, configuration.workload)
    resources = peer.resources(peer.build(policy, configuration.workload, gpu), gpu)
    assert 128 * 8 * 8 <= resources.shared_bytes < 2 * 128 * 8 * 8


@pytest.mark.filterwarnings("ignore:.*48 KB")
@pytest.mark.parametrize(
    "base", [*(policy for policy, _ in CASES), wb.ScanPolicy(store_modifier="CS")]
)
def test_a_subclass_is_its_base_to_cub(base):
    derived = type("SortPolicy", (type(base),), {})(**vars(base))
    assert derived.to_cpp(cub=True) == base.to_cpp(cub=True)
    assert cub_departure(derived) == cub_departure(base)


def cubs_build(name, policy, dtype="uint32"):
    (configuration,) = configurations(name, dtype=dtype, **vars(policy))
    peer, _ = counterpart(configuration.primitive, policy, configuration.workload)
    return peer, peer.build(policy, configuration.workload, gpu_model("h100"))


def test_a_subclass_has_the_peer_of_its_base():
    class Mine(wb.DownsweepPolicy):
        pass

    mine, base = (cubs_build("downsweep", kind())[1] for kind in (Mine, wb.DownsweepPolicy))
    assert (mine.program, mine.kernel) == (base.program, base.kernel)


ANY = {"rank_algorithm": "MATCH_EARLY_COUNTS_ANY"}


@pytest.mark.parametrize(
    ("name", "policy", "fits"),
    [
        ("sort", wb.SortPolicy(block_threads=512, items_per_thread=32, **ANY), False),
        ("sort", wb.SortPolicy(block_threads=512, items_per_thread=23, **ANY), True),
        ("sort", wb.SortPolicy(block_threads=768, items_per_thread=2, rank_algorithm=EARLY), False),
        ("downsweep", wb.DownsweepPolicy(items_per_thread=2, radix_bits=7), False),
        ("scan", wb.ScanPolicy(block_threads=768), False),
        (
            "scan",
            wb.ScanPolicy(block_threads=768, load_algorithm="DIRECT", store_algorithm="DIRECT"),
            True,
        ),
    ],
)
@pytest.mark.peers
def test_the_warning_of_48_kb_agrees_with_ptxas(name, policy, fits):
    with warnings.catch_warnings(record=True, action="always") as caught:
        policy.to_cpp(cub=True)
    assert [("48 KB" in str(each.message), each.filename) for each in caught] == (
        [] if fits else [(True, __file__)]
    )
    peer, build = cubs_build(name, policy)
    if fits:
        assert peer.resources(build, gpu_model("h100")).shared_bytes <= 48 * 1024
    else:
        with pytest.raises(CompileError, match="too much shared data"):
            peer.resources(build, gpu_model("h100"))


def test_another_cub_is_used_and_an_edit_to_it_is_seen(tmp_path, monkeypatch):
    assert cub_version().startswith(("CUB 2.", "CUB 3."))
    (header := tmp_path / "include/cub/version.cuh").parent.mkdir(parents=True)
    monkeypatch.setenv("WORKBENCH_CUB", str(tmp_path))
    for number, version in ((901_203, "CUB 9.12.3"), (901_204, "CUB 9.12.4")):
        header.write_text(f"#define CUB_VERSION {number}")
        assert cub_version() == version


def test_the_benchmark_s_peer_is_built_again_after_an_edit_to_cub(tmp_path, monkeypatch):
    monkeypatch.setenv("WORKBENCH_CUB", str(tmp_path))
    (folder := tmp_path / "cub").mkdir()
    (folder / "version.cuh").touch()
    program = Program(
        '#include <cub/edited.cuh>\nextern "C" { int cub_version() { return EDIT; } '
        "void error_text() {} void run() {} }"
    )
    for edit in 1, 2:
        (folder / "edited.cuh").write_text(f"#define EDIT {edit}")
        assert CubPeer(program, "sm_90")._library.cub_version() == edit


@pytest.mark.parametrize(
    ("name", "axes"),
    [
        ("argsort", {"dtype": "uint8", "index_dtype": "int32"}),
        ("sort_pairs", {"dtype": "uint8", "value_dtype": "V16"}),
        ("inclusive_scan", {"op": "max"}),
        ("exclusive_scan", {"op": "product", "result_dtype": "float32"}),
    ],
)
@pytest.mark.peers
def test_each_operation_has_cubs_own_call_as_its_peer(name, axes):
    (row,) = configurations(name, **axes)
    peer, departure = counterpart(row.primitive, row.policy(), row.workload)
    assert departure.endswith("so it ran as shipped")
    program = peer.build(row.policy(), row.workload, gpu_model("h100")).program
    assert CubPeer(program, "sm_90")._library.run


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["argsort", "sort_pairs", "inclusive_scan", "exclusive_scan"])
def test_cubs_own_call_gives_the_right_answer(name):
    row = wb.sweep(name, size=100_000, cub=True, model=False, journal=False).iloc[0]
    assert (row.status, row.cub_status) == ("ok", "ok"), (row.detail, row.cub_detail)


@pytest.mark.parametrize(
    ("name", "axes", "reason"),
    [
        ("sort_pairs", {"value_dtype": "V3"}, "values of 3 bytes"),
        ("inclusive_scan", {"result_dtype": "float16"}, "on float16"),
    ],
)
def test_types_that_cub_is_not_measured_on_are_named(name, axes, reason):
    (row,) = configurations(name, **axes)
    peer, _ = counterpart(row.primitive, row.policy(), row.workload)
    with pytest.raises(wb.PolicyError, match=reason):
        peer.build(row.policy(), row.workload, gpu_model("h100"))
