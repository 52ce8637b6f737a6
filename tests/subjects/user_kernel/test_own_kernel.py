import numpy as np
import pytest
from measure_helpers import unruly

import workbench as wb
from workbench.measure import Options, Runner, configurations
from workbench.subjects import Input, Workload

SCALE = """
#include <block/load.cuh>
#include <block/store.cuh>

extern "C" __global__ void scale(const T* input, T* output, int64_t size, float factor) {
  using Shape = wb::BlockShape<Policy::BLOCK_THREADS>;
  constexpr int ITEMS = Policy::ITEMS_PER_THREAD, TILE = Shape::THREADS * ITEMS;
  using Load = wb::BlockLoad<T, Shape, ITEMS>;
  using Store = wb::BlockStore<T, Shape, ITEMS, Policy::STORE_ALGORITHM>;
  __shared__ Load::TempStorage load;
  __shared__ Store::TempStorage store;
  const int64_t first = int64_t(blockIdx.x) * TILE;
  const int valid = min(size - first, int64_t(TILE));
  T items[ITEMS];
  Load(load).load(input + first, items, valid, 0);
  for (T& item : items) item = item * factor + Policy::OFFSET;
  Store(store).store(output + first, items, valid);
}
"""
# Negates in place, and adds the number of positive items to a counter.
NEGATE = """
extern "C" __global__ void negate(T* items, int* positives, int64_t size, const T* zero) {
  for (int64_t i = threadIdx.x; i < size; i += blockDim.x) {
    if (items[i] > *zero) atomicAdd(positives, 1);
    items[i] = -items[i];
  }
}
"""
WITH_PTX = """
extern "C" __global__ void lanes(const T*, T* output, int64_t) {
  asm("mov.u32 %0, %%laneid;" : "=r"(output[threadIdx.x]));
}
"""


@pytest.fixture(scope="module", params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def runner(request):
    with Runner(request.param) as runner:
        yield runner


def test_a_kernel_is_swept_over_our_enums_and_its_own_parameters(runner):
    kernel = wb.Kernel(
        SCALE,
        "scale",
        lambda items, policy: items * np.float32(0.3) + policy.offset,
        parameters={"store_algorithm": wb.StoreAlgorithm.DIRECT, "offset": 0},
        dtype=np.float32,
        arguments=[np.float32(0.3)],
        rtol=1e-6,
    )
    grid = configurations(kernel, store_algorithm=["transpose", "striped"], offset=7, size=10_001)
    right, misarranged = runner.rows(grid, Options(cub=True))
    assert (right["primitive"], right["status"]) == ("kernel:scale", "ok")
    assert right["shared_bytes"] >= 4 * 256 * 16
    assert right["modelled_barriers"] == 1
    assert right["kernel_parameters"] == "block_threads items_per_thread store_algorithm offset"
    assert "no counterpart" in right["cub_detail"]
    assert misarranged["status"] == "wrong_answer"


def test_a_reference_that_raises_is_a_row(runner):
    (row,) = runner.rows(configurations(unruly(reference=lambda items: 1 / 0), size=100))
    assert (row["status"], row["detail"]) == ("error", "ZeroDivisionError: division by zero")


def test_a_kernel_that_only_nvcc_compiles_has_no_model(runner):
    parameters = {"block_threads": 32, "items_per_thread": 1}
    kernel = wb.Kernel(
        WITH_PTX, "lanes", lambda items: np.arange(32, dtype=np.uint32), parameters=parameters
    )
    (row,) = runner.rows(configurations(kernel, size=32))
    assert row["status"] == ("unverified" if runner.target.device is None else "ok")
    assert row["registers"] > 0
    assert row["modelled_barriers"] is None


def test_every_run_of_a_kernel_that_works_in_place_gets_its_input_again(backend):
    kernel = wb.Kernel(
        NEGATE,
        "negate",
        lambda items: (-items, np.int32((items > 0).sum())),
        arguments=[np.zeros(1, np.int32)],
        blocks=lambda size, policy: 1,
        in_place=True,
        zeroed=True,
    )
    with backend.queue() as queue:
        source = Input(queue, Workload.of_keys(np.arange(-5, 5000, dtype=np.int32)))
        trial = kernel.trial(queue, kernel.default, source)
        trial.run()
        trial.verify()
    assert trial.bytes_moved == 2 * 4 * 5005 + 4 + 4


def test_a_kernel_is_another_once_anything_that_its_reference_reads_has_changed():
    def identity(factor="2", body="factor * items"):
        names = {"np": np, "__name__": "script"}
        exec(f"factor = {factor}\ndef scale(items): return {body} if items else scale(1)", names)
        return unruly(reference=eval("lambda items: scale(items)", names)).identity()

    assert identity() == identity()
    assert identity() != identity(factor="3")
    assert identity() != identity(body="factor + items")
    assert identity("np.arange(5000) == 2500") != identity("np.arange(5000) == 2501")


@pytest.mark.parametrize(
    "setting",
    [
        "class own: factor = {}",
        "class Base: factor = {}\nclass own(Base): pass",
        "class Own: pass\nown = Own(); own.factor = {}; own.itself = own",
        "class Own: factor = property(lambda self: {})\nown = Own()",
        "own = dict(factor=[np.arange(5000) == 2500 + {}])",
    ],
)
def test_so_it_is_after_a_change_within_what_the_reference_reads(setting):
    def identity(factor):
        exec(setting.format(factor), names := {"np": np, "__name__": "script"})
        return unruly(reference=eval("lambda items: items * own.factor", names)).identity()

    assert identity(3) == identity(3) != identity(4)


def test_one_include_folder_needs_no_list(tmp_path):
    one, listed = (wb.Kernel("", "f", np.sort, include_dirs=x) for x in (str(tmp_path), [tmp_path]))
    assert one._source.include_dirs == listed._source.include_dirs == (tmp_path,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "f(); int g"}, "name must be"),
        ({"parameters": {"x = 1; int y": 1}}, "cannot name a parameter"),
        ({"parameters": {"tile_items": 1}}, "cannot name a parameter"),
        ({"parameters": {"unroll": "1; int y"}}, "one int, bool, enum member or C"),
        ({"parameters": {"unroll": [1, 2]}}, "one int, bool, enum member or C"),
        ({"parameters": {"status": 1}}, "name of a column or option"),
        ({"arguments": [[1.5]]}, "a list, which has no type"),
        ({"source": "my kernel.cu"}, "for a file, give Path"),
        ({"dtype": "U4"}, "no C\\+\\+ type"),
    ],
)
def test_a_bad_description_names_its_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        configurations(wb.Kernel(**{"source": "", "name": "f", "reference": np.sort} | options))
