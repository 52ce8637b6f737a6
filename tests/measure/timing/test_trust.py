"""A row is `ok` only for a kernel that did all of its work, and nothing else, in every run."""

import json
import warnings

import numpy as np
import pytest
from measure_helpers import unruly

import workbench as wb
from workbench.hardware import gpu_model
from workbench.measure import Options, Runner, configurations
from workbench.measure.sweeps.idle_axes import warn_of_idle_axes
from workbench.measure.sweeps.journal import fingerprint
from workbench.measure.timing.limits import Limits
from workbench.paths import DATA
from workbench.runtime import DeviceError, Program
from workbench.subjects import PRIMITIVES, Input, Workload, WrongAnswerError, verification
from workbench.subjects.verification import fetch, poison, require_same

KEYS = np.arange(1000, dtype=np.uint32)
H100_LIMITS = Limits(3352, 16_727, 50 * 2**20)


def kernel(body, reference=lambda x: x, more="", before="", parameters=None, **options):
    """One item for each thread, whose index is `i`."""
    source = f"""{before}
    extern "C" __global__ void k(T* in, T* out, int64_t size{more}) {{
      int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
      {body}
    }}"""
    parameters = {"items_per_thread": 1} | (parameters or {})
    return wb.Kernel(source, "k", reference, parameters=parameters, **options)


def verify(backend, subject, keys=KEYS):
    with backend.queue() as queue:
        trial = subject.trial(queue, subject.default, Input(queue, Workload.of_keys(keys)))
        trial.verify()
    return trial


@pytest.fixture(scope="module", params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def runner(request):
    with Runner(request.param) as runner:
        yield runner


def row_of(runner, subject, warm=False, **axes):
    (row,) = runner.rows(configurations(subject, **axes), Options(model=False, warm=warm))
    return row


@pytest.mark.parametrize("inexact", [False, True])
@pytest.mark.parametrize("code", [*"?bBhHiIqQefdFD"])
def test_no_items_poison_passes_for_its_answer(backend, rng, monkeypatch, code, inexact):
    monkeypatch.setattr(verification, "_POISON_PIECE", 100)
    dtype = np.dtype(code)
    repeated = np.arange(256, dtype=np.uint8).repeat(dtype.itemsize)
    expected = np.append(repeated, rng.integers(0, 256, 256 * dtype.itemsize, np.uint8))
    expected = expected % 2 == 0 if code == "?" else expected.view(dtype)
    tolerance = None
    if dtype.kind in "fc":
        expected[:5] = np.nan, np.inf, -np.inf, 1, 0
        tolerance = np.inf if inexact else None
    elif inexact and code != "?":
        tolerance = 0.49 * 2.0 ** (8 * dtype.itemsize)
    with backend.queue() as queue, np.errstate(invalid="ignore"):
        address = queue.to_device(expected)
        poison(queue, address, expected, inexact=inexact)
        with pytest.raises(WrongAnswerError, match="512 of 512 items"):
            require_same(fetch(queue, address, expected), expected, tolerance=tolerance)


@pytest.mark.parametrize("rest", [-1, 0x7F7F7F7F, 0, -(2**31)])
def test_a_kernel_that_writes_one_item_is_wrong(backend, rest):
    subject = kernel("out[0] = 0;", lambda x: np.int32([0, rest, rest, rest]))
    with pytest.raises(WrongAnswerError, match="3 of 4 items"):
        verify(backend, subject)


@pytest.mark.parametrize(
    ("body", "where"),
    [
        ("out[i] = 2 * in[i];", "96 bytes past the end of the output"),
        ("out[i] = i < size ? 2 * in[i] : in[i];", "96 bytes past the end of the output"),
        ("if (i < size) out[i] = 2 * in[i]; in[-1] = 0;", "4 bytes before the start of the input"),
        ("if (i < size) out[i] = 2 * in[i]; b[9001] = 0;", "36,000 bytes past the end of argum"),
    ],
)
def test_a_write_out_of_bounds_is_a_fault_that_says_where(backend, body, where):
    subject = kernel(body, lambda x: 2 * x, ", T* b", arguments=[KEYS[:2]])
    with pytest.raises(DeviceError, match=f"wrote out of bounds, up to {where}"):
        verify(backend, subject)


def test_so_it_is_in_a_row_and_the_next_row_is_unharmed(runner):
    row = row_of(runner, kernel("out[i] = 2 * in[i];", lambda x: 2 * x), size=1000)
    assert row["status"] == "fault"
    assert "out of bounds" in row["detail"]
    assert row_of(runner, unruly(), size=1000)["status"] == "ok"


def test_so_it_is_for_a_built_in_primitive(backend):
    def overrun(program):
        entry = 'extern "C" __global__ void thread_store(uint32_t* output) { output[-1] = 0; }'
        return Program.from_source(entry)

    with pytest.raises(DeviceError, match="before the start of the output"):
        verify(backend, PRIMITIVES["thread_store"].rewritten(overrun), np.arange(4096))


CLAIM = """__shared__ unsigned tile;
    if (threadIdx.x == 0) tile = atomicAdd(counter, 1);
    __syncthreads();
    i = int64_t(tile) * blockDim.x + threadIdx.x;
    if (i < size) out[i] = in[i];"""


def test_every_run_starts_from_the_same_arguments(runner):
    subject = kernel(CLAIM, more=", unsigned* counter", arguments=[np.zeros(1, np.uint32)])
    row = row_of(runner, subject, size=2**24)
    assert (row["status"], row["detail"]) == ("ok", "")
    assert row.get("percent_of_copy", 0) < 120


def test_a_kernel_that_keeps_state_between_launches_is_wrong(runner):
    row = row_of(runner, kernel(CLAIM, before="__device__ unsigned counter[1];"), size=512)
    assert row["status"] == "wrong_answer"
    assert "first run was right" in row["detail"]


@pytest.mark.gpu
@pytest.mark.parametrize(
    "body",
    [
        "if (runs[i]++ < 6) out[i] = in[i];",
        "out[i] = in[i] + (runs[i]++ >= 6 && out[i] != ~in[i]);",
    ],
    ids=["stops working", "is wrong only when timed"],
)
def test_a_kernel_that_fails_only_in_its_samples_is_wrong(body):
    subject = kernel(body, before="__device__ int runs[256];")
    (row,) = wb.sweep(subject, size=256, model=False, backend="cuda").itertuples()
    assert row.status == "wrong_answer"
    assert "first run was right" in row.detail


GRID = np.arange(1000, dtype=np.uint32).reshape(20, 50) * 65_537 + 1


@pytest.mark.parametrize(
    "lay_out",
    [
        lambda a: a.astype(">u4"),
        np.asfortranarray,
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: np.asfortranarray(a[::-1].astype(">u4"))[::-1],
    ],
)
def test_arrays_count_by_their_values_and_in_the_bandwidth(backend, lay_out):
    subject = kernel(
        "if (i < size) out[i] = in[i] + b[i];",
        lambda x: lay_out(x.reshape(GRID.shape) + GRID),
        ", const T* b",
        arguments=[lay_out(GRID)],
    )
    assert verify(backend, subject).bytes_moved == 3 * KEYS.nbytes


@pytest.mark.parametrize(
    ("nbytes", "microseconds", "warm", "flagged"),
    [
        (2**27, 1.1, False, True),
        (2**25, 1.1, True, True),
        (2**31, 320, False, True),
        (2**31, 660, False, False),
        (2**25, 6, True, False),  # all in L2, at 5.6 TB/s
        (2**26, 14, False, False),  # stores, most of which are left in L2
    ],
)
def test_a_bandwidth_out_of_reach_is_flagged(nbytes, microseconds, warm, flagged):
    assert bool(H100_LIMITS.note(nbytes, microseconds / 1e3, warm=warm)) == flagged


def test_no_recorded_bandwidth_is_out_of_reach():
    tables = [wb.read_csv(path) for path in DATA.glob("h100_*.csv") if "counters" not in path.name]
    rows = [row for table in tables for row in table.itertuples() if row.status == "ok"]
    assert len(rows) > 100
    for row in rows:
        assert not H100_LIMITS.note(
            round(row.gb_per_s * row.time_ms * 1e6), row.time_ms, warm=False
        )


@pytest.mark.gpu
@pytest.mark.parametrize("warm", [False, True])
def test_a_kernel_that_skips_its_input_is_flagged_and_one_that_reads_it_is_not(warm):
    first = kernel("out[0] = in[0];", lambda x: x[:1], blocks=lambda size, policy: 1)
    with Runner("cuda") as runner:
        row = row_of(runner, first, warm, size=2**26)
        assert row["status"] == "ok"
        assert "cannot reach" in row["detail"]
        for size in (2**16, 2**22, 2**26):
            row = row_of(runner, "thread_store", warm, size=size)
            assert (row["status"], row["detail"]) == ("ok", "")


TILED = "#ifndef TILE\n#define TILE 4\n#endif\nnamespace { __device__ int seen; }"


def test_a_sweep_warns_of_an_axis_that_changes_no_code(backend):
    body = "seen = TILE; if (i < size) out[i] = in[i];"
    subject = kernel(body, before=TILED, parameters={"tile": 4})
    with pytest.warns(RuntimeWarning, match="axis tile changes no code.*Policy::TILE"):
        table = wb.sweep(subject, tile=[4, 8], size=100, model=False, backend=backend.name)
    assert set(table.status) == {"ok"}


@pytest.mark.parametrize(
    "axes", [{"block_threads": [32, 64]}, {"waves": [1, 2]}, {"on": [False, True], "add": [1, 2]}]
)
def test_an_axis_that_changes_the_launch_or_only_some_rows_gets_no_warning(axes):
    subject = kernel(
        "out[i] = Policy::ON ? Policy::ADD : 0;",
        parameters={"waves": 1, "on": False, "add": 1},
        blocks=lambda size, policy: policy.waves,
    )
    with warnings.catch_warnings(action="error"):
        warn_of_idle_axes(configurations(subject, **axes), gpu_model("h100"))


WHOLE = np.arange(4096, dtype=np.uint32)
TRANSPOSE = "if (i < size) out[i] = in[i % 64 * 64 + i / 64];"


@pytest.mark.parametrize(
    ("subject", "status"),
    [
        (kernel("out[i] = in[i] + b[i];", lambda x: x + WHOLE, ", T* b", arguments=[WHOLE]), "ok"),
        (kernel(TRANSPOSE, lambda x: x.reshape(64, 64).T), "ok"),
        (kernel(TRANSPOSE, lambda x: x.reshape(64, -1).T), "ok"),
        (kernel("out[i] = in[i];", blocks=lambda size, policy: 16), "ok"),
        (kernel(TRANSPOSE, lambda x: x.reshape(64, 64)), "wrong_answer"),
    ],
)
def test_a_kernel_made_for_one_size_is_judged_at_that_size(runner, subject, status):
    assert row_of(runner, subject, keys=WHOLE)["status"] == status


def test_one_that_is_too_large_to_emulate_whole_is_unverified():
    subject = kernel("out[i] = in[i];", lambda x: x.reshape(2**13, 2**13))
    (row,) = wb.sweep(subject, size=2**26, backend="emulator").itertuples()
    assert row.status == "unverified"
    assert "cannot reshape" in row.detail


def test_a_kernel_that_the_emulator_cannot_link_is_unverified(runner):
    before = "__device__ T spare();\n#ifdef __NVCC__\n__device__ T spare() { return 0; }\n#endif"
    row = row_of(runner, kernel("out[i] = in[i] + spare();", before=before), size=256)
    if runner.target.device is None:
        assert row["status"] == "unverified"
        assert row["detail"].endswith("lacks spare()")
    else:
        assert row["status"] == "ok"


def test_a_row_that_release_0_1_0_kept_for_a_kernel_is_made_again(tmp_path):
    subject, journal = unruly(), tmp_path / "rows.jsonl"
    arguments = {"size": 100, "backend": "emulator", "journal": journal}
    wb.sweep(subject, **arguments)
    header, line = filter(None, journal.read_text().split("\n"))
    key, row, timeout = json.loads(line)
    digest, contract, _ = subject.identity()
    shared = fingerprint([(digest, *contract), False, False, True])
    old_key = fingerprint([configurations(subject, size=100)[0].cells, shared])
    for saved_key, detail in ((key, "saved"), (old_key, "")):
        saved = json.dumps([saved_key, row | {"detail": "saved"}, timeout])
        journal.write_text(f"{header}\n{saved}")
        assert wb.sweep(subject, **arguments).detail[0] == detail
