"""One suite for both back ends: a test that takes `backend` runs on the emulator and on the GPU."""

import os
from importlib import import_module

import numpy as np
import pytest

from workbench.runtime import BackendUnavailableError, open_backend, open_cuda


def pytest_configure():
    """The workers already fill the processors, so more threads in each would only spin."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_runtest_setup(item):
    if item.get_closest_marker("whole_gpu") and "PYTEST_XDIST_WORKER" in os.environ:
        pytest.skip("it would leave the other workers no memory, so it runs only with -n0")
    if item.get_closest_marker("gpu"):
        try:
            open_cuda()
        except BackendUnavailableError as error:
            pytest.skip(str(error))


@pytest.fixture(params=["emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return open_backend(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(2013)


@pytest.fixture(params=["numpy", "emulator", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend_name(request):
    return request.param


def _framework(request, name, has_cuda):
    module = import_module(name) if os.environ.get("CI") else pytest.importorskip(name)
    if request.node.get_closest_marker("gpu") and not has_cuda(module):
        pytest.skip(f"this {name} is for the CPU alone")
    return module


@pytest.fixture
def torch(request):
    return _framework(request, "torch", lambda torch: torch.cuda.is_available())


@pytest.fixture
def jax(request):
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return _framework(request, "jax", lambda jax: jax.default_backend() == "gpu")


def pytest_itemcollected(item):
    """Each takes seconds to import, so one worker has all its tests."""
    for name in {"torch", "jax"}.intersection(item.fixturenames):
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(name))


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_users(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_TUNED_DIR", str(tmp_path_factory.mktemp("tuned")))
        patch.delenv("WORKBENCH_BACKEND", raising=False)
        yield
