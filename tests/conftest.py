"""One suite for both back ends: a test that takes `backend` runs on the emulator and on the GPU."""

import numpy as np
import pytest

from workbench.runtime import BackendUnavailableError, open_backend, open_cuda


def pytest_runtest_setup(item):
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


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_users(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WORKBENCH_TUNED_DIR", str(tmp_path_factory.mktemp("tuned")))
        patch.delenv("WORKBENCH_BACKEND", raising=False)
        yield
