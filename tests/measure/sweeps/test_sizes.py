"""Every place that takes a size reads it in the same way."""

from contextlib import suppress

import pytest

from workbench.cli import main
from workbench.explorer.widgets.fields import NumberField
from workbench.measure.sweeps.sizes import parse_counts


class ReadError(Exception):
    """Ends a command once its sizes are read."""


@pytest.fixture(params=["sweep", "bench", "explorer"])
def read_sizes(request, monkeypatch, capsys):
    def found(sizes):
        raise ReadError(list(sizes))

    def read(text):
        if request.param == "explorer":
            field = NumberField("size", [1], 1, lambda: None)
            field.editor.value = text
            return field.values
        monkeypatch.setattr("workbench.cli.sweep.sweep", lambda *_, size, **__: found(size))
        monkeypatch.setattr("workbench.cli.bench.measure", lambda of: found(of.sizes))
        try:
            main([request.param, *["sort"] * (request.param == "sweep"), "--size", text])
        except ReadError as error:
            return error.args[0]
        raise ValueError(capsys.readouterr().err)

    return read


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("1,000,000", [10**6]),
        ("1,048,576", [2**20]),
        ("1,000,000,2,000,000", [10**6, 2 * 10**6]),
        ("1,048,576,2^21", [2**20, 2**21]),
        ("256, 512", [256, 512]),
        ("4096,128", [4096, 128]),
        ("2^20,512", [2**20, 512]),
        ("32,64,128", [32, 64, 128]),
        ("100,200,1000", [100, 200, 1000]),
        ("2^20, 2 ** 21 1<<22,1E6 1_000", [2**20, 2**21, 2**22, 10**6, 1000]),
        ("1,2^3..10; 1,023 .. 1,024", [1, 8, 9, 10, 1023, 1024]),
        ("+007", [7]),
    ],
)
def test_sizes_as_people_type_them(read_sizes, text, sizes):
    assert read_sizes(text) == sizes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((text, "size takes whole numbers") for text in ["", "1.5", "many", "9^9^9", "2^999"]),
        *((text, f"not '{text}'") for text in ["8..", "1..2..3"]),
        ("16,777,216", "write 16777216, or '16, 777, 216'"),
        ("16,777,216,33,554,432", "write 16777216,33554432, or"),
        ("256,512", "may be one or several"),
        ("2^20 128,256,512", "may be one or several"),
        ("4,24..8", "24..8 is an empty range"),
        ("1..1e30", "at most 100,000"),
    ],
)
def test_a_doubt_is_named(read_sizes, text, message):
    with pytest.raises(ValueError, match=message):
        read_sizes(text)


@pytest.mark.parametrize(
    ("text", "counts"),
    [("128,256", [128, 256]), (" 512; 1,024 512 ", [512, 1024]), ("-3,-1..1", [-3, -1, 0, 1])],
)
def test_commas_part_the_values_of_other_axes(text, counts):
    assert parse_counts("offset", text) == counts


def test_a_size_with_thousands_marked_is_never_misread(rng):
    read = 0
    for size in map(int, 2 ** rng.uniform(0, 32, 2000)):
        assert parse_counts("size", f"{size:_}") == [size]
        with suppress(ValueError):
            assert parse_counts("size", f"{size:,}") == [size]
            read += 1
    assert read > 600
