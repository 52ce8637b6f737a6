"""Host arrays in every layout, `out`, the choice of back end, and bad input."""

import inspect
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sort_support import ONESWEEP, POLICIES

import workbench as wb
from workbench.arrays.array import dense_strides
from workbench.arrays.rearrange import copy_strided


def misaligned(array):
    copy = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


LAYOUTS = {
    "strided": lambda a: np.repeat(a, 3, -1)[:, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "fortran": np.asfortranarray,
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "misaligned": misaligned,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_as_input_and_as_out(backend_name, layout, rng):
    options = {"backend": backend_name, "policy": ONESWEEP}
    plain = rng.integers(-99_999, 99_999, (3, 500), np.int32)
    keys = LAYOUTS[layout](plain)
    keys.flags.writeable = False
    assert wb.sort(keys, **options).dtype == keys.dtype
    assert_array_equal(wb.sort(keys, **options), np.sort(plain))
    assert_array_equal(wb.argsort(keys, **options), np.argsort(plain, kind="stable"))
    keys = LAYOUTS[layout](plain.copy())
    assert wb.sort(keys, axis=0, out=keys, **options) is keys
    assert_array_equal(keys, np.sort(plain, axis=0))


@pytest.mark.parametrize("strategy", POLICIES)
def test_argsort_into_its_own_keys(backend_name, strategy, rng):
    keys = rng.integers(-(2**62), 2**62, 1300)
    expected = np.argsort(keys)
    wb.argsort(keys, out=keys, policy=POLICIES[strategy], backend=backend_name)
    assert_array_equal(keys, expected)


def test_lists_series_and_numpys_keywords(backend_name):
    for keys in [3, 1, 2], (3, 1, 2), pd.Series([3, 1, 2], index=[7, 8, 9]), range(3, 0, -1):
        result = wb.sort(keys, kind="stable", backend=backend_name)
        assert type(result) is np.ndarray
        assert result.tolist() == [1, 2, 3]
    assert wb.argsort([3, 1, 2], stable=True, backend=backend_name).tolist() == [1, 2, 0]
    assert_array_equal(wb.argsort(np.array(5), backend=backend_name), np.argsort(np.array(5)))


def test_threads(backend, rng):
    arrays = [rng.integers(0, 2**31, 3000 + i, np.int32) for i in range(12)]
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda a: wb.sort(a, policy=ONESWEEP, backend=backend.name), arrays)
        )
    for result, keys in zip(results, arrays, strict=True):
        assert_array_equal(result, np.sort(keys))


@pytest.mark.parametrize("dtype", ["u1", "i4", "c16", "S3"])
def test_strided_copies_on_the_device(backend, dtype, rng):
    for dimensions in 1, 2, 3, 10:
        shape = rng.integers(2, 4 if dimensions > 3 else 9, dimensions)
        whole = np.frombuffer(rng.bytes(shape.prod() * np.dtype(dtype).itemsize), dtype).reshape(
            shape
        )
        steps = rng.choice([1, -1] if dimensions > 3 else [1, -1, 2], dimensions)
        view = whole[tuple(slice(None, None, step) for step in steps)].T
        shift, swap = int(rng.integers(2)), dtype == "i4" and dimensions > 1
        with backend.queue() as queue:
            base = queue.allocate(whole.nbytes + 1) + shift
            queue.upload(base, whole)
            source = base + view.ctypes.data - whole.ctypes.data, view.strides
            target = queue.allocate(view.nbytes), dense_strides(view.shape, view.itemsize)
            copy_strided(queue, view.shape, view.itemsize, target, source, swap_bytes=swap)
            copied = queue.to_host(target[0], view.shape, dtype)
        assert copied.tobytes() == (view.byteswap() if swap else view).tobytes()


KEYS = np.arange(6, 0, -1, dtype=np.int32)
HUGE_TILE = wb.DownsweepPolicy(block_threads=1024, rank_algorithm="basic", radix_bits=8)


@pytest.mark.parametrize(
    ("keys", "options", "error", "message"),
    [
        (np.array([1j]), {}, TypeError, "keys has dtype complex128"),
        (np.array([None]), {}, TypeError, "keys has dtype object"),
        (["b", "a"], {}, TypeError, "keys has dtype <U1"),
        (np.ma.array([1, 2], mask=[0, 1]), {}, TypeError, "keys is a masked array"),
        ([[1], [2, 3]], {}, ValueError, "keys cannot be made an array"),
        (5, {}, np.exceptions.AxisError, "axis -1 is out of bounds"),
        (KEYS, {"axis": 1}, np.exceptions.AxisError, "axis 1 is out of bounds"),
        (KEYS, {"axis": 0.0}, TypeError, "axis must be an integer"),
        (KEYS, {"bits": (3, 2)}, ValueError, "bits is"),
        (KEYS, {"bits": (0, 33)}, ValueError, "bits is .* <= 32"),
        (KEYS, {"bits": 8}, TypeError, "bits must be two integers"),
        ([1.5], {"bits": (0, 8)}, TypeError, "bits is for integer keys"),
        (KEYS, {"descending": "no"}, TypeError, "descending must be"),
        (KEYS, {"kind": "bogo"}, ValueError, "sort kind"),
        (KEYS, {"out": np.empty(5, np.int32)}, ValueError, r"out has shape \(5,\)"),
        (KEYS, {"out": np.empty(6, np.int64)}, TypeError, "out has dtype int64"),
        (KEYS, {"out": [0] * 6}, TypeError, "out must be an array"),
        (KEYS, {"out": np.broadcast_to(KEYS, 6)}, ValueError, "out is read-only"),
        (KEYS[:4], {"out": KEYS[2:]}, ValueError, "out overlaps keys"),
        (KEYS, {"out": KEYS[::-1]}, ValueError, "out overlaps keys"),
        (KEYS, {"out": np.ndarray(6, "i4", bytearray(4), strides=0)}, ValueError, "share memory"),
        (KEYS, {"policy": "fast"}, TypeError, "policy must be a SortPolicy"),
        (KEYS, {"policy": wb.ScanPolicy()}, wb.PolicyError, "not ScanPolicy"),
        (np.arange(2000), {"policy": POLICIES["block"]}, wb.PolicyError, "fit in a tile"),
        (KEYS.reshape(2, 3), {"policy": POLICIES["hybrid"]}, wb.PolicyError, "one row, not 2"),
        (KEYS, {"stream": "default"}, TypeError, "stream must be"),
        (KEYS, {"axis": np.array([0, 1])}, TypeError, "axis must be"),
        (KEYS, {"descending": np.array([0, 1])}, TypeError, "descending must be"),
        (np.zeros(3, ml_dtypes.float8_e5m2), {}, TypeError, "keys has dtype float8_e5m2"),
        (pd.Series([2**53 + 1, None], dtype="Int64"), {}, TypeError, "keys has missing values"),
        (pd.array([2**53 + 1, None], "Int64"), {}, TypeError, "keys has missing values"),
        (pd.DataFrame({"a": pd.array([1, None], "Int64")}), {}, TypeError, "'a'. has missing"),
        (pd.Series(pd.Categorical([1, 2], [2, 1], ordered=True)), {}, TypeError, "is categorical"),
        (pd.Series(pd.date_range("2013", periods=2, tz="UTC")), {}, TypeError, "has a time zone"),
        (KEYS, {"backend": "opencl"}, ValueError, "backend is 'opencl'"),
    ],
)
def test_bad_sorts(keys, options, error, message, backend_name):
    with pytest.raises(error, match=message):
        wb.sort(keys, **{"backend": backend_name} | options)
    assert KEYS.tolist() == [6, 5, 4, 3, 2, 1]


def test_tiles_that_are_too_large():
    with pytest.raises(wb.PolicyError, match="bytes of shared memory"):
        wb.sort(KEYS, policy=HUGE_TILE, out=KEYS, backend="emulator")
    assert KEYS.tolist() == [6, 5, 4, 3, 2, 1]
    with pytest.raises(wb.PolicyError, match="at most 46,340 keys"):
        wb.SortPolicy(strategy="BLOCK", block_threads=1024, items_per_thread=48)


def test_torch_knows_that_its_tensor_was_written(torch):
    weights, keys = torch.ones(3, requires_grad=True), torch.tensor([3.0, 1, 2])
    total = (weights * keys).sum()
    wb.sort(keys, out=keys, backend="numpy")
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        total.backward()
    with pytest.raises(ValueError, match="out requires a gradient"):
        wb.sort(keys, out=weights, backend="numpy")
    with torch.inference_mode():
        assert wb.sort(keys, out=torch.empty(3), backend="numpy").tolist() == [1, 2, 3]


@pytest.mark.parametrize("dtype", ["complex128", "bfloat16"])
def test_strided_torch_values(torch, dtype):
    values = torch.arange(4).to(getattr(torch, dtype))[::2]
    assert wb.sort_pairs(torch.tensor([3, 1]), values, backend="numpy")[1].tolist() == [2, 0]


@pytest.mark.parametrize(
    ("values", "out", "error", "message"),
    [
        (np.arange(5), None, ValueError, r"values has shape \(5,\)"),
        ([None] * 6, None, TypeError, "values has dtype object"),
        (KEYS.copy(), KEYS, TypeError, "out must be a pair"),
        (KEYS.copy(), (KEYS, np.empty(6)), TypeError, r"out\[1\] has dtype float64"),
        (KEYS.copy(), (KEYS, KEYS), ValueError, r"out\[1\] overlaps out\[0\]"),
        (KEYS.copy(), (None, KEYS), ValueError, r"out\[1\] overlaps keys"),
    ],
)
def test_bad_pairs(values, out, error, message):
    with pytest.raises(error, match=message):
        wb.sort_pairs(KEYS, values, out=out, backend="emulator")
    assert KEYS.tolist() == [6, 5, 4, 3, 2, 1]


def test_bad_index_types():
    with pytest.raises(TypeError, match="dtype must be int32 or int64"):
        wb.argsort(KEYS, dtype=np.uint8, backend="numpy")
    with pytest.raises(ValueError, match="int32 cannot index 2,147,483,649 keys"):
        wb.argsort(np.broadcast_to(np.int8(0), 2**31 + 1), dtype=np.int32, backend="numpy")


def test_interleaved_out_does_not_count_as_overlapping():
    both = np.int32([3, 0, 1, 0, 2, 0])
    wb.sort(both[::2], out=both[1::2], backend="numpy")
    assert both.tolist() == [3, 1, 1, 2, 2, 3]


def run_script(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )


def test_importing_loads_neither_pandas_nor_widgets_nor_cuda():
    loaded = run_script("import sys, workbench.sort, workbench.scan; print(*sys.modules)").stdout
    assert not {"pandas", "ipywidgets", "pycuda", "cuda.bindings"} & set(loaded.split())


def test_with_no_gpu_one_warning_names_the_cause_unless_cuda_was_asked_for():
    done = run_script("""
import os, warnings
os.environ["CUDA_VISIBLE_DEVICES"] = ""
warnings.simplefilter("always")
from workbench.sort import sort
print(sort([2, 1]), sort([4, 3]))
os.environ["WORKBENCH_BACKEND"] = "cuda"
try:
    sort([2, 1])
except RuntimeError as error:
    print(error)
""")
    results, cause = done.stdout.splitlines()
    assert results == "[1 2] [3 4]"
    assert (
        done.stderr.count(
            f"<string>:6: RuntimeWarning: workbench is using NumPy, not a GPU. {cause}"
        )
        == 1
    )


def test_the_module_serves_wherever_the_function_would():
    assert inspect.signature(wb.sort) == inspect.signature(wb.sort.sort)
    assert pickle.loads(pickle.dumps(wb.sort)) is wb.sort
