"""CUDA's built-in functions give what NumPy says they should, in the emulator as on a GPU."""

import math

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from workbench.runtime import Program
from workbench.trace import TracingEmulator

LANE = np.arange(64) % 32


def evaluate(backend, expressions, before="", setup="", threads=64, **inputs):
    """Each expression's value in every thread, as a double. An input is a name's (type, items)."""
    parameters = "".join(f", const {kind}* all_{name}" for name, (kind, _) in inputs.items())
    loads = "".join(f"const {kind} {name} = all_{name}[i];" for name, (kind, _) in inputs.items())
    count = max((len(items) for _, items in inputs.values()), default=threads)
    stores = (f"out[{row * count} + i] = ({each});\n" for row, each in enumerate(expressions))
    source = f"""{before}
    extern "C" __global__ void evaluate(double* out{parameters}) {{
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      {loads} {setup} {"".join(stores)}
    }}"""
    kernel = backend.kernel(Program(source, entry="evaluate"), "evaluate")
    with backend.queue() as queue:
        out = queue.allocate(8 * len(expressions) * count)
        arguments = {f"all_{name}": queue.to_device(items) for name, (_, items) in inputs.items()}
        queue.launch(kernel, count // threads, threads, out=out, **arguments)
        rows = queue.to_host(out, (len(expressions), count), np.float64)
    return dict(zip(expressions, rows, strict=True))


def check(backend, cases, rtol=0, **options):
    for expression, got in evaluate(backend, cases, **options).items():
        expected = np.broadcast_to(np.asarray(cases[expression], np.float64), got.shape)
        assert_allclose(got, expected, rtol, atol=rtol, err_msg=expression)


def test_math(backend, rng):
    x = rng.uniform(0.05, 0.95, 64).astype(np.float32)
    cases = {
        "__expf(x)": np.exp(x),
        "__exp10f(x)": 10**x,
        "__logf(x) + __log2f(x) + __log10f(x)": np.log(x) + np.log2(x) + np.log10(x),
        "__sinf(x) + 2 * __cosf(x) + 4 * __tanf(x)": np.sin(x) + 2 * np.cos(x) + 4 * np.tan(x),
        "__powf(x, 3)": x**3,
        "__powf(-x, 2)": np.nan,
        "__fdividef(2, x)": 2 / x,
        "__saturatef(4 * x - 2)": np.clip(4 * x - 2, 0, 1),
        "rsqrtf(x) + rsqrt(double(x)) + __frsqrt_rn(x)": 3 / np.sqrt(x),
        "sizeof(rsqrt(x)) + sizeof(sqrt(x)) + sizeof(abs(x))": 12,
        "rcbrtf(x)": 1 / np.cbrt(x),
        "sinpif(9 * x)": np.sin(9 * np.pi * x),
        "cospif(9 * x)": np.cos(9 * np.pi * x),
        "normcdff(x)": [(1 + math.erf(each / 2**0.5)) / 2 for each in x],
        "erff(erfinvf(2 * x - 1))": 2 * x - 1,
        "normcdff(normcdfinvf(x))": x,
        "rnorm3df(x, 2 * x, 2 * x)": 1 / (3 * x),
        "min(NAN, x) + min(x, NAN) + max(NAN, x) + max(x, NAN)": 4 * x,
    }
    check(backend, cases, 1e-5, x=("float", x))


def test_roundings_and_bit_casts(backend, rng):
    x = rng.normal(0, 100, 64).astype(np.float32)
    x[:6] = 0.5, 1.5, -2.5, 3e9, -3e9, 5e9
    exact = x.astype(np.float64)

    def towards(values, sign):
        near = values.astype(np.float32)
        return np.where(sign * (values - near) > 0, np.nextafter(near, sign * np.inf), near)

    cases = {
        "__float2int_rn(x)": np.rint(exact).clip(-(2**31), 2**31 - 1),
        "__float2int_rd(x)": np.floor(exact).clip(-(2**31), 2**31 - 1),
        "__float2uint_ru(x)": np.ceil(exact).clip(0, 2**32 - 1),
        "__float2ll_rz(x)": np.trunc(exact),
        "__float2int_rn(x * NAN)": 0,
        "__fmul_rn(x, x)": x * x,
        "__fmul_ru(x, x)": towards(exact**2, 1),
        "__fdiv_rd(x, 3)": towards(exact / 3, -1),
        "__fmaf_rz(x, x, 0)": towards(exact**2, -1),
        "__int2float_ru((1 << 24) + i)": 2**24 + (np.arange(64) + 1) // 2 * 2,
        "__double2float_rd(x / 7.0)": towards(exact / 7, -1),
        "__float_as_int(x)": x.view(np.int32),
        "__uint_as_float(__float_as_uint(x) & 0x7fffffff)": np.abs(x),
        "__double2hiint(x)": exact.view(np.int64) >> 32,
        "__hiloint2double(__double2hiint(x), __double2loint(x))": x,
        "__longlong_as_double(__double_as_longlong(x))": x,
    }
    check(backend, cases, x=("float", x))


def test_integers_and_vectors(backend, rng):
    a, b = rng.integers(0, 2**32, (2, 64), np.uint32)
    pair, shift = b.astype(np.uint64) << 32 | a, np.arange(64, dtype=np.uint64)
    wide_a, wide_b = a.view(np.int32).astype(np.int64), b.view(np.int32).astype(np.int64)
    cases = {
        "__brev(a)": [int(f"{each:032b}"[::-1], 2) for each in a],
        "__brevll(a) >> 32 == __brev(a)": 1,
        "__mulhi(a, b)": wide_a * wide_b >> 32,
        "__umul64hi(1ull * a << 32, b)": a.astype(np.uint64) * b >> 32,
        "__mul24(a, b)": ((a << 8).view(np.int32) >> 8) * ((b << 8).view(np.int32) >> 8),
        "__sad(a, b, 1)": (abs(wide_a - wide_b) + 1) % 2**32,
        "__byte_perm(a, b, 0x0123)": a.byteswap(),
        "__byte_perm(a, b, 0x5432)": pair >> 16 & 0xFFFFFFFF,
        "__funnelshift_l(a, b, i)": pair << shift % 32 >> 32,
        "__funnelshift_rc(a, b, i)": pair >> np.minimum(shift, 32) & 0xFFFFFFFF,
        "__fns(0x1234, 0, i % 5 + 1)": np.resize([2, 4, 5, 9, 12], 64),
        "__dp4a(int(a), int(b), 0)": (a.view("i1") * b.view("i1").astype(int))
        .reshape(-1, 4)
        .sum(1),
        "make_uchar4(1, 2, 3, a).w": a % 256,
        "make_float3(1, 2, i).z + make_longlong2(i, 0).x": 2 * np.arange(64),
        "sizeof(float3) * 100 + alignof(float3)": 1204,
        "sizeof(short4) * 100 + alignof(short4)": 808,
        "sizeof(double2) * 100 + alignof(double2)": 1616,
        "dim3(2).y + uint3(threadIdx).x": 1 + np.arange(64),
    }
    check(backend, cases, a=("unsigned", a), b=("unsigned", b))


@pytest.mark.filterwarnings("ignore:invalid value")  # signalling NaNs
@pytest.mark.parametrize(
    ("kind", "name", "dtype"),
    [("half", "half", np.float16), ("nv_bfloat16", "bfloat16", ml_dtypes.bfloat16)],
)
def test_every_float_of_16_bits(backend, rng, kind, name, dtype):
    a = np.arange(2**16, dtype=np.uint16).view(dtype)
    b = rng.permutation(a)
    with np.errstate(all="ignore"):
        x, y = a.astype(np.float32), b.astype(np.float32)
        third = x / np.float32(3)
        near = third.astype(dtype)
        inward = (near.view(np.uint16) - (abs(near.astype(np.float32)) > abs(third))).view(dtype)
        cases = {
            f"__{name}2float(a)": x,
            f"float(__float2{name}(float(a) / 3))": near,
            f"float(__float2{name}_rz(float(a) / 3))": inward,
            "float(a + b)": a + b,
            "float(__hmul(a, b))": a * b,
            "float(__hmax(a, b))": np.fmax(x, y),
            "(a < b) + 2 * (a != b) + 4 * __hne(a, b)": (x < y)
            + 2 * (x != y)
            + 4 * (abs(x - y) > 0),
            "__hisnan(a) + __hisinf(a)": np.isnan(x) + (x == np.inf) * 1 - (x == -np.inf),
            f"__high2float(make_{name}2(a, b) - __{name}2{name}2(a))": b - a,
            f"__{name}22float2(__floats2{name}2_rn(a, b)).y": y,
            f"float(__shfl_xor_sync(~0u, make_{name}2(a, b), 1).x)": x[np.arange(2**16) ^ 1],
            f"float(__uint2{name}_rn(i))": np.arange(2**16, dtype=np.float32).astype(dtype),
            f"float({kind}(raw))": x,
        }
    setup = f"volatile {kind} copy; copy = __{kind}_raw(a); const __{kind}_raw raw = copy;"
    before = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>"
    check(backend, cases, before=before, setup=setup, a=(kind, a), b=(kind, b))


def test_functions_of_halves(backend, rng):
    a = rng.uniform(0.1, 2, 64).astype(np.float16)
    x = a.astype(np.float64)
    cases = {
        "float(hexp(a))": np.exp(x),
        "float(hrsqrt(a))": x**-0.5,
        "float(__hfma(a, a, a))": x * x + x,
        "float(h2log(half2(a, a)).y)": np.log(x),
        "float(__hfma2_relu(half2(a, a), half2(a, a), half2(-1, -1)).x)": np.maximum(x * x - 1, 0),
        "float(__h2div(half2(1, 2), half2(a, a)).y)": 2 / x,
        "__half2int_rd(a)": np.floor(x),
    }
    check(backend, cases, 2e-3, before="#include <cuda_fp16.h>", a=("half", a))


def test_warp_functions(backend, rng):
    x = rng.integers(-99, 99, 64, np.int32)
    warps = x.reshape(2, 32)
    cases = {
        "__reduce_add_sync(~0u, x)": warps.sum(1).repeat(32),
        "__reduce_min_sync(i & 16 ? 0xffff0000 : 0xffff, x)": x.reshape(4, 16).min(1).repeat(16),
        "__match_any_sync(~0u, i / 16 * 0.25f)": 0xFFFF << (LANE & 16),
        "__match_all_sync(~0u, i / 48, &alike) ? alike : -1": np.repeat([1, -1], 32),
        "__shfl_xor_sync(~0u, i, 16, 16)": np.arange(64) & ~16,
        "__shfl_down_sync(~0u, i * 0.5, 3, 8)": (np.arange(64) + 3 * (LANE % 8 < 5)) / 2,
    }
    check(backend, cases, setup="int alike;", x=("int", x))


def test_cooperative_groups(backend, rng):
    x = rng.integers(1, 99, 64, np.int32)
    before = """#define SIZE 8
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cooperative_groups/scan.h>
    namespace cg = cooperative_groups;
    __device__ int sum(cg::thread_group group, int* scratch, int item) {
      scratch[group.thread_rank()] = item;
      group.sync();
      for (int other = 0; other < group.size(); ++other) item += scratch[other];
      cg::sync(group);
      return item - scratch[group.thread_rank()];
    }"""
    setup = """__shared__ int scratch[3][64];
    auto block = cg::this_thread_block();
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    auto tile = cg::tiled_partition<SIZE>(warp);
    auto thirds = cg::labeled_partition(warp, i % 32 % 3);"""
    eights, by_warp = x.reshape(8, 8), x.reshape(2, 32)
    cases = {
        "sum(block, scratch[0], x)": x.sum(),
        "sum(warp, scratch[1] + i / 32 * 32, x)": by_warp.sum(1).repeat(32),
        "sum(cg::tiled_partition(block, 8), scratch[2] + i / 8 * 8, x)": eights.sum(1).repeat(8),
        "cg::reduce(warp, x, cg::plus<int>())": by_warp.sum(1).repeat(32),
        "cg::reduce(tile, float(x), cg::greater<float>())": eights.max(1).repeat(8),
        "tile.shfl(warp.shfl(x, 0), 1)": by_warp[:, 0].repeat(32),
        "cg::inclusive_scan(tile, x)": eights.cumsum(1).ravel(),
        "cg::exclusive_scan(warp, x)": by_warp.cumsum(1).ravel() - x,
        "tile.ballot(i % 8 == 2)": 4,
        "tile.shfl_up(make_float4(0, 0, 0, i), 1).w": np.arange(64) - (LANE % 8 > 0),
        "10 * warp.meta_group_rank() + tile.meta_group_rank()": np.arange(64) // 32 * 10
        + LANE // 8,
        "10 * warp.meta_group_size() + tile.meta_group_size()": 24,
        "10 * thirds.thread_rank() + thirds.meta_group_rank()": LANE // 3 * 10 + LANE % 3,
        "cg::reduce(thirds, x, cg::plus<int>())": [
            by_warp[i // 32, i % 32 % 3 :: 3].sum() for i in range(64)
        ],
        "cg::binary_partition(warp, i % 4 == 0).size()": np.where(LANE % 4, 24, 8),
        "cg::this_grid().thread_rank()": np.arange(64),
    }
    check(backend, cases, before=before, setup=setup, x=("int", x))


def test_tiles_of_several_warps(backend, rng):
    x = rng.integers(1, 99, 256, np.int32)
    before = """#include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cooperative_groups/scan.h>
    namespace cg = cooperative_groups;"""
    setup = """__shared__ cg::block_tile_memory<256> scratch;
    auto half = cg::tiled_partition<128>(cg::this_thread_block(scratch));
    auto quarter = cg::tiled_partition<64>(half);"""
    halves, i = x.reshape(2, 128), np.arange(256)
    cases = {
        "cg::reduce(half, x, cg::plus<int>())": halves.sum(1).repeat(128),
        "cg::reduce(quarter, x, cg::less<int>())": x.reshape(4, 64).min(1).repeat(64),
        "cg::inclusive_scan(half, x)": halves.cumsum(1).ravel(),
        "cg::exclusive_scan(half, x)": halves.cumsum(1).ravel() - x,
        "half.shfl(x, 77)": halves[:, 77].repeat(128),
        "quarter.any(i == 100) + 2 * half.all(i != 3)": (i // 64 == 1) + 2 * (i >= 128),
        "cg::tiled_partition<32>(half).meta_group_rank()": i % 128 // 32,
    }
    if backend.name == "emulator":
        backend = TracingEmulator(records=False, finds_races=True)
    check(backend, cases, before=before, setup=setup, threads=256, x=("int", x))
    assert getattr(backend, "races", []) == []


def test_coalesced_threads_claim_places_together(backend, rng):
    keep = rng.integers(0, 2, 64, np.int32)
    setup = """__shared__ int claimed;
    if (i == 0) claimed = 0;
    __syncthreads();
    int place = -1, together = 0;
    if (keep) {
      auto group = cooperative_groups::coalesced_threads();
      if (group.thread_rank() == 0) place = atomicAdd(&claimed, group.size());
      place = group.shfl(place, 0) + group.thread_rank();
      together = group.size();
    }"""
    before = "#include <cooperative_groups.h>"
    got = evaluate(backend, ["place", "together"], before, setup, keep=("int", keep))
    assert_array_equal(np.sort(got["place"][keep == 1]), np.arange(keep.sum()))
    assert_array_equal(got["together"], keep * keep.reshape(2, 32).sum(1).repeat(32))


def test_atomics(backend):
    setup = """__shared__ unsigned up, down, scoped;
    __shared__ half2 pair;
    __shared__ double wide;
    if (i == 0) up = down = scoped = wide = 0, pair = half2(0, 0);
    __syncthreads();
    atomicInc(&up, 9), atomicDec(&down, 9), atomicMax_block(&scoped, i), atomicAdd(&wide, 0.5);
    atomicAdd(&pair, half2(1, 2));
    __syncthreads();"""
    cases = {"up": 4, "down": 6, "scoped": 63, "wide": 32, "float(pair.y)": 128}
    check(backend, cases, before="#include <cuda_fp16.h>", setup=setup)
