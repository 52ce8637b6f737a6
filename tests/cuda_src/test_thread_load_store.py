import itertools
import re

import numpy as np
import pytest
from library_cases import UNTOUCHED, Blob, Case, Suite, ptx_of, random_bytes

from workbench import LoadModifier, StoreModifier
from workbench.runtime.nvcc import compile_offline

MODIFIERS = list(zip(LoadModifier, itertools.cycle(StoreModifier)))
WORDS, STRUCTS, ITERATORS = (
    [Case(template, load=load, store=store) for load, store in MODIFIERS]
    for template in ("CopyWords", "CopyStructs", "ThroughIterators")
)
SHARED = [Case("VolatileShared", item=item) for item in (Blob(3, 1), Blob(16, 16))]
SUITE = Suite("thread_cases.cuh", WORDS, STRUCTS, ITERATORS, SHARED)

LOADS = {
    LoadModifier.CA: "ld.global.ca",
    LoadModifier.CG: "ld.global.cg",
    LoadModifier.CS: "ld.global.cs",
    LoadModifier.CV: "ld.global.cv",
    LoadModifier.LDG: "ld.global.nc",
    LoadModifier.VOLATILE: "ld.volatile",
}
STORES = {
    StoreModifier.WB: "st.global.wb",
    StoreModifier.CG: "st.global.cg",
    StoreModifier.CS: "st.global.cs",
    StoreModifier.WT: "st.global.wt",
    StoreModifier.VOLATILE: "st.volatile",
}


@pytest.mark.parametrize("case", WORDS + STRUCTS, ids=str)
def test_any_type_is_copied_bit_for_bit(backend, rng, case):
    alignments = [1, 2, 4, 8, 16] + [32] * (case in STRUCTS)
    count = 96 * 20
    source = random_bytes(rng, count + 32)
    expected = np.full((len(alignments), count + 32), UNTOUCHED, np.uint8)
    for row, first in zip(expected, alignments, strict=True):
        row[first : first + count] = source[first : first + count]

    result = SUITE.run(backend, case, source, expected.shape, np.uint8, count=count)
    np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("case", ITERATORS, ids=str)
def test_iterators_and_conversions(backend, rng, case):
    words = rng.integers(0, 2**32, 32, dtype=np.uint32)
    result = SUITE.run(backend, case, words, (5, 32), np.uint32)
    np.testing.assert_array_equal(result, [words[::-1], words[::-1], words * 2, words % 256, words])


@pytest.mark.parametrize("case", SHARED, ids=str)
def test_volatile_suits_shared_memory(backend, rng, case):
    items = random_bytes(rng, 32, case.item.size)
    result = SUITE.run(backend, case, items, items.shape, np.uint8)
    np.testing.assert_array_equal(result, items[::-1])


def accesses(case):
    """The kernel's loads and stores of global or generic addresses, such as "ld.global.cg.u32"."""
    ptx = ptx_of(compile_offline(SUITE.program, "sm_75").ptx, SUITE.name(case))
    return set(re.findall(r"\b(?:ld|st)\.(?!param|local)[\w.]+", ptx))


@pytest.mark.parametrize("case", WORDS + STRUCTS, ids=str)
def test_the_ptx_has_the_modifier_on_every_word(case):
    found = accesses(case)
    for kind, instruction in (("ld", LOADS.get(case.load)), ("st", STORES.get(case.store))):
        emitted = {access for access in found if access.startswith(kind)}
        if instruction:
            words = ("u8", "u16", "u32", "u64", "v4.u32")
            assert emitted == {f"{instruction}.{word}" for word in words}
        else:
            assert emitted
            assert all(re.fullmatch(r"\w\w\.global(\.v\d)?\.[bfsu]\d+", each) for each in emitted)


def test_the_ptx_has_the_modifier_for_an_iterator_that_yields_references():
    case = next(case for case in ITERATORS if case.load is LoadModifier.CG)
    ptx = ptx_of(compile_offline(SUITE.program, "sm_75").ptx, SUITE.name(case))
    assert (ptx.count("ld.global.cg"), ptx.count("st.global.cg")) == (2, 4)


def test_every_modifier_has_an_instruction_to_look_for():
    assert {*LOADS, LoadModifier.DEFAULT} == set(LoadModifier)
    assert {*STORES, StoreModifier.DEFAULT} == {store for _, store in MODIFIERS}
