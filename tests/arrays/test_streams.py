"""No buffer is reused, freed or read before our work on it is done, whatever stream that is on."""

from types import SimpleNamespace

import numpy as np
import pytest
from foreign_arrays import interface_array
from numpy.testing import assert_array_equal

import workbench as wb

pytestmark = pytest.mark.gpu

COUNT = 100_000  # too many for one block, so the sort needs scratch
BUSY_CYCLES = 600_000_000
SPIN = """extern "C" __global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {}
}"""


class Torch:
    def __init__(self):
        self.torch = torch = pytest.importorskip("torch")
        self.stream, self.on = torch.cuda.Stream, torch.cuda.stream
        self.synchronize = torch.cuda.synchronize

    def array(self, host):
        return self.torch.tensor(host, device="cuda")

    def filled(self, nbytes):
        return self.torch.full((nbytes,), 0x7F, dtype=self.torch.uint8, device="cuda")

    def host(self, array):
        return array.cpu().numpy()

    def occupy(self, stream):
        with self.on(stream):
            self.torch.cuda._sleep(BUSY_CYCLES)

    def is_busy(self, stream):
        return not stream.query()


class CuPy:
    def __init__(self):
        self.cupy = cupy = pytest.importorskip("cupy")
        self.array, self.host = cupy.asarray, cupy.asnumpy
        self.synchronize = cupy.cuda.runtime.deviceSynchronize
        self._spin = cupy.RawKernel(SPIN, "spin")

    def stream(self):
        return self.cupy.cuda.Stream(non_blocking=True)

    def on(self, stream):
        return stream

    def filled(self, nbytes):
        return self.cupy.full(nbytes, 0x7F, np.uint8)

    def occupy(self, stream):
        with stream:
            self._spin((1,), (1,), (np.int64(BUSY_CYCLES),))

    def is_busy(self, stream):
        return not stream.done


@pytest.fixture(params=[Torch, CuPy])
def library(request):
    return request.param()


@pytest.fixture
def keys(rng):
    return rng.standard_normal(COUNT).astype(np.float32)


def while_busy(library, stream, work):
    """What `work` returns, if all of it was queued behind a long kernel on the stream.

    Loading a kernel or growing a pool may wait for the device, so there are rehearsals.
    """
    for _ in range(4):
        library.synchronize()
        library.occupy(stream)
        result = work()
        was_busy = library.is_busy(stream)
        library.synchronize()
        if was_busy:
            return result
        del result
    pytest.fail("the call waited for the device")


def take_free_memory(library):
    """New arrays of the sizes of a sort's input, output and scratch, which get their memory."""
    return [library.filled(4 * COUNT * times // 2) for times in (2, 2, 2, 2, 3, 4, 5, 6)]


def are_intact(library, arrays):
    return all((library.host(array) == 0x7F).all() for array in arrays)


def test_a_temporary_input_is_not_reused_before_the_sort_has_run(library, keys):
    array, stream = library.array(keys), library.stream()
    result, _ = while_busy(
        library, stream, lambda: (wb.sort(array * 2, stream=stream), take_free_memory(library))
    )
    assert_array_equal(library.host(result), np.sort(2 * keys))


@pytest.mark.parametrize("step", [1, 2])  # Every other key is first copied to the scratch.
def test_a_dropped_output_and_the_scratch_are_not_reused_either(library, keys, step):
    array, stream = library.array(np.repeat(keys, step))[::step], library.stream()

    def work():
        wb.sort(array, stream=stream)
        return take_free_memory(library)

    assert are_intact(library, while_busy(library, stream, work))


def test_the_result_can_be_read_on_the_current_stream(library, keys):
    array, stream = library.array(keys), library.stream()

    def work():
        out = array * 0
        return wb.sort(array, out=out, stream=stream) * 1

    assert_array_equal(library.host(while_busy(library, stream, work)), np.sort(keys))


def test_memory_that_the_current_stream_still_reads_is_not_written_early(library, keys):
    """The output and the scratch may be memory that was freed with work on it still queued."""
    array, current, stream = library.array(keys), library.stream(), library.stream()

    def work():
        with library.on(current):
            copies = [each * 1 for each in take_free_memory(library)]
            return copies, wb.sort(array * 2, stream=stream)

    copies, result = while_busy(library, current, work)
    assert are_intact(library, copies)
    assert_array_equal(library.host(result), np.sort(2 * keys))


@pytest.mark.parametrize("is_current", [False, True])
def test_tensors_made_on_a_third_stream_are_not_reused_there(keys, is_current):
    library = Torch()
    array, third, stream = library.array(keys), library.stream(), library.stream()

    def work():
        with library.on(third):
            temporary, out = array * 2, array * 0
        third.synchronize()
        with library.on(stream if is_current else None):
            result = wb.sort(temporary, stream=stream)
            wb.sort(array, out=out, stream=stream)
        del temporary, out
        with library.on(third):
            return result, take_free_memory(library)

    result, filled = while_busy(library, stream, work)
    assert_array_equal(library.host(result), np.sort(2 * keys))
    assert are_intact(library, filled)


def test_a_stream_with_the_protocol_is_the_one_that_runs(library, keys):
    array, stream = library.array(keys), library.stream()
    handle = stream.cuda_stream if isinstance(library, Torch) else stream.ptr
    given = SimpleNamespace(__cuda_stream__=lambda: (0, handle))

    def work():
        late = array * 0
        with library.on(stream):
            late += array
        return wb.sort(late, stream=given)

    assert_array_equal(library.host(while_busy(library, stream, work)), np.sort(keys))


@pytest.mark.parametrize("protocol", ["interface", "dlpack"])
@pytest.mark.parametrize("busy", ["producer", "ours"])
def test_a_protocols_producer_is_waited_for_and_then_sees_the_result(keys, protocol, busy):
    library = CuPy()
    streams = {"producer": library.stream(), "ours": library.stream()}
    with streams["producer"]:
        source, array = library.array(keys), library.array(keys)
        foreign = interface_array(array.data.ptr, COUNT, stream=streams["producer"].ptr)
        if protocol == "dlpack":
            names = "__dlpack__", "__dlpack_device__"
            foreign = SimpleNamespace(**{name: getattr(array, name) for name in names})
        for factor in 2, 3:  # The first time loads the kernels.
            library.synchronize()
            library.occupy(streams[busy])
            library.cupy.multiply(source, factor, out=array)
            wb.sort(foreign, out=foreign, stream=streams["ours"])
            assert_array_equal(array.get(), np.sort(factor * keys))


def test_jax_keys_that_are_still_being_computed(jax, keys):
    slowly_negated = jax.jit(lambda x: jax.lax.fori_loop(0, 20_001, lambda _, y: -y, x))
    result = wb.sort(slowly_negated(jax.numpy.asarray(keys)))
    assert_array_equal(np.asarray(result * 2), np.sort(-2 * keys))
