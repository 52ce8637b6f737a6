import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient

from workbench.paths import NOTEBOOKS

# What the package says in place of a table or a picture.
APOLOGIES = ("not recorded", "nothing to chart", "no trace", 'wb-problem"')

pytestmark = pytest.mark.xdist_group("notebooks")


@pytest.fixture(scope="module")
def kernel():
    """One for all the notebooks, since its imports take longer than most of them do."""
    manager = AsyncKernelManager()
    run_sync(manager.start_kernel)(cwd=str(NOTEBOOKS))
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_has_everything_to_show(path, kernel):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
    client = NotebookClient(notebook, km=kernel)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()

    widgets = notebook.metadata.get("widgets", {}).get("application/vnd.jupyter.widget-state+json")
    shown = [each["state"].get("html", "") for each in (widgets or {"state": {}})["state"].values()]
    for cell in notebook.cells:
        shown += [output.get("data", {}).get("text/html", "") for output in cell.get("outputs", ())]
    page = "".join(shown)
    assert "<svg" in page
    assert "Recorded on" in page or "Measured on" in page
    assert [apology for apology in APOLOGIES if apology in page] == []
