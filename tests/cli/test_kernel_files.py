"""The commands take the user's own kernel from a Python file."""

import pytest

import workbench as wb
from workbench.cli import main

FILE = """
import numpy as np
import workbench as wb
from factors import FACTOR

scale = wb.Kernel(
    "__global__ void scale(T* y, float a) { y[threadIdx.x] = a * SIZE; }",
    "scale",
    lambda a, policy: np.full(policy.n, FACTOR * policy.a * policy.SIZE),
    parameters={"T": "float", "SIZE": 1},
    problem={"n": 8, "a": 1.0},
    arguments=lambda c: [wb.Out(c.n, c.T), FACTOR * c.a],
    grid=1,
    block=lambda c: c.n,
)
if __name__ == "__main__":
    raise SystemExit("This is a script's own part.")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (own := tmp_path / "my kernels").mkdir()
    (own / "scale.py").write_text(FILE)
    (own / "factors.py").write_text("FACTOR = 4")
    (own / "two.py").write_text(f"{FILE}\nagain = scale")
    (own / "broken.py").write_text("import workbench as wb\nwb.Kernel('', '!', print)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # so that the path is put back


def test_a_kernel_is_swept_shown_and_compared(capsys):
    axes = [
        "--vary",
        "T=int, unsigned short",
        "--set",
        "size=3",
        "--set",
        "a=0.5",
        "--set",
        "n=2^4",
    ]
    assert main(["sweep", "my kernels/scale.py:scale", *axes, "--no-model", "--csv", "a.csv"]) == 0
    table = wb.read_csv("a.csv")
    assert table[["T", "SIZE", "n", "a", "status"]].values.tolist() == [
        ["int", 3, 16, 0.5, "ok"],
        ["unsigned short", 3, 16, 0.5, "ok"],
    ]
    assert main(["compare", "a.csv", "a.csv"]) == 0
    capsys.readouterr()
    assert main(["show", "a.csv", "--cpp", "1", "--kernel", "my kernels/scale.py"]) == 0
    assert "#define T unsigned short\n#define SIZE 3" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent.py:scale"], "there is no file absent.py"),
        (["my kernels/scale.py:FACTOR"], "named 'FACTOR': choose my kernels/scale.py:scale"),
        (["my kernels/two.py"], "has several kernels: choose"),
        (["my kernels/factors.py"], "defines no wb.Kernel"),
        (["my kernels/broken.py"], "broken.py, line 2: ValueError: name must be"),
        (["scale.cu:scale"], "needs a wb.Kernel in a Python file"),
        (["my kernels/scale.py", "--dtype", "int8"], "no axis 'dtype': choose T, SIZE, n, a"),
        (["my kernels/scale.py", "--vary", "T"], "T needs its values, as in T=float"),
        (["my kernels/scale.py", "--vary", "a=much"], "a must be a finite number"),
    ],
)
def test_a_kernel_that_cannot_be_swept_is_refused_with_the_cause(words, message, capsys):
    assert main(["sweep", *words]) == 2
    assert message in capsys.readouterr().err
