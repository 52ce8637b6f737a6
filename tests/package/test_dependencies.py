"""What we ask pip for, and what we tell users to ask it for."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from workbench.cli import main
from workbench.extras import EXTRAS, install_command

CHECKOUT = Path(__file__).parents[2]
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
OPTIONAL = PROJECT["optional-dependencies"]
# Some of what a Colab runtime with Python 3.12 has.
COLAB = {
    "ipywidgets": "7.7.1",
    "notebook": "6.5.7",
    "numpy": "2.0.2",
    "pandas": "2.2.2",
    "traitlets": "5.7.1",
}
# The index's package of our name is another project's, and "install the x extra" leads there too.
MISLEADING = re.compile(
    r"""(pipx?|uv) (install|add)( +-\S+)* +\\?["']?workbench(?!(\[[\w,]+\])? @ |[-/])"""
    r"|workbench's\s+`\w+`\s+extra|[Ii]nstall the `\w+` extra"
)


def test_every_dependency_has_a_lower_bound():
    for text in sum(OPTIONAL.values(), PROJECT["dependencies"]):
        assert {each.operator for each in Requirement(text).specifier} & {">=", "=="}, text


def test_a_hosted_notebook_keeps_its_packages():
    wanted = {
        each.name: each for each in map(Requirement, PROJECT["dependencies"] + OPTIONAL["gpu"])
    }
    assert all(version in wanted[name].specifier for name, version in COLAB.items())
    assert wanted.keys().isdisjoint({"cuda-core", "jupyterlab"})  # Each would upgrade others.


def test_lab_says_how_to_get_jupyterlab(monkeypatch, capsys):
    monkeypatch.setattr("workbench.cli.lab.find_spec", lambda name: None)
    assert main(["lab"]) == 2
    assert "`pip install jupyterlab`" in capsys.readouterr().err


@pytest.mark.parametrize(
    "extra", sorted(OPTIONAL.keys() - {"test", "test-frameworks"} | EXTRAS.keys())
)
def test_a_messages_command_installs_what_its_extra_would(extra):
    assert shlex.split(install_command(extra).strip("`")) == ["pip", "install", *OPTIONAL[extra]]


def test_nothing_leads_to_the_other_project_of_our_name():
    assert MISLEADING.search("pip install -U 'workbench[gpu]'")
    patterns = "*.md", "docs/*.md", "data/*.md", "notebooks/*.ipynb", "workbench/**/*.py"
    paths = [path for pattern in patterns for path in CHECKOUT.glob(pattern)]
    assert [path for path in paths if MISLEADING.search(path.read_text("utf-8"))] == []
