"""GPUs, drivers and toolkits that are not this machine's, through a mock of the driver."""

import os
import sys
import textwrap

import pytest
from fault_support import output_of, shell_script

from workbench.runtime import toolchain

PRELUDE = """
import warnings, mock_driver, workbench as wb
from mock_driver import calls, contexts_started, gpu, launches
from foreign_arrays import CUDA, DLPackArray, interface_array
warnings.showwarning = lambda message, *_: print("warning:", message)
keys = np.float32([3, 1, 2])
def called(name):
    return [arguments for each, arguments in calls if each == name]
"""
SORT = "print(wb.sort(keys), bool(launches))\n"
SWEEP = """
row = wb.sweep("thread_load", size=2**13, model=False, journal=False).iloc[0]
print(row.status, row.origin, row.time_ms, *row.detail.splitlines())
"""
DOCTOR = "from workbench.cli import main; main(['doctor'])\n"
USING_NUMPY = "warning: workbench is using NumPy, not a GPU."


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The lines that a script prints. The mock is in its process and in a sweep's workers."""
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.delenv("WORKBENCH_PLAN_FOR", raising=False)

    def run(script, **gpu):
        start_up = f"import mock_driver; mock_driver.install(**{gpu})"
        (tmp_path / "sitecustomize.py").write_text(start_up)
        return output_of(PRELUDE + script).splitlines()

    return run


def test_several_workers_give_every_row_in_order(run):
    script = """
from workbench.measure import Options, Runner, configurations
grid = configurations("thread_load", size=[2**13, 2**14, 8, 2**15, 2**16])
with Runner("cuda", workers=3) as runner:
    for row in runner.rows(grid, Options(sampling_seconds=0.01)):
        print(row["size"], row["status"], row.get("time_ms"))
"""
    timed = [f"{2**power} ok 1.0" for power in range(13, 17)]
    assert run(script) == [*timed[:2], "8 invalid None", *timed[2:]]


@pytest.fixture
def toolkit(tmp_path, monkeypatch):
    """Puts first on the PATH an nvcc that has only the architectures of another release."""

    def pretend(release, archs):
        script = f"""
case "$1" in
  --version) echo "release {release}, V{release}.1"; exit;;
  --list-gpu-arch) printf 'compute_%s\\n' {" ".join(map(str, archs))}; exit;;
  {"|".join(f"-arch=sm_{arch}" for arch in archs)}) shift;;
  *) echo "nvcc fatal: Unsupported gpu architecture $1"; exit 1;;
esac
PATH="{os.environ["PATH"]}" exec "{toolchain.nvcc()}" -arch=sm_75 "$@"
"""
        shell_script(tmp_path / "nvcc", script)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    return pretend


CUDA_12_4 = "12.4", (50, 60, 70, 75, 80, 86, 89, 90)
CUDA_13_0 = "13.0", (75, 80, 86, 89, 90, 100, 103, 110, 120, 121)


@pytest.mark.parametrize(
    ("capability", "shared_kb", "nvcc", "planned", "image"),
    [
        ((7, 0), 96, CUDA_12_4, "sm_70", "cubin"),
        ((10, 7), 200, CUDA_13_0, "sm_103", "PTX"),
        ((12, 0), 100, CUDA_12_4, "sm_90", "PTX"),
    ],
)
def test_a_gpu_that_our_table_or_nvcc_lacks_runs_within_its_own_limits(
    run, toolkit, capability, shared_kb, nvcc, planned, image
):
    toolkit(*nvcc)
    model = """
model = open_backend("cuda").model
is_cubin = called("cuModuleLoadData")[0][0].startswith(b"\\x7fELF")
print(model.arch, model.shared_bytes_per_sm >> 10, "cubin" if is_cubin else "PTX")
"""
    lines = run(SORT + model + SWEEP + DOCTOR, capability=capability, shared_bytes=shared_kb << 10)
    assert lines[:3] == ["[1. 2. 3.] True", f"{planned} {shared_kb} {image}", "ok measured 1.0"]
    assert lines[-1] == "Back end: cuda."


@pytest.mark.parametrize(
    ("capability", "nvcc", "cause"),
    [
        ((6, 0), CUDA_12_4, "the GPU is sm_60, but the kernels need sm_70 or later"),
        ((7, 0), CUDA_13_0, "CUDA 13.0 cannot compile for this GPU, an sm_70: put a CUDA 12"),
    ],
)
def test_a_gpu_that_cannot_run_the_kernels_falls_back(run, toolkit, capability, nvcc, cause):
    toolkit(*nvcc)
    warning, result, sweeps_warning, row, *report = run(
        SORT + SWEEP + DOCTOR, capability=capability
    )
    assert warning.startswith(USING_NUMPY)
    assert sweeps_warning.startswith("warning: these rows are emulated, not timed.")
    assert cause in warning
    assert cause in sweeps_warning
    assert (result, row) == ("[1. 2. 3.] False", "ok emulated nan")
    assert any(line.startswith("cuda      missing") and cause in line for line in report)
    assert report[-1].startswith("Back end: numpy")


def test_without_memory_pools_memory_is_freed_once_the_stream_is_done(run):
    script = "print([name for name, _ in calls][-3:-1], mock_driver.allocations)\n"
    assert run(SORT + script + "wb.release_memory()" + SWEEP, has_pools=False) == [
        "[1. 2. 3.] True",
        "['cuStreamSynchronize', 'cuMemFree'] {}",
        "ok measured 1.0",
    ]


@pytest.mark.parametrize(
    ("refused", "known"),
    [
        ([], "GPU-1|NVIDIA 550.54|False"),
        (["Init"], "||<NA>"),
        (["DeviceGetHandleByPciBusId"], "|NVIDIA 550.54|<NA>"),
        (["DeviceGetUUID", "DeviceGetCurrentClocksThrottleReasons"], "|NVIDIA 550.54|<NA>"),
    ],
)
def test_rows_are_timed_whatever_nvml_refuses(run, refused, known):
    script = SWEEP + "print(row.gpu_uuid, row.driver, row.throttled, sep='|')"
    lines = run(script, nvml_refuses=[f"nvml{name}" for name in refused])
    assert lines == ["ok measured 1.0", known]


def test_the_stopwatch_reads_its_time_through_pycuda(run):
    """cuEventElapsedTime of cuda-bindings 13 fails on a driver before 570."""
    script = """
from workbench.measure.timing.stopwatch import Stopwatch
with open_backend("cuda").queue() as queue:
    print(Stopwatch(queue).sample(lambda: None), [name for name, _ in calls if "Elapsed" in name])
"""
    assert run(script) == ["1.0 []"]


@pytest.mark.parametrize(
    "array",
    [
        "interface_array(keys.ctypes.data, 3)",
        "DLPackArray(keys.ctypes.data, 3, device_type=CUDA, device_id=1)",
        "mock_driver.GPUArray((3,), np.float32); array.host[:] = keys",
    ],
)
def test_an_array_on_gpu_1_starts_no_context_on_gpu_0(run, array):
    script = f"array = {array}\nprint(wb.sort(array).get()); wb.release_memory()\n"
    assert run(script + "print(contexts_started)", holds_arrays=1) == ["[1. 2. 3.]", "[1]"]


def test_a_gpu_that_could_not_be_opened_is_tried_again(run):
    warning, *results = run(SORT + SORT + "gpu.is_full = False\n" + SORT, is_full=True)
    assert warning.startswith(USING_NUMPY)
    assert warning.endswith("out of memory")
    assert results == ["[1. 2. 3.] False", "[1. 2. 3.] False", "[1. 2. 3.] True"]


def test_the_scans_prefetch_follows_l2(run):
    script = """
wb.inclusive_scan(keys)
kernel, _, packed = launches[-1]
arguments = dict(zip(kernel.signature.names, kernel.signature.layout.unpack(packed), strict=True))
print(keys.itemsize * arguments["prefetch_distance"])
"""
    t4, h100 = (int(*run(script, l2_bytes=mib << 20)) for mib in (4, 50))
    assert h100 == 4 << 20
    assert t4 == pytest.approx(h100 * 4 / 50, rel=0.01)


def test_an_interfaces_stream_is_ordered_before_ours_and_after_it(run):
    script = """
array = interface_array(keys.ctypes.data, 3, stream=70)
wb.sort(array, out=array, stream=80)
streams = dict(cuEventRecord=1, cuStreamWaitEvent=0, cuLaunchKernelEx=0, cuStreamSynchronize=0)
used = [(name, given[streams[name]]) for name, given in calls if name in streams]
steps = [f"{name} {getattr(stream, 'hStream', stream)}" for name, stream in used]
print(*dict.fromkeys(steps), keys, sep="\\n")
"""
    assert run(script) == [
        "cuEventRecord 70",
        "cuStreamWaitEvent 80",
        "cuLaunchKernelEx 80",
        "cuEventRecord 80",
        "cuStreamWaitEvent 70",
        "cuStreamSynchronize 80",
        "[1. 2. 3.]",
    ]


def test_kernels_that_were_compiled_side_by_side_run_together(run, monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", "-DIN_PARTS")  # The cache may have the whole.
    script = """
wb.runtime.toolchain.processors = lambda: 8
print(wb.inclusive_scan(np.resize(keys, 9000))[-3:], len(called("cuModuleLoadData")), len(launches))
"""
    assert run(script) == ["[17997. 17998. 18000.] 2 2"]


def test_a_capture_meets_no_call_that_would_end_it(run):
    script = """
array = mock_driver.GPUArray((3,), np.float32)
for gpu.capturing in [], [80], [0, 80]:
    calls.clear()
    wb.sort(array, stream=80)
    with open_backend("cuda").queue(80) as queue:
        queue.allocate(2 << 30)
    print(len(called("cuMemPoolGetAttribute")), len(called("cuStreamWaitEvent")))
"""
    assert run(script) == ["1 2", "0 0", "0 2"]


LOOP = """
from workbench.runtime import launches as limits
mock_driver._ANSWERS["cuMemAllocFromPoolAsync"] = lambda *_, one=mock_driver.allocate(1 << 16): one
mock_driver._ANSWERS["cuMemFreeAsync"] = lambda *_: None
array, out = (mock_driver.GPUArray((9000,), np.int64) for _ in range(2))
def loop(times, stream=80):
    for number in range(times):
        array.host[:], before = number, len(calls)
        assert wb.inclusive_scan(array, out=out, stream=stream).host[-1] == 9000 * number
    print(*(name for name, _ in calls[before:] if "Launch" in name or "ExecDestroy" in name))
"""
SINGLY, AS_A_GRAPH = "cuLaunchKernelEx cuLaunchKernelEx", "cuGraphLaunch"


def test_a_repeated_call_becomes_one_graph_but_not_in_a_capture(run):
    script = """
loop(limits.REPEATS_BEFORE_GRAPH - 1), loop(3)
gpu.capturing = [80]; loop(2)
gpu.capturing = []; loop(2)
print(len(called("cuGraphInstantiate")), len(called("cuGraphAddDependencies_v2")))
"""
    assert run(LOOP + script) == [SINGLY, AS_A_GRAPH, SINGLY, AS_A_GRAPH, "1 1"]


def test_a_driver_that_refuses_a_graph_is_seldom_asked_again(run):
    script = "loop(39); print(len(called('cuGraphCreate')), len(called('cuGraphDestroy')))"
    assert run(LOOP + script, has_graphs=False) == [SINGLY, "1 1"]


def test_the_oldest_graph_gives_way_and_is_built_again_later(run):
    script = """
limits.MOST_GRAPHS, repeats = 1, limits.REPEATS_BEFORE_GRAPH
loop(repeats), loop(repeats, stream=81), loop(3 * repeats - 1), loop(1)
wb.release_memory()
print(len(called("cuGraphInstantiate")), len(called("cuGraphExecDestroy")))
"""
    rebuilt = f"cuGraphExecDestroy {AS_A_GRAPH}"
    assert run(LOOP + script) == [AS_A_GRAPH, AS_A_GRAPH, SINGLY, rebuilt, "3 3"]


def test_a_capture_that_finds_no_room_meets_no_call_that_would_end_it(run):
    script = """
def refuse(*_):
    raise MemoryError
loop(1)
mock_driver._ANSWERS["cuMemAllocFromPoolAsync"], gpu.capturing = refuse, [80]
try:
    loop(1)
except MemoryError as error:
    print("are free" in str(error))
print([name for name, _ in calls if name in ("cuCtxSynchronize", "cuMemAlloc", "cuMemPoolTrimTo")])
"""
    assert run(LOOP + script) == [SINGLY, "True", "[]"]


def test_the_stopwatch_varies_how_many_launches_come_before_a_sample(run):
    script = """
from workbench.measure.timing.stopwatch import Stopwatch
with open_backend("cuda").queue() as queue:
    stopwatch, places = Stopwatch(queue), set()
    for _ in range(20):
        stopwatch.sample(lambda: places.add(len(called("cuLaunchKernelEx")) % 4))
print(sorted(places))
"""
    assert run(script) == ["[0, 1, 2, 3]"]


def test_xlas_buffers_are_sorted_on_its_stream_with_no_wait(run):
    script = """
from types import SimpleNamespace
from workbench.arrays.libraries import XlaBuffer
out, context = np.empty_like(keys), SimpleNamespace(stream=70)
lent = [XlaBuffer(DLPackArray(a.ctypes.data, 3, device_type=CUDA), context) for a in (keys, out)]
wb.sort(lent[0], out=lent[1])
waits = [name for name, _ in calls if "Synchronize" in name or "Wait" in name]
print(out, [stream for _, stream, _ in launches], waits)
"""
    assert run(script) == ["[1. 2. 3.] [70] []"]


def test_version_2_of_the_interface_is_sorted_but_a_mask_is_refused(run):
    script = """
print(wb.sort(interface_array(keys.ctypes.data, 3, version=2)).get())
wb.sort(interface_array(keys.ctypes.data, 3, mask=interface_array(keys.ctypes.data, 3)))
"""
    result, *_, error = run(script)
    assert result == "[1. 2. 3.]"
    assert error == "TypeError: keys has a mask: fill or drop its masked items first"


def test_a_users_kernel_takes_its_constants_and_device_arrays_through_the_driver(run):
    script = """
    from workbench.explorer.lessons import example
    kernel = example("convolution.py")
    row = wb.sweep(kernel, width=50, height=10, model=False, journal=False).iloc[0]
    print(row.status, row.gflop_per_s, row.roof, round(row.percent_of_roofline), row.detail)
    image, out = np.ones((16, 56), np.float32), np.zeros((10, 50), np.float32)
    arrays = [interface_array(each.ctypes.data, each.size) for each in (out, image)]
    kernel.bind(width=50, height=10)(*arrays, 50, 10, stream=5)
    (weights,) = kernel.constants(kernel.default, kernel.workload()).values()
    print(np.allclose(out, weights.sum()), launches[-1][1])
    """
    assert run(textwrap.dedent(script)) == ["ok 0.049 memory 100 ", "True 5"]


def test_passes_start_early_only_where_their_blocks_cannot_crowd(run):
    script = """
sms = wb.runtime.open_cuda().model.sm_count
policy = wb.SortPolicy(block_threads=64, items_per_thread=6)
for tiles in sms // 2, sms, 8 * sms:
    wb.sort(np.arange(tiles * policy.tile_items, dtype="i4"), policy=policy)
    print([hasattr(config, "attrs") for config, *_ in called("cuLaunchKernelEx")[-2:]])
"""
    assert run(script) == ["[True, True]", "[True, False]", "[True, True]"]
    assert run(script, capability=(8, 0)) == ["[False, False]"] * 3


def test_keys_on_a_gpu_take_offsets_from_either_side_and_give_unique_its_size(run):
    script = """
def on_gpu(items, dtype):
    array = mock_driver.GPUArray((len(items),), dtype)
    array.host[:] = items
    return array
keys = on_gpu([3, 1, 3, 1, 3, 0, 1], "f4")
for offsets in [1, 4], [4, 7], on_gpu([0, 2], "i4"):
    print(wb.inclusive_scan(keys, offsets=offsets).get())
print(*(each.get() for each in wb.unique(keys, return_counts=True)))
try:
    wb.sort(keys, offsets=on_gpu([0, 2], "i2"))
except TypeError as error:
    print(error)
"""
    assert run(script) == [
        "[3. 1. 4. 5. 3. 0. 1.]",
        "[3. 1. 3. 1. 3. 3. 4.]",
        "[3. 4. 3. 1. 3. 0. 1.]",
        "[0. 1. 3.] [1 3 3]",
        "offsets has dtype int16, but on a GPU must be native, of 32 or 64 bits",
    ]
