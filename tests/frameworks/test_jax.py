"""`workbench.jax` beside JAX's own functions, on the CPU by NumPy and on the GPU."""

import inspect
from functools import partial
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def platform(request, jax, monkeypatch):
    monkeypatch.setenv("WORKBENCH_BACKEND", "numpy")  # Device arrays take no notice of it.
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param


@pytest.fixture
def ours(platform):
    return import_module("workbench.jax")


@pytest.fixture
def check(jax, ours):
    """Holds `function(ours, *arrays)` under jit to the same with JAX's own functions."""
    jnp = jax.numpy
    own = SimpleNamespace(
        sort=jnp.sort, argsort=jnp.argsort, top_k=jax.lax.top_k, cumsum=jnp.cumsum
    )

    def check(function, *arrays):
        got, expected = (jax.jit(partial(function, space))(*arrays) for space in (ours, own))
        for pair in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
            assert pair[0].dtype == pair[1].dtype
            np.testing.assert_array_equal(*(np.asarray(a, float) for a in pair), strict=True)

    return check


@pytest.fixture
def keys(rng):
    """Many are equal, and no sum of them rounds."""
    return rng.integers(0, 4, (3, 4, 5)).astype(np.float32)


def each_function(space, x, axis=-1):
    return (
        space.sort(x, axis),
        space.argsort(x, axis, descending=True),
        space.cumsum(x, axis),
        *([] if axis is None else space.top_k(x, 2, axis=axis)),
    )


@pytest.mark.parametrize(
    ("dtype", "axis"), [("float32", 0), ("bfloat16", -1), ("uint8", 1), ("bool", None)]
)
def test_results_are_jaxs(jax, check, keys, dtype, axis):
    check(partial(each_function, axis=axis), jax.numpy.asarray(keys, dtype))


def test_64_bits_where_they_are_enabled(jax, check, keys):
    with jax.enable_x64(True):
        check(each_function, keys.astype(np.int64) << 40)


def test_nans_empty_arrays_and_options(check, keys):
    def calls(space, floats, empty):
        return (
            space.sort(floats, descending=True),
            space.argsort(floats, dtype="uint16"),
            space.sort(empty),
            space.top_k(floats, 0),
            space.cumsum(floats[:2], dtype="int16"),
            space.cumsum(floats[0]),
        )

    check(calls, np.float32([2.5, 0, np.nan, -0.0, np.inf, np.nan, -1]), keys[:, :0])


def test_signatures_are_jaxs(jax, ours):
    for name in ours.__all__:
        function = getattr(jax.lax if name == "top_k" else jax.numpy, name)
        own, theirs = map(inspect.getfullargspec, (getattr(ours, name), inspect.unwrap(function)))
        added = {"is_stable": True} if name == "top_k" else {}  # in JAX 0.11
        assert own[:4] == theirs[:4]
        assert (own.kwonlydefaults or {}) == (theirs.kwonlydefaults or {}) | added


def test_vmap(jax, check, keys):
    check(lambda space, x: jax.vmap(partial(each_function, space, axis=0), 1)(x), keys)


def test_gradients_in_both_modes(jax, check, keys):
    def derivatives(space, x):
        def loss(x):
            in_order, _, sums, largest, _ = each_function(space, x, 0)
            return (in_order * x).sum() + (sums * sums).sum() + (largest * x[:2]).sum()

        return jax.vmap(jax.grad(loss))(x), jax.jvp(jax.grad(loss), [x[0]], [x[1]])

    check(derivatives, keys)


def test_outside_jit_and_by_the_kernels(jax, ours, rng, monkeypatch):
    monkeypatch.setenv("WORKBENCH_BACKEND", "emulator")
    keys = rng.normal(size=(2, 300)).astype(np.float32)
    np.testing.assert_array_equal(ours.argsort(jax.numpy.asarray(keys)), keys.argsort())


@pytest.mark.gpu
def test_large_arrays_between_other_work_on_xlas_stream(jax, check, rng, platform):
    def late_and_reused(space, x):
        slowly_negated = jax.lax.fori_loop(0, 2001, lambda _, y: -y, x)
        return [2 * result for result in each_function(space, slowly_negated)]

    size = 2**24 if platform == "gpu" else 1000
    check(late_and_reused, rng.integers(-(2**31), 2**31, size, np.int32))


def test_bad_input_is_refused_while_tracing(ours, keys):
    with pytest.raises(np.exceptions.AxisError):
        ours.sort(keys, 3)
    with pytest.raises(TypeError, match="has dtype complex64"):
        ours.cumsum(keys * 1j)
    with pytest.raises(TypeError, match="kind must be None"):
        ours.sort(keys, kind="stable")
    for k in -1, 6:
        with pytest.raises(ValueError, match=f"k is {k}, but must be from 0 to the axis's 5"):
            ours.top_k(keys, k)


@pytest.mark.parametrize("transform", ["jit", "vmap", "grad"])
def test_a_plain_call_on_a_tracer_names_the_module(jax, keys, transform):
    with pytest.raises(TypeError, match=r"keys is a JAX tracer.*workbench\.jax"):
        getattr(jax, transform)(lambda x: wb.sort(x).sum())(keys)
