"""What the lessons say is what the recorded rows show. Each check quotes its words."""

import nbformat
import numpy as np
import pytest

import workbench as wb
from workbench.explorer import lessons
from workbench.explorer.model.bundled_rows import example_kernel
from workbench.explorer.render.real_keys import benchmark_rows, digit_entropy
from workbench.paths import NOTEBOOKS


@pytest.fixture
def claim(request):
    """Checks words of the lesson whose number is in the test's name."""
    (path,) = NOTEBOOKS.glob(f"{request.node.name.split('_')[1]}_*.ipynb")
    prose = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)

    def check(words, *conditions):
        assert words in prose
        assert all(conditions), words

    return check


def rows(primitive, **axes):
    """The recorded rows, indexed by the axes in their order."""
    table = lessons.run(primitive, backend="emulator", **axes).table
    assert set(table["origin"]) == {"recorded"}
    return table.set_index(list(axes)).sort_index()


def spread(times):
    return times.max() / times.min() - 1


def test_02_cache_modifiers(claim):
    loads = rows("thread_load", load_modifier=wb.LoadModifier).time_ms
    stores = rows("thread_store", store_modifier=wb.StoreModifier).time_ms
    claim("the same time, to within 2%", spread(loads) < 0.02)
    claim("the six hints are within 2% of each other", spread(stores) < 0.02)
    algorithms = ["DIRECT", "VECTORIZE", "STRIPED"]
    tiles = rows("block_load", load_algorithm=algorithms, load_modifier=wb.LoadModifier)
    direct = tiles.time_ms["DIRECT"] / tiles.time_ms["DIRECT", "DEFAULT"]
    claim("that halves its speed", direct[["CG", "CV", "VOLATILE"]].between(1.8, 2.2).all())
    claim("is as fast under any hint", spread(tiles.time_ms["STRIPED"]) < 0.02)
    vectors = tiles.time_ms["VECTORIZE"] / tiles.time_ms["STRIPED"]
    claim("costs it less than 4%", vectors.between(1, 1.04).all())


def test_03_store_algorithms(claim):
    grid = rows("block_store", items_per_thread=[4, 8, 16, 32], store_algorithm=wb.StoreAlgorithm)
    stores = grid.loc[16]
    transposes, direct = stores.filter(like="TRANSPOSE", axis=0), stores.loc["DIRECT"]
    claim("over 90% of a copy's speed", transposes.percent_of_copy.min() > 90)
    claim("`DIRECT` at about a tenth", direct.percent_of_copy == pytest.approx(10, abs=1.5))
    claim("each has a sector to itself", direct.modelled_sectors_per_store == 32)
    claim("fill 4 sectors", set(transposes.modelled_sectors_per_store) == {4})

    whole, sliced = stores.loc["WARP_TRANSPOSE"], stores.loc["WARP_TRANSPOSE_TIMESLICED"]
    claim("seven barriers", sliced.modelled_barriers - whole.modelled_barriers == 7)
    claim("a few percent of the speed", 1.01 < sliced.time_ms / whole.time_ms < 1.07)
    claim("an eighth of the shared memory", 8 * sliced.shared_bytes == whole.shared_bytes)
    claim("fills an H100's SM either way", sliced.occupancy == whole.occupancy == 1)

    times = grid.time_ms.unstack()
    behind = times.VECTORIZE / times.WARP_TRANSPOSE
    claim("also touches 32 sectors", stores.modelled_sectors_per_store["VECTORIZE"] == 32)
    claim("as fast as a transpose", behind[4] == pytest.approx(1, abs=0.02))
    claim("With longer runs it falls behind", behind.is_monotonic_increasing, behind[8] > 1.5)
    claim("the transposes hardly change", spread(times.filter(like="TRANSPOSE")).max() < 0.08)


def test_04_scans(claim):
    grid = rows("block_scan", items_per_thread=[1, 16], scan_algorithm=wb.ScanAlgorithm)
    one, many, barriers = grid.time_ms[1], grid.time_ms[16], grid.modelled_barriers[16]
    claim("level, to within 2%", spread(many) < 0.02)
    claim("one barrier fewer", barriers["RAKING"] - barriers["WARP_SCANS"] == 1)
    leads = one.drop("WARP_SCANS") / one["WARP_SCANS"]
    claim("leads by about a fifth", leads.between(1.15, 1.25).all())
    claim("over five times as fast as one", (one / many).min() > 5)
    times = rows("scan", carry_algorithm=wb.CarryAlgorithm, size=[2**24, 2**26]).time_ms
    longer = times["RUNNING_PREFIX"] / times["LOOK_BACK"]
    claim("takes about 40% longer", longer.between(1.35, 1.45).all())


def test_05_rank_algorithms(claim):
    grid = rows("block_rank", radix_bits=[4, 5, 6, 7, 8], rank_algorithm=wb.RankAlgorithm)
    times, widest = grid.time_ms.unstack(), grid.loc[8]
    behind = times.MEMOIZE / times.min(axis=1)
    claim("Up to 6 bits, `MEMOIZE` is the fastest on the H100, or nearly", behind[:3].max() < 1.02)
    claim("fallen behind every rank", set(widest.time_ms.nlargest(2).index) == {"BASIC", "MEMOIZE"})
    shared = widest.shared_bytes
    claim("take 128 KiB", shared["MEMOIZE"] == pytest.approx(128 * 1024, rel=0.01))
    claim("only one block fits", widest.blocks_per_sm["MEMOIZE"] == 1)
    claim("a sixteenth of that", shared["MATCH"] == pytest.approx(shared["MEMOIZE"] / 16, rel=0.01))
    claim("no saving of registers would help", widest.limiter["BASIC"] == "shared_memory")

    times = rows("block_rank", distribution=["uniform", "equal"], rank_algorithm=wb.RankAlgorithm)
    kept = times.time_ms["uniform"] / times.time_ms["equal"]
    in_turn = ["ATOMIC", "MATCH_EARLY_COUNTS_ATOMIC_OR"]
    claim("lose about two thirds of their speed", kept[in_turn].between(0.25, 0.4).all())
    claim("The others do not notice", kept.drop(in_turn).between(0.98, 1.02).all())


def test_06_downsweep_policy(claim):
    grid = rows(
        "downsweep", size=2**26, rank_algorithm=["MEMOIZE", "MATCH"], radix_bits=range(4, 9)
    )
    for _, digits in grid.groupby("rank_algorithm"):
        digits = digits.droplevel([0, 1])
        passes = -(-32 // digits.index)
        claim("lies between, at 6 or 7", digits.time_ms.idxmin() in (6, 7))
        claim("Each pass costs more", (digits.time_ms / passes).is_monotonic_increasing)
        sectors = digits.modelled_sectors_per_store
        claim("straddle more sectors", sectors[8] > sectors[6] > sectors[4])

    tiles = rows("downsweep", block_threads=[128, 256], items_per_thread=[4, 16])
    small, large = tiles.loc[128, 4], tiles.loc[256, 16]
    claim("over 1.5 times as fast as 512", small.time_ms > 1.5 * large.time_ms)
    claim("though fewer blocks fit", large.blocks_per_sm < small.blocks_per_sm)

    loads = rows("downsweep", load_algorithm=wb.LoadAlgorithm)
    claim("`DIRECT` loses over a tenth", loads.time_ms["DIRECT"] > 1.1 * loads.time_ms.min())
    claim("within 5% of each other", spread(loads.time_ms.drop("DIRECT")) < 0.05)
    claim("Two cannot work", (loads.status == "invalid").sum() == 2)
    modifiers = rows("downsweep", load_modifier=["DEFAULT", "CG", "LDG"])
    claim("by less than 1%", spread(modifiers.time_ms) < 0.01)

    scans = rows("downsweep", scan_algorithm=wb.ScanAlgorithm).select_dtypes("number")
    change = scans.drop("WARP_SCANS") - scans.loc["WARP_SCANS"]
    claim("lose a few percent", (change.time_ms / scans.time_ms.min()).between(0.02, 0.08).all())
    claim("more registers", change.registers.min() > 0, set(change.blocks_per_sm) == {-1})


def test_07_beating_cub(claim):
    ranks = rows("sort", rank_algorithm=["MATCH_EARLY_COUNTS_ANY", "ATOMIC"]).time_ms
    claim("over a tenth less time", ranks["ATOMIC"] < 0.9 * ranks["MATCH_EARLY_COUNTS_ANY"])

    bits = {name: np.array(digit_entropy(keys)) for name, keys in lessons.flights().items()}
    claim("top two bytes are constant", np.flatnonzero(bits["flight"]).tolist() == [0, 1])
    claim("lowest byte is constant", np.flatnonzero(bits["departure_delay"]).tolist() == [1, 2, 3])
    inputs = ["sorted", "flights", "uniform"]
    grid = rows("sort", dtype=["uint32", "float32"], distribution=inputs)
    times, barriers = grid.time_ms.unstack(), grid.modelled_barriers.unstack()
    passes = (4 * barriers.flights / barriers.uniform).round()  # Each pass has as many barriers.
    claim(
        "take two passes and the delays (float32) three", *passes[["uint32", "float32"]] == [2, 3]
    )
    claim("seven to a pass", *barriers.uniform - barriers.flights == 7 * (4 - passes))
    saved = 1 - times.flights / times.uniform
    claim("saves nearly half of the time", 0.43 < saved["uint32"] < 0.5)
    claim("and about an eighth", 0.1 < saved["float32"] < 0.15)
    claim("in under a third of the time", *times["sorted"] < times.uniform / 3)

    lines = rows("ring_partition", line_items=[1, 2, 4, 8, 16, 32, 64]).percent_of_copy
    claim("under a fifth of a copy's speed", lines[1] < 20)
    claim("From 8 keys, a whole sector, it runs at about four fifths", *lines[3:].between(75, 88))
    axes = {"distribution": ["uniform", "normal"], "by_splitters": [False, True]}
    times = rows("ring_partition", **axes).time_ms.unstack()
    claim("nearly twice as long", 1.8 < times[False]["normal"] / times[False]["uniform"] < 2.05)
    claim("cost a fifth more", 1.15 < times[True]["uniform"] / times[False]["uniform"] < 1.25)
    claim("on normal keys no more than that", spread(times[True]) < 0.02)

    times = rows("sort", strategy=["ONESWEEP", "HYBRID"], dtype=["uint32", "uint64"]).time_ms
    gain = times["ONESWEEP"] / times["HYBRID"]
    claim("over a third faster than four passes", 4 / 3 < gain["uint32"] < 1.48)
    claim("over twice as fast as eight", gain["uint64"] > 2)

    inputs = ["uniform", "normal", "flights", "words", "sawtooth", "sorted"]
    bench = benchmark_rows(inputs).pivot_table("speedup", "operation", "input")
    wide = bench.index.str.contains("64")
    claim("the 64-bit ones most", bench.uniform[wide].min() > bench.uniform[~wide].max() > 1)
    claim("Normal keys keep most of that", (bench.normal / bench.uniform).min() > 0.8)
    claim("Sorted keys need no pass", set(bench.idxmax(axis=1)) == {"sorted"})
    claim("The flights gain about as much, or more", (bench.flights > 0.95 * bench.uniform).all())
    claim("Words gain little", bench.words.max() < 1.6)
    claim("Only integer types", *bench.words.isna() == bench.index.str.contains("float"))
    claim("it gains least for 32-bit keys", set(bench[~wide].idxmin(axis=1)) == {"sawtooth"})


def test_08_your_own_kernel(claim):
    grid = rows(example_kernel(), padding=[0, 1], items_per_thread=[4, 8, 16, 32])
    plain, padded = grid.loc[0, 16], grid.loc[1]
    claim("as few as they can be", set(grid.filter(like="sectors").stack()) == {4})
    claim("about half a copy's speed", plain.percent_of_copy == pytest.approx(50, abs=6))
    claim("takes 32 passes", plain.modelled_bank_conflicts == 31 * 4096 / 32)
    claim("the column is read in one", set(padded.modelled_bank_conflicts) == {0})
    claim("more registers for more items", padded.registers.is_monotonic_increasing)
    claim("so fewer blocks fit", padded.blocks_per_sm.is_monotonic_decreasing)
    claim("about as fast as a copy", padded.percent_of_copy[[4, 8]].min() > 95)


def test_09_matmul(claim):
    naive, tiled, blocked = (lessons.example("matmul.py", k) for k in ("naive", "tiled", "blocked"))
    first = rows(naive, BLOCK_X=[1, 4, 16, 32])
    claim("worth more than ten times", first.time_ms[1] > 10 * first.time_ms[32])
    claim("each read of A takes 32 sectors", first.modelled_sectors_per_load[1] == (32 + 1) / 2)
    claim("share one item of A", first.modelled_sectors_per_load[32] == (1 + 4) / 2)
    claim("about a tenth of the peak", 8 < first.percent_of_roofline.max() < 13)
    second = rows(tiled, TILE=[8, 16, 32]).time_ms.min()
    claim("gains less than half again", 1 < first.time_ms.min() / second < 1.5)
    third = rows(blocked, TM=[2, 4, 8], TN=[2, 4, 8])
    claim("more than three times as fast", second > 3 * third.time_ms[8, 8])
    claim("has the lowest occupancy", third.time_ms.idxmin() == third.occupancy.idxmin() == (8, 8))
    fourth = rows(blocked, BM=[64, 128], BN=[64, 128], BK=[16, 32], TM=8, TN=[4, 8])
    best = fourth.loc[fourth.time_ms.idxmin()]
    claim("Of these 16", len(fourth) == 16)
    claim("a little over half of the peak", 50 < best.percent_of_roofline < 60)
    claim("the flat roof is the one that counts", {*first.roof, *fourth.roof} == {"compute"})
    claim("still has bank conflicts", best.modelled_bank_conflicts > 0)
