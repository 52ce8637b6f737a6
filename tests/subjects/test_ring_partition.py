"""BlockRingPartition and BlockSplitterSearch, through the primitive that checks them."""

import dataclasses

import numpy as np
import pytest

import workbench as wb
from workbench.runtime.emulator import Emulator
from workbench.subjects import Input, Workload, WrongAnswerError
from workbench.subjects.ring_partition import RingPartition

SMALL = wb.RingPartitionPolicy(block_threads=96, items_per_thread=5, radix_bits=4, line_items=8)
SIZE = 40_000


def shapes(rng, dtype):
    even = rng.integers(0, np.iinfo(dtype).max, SIZE, dtype, endpoint=True)
    yield even
    yield np.sort(even)  # Every ring overflows.
    yield np.where(rng.random(SIZE) < 0.3, even[0], even)
    yield even >> rng.integers(0, 30, SIZE, dtype)
    yield np.full(SIZE, np.iinfo(dtype).max, dtype)
    for run in 2, 3:  # Neighbours in one bin, which a warp's first row does not always show.
        yield np.where(np.arange(SIZE) % 160 < 32, even, even.repeat(run)[:SIZE] ^ even & 255)


def verify(backend, policy, keys, primitive=None):
    with backend.queue() as queue:
        source = Input(queue, Workload.of_keys(keys))
        (primitive or RingPartition()).trial(queue, policy, source).verify()


@pytest.mark.parametrize(
    ("dtype", "fields"),
    [
        ("u4", {}),
        ("u4", {"stable_ranks": True, "radix_bits": 8, "line_items": 1}),
        ("u8", {"stable_ranks": True, "by_splitters": True, "line_items": 64}),
        ("u4", {"stable_ranks": True, "by_splitters": True, "radix_bits": 1}),
        ("u8", {"by_splitters": True, "radix_bits": 9, "line_items": 2}),
    ],
    ids=str,
)
def test_every_key_reaches_its_bin_whatever_the_order_of_lanes(backend, rng, dtype, fields):
    scrambling = [Emulator(3, scramble_lanes=True)] if backend.name == "emulator" else []
    for keys in shapes(rng, np.dtype(dtype)):
        for each in backend, *scrambling:
            verify(each, dataclasses.replace(SMALL, **fields), keys)


@pytest.mark.parametrize(
    ("checked", "message"), [("stable_ranks", "items are wrong"), ("by_splitters", "wrong bin")]
)
def test_the_check_sees_a_kernel_that_does_less(rng, checked, message):
    class Plain(RingPartition):
        def build(self, policy, workload, gpu):
            return super().build(SMALL, workload, gpu)

    keys = rng.integers(0, 2**32, SIZE, np.uint32)
    with pytest.raises(WrongAnswerError, match=message):
        verify(Emulator(), dataclasses.replace(SMALL, **{checked: True}), keys, Plain())


@pytest.mark.parametrize(
    ("axes", "message"),
    [
        ({"line_items": 24}, "power of two"),
        ({"line_items": 128, "dtype": "uint64"}, "at most 512 bytes"),
        ({"radix_bits": 11}, "do not fit"),
        ({"block_threads": 100}, "whole warps"),
        ({"items_per_thread": 32}, "fewer than 32"),
        ({"block_threads": 1024, "items_per_thread": 30}, "16-bit"),
    ],
)
def test_what_cannot_work_is_an_invalid_row(axes, message):
    (row,) = wb.sweep("ring_partition", backend="emulator", **axes).itertuples()
    assert row.status == "invalid"
    assert message in row.detail


def test_cub_has_no_counterpart():
    with pytest.raises(wb.PolicyError, match="CUB has no counterpart"):
        SMALL.to_cpp(cub=True)
