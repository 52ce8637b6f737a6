"""The kernels in examples/ sweep as they are written, and a fault in any of them shows."""

import shlex
import shutil

import pytest

import workbench as wb
from workbench.cli import main
from workbench.paths import EXAMPLES
from workbench.subjects.user_kernel.files import load_kernel

# On a GPU the problems are small but for the first test's, so that the references take no time.
SWEEPS = {
    "matmul.py:naive": {"BLOCK_X": [1, 32], "n": 50},
    "matmul.py:tiled": {"TILE": [8, 32], "n": 64},
    "matmul.py:blocked": {"BM": [32, 128], "TM": 8, "n": 128},
    "convolution.py:": {"use_shared": bool, "read_only": True, "width": 77, "height": 33},
    "reduction.py:": {"T": ["int", "double"], "BLOCK_SIZE": 96, "blocks": 3, "n": 5001},
    "softmax.py:": {"THREADS": [64, 512], "rows": 3, "cols": 30_000},
    "histogram.py:": {"COPIES": [0, 4], "threads": 64, "n": 20_000, "values": 7},
    "compaction.py:": {"ITEMS": 3, "n": 9999, "kept": [0.01, 1]},
}
FAULTS = {
    "matmul.py:naive": ("B[k * n + col]", "B[col * n + k]"),
    "matmul.py:tiled": ("k < TILE; ++k", "k < TILE - 1; ++k"),
    "matmul.py:blocked": ("As[k + 3][row] = a.w", "As[k + 3][row] = a.z"),
    "convolution.py:": ("d_filter[i * FILTER_SIZE + j]", "d_filter[j * FILTER_SIZE + i]"),
    "reduction.py:": ("offset > 0", "offset > 1"),
    "softmax.py:": ("v.y * inverse", "v.x * inverse"),
    "histogram.py:": ("counts[word.w]", "counts[word.z]"),
    "compaction.py:": ("((1u << lane) - 1)", "((1u << lane) - 2)"),
}


def load(example, folder=EXAMPLES):
    file, name = example.split(":")
    return load_kernel(folder / file, name)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_the_command_at_the_top_of_an_example_sweeps_it(backend, path, tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    _, *words = shlex.split(path.read_text().splitlines()[0].strip('"'))
    options = ["--backend", backend.name, "--csv", str(tmp_path / "out.csv")]
    assert main([*words, *options, *["--no-model"] * (backend.name == "cuda")]) == 0
    table = wb.read_csv(tmp_path / "out.csv")
    assert len(table) > 1
    assert set(zip(table.status, table.detail, strict=True)) == {("ok", "")}
    assert (table.registers > 0).all()
    if backend.name == "emulator":
        assert (table.modelled_sectors_per_load > 0).all()
        return
    assert table.percent_of_copy.between(0, 130).all()
    if "roof" in table:
        assert table.percent_of_roofline.between(1, 110).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("example", SWEEPS)
def test_an_example_is_right_away_from_its_defaults(backend, example):
    table = wb.sweep(load(example), backend=backend.name, model=False, **SWEEPS[example])
    assert table.status.tolist() == ["ok", "ok"], table.detail.tolist()


@pytest.mark.parametrize("example", FAULTS)
def test_a_fault_in_an_example_is_a_wrong_answer(example, tmp_path):
    folder = shutil.copytree(EXAMPLES, tmp_path / "examples")
    source = (folder / example.partition(":")[0]).with_suffix(".cu")
    source.write_text(source.read_text().replace(*FAULTS[example]))
    table = wb.sweep(load(example, folder), backend="emulator", model=False)
    assert table.status.tolist() == ["wrong_answer"]
