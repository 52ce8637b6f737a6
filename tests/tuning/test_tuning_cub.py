"""CUB's own policies are searched, and what is printed of the winner compiles against CUB."""

import numpy as np
import pytest

import workbench as wb
from workbench.bench.tuned_cub import HEADLINES, with_tuned_cub
from workbench.cli import main
from workbench.cub.device import CubPeer
from workbench.cub.headers import with_cub
from workbench.cub.onesweep import OnesweepPolicy
from workbench.cub.tuning import require_in_cub
from workbench.hardware import gpu_model
from workbench.measure import Configuration
from workbench.runtime import Program, nvcc
from workbench.tuning.search import search
from workbench.tuning.space import Request

KEYS = np.arange(1000, dtype=np.uint32)


def larger_is_faster(policy):
    """It also likes what only CUB can do."""
    return 1 + 1e4 / policy.tile_items + (policy.rank_num_parts != 2) + (not policy.aligned_stores)


@pytest.mark.peers
def test_the_winner_compiles_in_cubs_sort(timed_by):
    timed_by(larger_is_faster)
    policy = wb.tune(KEYS, cub=True)
    assert (policy.rank_num_parts, policy.aligned_stores) == (2, True)
    assert policy.tile_items > 11_000  # as near to CUB's 48 KB as it can be

    claims = (
        f"Agent::BLOCK_THREADS == {policy.block_threads}",
        f"Agent::ITEMS_PER_THREAD == {policy.items_per_thread}",
        "Agent::RANK_NUM_PARTS == 2 && Agent::STORE_ALGORITHM == cub::RADIX_SORT_STORE_ALIGNED",
    )
    source = f"""
#include <cub/device/device_radix_sort.cuh>
{policy.to_cpp(cub=True, name="Tuned")}
using Item = uint32_t; using Offset = uint32_t; using Value = void;
constexpr bool ARGSORT = false;
constexpr int BEGIN_BIT = 0, END_BIT = 32;
#define WB_ONESWEEP
#include <peers/tuned_device.cu>
static_assert({" && ".join(claims)});
"""
    kernels = nvcc.compile_offline(with_cub(Program(source)), "sm_90").resources
    (onesweep,) = (each for name, each in kernels.items() if "OnesweepKernel" in name)
    assert 4 * policy.tile_items < onesweep.shared_bytes <= 48 * 1024


@pytest.mark.peers
def test_cubs_argsort_is_built_under_a_policy_of_other_digits():
    request = Request.of("argsort", True, dtype="uint16")
    policy = OnesweepPolicy(items_per_thread=9, radix_bits=6)
    build = Configuration.of(request.subject, policy, request.workload).build(gpu_model("h100"))
    assert CubPeer(build.program, "sm_90")._library.run


@pytest.mark.filterwarnings("ignore:the fastest")
@pytest.mark.parametrize(
    ("name", "item_bytes"),
    [("sort", 4), ("argsort", 8), ("downsweep", 4), ("scan", 4), ("block_rank", 4)],
)
def test_only_what_cub_has_and_can_fit_is_tried(name, item_bytes, timed_by):
    measured = timed_by(lambda policy: 1 + 1e4 / policy.tile_items, 40)
    assert "struct Policy" in wb.tune(name, cub=True).to_cpp(cub=True)
    assert len(measured) > 40
    for policy in measured:
        require_in_cub(policy, item_bytes)


def test_a_winner_no_faster_than_cubs_own_says_so(timed_by, capsys):
    timed_by(lambda policy: 1, 5)
    with pytest.warns(UserWarning, match="does not clearly beat CUB as shipped: it has 1.00 times"):
        wb.tune(KEYS, cub=True)
    assert main(["tune", "sort", "--cub", "--tries", "2"]) == 0
    printed = capsys.readouterr().out
    assert "None clearly beats CUB as shipped" in printed
    assert "cub::AgentRadixSortOnesweepPolicy" in printed


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("sort", {"save": True}, r"no call would use a saved policy of CUB's sort.*cub=True"),
        ("inclusive_scan", {"op": "max"}, "only for sorts and for plain inclusive sums"),
        ("scan", {"rank_num_parts": 2}, "CUB's scan has no field rank_num_parts"),
        ("sort", {"rank_algorithm": "ATOMIC"}, "ATOMIC is ours alone"),
        ("sort", {"rank_num_parts": [3, 5]}, "must be a power of two"),
        ("sort", {"keys": np.float16([1, 2])}, "CUB is not measured on float16"),
    ],
)
def test_a_bad_request_is_named(name, arguments, message, timed_by):
    timed_by(lambda policy: 1)
    with pytest.raises((TypeError, ValueError), match=message):
        wb.tune(name, cub=True, **arguments)


@pytest.mark.parametrize(("tuned_ms", "speedup"), [(3.0, 1.5), (5.0, 2.0)])
def test_the_benchmark_counts_the_better_of_tuned_and_shipped(tuned_ms, speedup, timed_by):
    name, start = HEADLINES["uint32_keys", "uniform"]
    measured = timed_by(lambda policy: tuned_ms)
    outcome = search(Request.of(name, True), 60, tries=1, known=[start])
    assert outcome.fastest == next(iter(measured)) == start
    row = with_tuned_cub({"time_ms": 2.0, "cub_time_ms": 4.0, "speedup_over_cub": 2.0}, outcome)
    assert row["speedup_over_cub"] == row["cub_time_ms"] / 2 == speedup
    assert ("block_threads=" in row["cub_detail"]) == (tuned_ms < 4)


@pytest.mark.gpu
def test_the_benchmarks_suite(tmp_path):
    options = "--suite tuned --operation uint32_pairs --size 2^22 --cub-tries 2"
    assert main(["bench", *options.split(), "--csv", str(tmp_path / "bench.csv")]) == 0
    (row,) = wb.read_csv(tmp_path / "bench.csv").itertuples()
    assert "2 tried" in row.cub_detail
    assert row.speedup_over_cub == pytest.approx(row.cub_time_ms / row.time_ms)
