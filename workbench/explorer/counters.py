"""Sets the memory model beside the GPU's own counters, which Nsight Compute (ncu) reads.

python -m workbench.explorer.counters [--to FOLDER]
"""

import argparse
import io
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd

from workbench.algorithms import RankAlgorithm, StoreAlgorithm
from workbench.explorer.model.bundled_rows import example_kernel
from workbench.explorer.model.request import default_axes
from workbench.hardware import gpu_model
from workbench.measure import Configuration, configurations
from workbench.paths import DATA
from workbench.runtime import BackendUnavailableError, open_cuda
from workbench.subjects import Input
from workbench.trace import TracingEmulator

TOLERANCE = 0.10  # for sectors per request
_TWO_TILES = 2 * 256 * 16
_METRICS = {
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": "load_sectors",
    "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum": "loads",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum": "store_sectors",
    "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum": "stores",
    "memory_l1_wavefronts_shared": "passes",
    "memory_l1_wavefronts_shared_ideal": "ideal_passes",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum": "conflicts",
}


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


def counted(report: str, grid: list[Configuration]) -> pd.DataFrame:
    """ncu's CSV report of one launch for each configuration, in the model's units."""
    lines = "\n".join(line for line in report.splitlines() if line.startswith('"'))
    cells = pd.read_csv(io.StringIO(lines), thousands=",")
    sums = cells.pivot(index="ID", columns="Metric Name", values="Metric Value")
    sums = sums.rename(columns=_METRICS).reset_index(drop=True)
    tiles = [
        each.workload.size // each.policy().tile_items * getattr(each.primitive, "timed_rounds", 1)
        for each in grid
    ]
    return pd.DataFrame(
        {
            "counted_sectors_per_load": sums["load_sectors"] / sums["loads"],
            "counted_sectors_per_store": sums["store_sectors"] / sums["stores"],
            "counted_excess_passes": (sums["passes"] - sums["ideal_passes"]) / tiles,
            "counted_bank_conflicts": sums["conflicts"] / tiles,
        }
    )


def agrees(table: pd.DataFrame) -> "pd.Series[bool]":
    """For each row, whether its sectors per request are within the tolerance, or both absent."""
    verdict = pd.Series(True, table.index)
    for name in ("sectors_per_load", "sectors_per_store"):
        model, count = table[f"modelled_{name}"], table[f"counted_{name}"]
        verdict &= ((model - count).abs() <= TOLERANCE * count) | (model.isna() & count.isna())
    return verdict


def launch_each() -> None:
    """What ncu runs."""
    for each in checked():
        with open_cuda().queue() as queue:
            each.primitive.trial(queue, each.policy(), Input(queue, each.workload)).run()
            queue.synchronize()


def compare(ncu: str) -> pd.DataFrame:
    gpu, grid = open_cuda(), checked()
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(lambda each: gpu.compile(each.build(gpu_model(gpu.model.arch)).program), grid)
        )
        models = list(pool.map(modelled, grid))
    kernels = "|".join({each.primitive.name for each in grid})
    command = [ncu, "--csv", "--clock-control=none", f"--metrics={','.join(_METRICS)}"]
    command += [f"--kernel-name=regex:^({kernels})$", sys.executable, "-c"]
    command += ["from workbench.explorer.counters import launch_each; launch_each()"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise BackendUnavailableError(f"ncu failed:\n{done.stdout}{done.stderr}")
    parts = [pd.DataFrame(map(describe, grid)), pd.DataFrame(models), counted(done.stdout, grid)]
    return pd.concat(parts, axis=1).assign(gpu=gpu.device.name(), date=f"{datetime.now(UTC):%F}")


def main() -> int:
    parser = argparse.ArgumentParser("python -m workbench.explorer.counters", description=__doc__)
    parser.add_argument("--to", type=Path, default=DATA, metavar="FOLDER", help="default: data/")
    folder = parser.parse_args().to
    if not (ncu := shutil.which("ncu")):
        parser.error("ncu is not on the PATH: it comes with the CUDA toolkit")
    try:
        table = compare(ncu)
    except BackendUnavailableError as error:
        parser.error(str(error))
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / f"{gpu_model(open_cuda().model.arch).name}_counters.csv", index=False)
    print(table.drop(columns=["gpu", "date"]).assign(agrees=agrees(table)).to_string())
    return 0 if agrees(table).all() else 1


if __name__ == "__main__":
    raise SystemExit(main())
