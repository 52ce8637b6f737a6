"""What `make` sets up, and the package as it is installed from a wheel."""

import contextlib
import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest

from workbench.cli import main
from workbench.paths import NOTEBOOKS

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
@pytest.mark.parametrize(
    ("system", "tools", "extras"),
    [
        ("Linux", {}, ["nvcc"]),
        ("Linux", {"bin/nvidia-smi": 0}, ["nvcc"]),
        ("Linux", {"bin/nvcc": 0}, []),
        ("Linux", {"bin/nvcc": 0, "bin/nvidia-smi": 9}, []),
        ("Linux", {"bin/nvcc": 0, "bin/nvidia-smi": 0}, ["gpu"]),
        ("Linux", {"cuda/bin/nvcc": 0, "bin/nvidia-smi": 0}, ["gpu"]),
        ("Darwin", {}, []),
    ],
)
def test_make_installs_the_extras_that_suit_the_machine(tmp_path, system, tools, extras):
    scripts = {"bin/uname": f"echo {system}"} | {name: f"exit {n}" for name, n in tools.items()}
    for name, script in scripts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "pyproject.toml").touch()

    for target, own_extras in (("lab", []), ("test", ["test"])):
        plan = subprocess.check_output(
            [shutil.which("make"), "--dry-run", "--file", CHECKOUT / "Makefile", target],
            cwd=tmp_path,
            env={"PATH": str(tmp_path / "bin"), "CUDA_HOME": str(tmp_path / "cuda")},
            text=True,
        )
        assert "-m venv .venv" in plan
        assert re.findall(r"\.\[(\w+)\]", plan) == own_extras + extras


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder that holds the unpacked wheel."""
    builders = pytest.importorskip("hatchling.builders.wheel")
    folder = tmp_path_factory.mktemp("site")
    (wheel,) = builders.WheelBuilder(str(CHECKOUT)).build(
        directory=str(folder), versions=["standard"]
    )
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize(
    "pattern", ["cuda_src/**/*.*", "notebooks/*.ipynb", "examples/*.*", "data/*.*"]
)
def test_the_wheel_holds_the_headers_notebooks_and_data(site, pattern):
    ours, shipped = (
        {path.relative_to(root) for path in root.glob(pattern)}
        for root in (CHECKOUT, site / "workbench")
    )
    assert ours
    assert shipped == ours


def test_the_wheel_has_type_information_and_the_licence(site):
    assert (site / "workbench" / "py.typed").exists()
    (licence,) = site.glob("workbench-*.dist-info/licenses/LICENSE")
    assert licence.read_text().startswith("MIT License")


def test_the_installed_package_finds_its_own_headers(site, tmp_path):
    printed = subprocess.check_output(
        [sys.executable, "-c", "import workbench; print(workbench.include_dir())"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        text=True,
    )
    assert printed.strip() == str(site / "workbench" / "cuda_src")


def get(port, path):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def wait_until_it_listens(port):
    """Jupyter prints its address a moment before that."""
    for _ in range(300):
        with contextlib.suppress(ConnectionRefusedError):
            return get(port, "/api")
        time.sleep(0.1)


def test_lab_copies_what_is_missing_and_keeps_the_users_edits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "execve", lambda *arguments: sys.exit("JupyterLab starts"))
    (tmp_path / "01_tour.ipynb").write_text("my edits")
    with pytest.raises(SystemExit, match="JupyterLab starts"):
        main(["lab", "--dir", "."])
    shipped = {path.name: path.read_bytes() for path in NOTEBOOKS.glob("[!._]*.*")}
    copied = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert copied == shipped | {"01_tour.ipynb": b"my edits"}


def test_lab_from_a_wheel_serves_a_copy_on_loopback_behind_its_token(site, tmp_path):
    pytest.importorskip("jupyterlab")
    shipped = site / "workbench" / "notebooks" / "01_tour.ipynb"
    copy = tmp_path / "workbench-notebooks" / shipped.name
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "RUNTIME")}
    environment = os.environ | folders | {"PYTHONPATH": str(site)}
    lab = [sys.executable, "-m", "workbench", "lab", "--no-browser", "--port=0"]

    with subprocess.Popen(
        lab, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as server:
        try:
            addresses = (re.search(rb"http://\S+:(\d+)(/\S*token=\w+)", x) for x in server.stderr)
            port, path = (part.decode() for part in next(filter(None, addresses)).groups())
            token = path.partition("?")[2]
            wait_until_it_listens(port)
            assert get(port, "/api/contents")[0] == 403
            (runtime_file,) = tmp_path.glob("RUNTIME/jpserver-*.json")
            assert json.loads(runtime_file.read_text())["hostname"] == "127.0.0.1"
            assert path.startswith("/lab/tree/01_tour.ipynb?")
            assert "01_tour.ipynb" in get(port, f"/api/contents?{token}")[1]
            notifications = "@jupyterlab/apputils-extension:notification"
            schema = json.loads(get(port, f"/lab/api/settings/{notifications}?{token}")[1])[
                "schema"
            ]
            assert schema["properties"]["fetchNews"]["default"] == "false"
        finally:
            server.terminate()
    assert copy.read_bytes() == shipped.read_bytes()


def test_the_command_gives_the_wheels_version(site, capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert (site / f"{'-'.join(capsys.readouterr().out.split())}.dist-info").is_dir()


def test_a_link_to_itself_is_no_folder_for_the_lab(tmp_path):
    (loop := tmp_path / "loop").symlink_to(loop)
    assert main(["lab", "--dir", str(loop)]) == 2
