"""The commands, where the terminal and the file names are ASCII."""

from fault_support import output_of

import workbench as wb
from workbench.paths import DATA

ASCII = {"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0, "PYTHONIOENCODING": ""}


def printed_by(*lines):
    script = f"""
import contextlib, sys
from workbench.cli import main
assert sys.stdout.encoding == "ascii"
for line in {lines!a}:
    with contextlib.suppress(SystemExit):
        print("exit", main(line.split()))
"""
    return output_of(script, **ASCII)


def test_cells_that_the_locale_lacks_are_escaped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = wb.read_csv(DATA / "h100_block_store.csv").head(2)
    wb.to_csv(table, "old.csv")
    wb.to_csv(table.assign(gpu="Zürich", detail="5 µs"), "new.csv")
    printed = printed_by("show new.csv", "compare old.csv new.csv")
    assert printed.count("exit 0") == printed.count(r"Z\xfcrich") == 2, printed
    assert r"5 \xb5s" in printed


def test_the_other_commands_run():
    commands = ["lab", "doctor", "sweep", "tune", "show", "compare", "bench"]
    helps = [f"{command} --help" for command in commands]
    printed = printed_by(
        *helps, "doctor", "tune --list", "sweep thread_store --size 4096", "sweep ü"
    )
    assert printed.count("usage:") == len(commands)
    assert [line[5:] for line in printed.splitlines() if line.startswith("exit ")] == list("0002")
    assert " ok " in printed.split("exit 0")[2]
