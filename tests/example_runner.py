"""Runs the fenced Python and shell examples of a page, as far as the machine allows."""

import ast
import re
import shlex
import sys
import tomllib
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from workbench import cli
from workbench.measure.sweeps import grid
from workbench.tuning import search

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```(python|sh|bash)\n(.*?)^```", re.DOTALL | re.MULTILINE)
NEEDS_A_GPU = re.compile(
    r"\b(?:tune|tuned|profile)\(|tune (?!--list|--clear)|\b(pycuda|cupy|torch|jax)\b"
)
ONLY_PARSED = re.compile(r"^workbench (lab|bench|precompile)\b|--executor")
MOST_ROWS, MOST_TUNING_SECONDS = 2, 8


def shorten(monkeypatch):
    """Whole grids are checked, but only their first rows run."""
    import_module("workbench.explorer.widgets.app")
    import_module("workbench.cli.tune")
    configurations, whole_search = grid.configurations, search.search

    def first_rows(*arguments, **axes):
        return configurations(*arguments, **axes)[:MOST_ROWS]

    def short_search(keys, seconds, **options):
        return whole_search(keys, min(seconds, MOST_TUNING_SECONDS), **options)

    for module in [each for name, each in sys.modules.items() if name.startswith("workbench.")]:
        for whole, short in (configurations, first_rows), (whole_search, short_search):
            if vars(module).get(whole.__name__) is whole:
                monkeypatch.setattr(module, whole.__name__, short)


def run_examples(examples, names, has_gpu):
    for language, text in examples:
        if language == "python":
            run_python(text, names, has_gpu)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                run_command(line.removeprefix(".venv/bin/"), has_gpu)


def run_python(text, names, has_gpu):
    for statement in ast.parse(text).body:
        source = ast.unparse(statement)
        reads_new_times = "time_ms" in source and re.search(r"\b(sweep|explore)\(", text)
        if not has_gpu and (NEEDS_A_GPU.search(source) or reads_new_times):
            return
        for library in NEEDS_A_GPU.findall(source):
            if library and not find_spec(library):
                return
        exec(compile(source, f"<{source}>", "exec"), names)
    assert "ok" in set(names["table"]["status"]), names["table"]["detail"]


def run_command(line, has_gpu):
    match shlex.split(line, comments=True):
        case ["workbench", command, *rest]:
            with pytest.MonkeyPatch.context() as patch:
                if ONLY_PARSED.search(line) or (NEEDS_A_GPU.search(line) and not has_gpu):
                    patch.setattr(f"workbench.cli.{command}.run", lambda args: 0)
                assert cli.main([command, *rest]) == 0, line
        case ["make", target, *_]:
            assert target in re.search(r"\.PHONY:(.*)", (ROOT / "Makefile").read_text())[1].split()
        case ["pip", "install", *_]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
            for extras in re.findall(r"\[([\w,]+)\]", line):
                assert set(extras.split(",")) <= set(project["optional-dependencies"]), line
        case ["python", "-m", module, *_]:
            assert find_spec(module), line
