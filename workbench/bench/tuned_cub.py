"""The headline sorts beside CUB at its best: tuned for this GPU, this size and these very keys."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from workbench.cub.onesweep import OnesweepPolicy
from workbench.measure import Configuration, Options, configurations
from workbench.measure.sweeps.sweep import sweep_grid
from workbench.runtime import open_cuda
from workbench.tables import Row, Status
from workbench.tuning.search import Outcome, search
from workbench.tuning.space import Request

_WARP_SCANS = OnesweepPolicy(scan_algorithm="WARP_SCANS")
# Each search starts from the fastest policy known on an H100, with CUB 3.5.
HEADLINES = {
    ("uint32_keys", "uniform"): ("sort", _WARP_SCANS),
    ("uint64_keys", "uniform"): (
        "sort",
        OnesweepPolicy(items_per_thread=15, scan_algorithm="RAKING", rank_num_parts=2),
    ),
    ("float32_keys", "normal"): ("sort", _WARP_SCANS),
    ("uint32_pairs", "uniform"): ("sort_pairs", OnesweepPolicy(items_per_thread=23)),
    ("int64_argsort", "uniform"): (
        "argsort",
        OnesweepPolicy(
            block_threads=192,
            items_per_thread=30,
            rank_algorithm="MATCH_EARLY_COUNTS_ATOMIC_OR",
            scan_algorithm="WARP_SCANS",
        ),
    ),
}
_MOST_SECONDS = 3600


def tuned_rows(
    operations: Sequence[str], inputs: Sequence[str], size: int, tries: int
) -> list[Row]:
    """Ours is the default, untuned. CUB's cells are those of the best of that many policies."""
    ours, starts = [], []
    for (operation, distribution), (name, start) in HEADLINES.items():
        if operation in operations and distribution in inputs:
            axes = {"dtype": operation.split("_")[0], "size": size, "distribution": distribution}
            axes |= {"index_dtype": "int32"} if name == "argsort" else {}
            ours += configurations(name, strategy="AUTO", **axes)
            starts.append((Request.of(name, True, **axes), start))
    if not ours:
        return []
    with ThreadPoolExecutor() as pool:  # The searches would each wait for their first.
        compiled = [pool.submit(_compile, *each) for each in starts]
        rows = sweep_grid(ours, Options(cub="shipped", model=False), backend="cuda")
    for each in compiled:
        each.result()
    return [
        with_tuned_cub(row, search(request, _MOST_SECONDS, tries=tries, known=[start]))
        if row["status"] == row["cub_status"] == Status.OK
        else row
        for row, (request, start) in zip(rows, starts, strict=True)
    ]


def with_tuned_cub(row: Row, outcome: Outcome) -> Row:
    """The row has CUB as shipped, which stays if no policy is faster."""
    tuned, tried = outcome.row, f"{len(outcome.rows)} tried"
    if tuned["time_ms"] >= row["cub_time_ms"]:
        return row | {"cub_detail": f"as shipped, which none beat of {tried}"}
    fields = " ".join(f"{name}={value}" for name, value in vars(outcome.fastest).items())
    return row | {
        "cub_time_ms": tuned["time_ms"],
        "cub_noise": tuned["noise"],
        "speedup_over_cub": tuned["time_ms"] / row["time_ms"],
        "cub_detail": f"{fields}, the best of {tried}; as shipped, {row['cub_time_ms']:.4g} ms",
    }


def _compile(request: Request, policy: OnesweepPolicy) -> None:
    gpu = open_cuda()
    build = Configuration.of(request.subject, policy, request.workload).build(gpu.model)
    request.subject.compile(gpu, build)
