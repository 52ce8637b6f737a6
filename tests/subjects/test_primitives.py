"""Each primitive's kernel agrees with its reference, and its verification can fail."""

import numpy as np
import pytest

import workbench as wb
from workbench.measure import configurations
from workbench.operations.sort.job import SortProblem
from workbench.operations.sort.plan import plan_sort
from workbench.runtime import Program
from workbench.subjects import PRIMITIVES, Input, Workload, WrongAnswerError
from workbench.subjects.verification import require_same

TILE = {"block_threads": 64, "items_per_thread": 6}


def verify(backend, name, *, ran=None, dtype="uint32", **fields):
    """With `ran`, the kernel is compiled with those fields instead of the ones that are checked."""
    primitive = PRIMITIVES[name]
    policy = primitive.policy(**TILE | fields)
    if ran:
        texts = policy.to_cpp(), primitive.policy(**TILE | fields | ran).to_cpp()
        primitive = primitive.rewritten(lambda program: Program(program.source.replace(*texts)))
    keys = np.random.default_rng(5).integers(0, 2**62, 3 * policy.tile_items + 7)
    keys = (keys / 2**62 if np.dtype(dtype).kind in "fc" else keys).astype(dtype)
    with backend.queue() as queue:
        trial = primitive.trial(queue, policy, Input(queue, Workload.of_keys(keys)))
        trial.verify()
        trial.run()
        queue.synchronize()
    return trial


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("thread_load", {"load_modifier": "CG", "dtype": "int8"}),
        ("thread_store", {"store_modifier": "CS", "dtype": "complex128"}),
        ("block_load", {"load_algorithm": "STRIPED"}),
        ("block_load", {"load_algorithm": "WARP_STRIPED"}),
        ("block_load", {"load_algorithm": "VECTORIZE", "dtype": "complex128"}),
        ("block_store", {"store_algorithm": "STRIPED", "dtype": "uint16"}),
        ("block_store", {"store_algorithm": "WARP_TRANSPOSE_TIMESLICED", "dtype": "float64"}),
        ("block_scan", {"scan_algorithm": "RAKING", "dtype": "int64", "block_threads": 50}),
        ("block_scan", {"dtype": "float32"}),
        ("block_rank", {"rank_algorithm": "BASIC", "descending": True, "dtype": "uint8"}),
        ("block_rank", {"rank_algorithm": "ATOMIC", "radix_bits": 9}),
        ("downsweep", {"radix_bits": 4, "dtype": "int16"}),
        ("sort", {"dtype": "float32"}),
        ("scan", {"dtype": "float32"}),
    ],
)
def test_a_primitive_agrees_with_its_reference(backend, name, fields):
    trial = verify(backend, name, **fields)
    tile = fields.get("block_threads", 64) * 6
    items = 3 * tile + 7 * (name in ("downsweep", "sort", "scan"))
    trips = {"downsweep": 3 * 4, "sort": 2, "scan": 2}.get(name, 1)
    assert trial.bytes_moved == trips * items * np.dtype(fields.get("dtype", "uint32")).itemsize


@pytest.mark.parametrize(
    ("name", "checked", "ran"),
    [
        ("block_load", {"load_algorithm": "TRANSPOSE"}, {"load_algorithm": "STRIPED"}),
        ("block_load", {"load_algorithm": "STRIPED"}, {"load_algorithm": "WARP_STRIPED"}),
        ("block_rank", {"radix_bits": 9}, {"rank_algorithm": "ATOMIC"}),
    ],
)
def test_verification_catches_a_wrong_arrangement(backend, name, checked, ran):
    with pytest.raises(WrongAnswerError, match="items are wrong"):
        verify(backend, name, ran=ran, **checked)


def test_comparison_takes_nan_for_nan_but_for_nothing_else():
    expected = np.array([1.0, np.nan, np.inf])
    require_same(np.array([1.05, np.nan, np.inf]), expected, tolerance=0.1)
    for wrong in ([1.2, np.nan, np.inf], [1, 0, np.inf], [np.nan, np.nan, np.inf], [1, np.nan, 9]):
        with pytest.raises(WrongAnswerError, match="1 of 3 items"):
            require_same(np.array(wrong), expected, tolerance=np.array([0.1, np.nan, np.inf]))


@pytest.mark.parametrize("name", ["downsweep", "sort"])
def test_a_row_is_built_from_the_program_that_sort_runs_under_its_policy(backend, name):
    (configuration,) = configurations(name, dtype="float32", size=100_000, **TILE)
    policy = wb.policy_from_row(configuration.cells)
    job = plan_sort(backend.model, SortProblem(np.dtype("float32"), 100_000), policy)
    build = configuration.build(backend.model)
    assert (build.program, build.kernel) == (job.program, job.main_kernel)
