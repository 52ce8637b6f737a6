"""Drives `workbench lab` in a real browser."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
PATIENCE_MS = 120_000


@contextmanager
def serve(folder):
    """Gives the server's address and token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token = secrets.token_hex(16)
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
    environment = os.environ | {name: str(folder / f".{name}") for name in homes}
    command = [sys.executable, "-m", "workbench", "lab", "--dir", folder, "--port", str(port)]
    command += ["--no-browser", "--", "--LabApp.expose_app_in_browser=True"]
    with (folder / ".log").open("w") as log:
        server = subprocess.Popen(
            command, env=environment | {"JUPYTER_TOKEN": token}, stdout=log, stderr=log
        )
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not _is_listening(port):
            assert server.poll() is None, (folder / ".log").read_text()
            assert time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}", token
    finally:
        server.terminate()
        server.wait()


def _is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def browser_page(height=1600, scale=1):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(
            viewport={"width": 1280, "height": height}, device_scale_factor=scale
        )
        page.set_default_timeout(PATIENCE_MS)
        expect.set_options(timeout=PATIENCE_MS)
        yield page
        browser.close()


def run_notebook(page, server, name):
    address, token = server
    page.goto(f"{address}/lab/tree/{name}?token={token}&reset")
    wait_until_idle(page)
    command(page, "notebook:run-all-cells")


def wait_until_idle(page):
    page.wait_for_function(
        """() => window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status
                 === "idle" """
    )


def start_cell(page, index, source=None):
    """Runs a code cell of the notebook, with a new source if one is given."""
    page.evaluate(
        """([index, source]) => {
             const notebook = jupyterapp.shell.currentWidget.content;
             if (source) notebook.widgets[index].model.sharedModel.setSource(source);
             notebook.deselectAll();
             notebook.activeCellIndex = index;
             window.running = jupyterapp.commands.execute("notebook:run-cell");
           }""",
        [index, source],
    )


def output_of_cell(page, index):
    """Its outputs as JSON, once the cell that was started has ended."""
    return page.evaluate(
        """async index => {
             await window.running;
             const cell = jupyterapp.shell.currentWidget.content.widgets[index];
             return JSON.stringify(cell.model.outputs.toJSON());
           }""",
        index,
    )


def run_cell(page, index, source=None):
    start_cell(page, index, source)
    return output_of_cell(page, index)


def kernel(page, method):
    page.evaluate(f"jupyterapp.shell.currentWidget.sessionContext.session.kernel.{method}()")


def command(page, name, **arguments):
    page.evaluate(
        "([name, args]) => void jupyterapp.commands.execute(name, args)", [name, arguments]
    )


def field(page, name):
    return page.locator(f".wb-field-{name}")


def wait_until_finished(page, rows):
    noun = "row" if rows == 1 else "rows"
    expect(page.locator(".wb-status")).to_have_text(f"Finished: {rows} of {rows} {noun}")
