import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from workbench.runtime import DeviceError, Program
from workbench.trace import COLUMNS, TracingEmulator, steps, tracer
from workbench.trace.instructions import Operation
from workbench.trace.source_lines import SourceLine, source_line

PATTERNS = Program("#include <patterns.cuh>\n", (Path(__file__).parent,))


def run(name, *numbers, values=None, blocks=1, block=32):
    values = np.arange(4096, dtype=np.int32) if values is None else np.asarray(values, np.int32)
    emulator = TracingEmulator()
    kernel = emulator.kernel(PATTERNS, name)
    with emulator.queue() as queue:
        output = queue.allocate(4096)
        queue.launch(kernel, blocks, block, queue.to_device(values), output, *numbers)
        return emulator.trace(name), queue.to_host(output, 1024, np.int32)


@pytest.mark.parametrize(
    ("stride", "shift", "sectors"), [(0, 0, 1), (1, 0, 4), (1, 1, 5), (2, 0, 8), (16, 0, 32)]
)
def test_sectors_follow_stride_and_alignment(stride, shift, sectors):
    trace, output = run("strided", stride, shift)
    assert (trace.summary.sectors_per_load, trace.summary.sectors_per_store) == (sectors, 4)
    assert output[:32].tolist() == [lane * stride + shift for lane in range(32)]


def test_a_partial_warp_touches_only_its_own_sectors():
    assert run("strided", 1, 0, block=40)[0].summary.sectors_per_load == (4 + 1) / 2


@pytest.mark.parametrize(("pitch", "conflicts"), [(32, 31 * 32), (33, 0)])
def test_padding_removes_the_conflicts_of_a_transpose(pitch, conflicts):
    trace, output = run("transpose", pitch, 0, blocks=3, block=(32, 32, 1))
    assert (trace.summary.bank_conflicts, trace.summary.barriers) == (conflicts, 1)
    assert (output.reshape(32, 32) == np.arange(1024).reshape(32, 32).T).all()


@pytest.mark.parametrize("width", [2, 4, 8, 16])
def test_conflicts_agree_with_a_plain_count(width, rng):
    for spread in (1, 8, 64, 2048):
        places = rng.integers(0, spread, 32)
        expected = 0
        for group in np.split(places, max(width // 4, 1)):
            words = {(place * width + byte) // 4 for place in group for byte in range(width)}
            expected += max(Counter(word % 32 for word in words).values()) - 1
        assert run(f"look_up_{width}", values=places)[0].summary.bank_conflicts == expected


def test_an_atomic_is_one_request_and_equal_addresses_queue():
    trace, output = run("count", values=[5] * 8 + list(range(8, 32)))
    assert [step.operation for step in steps(trace) if step.in_shared] == [
        Operation.STORE,
        Operation.ATOMIC,
    ]
    assert trace.summary.bank_conflicts == 7
    assert output[:9].tolist() == [*range(8), 0]


def test_neighbouring_shared_words_merge_into_a_vector():
    trace, _ = run("neighbours")
    assert trace.requests["bytes"].tolist() == [16]
    assert trace.summary.bank_conflicts == 0
    assert math.isnan(trace.summary.sectors_per_load)


def test_lanes_that_take_turns_make_separate_requests():
    assert run("take_turns")[0].requests["lanes"].tolist() == [0x55555555, 0xAAAAAAAA]


def test_a_struct_moves_word_by_word():
    trace, _ = run("structs")
    assert trace.requests["bytes"].tolist() == [4] * 6
    assert trace.summary.sectors_per_store == 12


def test_memcpy_is_seen():
    assert run("copies")[0].summary.sectors_per_load == 32


def test_steps_are_in_order_and_name_their_source():
    found = steps(run("transpose", 32, 0, blocks=2, block=(32, 32, 1))[0])
    assert [(step.phase, step.in_shared, step.operation.name) for step in found] == [
        (0, False, "LOAD"),
        (0, True, "STORE"),
        (1, True, "LOAD"),
        (1, False, "STORE"),
    ]
    assert [set(step.waste) for step in found] == [{1}, {1}, {32}, {1}]
    assert found[2].source.place.startswith("patterns.cuh:")
    assert found[2].source.text.endswith("tile[threadIdx.x * pitch + threadIdx.y];")


def test_a_header_of_an_installation_that_is_gone_is_read_from_this_one():
    line = source_line(Path("/gone/workbench/cuda_src/block/store.cuh"), 2, Path("unused.so"))
    assert line == SourceLine("block/store.cuh:2", "#pragma once")


def test_columns_need_a_kernel_that_ran():
    assert all(column.startswith("modelled_") for column in COLUMNS)
    with pytest.raises(ValueError, match="no kernel named 'absent'"):
        TracingEmulator().columns("absent")


def test_the_busiest_launch_stands_for_a_kernel():
    emulator = TracingEmulator()
    kernel = emulator.kernel(PATTERNS, "strided")
    with emulator.queue() as queue:
        for blocks, stride in [(1, 1), (2, 2), (1, 16)]:
            queue.launch(kernel, blocks, 32, queue.allocate(4096), queue.allocate(4096), stride, 0)
    assert emulator.columns("strided")["modelled_sectors_per_load"] == 8


def test_a_trace_past_the_limit_is_refused_and_the_next_works(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tracer, "MAX_REQUESTS", 10)
        with pytest.raises(DeviceError, match="too many memory requests"):
            run("strided", 1, 0, blocks=6)
    assert len(run("strided", 1, 0, blocks=6)[0].requests) == 12
