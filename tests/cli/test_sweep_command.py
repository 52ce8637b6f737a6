import pickle

import numpy as np
import pytest

import workbench as wb
from workbench.cli import main
from workbench.subjects.key_files import load_keys


def test_the_command_sweeps_and_saves(tmp_path, capsys):
    line = "sweep block_store --vary block_threads=99..100,256 --set store-algorithm=warp_transpose"
    path = tmp_path / "out.csv"
    assert main([*line.split(), "--size", "2^22", "--csv", str(path)]) == 0
    table = wb.read_csv(path)
    assert list(table.block_threads) == [99, 100, 256]
    assert list(table.status) == ["invalid", "invalid", "ok"]
    assert set(table["size"]) == {2**22}
    assert "row 1: store_algorithm WARP_TRANSPOSE needs whole warps" in capsys.readouterr().out


def test_an_enum_with_no_values_takes_all_its_members(capsys):
    assert main(["sweep", "block_scan", "--vary", "scan_algorithm", "--size", "1"]) == 0
    printed = capsys.readouterr().out
    assert all(each.name in printed for each in wb.ScanAlgorithm)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary block_threads", "needs its values"),
        ("--vary colour", "no axis 'colour'"),
        ("--vary block_threads=many", "whole numbers"),
        ("--vary items_per_thread=4,24..8", "24..8 is an empty range"),
        ("--size=", "whole numbers"),
        ("--size 16,777,216", "write 16777216, or '16, 777, 216'"),
        ("--size 1..1e30", "at most 100,000"),
        ("--vary size=5 --size 6", "given twice"),
        ("--dtype uint33", "uint33"),
        ("--csv no/such/folder/out.csv", "cannot write"),
        ("--keys missing.npy", "missing.npy"),
    ],
)
def test_a_bad_command_names_its_cause(capsys, options, message):
    assert main(["sweep", "sort", *options.split()]) == 2
    assert message in capsys.readouterr().err


def test_keys_come_from_npy_and_npz_files(tmp_path):
    np.save(tmp_path / "one.npy", [3, 1])
    np.savez(tmp_path / "one.npz", a=[3, 1])
    np.savez_compressed(tmp_path / "two.npz", a=[0], b=[3, 1])
    for name, column in [("one.npy", None), ("one.npz", None), ("two.npz", "b")]:
        assert list(load_keys(tmp_path / name, column)) == [3, 1]
    for column in (None, "c"):
        with pytest.raises(ValueError, match="holds a, b: choose one"):
            load_keys(tmp_path / "two.npz", column)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_pickles_are_never_loaded(tmp_path):
    objects = np.array([Touches(tmp_path / "unpickled")])
    np.save(tmp_path / "objects.npy", objects)
    np.savez(tmp_path / "objects.npz", a=objects)
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(objects))
    (tmp_path / "empty.npy").touch()
    (tmp_path / "cut.npz").write_bytes((tmp_path / "objects.npz").read_bytes()[:99])
    for path in list(tmp_path.iterdir()):
        with pytest.raises(ValueError, match="pickles are never loaded"):
            load_keys(path)
    assert not (tmp_path / "unpickled").exists()
