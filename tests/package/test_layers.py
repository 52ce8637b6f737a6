"""The package's imports follow the table in docs/architecture.md."""

import ast
import graphlib
import re
from importlib import import_module
from pathlib import Path

import pytest

import workbench

CHECKOUT = Path(__file__).parents[2]
MODULES = {
    ".".join(path.relative_to(CHECKOUT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in CHECKOUT.glob("workbench/**/*.py")
}
TABLE = (CHECKOUT / "docs/architecture.md").read_text("utf-8").split("| `workbench/` |")[1]
LAYERS = [
    f"workbench.{name.replace('/', '.')}"
    for row in TABLE.split("\n\n")[0].splitlines()[2:]
    for name in re.findall(r"`([\w/]+?)(?:/|\.py)`", row.split("|")[1])
]
LAZY = {("workbench.policies", "workbench.cub.policies")}  # for `Policy.to_cpp(cub=True)`


def imports(module, walk=ast.walk):
    for node in walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def layer(module):
    """The place in the table of the innermost folder or file that holds it."""
    return LAYERS.index(
        max((each for each in LAYERS if f"{module}.".startswith(f"{each}.")), key=len)
    )


def test_each_layer_imports_only_from_those_above_it():
    ours = MODULES.keys() - {"workbench", "workbench.__main__"}  # These only pass names on.
    upward = {
        (module, used)
        for module in ours
        for used in imports(module)
        if used in ours and layer(used) > layer(module)
    }
    assert upward == LAZY


def test_no_import_is_circular():
    graph = {name: set(imports(name, ast.iter_child_nodes)) for name in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= MODULES.keys()


def test_only_the_explorers_widgets_import_a_widget_library():
    users = {name for name in MODULES if {"anywidget", "ipywidgets"} & set(imports(name))}
    assert {name.rpartition(".")[0] for name in users} == {"workbench.explorer.widgets"}


def test_no_framework_is_imported_unless_it_is_asked_for():
    for framework in "jax", "torch":
        users = {name for name in MODULES if framework in imports(name, ast.iter_child_nodes)}
        assert users == {f"workbench.{framework}"}
        assert not any(users & set(imports(name)) for name in MODULES)


@pytest.mark.parametrize("name", ["explore", "precompile", "sort", "sweep", "tune"])
def test_no_submodule_hides_a_public_function(name):
    for each in set(LAYERS) - {"workbench.jax", "workbench.torch"}:
        import_module(each)
    assert callable(getattr(workbench, name))
