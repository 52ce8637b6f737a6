"""A kernel whose arguments, launch and parameters are its author's own."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from workbench.hardware import gpu_model
from workbench.measure import Options, Runner, configurations
from workbench.runtime.nvcc import compile_offline
from workbench.subjects import Input, WrongAnswerError

AXPY = """
__global__ void axpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}
"""
FILL = "__global__ void fill(int* out) { out[threadIdx.x] = %s; }"


def ramp(n, dtype=np.float32):
    return np.arange(n).astype(dtype)


def axpy(**changes):
    description = {
        "source": AXPY,
        "name": "axpy",
        "reference": lambda n, a, x, y: a * x + y,
        "parameters": {"threads": 64},
        "problem": {"n": 1000},
        "arguments": lambda c: [c.n, 2, ramp(c.n), wb.InOut(ramp(c.n))],
        "grid": lambda c: -(-c.n // c.threads),
        "block": lambda c: c.threads,
    }
    return wb.Kernel(**description | changes)


def fill(source, expected, name="fill", **changes):
    """Four ints, which should all be `expected`."""
    description = {"arguments": [wb.Out(4, np.int32)], "grid": 1, "block": 4}
    return wb.Kernel(source, name, lambda *_: np.full(4, expected), **description | changes)


def verify(backend, kernel, **axes):
    (configuration,) = configurations(kernel, **axes)
    with backend.queue() as queue:
        trial = kernel.trial(queue, configuration.policy(), Input(queue, configuration.workload))
        trial.verify()
    return trial


@pytest.fixture(scope="module", params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def runner(request):
    with Runner(request.param) as runner:
        yield runner


def rows_of(runner, kernel, **axes):
    return list(runner.rows(configurations(kernel, **axes), Options(model=False)))


def test_a_table_has_the_kernels_own_axes_and_no_others(backend):
    kernel = axpy(flops=lambda c: 2 * c.n, where=lambda c: c.threads < c.n)
    table = wb.sweep(kernel, threads=[64, 128], n=[100, 999], backend=backend.name)
    assert list(table.columns[:4]) == ["primitive", "threads", "n", "status"]
    assert table[["threads", "n"]].values.tolist() == [[64, 100], [64, 999], [128, 999]]
    assert set(table.status) == {"ok"}
    assert (table.registers > 0).all()
    assert (table.modelled_sectors_per_store > 0).all()
    assert table.gflop_per_s.notna().all() == (backend.name == "cuda")
    assert vars(wb.policy_from_row(table.iloc[2], kernel)) == {"threads": 128}


def test_an_array_counts_once_for_being_read_and_once_for_being_written(backend):
    assert verify(backend, axpy()).bytes_moved == 3 * 4000
    assert verify(backend, axpy(bytes=lambda c: 5 * c.n)).bytes_moved == 5000


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (FILL % "N", "fill"),
        ("#if N == 7\n" + FILL % "7" + "\n#endif", "fill"),
        ("#ifndef N\n#define N 1\n#endif\n" + FILL % "N", "fill"),
        ("#define N 1  // of them\n" + FILL % "N", "fill"),
        ("#define N 1\r\n" + FILL % "N", "fill"),
        ("#define TWICE (2 * N)\ntemplate <int M> " + FILL % "M / 2", "fill<TWICE>"),
        ("#include <algorithm>\nusing namespace std;" + FILL % "N", "fill"),
        ("enum { M = 2, N = (1 << 3) };" + FILL % "N", "fill"),
        ('const char* help = "int N = 1;";  // int N;\n' + FILL % "N", "fill"),
        ("__device__ int f() { return N; }" + FILL % "f() == N ? N : 0", "fill"),
        ("const int M = 2, L = 3;\nstatic constexpr unsigned N = 1u;" + FILL % "N", "fill"),
        ('extern "C" ' + FILL % "Policy::N", "fill"),
        ("struct Policy { static const int M = N; };" + FILL % "Policy::M", "fill"),
        ("#include <algorithm>\n#include <thread/storage.cuh>\n" + FILL % "N", "fill"),
        ("template <typename T, int N> " + FILL % "N", "fill<float, {N}>"),
        ("template <int M> " + FILL % "M", "fill<N>"),
        ("namespace demo { template <int M> static " + FILL % "M" + "}", "demo::fill<{N} * 1>"),
    ],
)
def test_a_parameter_reaches_the_source_however_that_reads_it(backend, source, name):
    verify(backend, fill(source, 7, name, parameters={"N": 2}), N=7)


@pytest.mark.parametrize(
    "host_code",
    [
        "void launch(const int threads) {}",
        "void launch() { dim3 grid(1), threads(4); }",
        "int blocks, threads = 4;",
        "struct Shape { int blocks, threads; }; int of(Shape shape) { return shape.threads; }",
    ],
)
def test_a_parameter_for_the_launch_may_be_named_as_a_variable_is(backend, host_code):
    source = FILL % "7" + host_code
    verify(backend, fill(source, 7, parameters={"threads": 4}, block=lambda c: c.threads))


def test_a_parameter_reaches_the_users_headers_and_passes_ours_by(backend, tmp_path):
    (tmp_path / "fill.cuh").write_text("#ifndef ITEMS\n#define ITEMS 1\n#endif\n" + FILL % "ITEMS")
    (path := tmp_path / "fill.cu").write_text('#include <block/load.cuh>\n#include "fill.cuh"')
    verify(backend, fill(path, 7, parameters={"ITEMS": 7}))
    (tmp_path / "fill.cuh").write_text("#define ITEMS 1\n" + FILL % "ITEMS")
    with pytest.raises(wb.PolicyError, match="a header defines ITEMS itself"):
        verify(backend, fill(path, 7, parameters={"ITEMS": 7}))


@pytest.mark.parametrize(
    "source",
    [
        "#include <thread/storage.cuh>\n" + FILL % "sizeof(T)",
        "typedef char T;" + FILL % "sizeof(T)",
        "using T = char;" + FILL % "sizeof(T)",
        FILL % "sizeof(typename Policy::T)",
    ],
)
def test_a_parameter_may_name_a_type(backend, source):
    kernel = fill(source, 8, parameters={"T": "float"})
    verify(backend, kernel, T=np.float64)
    with pytest.raises(WrongAnswerError, match="is 2, not 8"):
        verify(backend, kernel, T="unsigned short")


def test_a_parameter_may_unroll_a_loop_and_be_named_as_our_own_code_is():
    source = """__global__ void fill(int* out, int n = 4) {
      #pragma unroll unroll
      for (int i = 0; i < n; ++i) out[i * i] = table;
    }"""
    kernel = fill(source, 0, parameters={"unroll": 1, "table": 0})
    for each in configurations(kernel, unroll=[1, 5]):
        ptx = compile_offline(each.build(gpu_model("h100")).program, "sm_90").ptx
        assert ptx.count("st.global") >= each.policy().unroll
        assert (ptx.count("st.global") == 1) == (each.policy().unroll == 1)


def test_a_types_name_is_never_code_and_knows_its_dtype():
    kernel = fill("", 0, parameters={"T": "float"})
    assert wb.Out(1, kernel.default.T).dtype == np.float32
    with pytest.raises(ValueError, match=r"T: 'int; int x' is not a C\+\+ name"):
        configurations(kernel, T="int; int x")


def test_a_compilers_message_has_the_sources_own_line(runner):
    source = "#include <stdint.h>\n\n" + FILL % "missing"
    (row,) = rows_of(runner, fill(source, 0, parameters={"N": 1}))
    assert row["status"] == "compile_error"
    assert "fill(3)" in row["detail"]


def test_a_launch_has_three_dimensions(backend):
    source = """__global__ void place(int* out) {
      int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      out[block * 30 + thread] = 100 * block + 10 * threadIdx.z + blockIdx.z;
    }"""
    block, z = np.mgrid[:24, :30]
    expected = 100 * block + 10 * (z // 6) + block // 6
    shape = {"arguments": [wb.Out((24, 30), "int32")], "grid": (2, 3, 4), "block": (3, 2, 5)}
    verify(backend, wb.Kernel(source, "place", lambda: expected, **shape))


def test_dynamic_shared_memory_is_given_and_counted(runner):
    source = """#include <thread/storage.cuh>
    __global__ void fill(int* out, int last) {
      int* shared = &wb::dynamic_shared<int>();
      shared[last - threadIdx.x] = 5;
      __syncthreads();
      out[threadIdx.x] = shared[last - 3 + threadIdx.x];
    }"""
    kernel = fill(
        source,
        5,
        problem={"words": 4},
        arguments=lambda c: [wb.Out(4, np.int32), c.words - 1],
        shared_bytes=lambda c: 4 * c.words,
    )
    large, small, too_large = rows_of(runner, kernel, words=[15_000, 4, 100_000])
    assert [(row["status"], row["shared_bytes"]) for row in (large, small)] == [
        ("ok", 60_000),
        ("ok", 16),
    ]
    assert too_large["status"] == "invalid"
    assert "400,000 bytes of shared memory" in too_large["detail"]


WEIGHTS = "namespace demo { static __constant__ float weights[2][2]; }\n__constant__ int bias;\n"
WEIGHED = WEIGHTS + FILL % "demo::weights[threadIdx.x / 2][threadIdx.x % 2] + bias"


def test_constant_memory_is_filled_for_each_problem(backend):
    kernel = wb.Kernel(
        WEIGHED,
        "fill",
        lambda policy: np.arange(4) + policy.bias,
        problem={"bias": 0},
        arguments=[wb.Out(4, np.int32)],
        constants=lambda c: {"demo::weights": ramp(4), "bias": c.bias},
        grid=1,
        block=4,
    )
    verify(backend, kernel, bias=10)
    verify(backend, kernel, bias=20)


@pytest.mark.parametrize("values", [ramp(4, np.float64), ramp(5)])
def test_a_constant_that_misfits_is_named(backend, values):
    message = rf"weights is float32\[4\], but is given {values.dtype}\[{values.size}\]"
    with pytest.raises(TypeError, match=message):
        verify(backend, fill(WEIGHED, 0, constants={"demo::weights": values}))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([4, 2, ramp(4, float)], "x of axpy is a pointer to float32, but .* array of float64"),
        ([4, 2, 7], "x of axpy is a pointer, but its argument is int"),
        ([4, ramp(4), ramp(4)], "a of axpy is float32, but its argument is an array"),
        ([np.int64(4), 2, ramp(4)], "n of axpy is int32, but its argument is int64"),
        ([4.5, 2, ramp(4)], "n is int32, which cannot hold 4.5"),
        ([2**31, 2, ramp(4)], "n is int32, which cannot hold 2147483648"),
        ([4, ramp(4)], r"axpy takes 4 arguments \(n, a, x, y\), not 3"),
    ],
)
def test_an_argument_that_misfits_is_named(backend, arguments, message):
    kernel = axpy(arguments=[*arguments, wb.Out(4, np.float32)], reference=lambda *_: ramp(4))
    with pytest.raises(TypeError, match=message):
        verify(backend, kernel)


def test_a_struct_goes_by_value_and_a_pointer_may_be_null(backend):
    source = """struct Line { short slope; double offset; };
    __global__ void fill(const Line line, const int* unused, bool on, int* out) {
      out[threadIdx.x] = on && !unused ? line.slope + line.offset : 0;
    }"""
    line = np.array((3, 4.0), np.dtype([("slope", "i2"), ("offset", "f8")], align=True))[()]
    verify(backend, kernel := fill(source, 7, arguments=[line, None, True, wb.Out(4, np.int32)]))
    kernel.bind()(line, None, True, out := np.zeros(4, np.int32), backend=backend.name)
    assert out.tolist() == [7] * 4


@pytest.mark.parametrize(
    ("name", "dtype"), [("half", np.float16), ("__nv_bfloat16", ml_dtypes.bfloat16)]
)
def test_half_precision_goes_in_arrays_and_by_value(backend, name, dtype):
    source = """#include <cuda_bf16.h>
    #include <cuda_fp16.h>
    __global__ void scale(T* y, const T* x, T a) { y[threadIdx.x] = a * x[threadIdx.x]; }"""

    def scale(dtype, threads=32):
        return wb.Kernel(
            source,
            "scale",
            lambda x, a: a * x.astype(np.float64),
            parameters={"T": name},
            arguments=lambda c: [wb.Out(32, c.T), ramp(32, dtype), 0.3],
            grid=1,
            block=threads,
            rtol=0.01,
        )

    verify(backend, scale(dtype))
    with pytest.raises(WrongAnswerError, match="1 of 32 items are wrong: item 31 is nan"):
        verify(backend, scale(dtype, threads=31))
    other = np.float16 if dtype is ml_dtypes.bfloat16 else ml_dtypes.bfloat16
    with pytest.raises(TypeError, match=f"pointer to {np.dtype(dtype).name}, but its argument"):
        verify(backend, scale(other))


PAIR = "__global__ void pair(int* a, int* b) { a[threadIdx.x] = 3 - threadIdx.x; b[0] = 9; }"


def pair(reference, **changes):
    arguments = [wb.Out(4, np.int32), wb.Out(2, np.int32)]
    return wb.Kernel(PAIR, "pair", reference, arguments=arguments, grid=1, block=4, **changes)


def test_none_skips_an_output_and_a_wrong_one_is_named(backend):
    verify(backend, pair(lambda: ([3, 2, 1, 0], None)))
    with pytest.raises(WrongAnswerError, match="in b, 1 of 2 items are wrong"):
        verify(backend, pair(lambda: (None, [9, 0])))
    with pytest.raises(WrongAnswerError, match=r"item 0 is 3, not 3\.5"):
        verify(backend, pair(lambda: ([3.5, 2, 1, 0], None)))


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ((None, None), "nothing to verify"),
        (ramp(4), "for each Out and InOut, which is 2, not 1"),
        ((ramp(5), None), r"a has shape \(4,\), but reference gives \(5,\)"),
    ],
)
def test_a_reference_that_misfits_is_named(backend, result, message):
    with pytest.raises(TypeError, match=message):
        verify(backend, pair(lambda: result))


def test_verify_takes_the_comparisons_place(backend):
    def in_any_order(got, expected):
        return np.sort(got[0]) == expected[0]

    def asserting(got, expected):
        np.testing.assert_equal(got[1], expected[1])

    verify(backend, pair(lambda: (np.arange(4), None), verify=in_any_order))
    with pytest.raises(WrongAnswerError, match="verify refused it"):
        verify(backend, pair(lambda: (np.ones(4), None), verify=in_any_order))
    for unwritten in (-1, 0, -0x5A5A5A5B):  # b[1] cannot pass, whatever it should be.
        with pytest.raises(WrongAnswerError, match="not equal"):
            verify(backend, pair(lambda x=unwritten: (None, [9, x]), verify=asserting))


def test_arguments_and_references_are_made_once_for_the_rows_that_share_them(runner, tmp_path):
    log = tmp_path / "made"

    def note(what):
        with log.open("a") as file:
            print(what, file=file)

    kernel = axpy(
        arguments=lambda c: note(c.n) or [c.n, 2, ramp(c.n), wb.InOut(ramp(c.n))],
        reference=lambda n, a, x, y: note("reference") or a * x + y,
    )
    rows = rows_of(runner, kernel, threads=[64, 128], n=[100, 200])
    assert {row["status"] for row in rows} == {"ok"}
    assert log.read_text().split() == ["100", "reference", "200", "reference"]


def test_arguments_that_read_a_parameter_are_made_for_each_of_its_values(backend):
    kernel = axpy(arguments=lambda c: [c.threads, 2, ramp(c.threads), wb.InOut(ramp(c.threads))])
    moved = [verify(backend, kernel, threads=each).bytes_moved for each in (64, 128, 64)]
    assert moved == [768, 1536, 768]


@pytest.mark.parametrize(
    ("axes", "emulated"),
    [({"n": 2**30}, 96), ({"n": 70}, 70), ({"n": 2**30, "threads": 256}, 288)],
    ids=["larger", "smaller", "left out"],
)
def test_the_emulator_runs_the_small_problem_where_that_can_stand_in(axes, emulated):
    kernel = axpy(small={"n": 96}, where=lambda c: c.n >= c.threads)
    (each,) = configurations(kernel, **axes)
    assert kernel.small(each.policy(), each.workload).options == (("n", emulated),)


def test_a_problem_too_large_to_emulate_asks_for_a_small_one():
    source = "__global__ void fill(int* out) { __syncthreads(); out[threadIdx.x] = 1; }"
    kernel = fill(source, 1, grid=2**30)
    (row,) = wb.sweep(kernel, backend="emulator", model=False, timeout=1).itertuples()
    assert row.status == "unverified"
    assert "`small`" in row.detail


@pytest.mark.parametrize(
    ("changes", "status", "detail"),
    [
        ({"block": (32, 64)}, "invalid", "at most 1,024 threads, not 2,048"),
        ({"grid": (1, 70_000)}, "invalid", "grid is (1, 70000, 1)"),
        ({"grid": 0}, "invalid", "grid is (0, 1, 1)"),
        ({"grid": lambda c: c.n / 64}, "error", "whole numbers, not 15.625"),
        ({"grid": lambda c: c.N}, "error", "grid raised AttributeError for threads=64, n=1000"),
        ({"arguments": lambda c: [c.n]}, "error", "no argument is a wb.Out"),
        ({"name": "saxpy"}, "compile_error", "no __global__ function named 'saxpy'"),
        ({"name": "demo::axpy"}, "compile_error", "no __global__ function named 'demo::axpy'"),
        ({"source": AXPY + "void axpy() {}"}, "compile_error", "axpy names no single function"),
        ({"constants": {"w": 1}}, "compile_error", "no __constant__ variable named 'w'"),
    ],
)
def test_a_description_that_cannot_work_is_a_row_that_says_why(runner, changes, status, detail):
    (row,) = rows_of(runner, axpy(**changes))
    assert row["status"] == status
    assert detail in row["detail"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "axpy<{TILE}>"}, "has {TILE}, which is not a parameter"),
        ({"problem": {"threads": 1}}, "two axes named threads"),
        ({"problem": {"shape": (1, 2)}}, "one number, bool, text or dtype"),
        ({"problem": {"noise": 1}}, "name of a column or option"),
        ({"parameters": {"m": 1, "M": 1}}, "both Policy::M"),
        ({"small": {"m": 1}}, "no axis m: it has n"),
        ({"grid": None}, "give grid and block"),
        ({"zeroed": True}, "belong to the short form"),
        ({"reference": None}, "reference must be a function"),
        ({"where": False}, "leaves out every configuration"),
    ],
)
def test_a_bad_description_is_refused(changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        configurations(axpy(**changes))


def test_there_is_no_size_unless_the_problem_has_one():
    with pytest.raises(TypeError, match=r"no axis size: its axes are threads, n$"):
        configurations(axpy(), size=10)
    kernel = axpy(problem={"size": 1, "dtype": np.float32, "density": 0.5})
    (each,) = configurations(kernel, size=10, dtype=np.float16, density=1)
    assert list(each.cells.values()) == ["kernel:axpy", 64, 10, "float16", 1.0]


def test_options_reach_both_compilers(backend, tmp_path):
    (tmp_path / "six.h").write_text("consteval int six() { return 6; }\nconstexpr int SIX = six();")
    options = ["-DONE", "-D", "TEN=10", f"-I{tmp_path}", "--use_fast_math", "-std=c++20"]
    verify(backend, fill("#include <six.h>\n" + FILL % "ONE + SIX + TEN", 17, options=options))


def test_options_may_choose_the_architecture_and_follow_an_axis():
    source = "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n" + FILL % "0" + "\n#endif"
    kernel = fill(source, 0, problem={"arch": "90"}, options=lambda c: f"-arch=sm_{c.arch}")
    h100 = gpu_model("h100")
    plain, specific = (each.build(h100) for each in configurations(kernel, arch=["90", "90a"]))
    assert kernel.resources(specific, h100).registers > 0
    with pytest.raises(wb.CompileError, match="no __global__ function"):
        kernel.resources(plain, h100)


@pytest.mark.gpu
def test_a_kernel_for_this_very_architecture_runs():
    if (gpu := wb.runtime.open_cuda()).model.capability != (9, 0):
        pytest.skip("it is for an H100")
    source = FILL.replace("out[", 'asm volatile("wgmma.fence.sync.aligned;"); out[') % "1"
    shape = {"arguments": [wb.Out(128, np.int32)], "grid": 1, "block": 128}
    verify(gpu, wb.Kernel(source, "fill", lambda: np.ones(128), options="-arch=sm_90a", **shape))


def test_a_bound_kernel_runs_on_the_callers_host_arrays(backend):
    launch = axpy().bind(threads=128, n=300)
    x, y = ramp(300), ramp(600)
    launch(300, 3, x, y[::2], backend=backend.name)
    np.testing.assert_equal(y.reshape(-1, 2).T, [5 * x, 2 * x + 1])

    x = ramp(1000)
    with pytest.raises(ValueError, match=r"x has 1,000 items, but this launch is for 300.*n=300"):
        launch(1000, 1, x, x, backend=backend.name)
    launch(1000, 1, x, x, n=1000, backend=backend.name)
    np.testing.assert_equal(x, 2 * ramp(1000))
    x.flags.writeable = False
    with pytest.raises(ValueError, match="y is an output, but cannot be written"):
        launch(1000, 1, x, x, n=1000, backend=backend.name)


def test_bound_kernels_that_share_their_code_keep_their_own_constants(backend):
    constants = {"demo::weights": np.zeros(4, np.float32), "bias": lambda c: c.bias}
    kernel = fill(WEIGHED, 0, problem={"bias": 0}, constants=constants)
    launches, out = {bias: kernel.bind(bias=bias) for bias in (1, 2)}, np.zeros(4, np.int32)
    for bias in (1, 2, 1):
        launches[bias](out, backend=backend.name)
        assert out.tolist() == [bias] * 4


def test_a_kernel_in_the_short_form_is_bound_too(backend):
    source = """__global__ void twice(const T* in, T* out, int64_t size) {
      for (int i = threadIdx.x; i < size; i += blockDim.x) out[i] = FACTOR * in[i];
    }"""
    kernel = wb.Kernel(source, "twice", lambda x: 2 * x, parameters={"FACTOR": 2})
    out = np.zeros(9, np.float32)
    kernel.bind(FACTOR=3, dtype="float32", size=9)(ramp(9), out, 9, backend=backend.name)
    np.testing.assert_equal(out, 3 * ramp(9))


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch", "pycuda.gpuarray"])
def test_device_arrays_are_swept_and_launched_on(library):
    module = pytest.importorskip(library)
    with wb.runtime.open_cuda().activated():
        make = {
            "cupy": lambda: module.asarray(ramp(1000)),
            "torch": lambda: module.from_numpy(ramp(1000)).cuda(),
        }.get(library, lambda: module.to_gpu(ramp(1000)))
        x, y = make(), make()
        kernel = axpy(arguments=lambda c: [c.n, 2, x, wb.InOut(y)])
        assert wb.sweep(kernel, backend="cuda", model=False).status.tolist() == ["ok"]
        kernel.bind()(1000, 2, x, y)
        np.testing.assert_equal(wb.arrays.to_numpy("y", y), 3 * ramp(1000))


@pytest.mark.gpu
def test_a_bound_kernel_follows_the_callers_stream_and_strides():
    cupy = pytest.importorskip("cupy")
    launch = axpy().bind(n=2**22)
    with cupy.cuda.Stream(non_blocking=True):
        x, y = cupy.ones(2**22, np.float32), cupy.zeros(2**23, np.float32)
        for _ in range(50):
            x += 1
            launch(2**22, 1, x, y[1::2])
        assert (y.get().reshape(-1, 2) == [0, sum(range(2, 52))]).all()
