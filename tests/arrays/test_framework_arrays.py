"""Plain calls on PyTorch's and JAX's arrays, as far as they need no GPU."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:workbench is using NumPy")


@pytest.fixture
def keys(rng):
    return rng.standard_normal((7, 3000)).astype(np.float32)


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.gpu), "cpu"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "bool", "int64"])
def test_torch_types(torch, keys, device, dtype):
    tensor = torch.tensor(keys * 9).to(device, getattr(torch, dtype))
    result = wb.sort(tensor, descending=True)
    assert (result.device, result.dtype) == (tensor.device, tensor.dtype)
    assert torch.equal(result.double(), tensor.double().sort(descending=True).values)


def test_jax_on_the_cpu(jax, keys):
    array = jax.device_put(keys, jax.devices("cpu")[0])
    assert wb.sort(array).devices() == array.devices()
    assert_array_equal(wb.sort(array), np.sort(keys))
