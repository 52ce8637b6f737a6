"""A call reuses an earlier call's plan only where that is its own plan too."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import workbench as wb
from workbench.arrays import libraries, placement
from workbench.arrays.array import Library
from workbench.arrays.protocols import View
from workbench.operations import Item, call, saved
from workbench.operations.sort import Sort
from workbench.operations.topk import TopK
from workbench.runtime import open_backend
from workbench.runtime.emulator import EmulatorQueue

SHAPE = (12, 12)


class OnDevice:
    """Host memory that the emulator works on where it lies, as a GPU does on a device array."""

    def __init__(self, items):
        self.items = items


class OnDeviceLibrary(Library):
    def describe(self, name, source):
        items = source.items
        view = View(items.shape, items.dtype, items.strides, items.ctypes.data)
        return self.from_view(name, source, view, 0)

    def empty(self, name, like, layout):
        return self.describe(name, OnDevice(np.empty(layout.shape, layout.dtype)))


@pytest.fixture(autouse=True)
def _emulator_as_the_device(monkeypatch):
    known = __name__.partition(".")[0], OnDevice.__name__
    monkeypatch.setitem(libraries._BY_BASE_CLASS, known, OnDeviceLibrary())
    monkeypatch.setattr(placement, "open_cuda", lambda *_: open_backend("emulator"))


@pytest.fixture
def launched(monkeypatch):
    """The threads of each block of each launch."""
    threads, launch = [], EmulatorQueue.launch_packed

    def watch(queue, kernel, grid, block, arguments):
        threads.append(block[0])
        launch(queue, kernel, grid, block, arguments)

    monkeypatch.setattr(EmulatorQueue, "launch_packed", watch)
    return threads


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def placed(rng, items):
    """A copy, at one of several alignments and in one of several layouts."""
    memory = np.zeros(items.nbytes + 32, np.uint8)
    start = -memory.ctypes.data % 16 + pick(rng, 0, 0, 1, 4)
    view = memory[start : start + items.nbytes].view(items.dtype).reshape(items.shape)
    view = pick(rng, view, view, view.T, view[::-1])
    view[...] = items
    return view


def random_call(rng):
    """A function, its inputs, the types of its outputs and its options."""
    keys, values = rng.integers(-999, 999, (2, *SHAPE), np.int32)
    order = {"axis": pick(rng, 0, 1), "descending": pick(rng, False, True)}
    bits = {"bits": pick(rng, (0, 4), (2, 6), [2, 6])}
    scan = {"dtype": np.int32, "initial": pick(rng, None, 1, np.int32(2), np.array(3))}
    return pick(
        rng,
        (wb.sort, [keys], order),
        (wb.sort, [keys], order | bits),
        (wb.argsort, [keys], order | {"dtype": np.int32}),
        (wb.sort_pairs, [keys, values], order),
        (wb.sort_pairs, [keys, keys], order),
        (wb.exclusive_scan, [keys.ravel()], scan),
    )


def test_calls_that_differ_in_one_respect_each_get_their_own_result(rng):
    for _ in range(600):
        function, inputs, options = random_call(rng)
        expected = np.reshape(function(*inputs, backend="numpy", **options), (len(inputs), -1))
        given = [OnDevice(placed(rng, each)) for each in inputs]
        out = [pick(rng, None, each, OnDevice(placed(rng, 0 * each.items))) for each in given]
        if inputs[0] is inputs[-1] and not any(each in given for each in out):
            given[-1] = given[0]
        if len(inputs) > 1:
            results = function(*given, out=out, **options)
        else:
            results = [function(*given, out=out[0], **options)]
        assert_array_equal([each.items.ravel() for each in results], expected, str(options))
        for array, original in zip(given, inputs, strict=True):
            assert array in out or np.array_equal(array.items, original)


def test_only_a_misaligned_array_is_copied_first(launched):
    memory = np.zeros(64, np.int32).view(np.uint8)
    counts = []
    for start in 0, 1, 4, 2, 0:
        wb.sort(OnDevice(memory[start : start + 128].view(np.int32)))
        counts.append(len(launched))
    assert np.diff(counts, prepend=0).tolist() == [1, 2, 1, 2, 1]


def test_a_call_like_an_earlier_one_is_not_planned_again(monkeypatch):
    options = {"bits": (0, 4), "dtype": np.dtype("i4"), "descending": np.True_}
    keys, order = np.int32([1, 2]), np.zeros(2, np.int32)  # A plan is for one alignment.
    wb.argsort(OnDevice(keys), out=OnDevice(order), **options)
    keys[0] = 17
    monkeypatch.setattr(call, "_Plan", None)
    monkeypatch.setattr(call, "Workspace", None)
    assert wb.argsort(OnDevice(keys), out=OnDevice(order), **options).items.tolist() == [1, 0]


def test_options_that_are_equal_but_mean_something_else(backend_name):
    def first(initial):
        return wb.exclusive_scan(np.float32([1]), initial=initial, backend=backend_name).tobytes()

    for initial in 0, 0.0, -0.0, np.float32(-0.0), np.float32(0.0), np.nan, -np.nan:
        assert first(initial) == np.float32(initial).tobytes()
    keys = np.int32([[2, 1]])
    for good, bad in ({"axis": 1}, {"axis": True}), ({"bits": (0, 8)}, {"bits": (0, 8.0)}):
        wb.sort(keys, backend="numpy", **good)
        with pytest.raises(TypeError):
            wb.sort(keys, backend="numpy", **bad)


def test_an_option_that_was_changed_in_place_is_read_again():
    class Tensor(np.ndarray):
        """Like PyTorch's, it is hashed by identity and prints few digits."""

        __hash__ = object.__hash__

        def __str__(self):
            return f"tensor({float(self):.4f})"

    initial = np.array(1.0).view(Tensor)
    for value in 1.0, 1.00001:
        initial[...] = value
        assert wb.exclusive_scan([0.0], initial=initial, backend="numpy")[0] == value


def test_a_saved_policy_takes_over_a_planned_call_until_it_is_forgotten(launched):
    def threads():
        launched.clear()
        assert wb.sort(OnDevice(np.int32([2, 1, 3]))).items.tolist() == [1, 2, 3]
        return set(launched)

    key = saved.Key.of("emulator", Sort(inputs=(Item(np.dtype(np.int32)),), length=3))
    default = threads()
    saved.save(key, wb.SortPolicy(strategy="BLOCK", block_threads=96, items_per_thread=2), 1.5)
    try:
        assert threads() == {96} != default
    finally:
        saved.forget(key)
    assert threads() == default


def test_looking_for_the_saved_policy_of_ever_more_ks_takes_no_more_memory():
    def keys_alive_after(ks):
        for k in ks:
            saved.saved_policy("GPU", TopK(inputs=(Item(np.dtype(np.int32)),), length=10**6, k=k))
        return sum(type(each) is saved.Key for each in gc.get_objects())

    assert keys_alive_after(range(1, 2000)) >= keys_alive_after(range(2000, 4000)) > 0
