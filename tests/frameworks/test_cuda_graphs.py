"""Every operation but `unique` can be captured in a CUDA graph, and replayed on other keys."""

from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import workbench as wb
from workbench.operations import OPERATIONS
from workbench.runtime import open_cuda

# Of integer keys, and offsets that suit them if they are one row.
CALLS = {
    "sort": lambda keys, _: [wb.sort(keys)],
    "sort_with_indices": lambda keys, _: wb.sort(keys, 0, return_indices=True),
    "argsort": lambda keys, _: [wb.argsort(keys, descending=True)],
    "sort_pairs": lambda keys, _: wb.sort_pairs(keys, keys),
    "topk": lambda keys, _: wb.topk(keys, 20),
    "lexsort": lambda keys, _: [wb.lexsort([keys.reshape(-1), keys.reshape(-1) % 3])],
    "inclusive_scan": lambda keys, _: [wb.inclusive_scan(keys, axis=-1)],
    "exclusive_scan": lambda keys, _: [wb.exclusive_scan(keys)],
    "argsort of segments": lambda keys, offsets: [wb.argsort(keys.reshape(-1), offsets=offsets)],
    "scan of segments": lambda keys, offsets: [
        wb.inclusive_scan(keys.reshape(-1), offsets=offsets)
    ],
}
SHAPES = (1000,), (500, 300), (300_000,), (10_000_000,)  # one for each strategy of the sort
LOOP = 30  # calls, well over those that make their launches a graph


def test_no_operation_is_left_out():
    assert {kind.name for kind in OPERATIONS} - CALLS.keys() == {"unique"}


@pytest.mark.gpu
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_a_pytorch_graph_replays_on_other_keys(torch, rng, name, shape, monkeypatch):
    monkeypatch.setenv("WORKBENCH_BACKEND", "numpy")  # for the host's arrays alone
    uniform = rng.integers(-(2**31), 2**31, shape, np.int32)
    offsets = np.sort(rng.integers(0, uniform.size + 1, 40))
    arrays = torch.zeros(shape, dtype=torch.int32, device="cuda"), torch.tensor(offsets).cuda()
    CALLS[name](*arrays)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = CALLS[name](*arrays)
    for keys in uniform, uniform % 5, np.sort(uniform):  # The device picks a path for each.
        arrays[0].copy_(torch.from_numpy(keys))
        graph.replay()
        for got, expected in zip(results, CALLS[name](keys, offsets), strict=True):
            assert_array_equal(got.cpu().numpy(), expected)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", SHAPES[1:], ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_a_call_in_a_loop_follows_its_keys_and_can_still_be_captured(torch, name, shape):
    """By then its launches are a graph of our own."""
    keys = torch.zeros(shape, dtype=torch.int32, device="cuda")
    offsets = torch.tensor([0, 7, keys.numel() // 3, keys.numel()], device="cuda")
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(LOOP):
            CALLS[name](keys, offsets)
        with torch.cuda.graph(graph, stream=stream):
            captured = CALLS[name](keys, offsets)
        for most in 2**31 - 1, 5:
            keys.random_(most)
            graph.replay()
            assert all(map(torch.equal, CALLS[name](keys, offsets), captured))
    torch.cuda.synchronize()


@pytest.mark.gpu
def test_the_driver_takes_the_graph_of_a_repeated_call(torch, monkeypatch):
    from workbench.runtime.launches import Launch

    keys = torch.randn(300_000, device="cuda")
    order = torch.empty_like(keys, dtype=torch.int64)
    for _ in range(LOOP):
        wb.argsort(keys, out=order)
    monkeypatch.delattr(Launch, "__call__")
    wb.argsort(keys.normal_(), out=order)
    assert torch.equal(order, keys.argsort(stable=True))


@pytest.mark.gpu
def test_loops_in_another_thread_do_not_spoil_a_capture(torch, monkeypatch):
    """They build and destroy graphs of our own meanwhile."""
    from workbench.runtime import launches

    monkeypatch.setattr(launches, "MOST_GRAPHS", 1)
    monkeypatch.setattr(open_cuda(), "_graphs", launches.Graphs())
    rows, stream = torch.ones(3, 50_176, dtype=torch.int64, device="cuda"), torch.cuda.Stream()
    count = torch.zeros(1, device="cuda").add_(0)  # Its kernel loads before the capture.

    def loops(repeats):
        with torch.cuda.stream(stream):
            for row in rows:
                for _ in range(repeats):
                    wb.inclusive_scan(row, op="max", out=row)

    graph = torch.cuda.CUDAGraph()
    with ThreadPoolExecutor(1) as thread, torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        thread.submit(loops, 1).result()
        graph.capture_begin()
        count += 1
        thread.submit(loops, LOOP).result()
        graph.capture_end()
    graph.replay()
    assert count.item() == 1
    assert open_cuda()._graphs._dropped


@pytest.mark.gpu
def test_a_graph_has_the_drop_in_functions_too(torch):
    ours, x = import_module("workbench.torch"), torch.zeros(8, 50_000, device="cuda").long()
    ours.cumsum(ours.sort(x).values, -1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        sums = ours.cumsum(ours.sort(x).values, -1)
    x.random_(1000)
    graph.replay()
    assert torch.equal(sums, x.sort().values.cumsum(-1))


@pytest.mark.gpu
@pytest.mark.whole_gpu
@pytest.mark.parametrize("library", ["torch", "pycuda"])
def test_an_argsort_with_gigabytes_of_scratch(torch, library):
    """A PyCUDA array's scratch is from our own pool, and its stream has to be named."""
    from pycuda.gpuarray import GPUArray

    count = 2**28 + 2**24
    if open_cuda().device.total_memory() < 100 * count:
        pytest.skip("this GPU is too small")
    keys = torch.zeros(count, dtype=torch.int64, device="cuda")
    order, stream, graph = torch.empty_like(keys), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with open_cuda().activated():
        source, out = (
            GPUArray(count, np.int64, gpudata=each.data_ptr()) if library == "pycuda" else each
            for each in (keys, order)
        )
        wb.argsort(source, out=out)
        with torch.cuda.graph(graph, stream=stream):
            wb.argsort(source, out=out, stream=stream if library == "pycuda" else None)
    keys.random_()
    graph.replay()
    assert torch.equal(order, keys.argsort(stable=True))
    del graph, keys, order, source, out
    torch.cuda.empty_cache()
    wb.release_memory()
