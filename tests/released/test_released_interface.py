"""The names, signatures and flags of 0.1.0. More may be added, but none may go."""

import ast
import inspect
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

from workbench.cli import main

HERE = Path(__file__).parent


@pytest.mark.parametrize(
    "line", (HERE / "names.txt").read_text().splitlines(), ids=lambda line: line.split("(")[0]
)
def test_a_name_takes_the_calls_that_it_took(line):
    name, bracket, rest = line.partition("(")
    found = resolve_name(name)
    module, path = name.split(":")
    assert path.split(".")[0] in resolve_name(module).__all__
    if not bracket:
        return
    old, new = ast.parse(f"def f({rest}: pass").body[0].args, inspect.signature(found)
    only, either, keywords = (
        [each.arg for each in kind] for kind in (old.posonlyargs, old.args, old.kwonlyargs)
    )
    defaults = dict(zip(reversed(only + either), reversed(old.defaults), strict=False))
    defaults |= {k: v for k, v in zip(keywords, old.kw_defaults, strict=True) if v}

    # A name that went by place or keyword may now be two parameters, as `tune`'s first is.
    for place, given in new.bind_partial(*only, *either).arguments.items():
        is_split = new.parameters[place].kind is inspect.Parameter.POSITIONAL_ONLY
        assert given == place or (is_split and (given in only or given in new.parameters))
    new.bind(*only, **dict.fromkeys(either + keywords + ["any_axis"] * bool(old.kwarg)))
    required = [each for each in either + keywords if each not in defaults]
    new.bind(*(each for each in only if each not in defaults), **dict.fromkeys(required))
    for each, default in defaults.items():
        now = new.parameters[each].default
        # None may come to stand for the old default, and a class is listed as "...".
        assert now is None or ast.unparse(default) in (repr(now), "..."), each


@pytest.mark.parametrize("line", (HERE / "flags.txt").read_text().splitlines())
def test_a_command_takes_the_flags_that_it_took(line, capsys):
    with pytest.raises(SystemExit) as ending:
        main([*line.split(), "--help"])
    printed = capsys.readouterr()
    assert ending.value.code == 0, printed.err
    assert set(re.findall(r"--[\w-]+", line)) <= set(re.findall(r"--[\w-]+", printed.out))
