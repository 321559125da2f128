"""torch and jax, each with its own conventions."""

from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest

import minigraph as mg

pytestmark = pytest.mark.slow
torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")
jnp = jax.numpy
X, V = np.random.default_rng(0).normal(size=(2, 4, 3))


def function(forward, **rules):
    methods = {name: staticmethod(rule) for name, rule in {"forward": forward, **rules}.items()}
    return type("Own", (torch.autograd.Function,), methods)


def product(ctx, x, w):
    ctx.save_for_backward(x, w)
    ctx.save_for_forward(x, w)
    return x * w


def test_torch_is_mended_in_its_own_names():
    def forward(ctx, x, power):
        ctx.x, ctx.power = x, power
        return x**power

    layer = function(forward, backward=lambda ctx, d: (d * ctx.x ** (ctx.power - 1), None))
    assert "ctx.power * " in mg.check_layer(layer, at={"x": torch.tensor(X), "power": 3}).repair


def test_torch_draws_the_same_numbers_in_each_call():
    def forward(ctx, x):
        ctx.kept = torch.rand(x.shape) < 0.5
        return x * ctx.kept

    assert mg.check_layer(function(forward, backward=lambda ctx, d: d * ctx.kept), at={"x": X})


def test_what_requires_a_gradient_is_what_is_checked():
    layer = function(product, backward=lambda ctx, d: (d * ctx.saved_tensors[1], None))
    x, w = (torch.tensor(each, requires_grad=True) for each in (X, V))
    assert list(mg.check_layer(layer.apply, at={"x": x, "w": w.detach()}).parts) == ["x"]
    assert mg.check_layer(layer, at={"x": x, "w": w}).parts["w"].verdict == "wrong"
    assert "not checked: w" in str(mg.check_layer(layer, at={"x": X, "w": V}))


@pytest.mark.parametrize("wrt", ["w", None])
def test_the_wrong_flag_of_needs_input_grad(wrt):
    def backward(ctx, d):
        x, w = ctx.saved_tensors
        return d * w, (d * x if ctx.needs_input_grad[0] else None)

    layer = function(product, backward=backward)
    assert mg.check_layer(layer, at={"x": X, "w": V}, wrt=wrt).verdict == "wrong"


def test_float32_and_a_default_that_is_left_out():
    basis = torch.tensor(V.T).float()
    layer = function(lambda ctx, x, gain=1.0: x @ basis, backward=lambda ctx, d: d @ basis.T)
    assert mg.check_layer(layer, at={"x": torch.tensor(X).float()})
    assert mg.check_layer(layer, shapes={"x": "n x 3"})


def test_a_gradient_of_the_wrong_shape_is_wrong():
    layer = function(lambda ctx, x, b: x + b, backward=lambda ctx, d: (d, d.T))
    assert mg.check_layer(layer, shapes={"x": "m x n", "b": "n"}).verdict == "wrong"


@pytest.mark.parametrize(("sign", "verdict"), [(1, "tested"), (-1, "wrong")])
def test_both_of_torchs_rules_are_checked_and_a_third_is_named(sign, verdict):
    layer = function(
        product,
        backward=lambda ctx, d: (d * ctx.saved_tensors[1], d * ctx.saved_tensors[0]),
        jvp=lambda ctx, dx, dw: dx * ctx.saved_tensors[1] + sign * dw * ctx.saved_tensors[0],
        vmap=lambda *_: None,
    )
    result = mg.check_layer(layer, at={"x": X[0], "w": V[0]})
    assert [x.verdict for x in result.parts.values()] == ["tested"] * 3 + [verdict]
    assert "not checked: its rule vmap" in str(result)


def test_plain_tensors_reach_a_function_and_a_layer():
    class Linear:
        def __init__(self):
            self.W = torch.tensor(V.T).float()

        def forward(self, x):
            self.x = x
            return x.mm(self.W)

        def backward(self, dout):
            self.dW = self.x.t().mm(dout) / 2
            return dout.mm(self.W.t())

    layer, at = Linear(), {"x": torch.tensor(X).float()}
    assert [bool(x) for x in mg.check_layer(layer, at=at).parts.values()] == [True, False]
    assert torch.equal(layer.W, Linear().W)
    assert mg.check_function(lambda x: (x.sin().sum(), x.cos()), wrt="x", at=at)


Pair = namedtuple("Pair", "w")


@jax.tree_util.register_dataclass
@dataclass
class Record:
    w: object


@pytest.mark.parametrize("tree", [dict, Pair, Record])
@pytest.mark.parametrize("factor", [1, 2])
def test_jax_takes_pytrees_and_none(tree, factor):
    def weight(params):
        return jax.tree.leaves(params)[0]

    layer = jax.custom_vjp(lambda params, x: weight(params) * x)
    layer.defvjp(lambda p, x: (layer(p, x), x), lambda x, d: (tree(w=factor * d * x), None))
    result = mg.check_layer(layer, at={"params": tree(w=V), "x": X})
    assert bool(result) == (factor == 1) and "not checked: x" in str(result)


def test_a_jax_rule_must_give_the_functions_value():
    reverse, forward = jax.custom_vjp(lambda x: x**3), jax.custom_jvp(lambda x: x**3)
    reverse.defvjp(lambda x: (x**2, x), lambda x, d: (3 * d * x**2,))
    forward.defjvp(lambda x, t: (x[0] ** 2, 3 * t[0] * x[0] ** 2))
    for layer in (reverse, forward):
        assert mg.check_layer(layer, at={"x": X}).reason == "its rule gives another output"


def test_a_compiled_jvp_is_mended_and_left_as_it_was():
    wave = jax.custom_jvp(lambda x: jnp.sin(x))

    @wave.defjvp
    @jax.jit
    def rule(points, tangents):
        return wave(points[0]), -jnp.cos(points[0]) * tangents[0]

    assert ", jnp.cos(" in mg.check_layer(wave, at={"x": X[0]}).repair
    assert jax.grad(wave)(0.0) == -1


def test_a_jvp_that_is_not_linear_in_its_tangents_is_wrong():
    both = jax.custom_jvp(lambda a, b: a * b)
    both.defjvp(lambda x, t: (x[0] * x[1], t[0] * x[1] + x[0] * t[1] + t[0] * t[1]))
    assert mg.check_layer(both, at={"a": X[0], "b": V[0]}).verdict == "wrong"
