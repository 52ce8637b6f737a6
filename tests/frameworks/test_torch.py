"""`workbench.torch` beside PyTorch's own functions, on the CPU by NumPy and on the GPU."""

import warnings
from importlib import import_module

import pytest

import workbench as wb

CALLS = {
    "sort": lambda space, x, dim: space.sort(x, dim=dim, stable=True),
    "descending": lambda space, x, dim: space.sort(x, dim=dim, descending=True, stable=True),
    "argsort": lambda space, x, dim: space.argsort(x, dim=dim, descending=True, stable=True),
    "largest": lambda space, x, dim: space.topk(x, 2, dim),
    "smallest": lambda space, x, dim: space.topk(x, 1, dim, largest=False),
    "cumsum": lambda space, x, dim: space.cumsum(x, dim),
}
DIFFERENTIABLE = {
    "sort": lambda space, x: space.sort(x, 0, True).values,
    "topk": lambda space, x: space.topk(x, 2).values,
    "cumsum": lambda space, x: space.cumsum(x, 0),
}


@pytest.fixture
def ours(torch):
    return import_module("workbench.torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, monkeypatch):
    monkeypatch.setenv("WORKBENCH_BACKEND", "numpy")  # Device arrays take no notice of it.
    return request.param


@pytest.fixture
def distinct(torch, rng, device):
    """PyTorch's topk leaves the order of equal items open. Sums of these do not round."""
    return torch.tensor(rng.permutation(60).reshape(3, 4, 5) - 30.0, device=device)


@pytest.fixture
def same(torch):
    return lambda got, expected: torch.testing.assert_close(
        got, expected, rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize("name", CALLS)
def test_results_are_pytorchs(torch, ours, distinct, same, name):
    for dtype in torch.float32, torch.bfloat16, torch.int32, torch.uint8:
        whole = (distinct if dtype.is_signed else distinct + 30).to(dtype)
        for x in whole, whole.transpose(0, 2)[::2], whole[0, 0]:
            for dim in range(-x.dim(), x.dim()):
                got, expected = (CALLS[name](space, x, dim) for space in (ours, torch))
                assert type(got) is type(expected)
                same(got, expected)


@pytest.mark.parametrize("name", ["sort", "descending", "argsort", "cumsum"])
def test_ties_nans_bools_and_odd_shapes(torch, ours, device, same, name):
    nan, inf = torch.nan, torch.inf
    for items in [2, 0.0, inf, -0.0, nan, 2, -inf, nan], [True, False, True], 3.0, [[], []]:
        x = torch.tensor(items, device=device)
        for dim in 0, -1:
            same(CALLS[name](ours, x, dim), CALLS[name](torch, x, dim))


def test_topk_of_ties_none_all_and_one_number(torch, ours, distinct, same):
    assert ours.topk(distinct.new_tensor([0, 7, 7, 7]), 2).indices.tolist() == [1, 2]
    for x, k in (distinct, 0), (distinct, 5), (distinct[0, 0, 0], 1):
        same(ours.topk(x, k), torch.topk(x, k))


def test_dtype_and_out(torch, ours, distinct, same):
    same(ours.cumsum(distinct, 1, dtype=torch.int16), torch.cumsum(distinct, 1, dtype=torch.int16))
    out = distinct.new_empty(0), distinct.new_empty(0, dtype=torch.int64)
    assert ours.sort(distinct, out=out).values is out[0]
    same(out, tuple(torch.sort(distinct)))
    assert ours.cumsum(distinct.int(), 0, out=out[0]) is out[0]
    same(out[0], distinct.cumsum(0))


def test_bad_input(torch, ours, distinct):
    with pytest.raises(IndexError, match="dim is 3, but must be from -3 to 2"):
        ours.sort(distinct, 3)
    with pytest.raises(ValueError, match=r"\bk\b"):
        ours.topk(distinct, 6)
    with pytest.raises(TypeError, match="has dtype complex128"):
        ours.cumsum(distinct * 1j, 0)
    with pytest.raises(RuntimeError, match=r"out has dtype torch\.float64, but the result has"):
        ours.sort(distinct, out=(distinct.clone(), distinct.clone()))
    with pytest.raises(RuntimeError, match="out cannot take a result that requires a gradient"):
        ours.cumsum(distinct.clone().requires_grad_(), 0, out=distinct)


@pytest.mark.parametrize("name", CALLS)
def test_vmap(torch, ours, distinct, same, name):
    for mapped, dim in (0, 0), (1, -1), (2, 1):
        got, expected = (
            torch.vmap(lambda x, space=space, dim=dim: CALLS[name](space, x, dim), mapped)(distinct)
            for space in (ours, torch)
        )
        same(got, expected)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradients_agree_with_differences(torch, ours, distinct, name):
    def function(x):
        return DIFFERENTIABLE[name](ours, x)

    x = distinct[0, :2, :3].clone().requires_grad_()
    assert torch.autograd.gradcheck(function, x, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(function, x)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_transforms_compose(torch, ours, distinct, same, name):
    def derivatives(space):
        def loss(x):
            return DIFFERENTIABLE[name](space, x).square().sum()

        def total(x):
            return torch.vmap(loss)(x).sum()

        leaf, func = distinct.clone().requires_grad_(), torch.func
        return (
            torch.autograd.grad(total(leaf), leaf),
            torch.vmap(func.grad(loss))(distinct),
            func.grad(total)(distinct),
            func.jvp(total, (distinct,), (distinct.flip(0),)),
            func.hessian(loss)(distinct[0]),
        )

    same(derivatives(ours), derivatives(torch))


@pytest.mark.usefixtures("ours")
def test_opcheck(torch, distinct):
    x, operators = distinct[0].T.requires_grad_(), torch.ops.workbench
    for operator, arguments in (
        (operators.sort, (x, -2, False, None)),
        (operators.sort, (x, -1, True, 2)),
        (operators.argsort, (x, -1, True)),
        (operators.cumsum, (x, -2, torch.float32)),
    ):
        assert set(torch.library.opcheck(operator.default, arguments).values()) == {"SUCCESS"}


def top_p(space, logits, draws):
    """A token from the fewest of the 50 likeliest whose probabilities reach 0.9, and a loss."""
    likeliest = space.topk(logits, 50)
    probabilities, order = space.sort(likeliest.values.flip(-1).softmax(-1), descending=True)
    kept = probabilities * (space.cumsum(probabilities, -1) - probabilities < 0.9)
    sums = space.cumsum(kept, -1)
    chosen = order.gather(-1, (sums < draws * sums[:, -1:]).sum(-1, keepdim=True))
    tokens = likeliest.indices.flip(-1).gather(-1, chosen)
    return tokens, space.argsort(logits)[:, -1], sums.square().sum()


def test_a_top_p_sampler_compiles_whole(torch, ours, device, rng):
    # Inductor takes half a minute to build its C++ for the CPU.
    backend, vocabulary = ("inductor", 128_256) if device == "cuda" else ("aot_eager", 300)
    compiled = torch.compile(top_p, fullgraph=True, dynamic=True, backend=backend)
    for rows in 8, 3:
        logits = torch.tensor(rng.normal(0, 3, (rows, vocabulary)), device=device).requires_grad_()
        draws = torch.tensor(rng.random((rows, 1)), device=device)
        got, expected = compiled(ours, logits, draws), top_p(torch, logits, draws)
        torch.testing.assert_close(got, expected)
        torch.testing.assert_close(*(torch.autograd.grad(r[-1], logits) for r in (got, expected)))


def test_the_kernels_give_the_same(torch, ours, same, rng, monkeypatch):
    monkeypatch.setenv("WORKBENCH_BACKEND", "emulator")
    x = torch.tensor(rng.normal(size=(2, 300)), dtype=torch.float32)
    same(ours.argsort(x), torch.argsort(x))


def test_a_plain_call_warns_once_that_it_drops_a_gradient(torch, ours, distinct, monkeypatch):
    monkeypatch.setattr("workbench.arrays.libraries._warned_of_gradient", False)
    x = distinct.requires_grad_()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        wb.argsort(x), wb.sort(x.detach()), ours.sort(x), ours.cumsum(x, 0)
        with torch.no_grad():
            wb.sort(x)
    with pytest.warns(UserWarning, match=r"values requires a gradient.*workbench\.torch") as caught:
        results = wb.sort_pairs(x.detach(), x)[1], wb.sort(x)
    assert [each.filename for each in caught] == [__file__]
    assert all(torch.equal(each, x.sort().values) and not each.requires_grad for each in results)
