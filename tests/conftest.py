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
