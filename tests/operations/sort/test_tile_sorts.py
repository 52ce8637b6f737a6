"""A merge sort mends whatever the finish's quick sorts get wrong, so they are tested alone."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from workbench.runtime import Program
from workbench.runtime.emulator import Emulator

SOURCE = (Path(__file__).parent / "tile_sorts.cuh").read_text()
KINDS = {
    "even": lambda rng, n: rng.integers(0, 2**60, n),
    "narrow": lambda rng, n: 2**50 + rng.integers(0, 999, n),
    "repeated": lambda rng, n: rng.choice(rng.integers(0, 2**60, 20), n),
    "clustered": lambda rng, n: rng.integers(0, 20, n) * 2**15 + rng.integers(0, 99, n),
    "close pairs": lambda rng, n: rng.integers(0, n, n) * 2**45 + rng.integers(0, 9, n),
}


def try_sort(backend, words, stable):
    """The order, or None if the try failed."""
    program = Program.from_source(SOURCE, Word=np.dtype("u8"), STABLE=stable)
    with backend.queue() as queue:
        target = queue.to_device(np.full(words.size, -1, np.int32))
        arguments = queue.to_device(words), words.size, int(words.min()), int(words.max()), target
        queue.launch(backend.kernel(program, "try_sort"), 1, 128, *arguments)
        order = queue.to_host(target, words.size, np.int32)
    return None if order[0] < 0 else order


@pytest.mark.parametrize("stable", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_the_proxy_sort_needs_no_merge_sort(backend, kind, stable, rng):
    for count in 1, 15, 16, 481, 1919, 1920:
        words = KINDS[kind](rng, count)
        order = try_sort(backend, words, stable)
        assert order is not None
        assert_array_equal(words[order], np.sort(words))
        assert_array_equal(
            order if stable else np.sort(order), np.argsort(words * stable, stable=True)
        )


def test_it_says_when_it_has_failed(rng):
    long_ties = rng.integers(0, 9, 1900) * 2**50 + rng.integers(0, 999, 1900)
    assert try_sort(Emulator(), long_ties, True) is None
    two_clusters = rng.integers(0, 2, 1900) * 2**19 + rng.integers(0, 99, 1900)
    assert try_sort(Emulator(), two_clusters, True) is not None
    assert try_sort(Emulator(scramble_lanes=True), two_clusters, True) is None
