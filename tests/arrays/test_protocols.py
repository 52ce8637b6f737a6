"""Arrays that are known only by DLPack or the CUDA Array Interface, and streams by protocol."""

from types import SimpleNamespace

import foreign_arrays as dl
import ml_dtypes
import numpy as np
import pytest
from foreign_arrays import DLPackArray, OldDLPackArray, interface_array
from numpy.testing import assert_array_equal

import workbench as wb
from workbench.arrays import stream_handle
from workbench.runtime import open_cuda

COUNT = 3000


class Host:
    device_type = dl.CPU

    def put(self, array):
        self._memory = array.copy()
        return self._memory.ctypes.data

    def get(self):
        return self._memory

    def sort(self, array, **options):
        return wb.sort(array, backend="numpy", **options)


class Device:
    device_type = dl.CUDA

    def __init__(self, queue):
        self._queue = queue

    def put(self, array):
        self._memory = self._queue.to_device(array), array.shape, array.dtype
        return self._memory[0]

    def get(self):
        return self._queue.to_host(*self._memory)

    def sort(self, array, **options):
        result = wb.sort(array, **options)
        if "out" in options:
            return result
        return self._queue.to_host(int(result.gpudata), result.shape, result.dtype)


@pytest.fixture
def device():
    with open_cuda().activated(), open_cuda().queue() as queue:
        yield Device(queue)


@pytest.fixture(params=["host", pytest.param("device", marks=pytest.mark.gpu)])
def place(request):
    return Host() if request.param == "host" else request.getfixturevalue("device")


@pytest.fixture
def keys(rng):
    return rng.standard_normal(COUNT).astype(np.float32)


@pytest.mark.parametrize("kind", [DLPackArray, OldDLPackArray])
@pytest.mark.parametrize(("first", "step"), [(5, 1), (1, 2), (COUNT - 1, -1)])
def test_a_dlpack_view_starts_at_its_byte_offset(place, keys, kind, first, step):
    view = keys[first::step]
    array = kind(
        place.put(keys), view.size, step=step, byte_offset=4 * first, device_type=place.device_type
    )
    assert_array_equal(place.sort(array), np.sort(view))


def test_dlpack_of_bfloat16(place, keys):
    keys = keys.astype(ml_dtypes.bfloat16)
    fields = {"code": dl.BFLOAT, "bits": 16, "device_type": place.device_type}
    result = place.sort(DLPackArray(place.put(keys), COUNT, **fields))
    assert result.dtype == keys.dtype
    assert_array_equal(result.astype(np.float32), np.sort(keys.astype(np.float32)))


def test_a_read_only_dlpack_array_is_an_input_but_no_output(place, keys):
    array = DLPackArray(place.put(keys), COUNT, flags=1, device_type=place.device_type)
    assert_array_equal(place.sort(array), np.sort(keys))
    with pytest.raises((TypeError, ValueError), match=r"out (is read-only|must .* be written)"):
        place.sort(array, out=array)
    assert_array_equal(place.get(), keys)


def test_a_dlpack_view_is_sorted_in_place_and_nothing_before_it(place, keys):
    array = DLPackArray(place.put(keys), COUNT - 5, byte_offset=20, device_type=place.device_type)
    assert place.sort(array, out=array) is array
    assert_array_equal(place.get(), np.concatenate([keys[:5], np.sort(keys[5:])]))


@pytest.mark.parametrize(
    ("code", "name"),
    [
        (dl.OPENCL, "OpenCL"),
        (dl.METAL, "Metal"),
        (dl.ROCM, "ROCm"),
        (dl.ONEAPI, "oneAPI"),
        (99, 99),
    ],
)
def test_a_dlpack_device_that_is_not_cuda_is_named(keys, code, name):
    with pytest.raises(TypeError, match=f"keys is on a device of type {name},"):
        wb.sort(DLPackArray(keys.ctypes.data, COUNT, device_type=code))


@pytest.mark.parametrize("fields", [{"lanes": 4}, {"code": dl.INT, "bits": 4}, {"code": 3}])
def test_dlpack_items_that_numpy_lacks_are_refused(keys, fields):
    with pytest.raises(TypeError, match="keys has items of DLPack's type"):
        wb.sort(DLPackArray(keys.ctypes.data, 8, **fields))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "fields",
    [
        {"version": 2},
        {"version": 2, "strides": None, "mask": None},
        {"stream": None},
        {"stream": 1},
    ],
)
def test_the_cuda_array_interface(device, keys, fields):
    array = interface_array(device.put(keys), COUNT, **fields)
    assert_array_equal(device.sort(array), np.sort(keys))


@pytest.mark.gpu
def test_a_read_only_interface_is_an_input_but_no_output(device, keys):
    array = interface_array(device.put(keys), COUNT // 2, read_only=True, strides=(8,))
    assert_array_equal(device.sort(array), np.sort(keys[::2]))
    with pytest.raises(ValueError, match="out is read-only"):
        device.sort(array, out=array)


@pytest.mark.parametrize("protocol", [lambda: (0, 0x1234), (0, 0x1234)])
def test_a_stream_may_be_any_object_with_the_protocol(keys, protocol):
    stream = SimpleNamespace(__cuda_stream__=protocol, handle="not a number")
    assert stream_handle(stream) == 0x1234
    assert_array_equal(wb.sort(keys, stream=stream, backend="numpy"), np.sort(keys))
