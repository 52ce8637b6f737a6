"""What the lessons say is what the recorded rows show. Each check quotes its words."""

import nbformat
import pytest

import workbench as wb
from workbench.explorer import lessons
from workbench.explorer.recorded import example_kernel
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
    tiles = rows("block_load", load_algorithm=["DIRECT", "STRIPED"], load_modifier=wb.LoadModifier)
    direct = tiles.time_ms["DIRECT"] / tiles.time_ms["DIRECT", "DEFAULT"]
    claim("that halves its speed", direct[["CG", "CV", "VOLATILE"]].between(1.8, 2.2).all())
    claim("is as fast under any hint", spread(tiles.time_ms["STRIPED"]) < 0.02)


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
