"""Sets the memory model beside the GPU's own counters, which Nsight Compute (ncu) reads.

python -m workbench.explorer.counters [--to FOLDER]
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from workbench.algorithms import RankAlgorithm, StoreAlgorithm
from workbench.explorer.model.bundled_rows import example_kernel
from workbench.explorer.model.request import default_axes
from workbench.hardware import gpu_model
from workbench.measure import Configuration, configurations
from workbench.measure.counters.metrics import Metrics, blocks_of, counter_cells, launches_of
from workbench.paths import DATA
from workbench.runtime import BackendUnavailableError, open_cuda
from workbench.trace import TracingEmulator

TOLERANCE = 0.10  # for sectors per request
_TWO_TILES = 2 * 256 * 16
_HARDWARES_CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"


def checked() -> list[Configuration]:
    """The six stores at full size. Then other kernels, on the very two tiles that are modelled."""
    small = {"size": _TWO_TILES}
    counting = [RankAlgorithm.MATCH_EARLY_COUNTS_ANY, RankAlgorithm.ATOMIC]
    return [
        *configurations("block_store", store_algorithm=StoreAlgorithm),
        *configurations("block_store", items_per_thread=4, **small),
        *configurations("block_store", dtype=["uint8", "uint64"], **small),
        *configurations("block_load", load_algorithm=["DIRECT", "WARP_TRANSPOSE"], **small),
        *configurations("block_rank", rank_algorithm=RankAlgorithm, radix_bits=6, **small),
        *configurations("block_rank", rank_algorithm=counting, distribution="equal", **small),
        *configurations(example_kernel(), padding=[0, 1], **small),
    ]


def modelled(configuration: Configuration) -> dict[str, float]:
    emulator, primitive = TracingEmulator(), configuration.primitive
    primitive.run_small(emulator, configuration.policy(), configuration.workload)
    return emulator.columns(primitive.name)


def describe(configuration: Configuration) -> dict[str, object]:
    """Its policy is given by the main choice, and by whatever else is not the default."""
    primitive = configuration.primitive
    policy = " ".join(
        f"{name}={value}"
        for name, value in configuration.settings
        if value != getattr(primitive.default, name) or name in default_axes(primitive)
    )
    workload = {name: configuration.cells[name] for name in ("dtype", "size", "distribution")}
    return {"primitive": primitive.name, "policy": policy} | workload


def counted(launch: Metrics, configuration: Configuration) -> dict[str, object]:
    cells = counter_cells(launch, configuration)
    return {
        "counted_sectors_per_load": cells["measured_sectors_per_load"],
        "counted_sectors_per_store": cells["measured_sectors_per_store"],
        "counted_excess_passes": cells["measured_bank_conflicts"],
        "counted_bank_conflicts": launch[_HARDWARES_CONFLICTS] / blocks_of(launch, configuration),
    }


def agrees(table: pd.DataFrame) -> "pd.Series[bool]":
    """For each row, whether its sectors per request are within the tolerance, or both absent."""
    verdict = pd.Series(True, table.index)
    for name in ("sectors_per_load", "sectors_per_store"):
        model, count = table[f"modelled_{name}"], table[f"counted_{name}"]
        verdict &= ((model - count).abs() <= TOLERANCE * count) | (model.isna() & count.isna())
    return verdict


def compare() -> pd.DataFrame:
    gpu, grid = open_cuda(), checked()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: gpu.compile(each.build(gpu.model).program), grid))
        models = list(pool.map(modelled, grid))
    launches = launches_of(grid, gpu.ordinal, more=[_HARDWARES_CONFLICTS])
    table = pd.DataFrame(
        describe(each) | model | counted(launch, each)
        for each, model, (launch,) in zip(grid, models, launches, strict=True)
    )
    return table.assign(gpu=gpu.device.name(), date=f"{datetime.now(UTC):%F}")


def main() -> int:
    parser = argparse.ArgumentParser("python -m workbench.explorer.counters", description=__doc__)
    parser.add_argument("--to", type=Path, default=DATA, metavar="FOLDER", help="default: data/")
    folder = parser.parse_args().to
    try:
        table = compare()
    except BackendUnavailableError as error:
        parser.error(str(error))
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / f"{gpu_model(open_cuda().model.arch).name}_counters.csv", index=False)
    print(table.drop(columns=["gpu", "date"]).assign(agrees=agrees(table)).to_string())
    return 0 if agrees(table).all() else 1


if __name__ == "__main__":
    raise SystemExit(main())
