"""Defaults, attributes, sizes and stored values, which can hide a mistake or fake one."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import minigraph as mg

rng = np.random.default_rng(0)
X, W = rng.normal(size=(4, 3)), rng.normal(size=(3, 2))
VECTOR = {"wrt": "x", "shapes": {"x": "n"}}


def test_a_default_hides_nothing_and_a_given_value_stays():
    def f(x, power=1.5):
        return np.sum(np.exp(x) ** power), power * np.exp(x) ** (2 - power) * np.exp(x)

    result = mg.check_function(f, **VECTOR)
    assert "it holds while power is 1.5" in str(result) and "(power - 1)" in result.repair
    assert mg.check_function(f, **VECTOR, at={"power": 1.5})


def test_a_whole_number_that_multiplies_is_varied_too():
    assert not mg.check_function(lambda x, reg=0: (np.sum(x) + reg * x @ x, 1 + reg * x), **VECTOR)
    assert mg.check_function(lambda x, axis=0: (np.sum(x**2, axis), 2 * x), **VECTOR)


def test_a_default_is_varied_only_as_far_as_the_code_accepts():
    def f(x, p=1.0, factor=2):
        assert p >= 1
        return np.sum(np.exp(p * x)), np.exp(p * x) * (p if factor == 2 else 1)

    assert mg.check_function(f, **VECTOR)
    assert mg.check_function(f, **VECTOR, at={"factor": 1}).verdict == "wrong"


def test_a_default_that_only_the_loss_takes_is_named():
    result = mg.check_function(lambda x, c=2.0: c * x @ x, lambda x: 4 * x, **VECTOR)
    assert result.reason.endswith("the default c")


class Scaled:
    def __init__(self):
        self.scale = 1.0

    def forward(self, x):
        return self.scale * x

    def backward(self, dout):
        return dout


class OfTheClass(Scaled):
    scale = 1.0

    def __init__(self):
        self.name = "any"


@pytest.mark.parametrize("kind", [Scaled, OfTheClass])
def test_an_attribute_hides_nothing_and_can_be_given(kind):
    layer = kind()
    before = dict(vars(layer))
    assert "self.scale" in mg.check_layer(layer, at={"x": X}).repair
    assert mg.check_layer(layer, at={"x": X, "scale": 1.0}) and vars(layer) == before


class Reciprocal(Scaled):
    def __init__(self, scale=0.5):
        self.scale, self.inverse = scale, 1 / scale

    def backward(self, dout):
        return dout / self.inverse


class Computed(Scaled):
    def __init__(self, width=3):
        self.scale = width**-0.5

    def backward(self, dout):
        return dout / np.sqrt(dout.shape[1])


class Twin(Scaled):
    def __init__(self):
        self.scale, self.settings = 0.3, {"gain": 0.3}

    def backward(self, dout):
        return dout * self.settings["gain"]


@pytest.mark.parametrize("kind", [Reciprocal, Computed, Twin])
def test_a_number_that_cannot_be_chosen_by_itself_raises_no_alarm(kind):
    assert mg.check_layer(kind(), at={"x": X})


BATCH = 50


@pytest.mark.parametrize("step", [lambda: 32, lambda: BATCH, lambda size=700: size])
def test_sizes_reach_past_the_codes_numbers(step):
    def f(w, X):
        for start in range(0, len(X), step()):
            g = 2 * X[start : start + step()].T @ X[start : start + step()] @ w
        return np.sum((X @ w) ** 2), g

    assert mg.check_function(f, wrt="w", shapes={"w": "d", "X": "N x d"}).verdict == "wrong"


def test_a_repair_does_not_rest_on_one_stride():
    def forward(x, stride=2):
        return np.array([x[i * stride] for i in range(len(x) // stride)]), (x, stride)

    def backward(dout, cache):
        x, stride = cache  # noqa: RUF059
        dx = np.zeros_like(x)
        for i in range(len(dout)):
            top = i
            dx[top] = dout[i]
        return dx

    assert mg.check_layer(forward, backward, at={"x": X}).repair.count("* stride") == 1


def test_a_repair_does_not_rest_on_one_size():
    def f(x):
        root = x.shape[0]
        return np.sum(np.sin(x)) / np.sqrt(x.shape[0]), np.cos(x) / root

    repair = mg.check_function(f, wrt="x", at={"x": X}).repair
    assert "sqrt" in repair


# Stored values


class Tied:
    def __init__(self, back=None):
        self.W, self.back = W.copy(), back

    def loss(self, x):
        return np.sum((x @ self.W @ self.back - x) ** 2)

    def whole(self, x):
        r = 2 * (x @ self.W @ self.back - x)
        return x.T @ r @ self.back.T + r.T @ x @ self.W

    def half(self, x):
        return x.T @ (2 * (x @ self.W @ self.back - x)) @ self.back.T


def set_from_outside():
    model = Tied()
    model.back = np.tanh(model.W.T)
    return model


@pytest.mark.parametrize("gradient", ["whole", "half"])
@pytest.mark.parametrize("make", [set_from_outside, lambda: Tied(np.linalg.pinv(W))])
def test_no_verdict_rests_on_a_value_that_does_not_follow_the_weight(make, gradient):
    model = make()
    result = mg.check_function(model.loss, getattr(model, gradient), wrt="W", at={"x": X})
    assert result.verdict == "undecided" and "the loss reads back" in result.reason


class Gate:
    def __init__(self, weight):
        self.opening = np.tanh(weight)


class Gated:
    def __init__(self):
        self.U = W.copy()
        self.gate = Gate(self.U)

    def loss(self):
        return np.sum(self.U * self.gate.opening), self.gate.opening


def test_a_stored_value_is_followed_through_a_constructor():
    assert "the loss reads gate.opening" in mg.check_function(Gated().loss, wrt="U").reason


def test_a_weight_that_starts_from_the_data_leaves_it_data():
    class Denoiser:
        def __init__(self, noisy):
            self.u, self.noisy = noisy.copy(), noisy

        def loss(self):
            return np.sum((self.u - self.noisy) ** 2), 2 * (self.u - self.noisy)

    assert mg.check_function(Denoiser(X).loss, wrt="u")


def test_a_stored_value_can_be_declared_to_stay():
    model = set_from_outside()
    assert mg.check_function(model.loss, model.half, wrt="W", at={"x": X, "back": model.back})


def test_a_copy_that_only_the_gradient_reads_counts_at_the_given_point():
    class Net:
        def __init__(self, factor):
            self.W, self.factor = W.copy(), factor
            self.kept = self.W.copy()

        def loss(self):
            return np.sum(self.W**2), self.factor * self.kept

    assert mg.check_function(Net(2).loss, wrt="W").verdict == "undecided"
    assert mg.check_function(Net(3).loss, wrt="W").verdict == "wrong"


def test_a_weight_that_is_trained_beside_this_one_is_no_stored_value():
    class Net:
        def __init__(self):
            self.V, self.c = W.copy(), X[0, :2] + 1

        def loss(self):
            return np.sum((self.V + self.c) ** 2), 2 * (self.V + self.c)

        def step(self):
            dc = 2 * (self.V + self.c).sum(0)
            self.c = self.c - 0.1 * dc

    assert mg.check_function(Net().loss, wrt="V")


# False alarms


@pytest.mark.parametrize("mask", [-1e4, -1e9, -np.inf])
@pytest.mark.parametrize("gain", [1, 3000])
def test_a_mask_stands_for_minus_infinity(mask, gain):
    def forward(x):
        s = np.where(np.arange(3) < 2, gain * x, mask)
        p = np.exp(s - s.max(1, keepdims=True))
        return (p := p / p.sum(1, keepdims=True)), p

    def backward(dout, p):
        return gain * p * (dout - (dout * p).sum(1, keepdims=True))

    assert mg.check_layer(forward, backward, at={"x": X / gain})
    assert not mg.check_layer(forward, lambda d, p: gain * p * d, at={"x": X / gain})


@pytest.mark.parametrize("mask", [-1e9, -np.inf])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_mask_in_the_output_hides_nothing(mask, sign):
    kept = np.arange(3) < 2
    passes = lambda x: (np.where(kept, x, mask), None), lambda dout, _: sign * dout * kept
    assert mg.check_layer(*passes, at={"x": X}).verdict == ("tested" if sign > 0 else "wrong")


def test_a_large_output_is_no_mask():
    assert mg.check_layer(lambda x: (1e9 * x, None), lambda dout, _: 1e9 * dout, at={"x": X})


@pytest.mark.parametrize("top", [6, 50])
def test_a_clip_in_the_loss_is_aimed_at(top):
    passes = lambda x: (np.clip(x, 0, top), x), lambda dout, x: dout * (x > 0)
    assert mg.check_layer(*passes, at={"x": X}).verdict == "wrong"


def test_a_clip_that_only_stops_overflow_is_a_guard():
    def f(x):
        p = 1 / (1 + np.exp(-np.clip(x, -20, 20)))
        return np.log(p).sum(), 1 - p

    assert mg.check_function(f, **VECTOR).verdict == "approximate"


def test_a_mask_of_ones_is_known_by_its_name():
    f = lambda x, pad_mask: (np.sum((pad_mask * x) ** 2), 2 * pad_mask * x)
    assert mg.check_function(f, wrt="x", at={"x": X, "pad_mask": np.ones((4, 3))})


def test_a_size_may_have_the_name_of_the_upstream_gradient():
    assert mg.check_layer(lambda x: (2 * x, None), lambda d, _: 2 * d, shapes={"x": "n x d"})


def test_an_added_mask_is_no_input_to_check():
    mask = np.where(np.arange(3) < 2, 0, -np.inf)
    passes = lambda x, mask: (np.exp(x + mask), np.exp(x + mask)), lambda dout, p: dout * p
    assert list(mg.check_layer(*passes, at={"x": X, "mask": mask}).parts) == ["x"]


def minimum(a):
    x = minimize(lambda x: np.sum(x**4 / 4 + x**2 / 2 - a * x), np.zeros(len(a))).x
    return x.sum(), 1 / (3 * x**2 + 1)


def flow(a):
    end = solve_ivp(lambda t, y: -(a**2) * y, (0, 1), np.ones(len(a))).y[:, -1]
    return end.sum(), -2 * a * np.exp(-(a**2))


@pytest.mark.slow
@pytest.mark.parametrize("f", [minimum, flow])
def test_a_librarys_solver_raises_no_alarm_and_hides_no_large_mistake(f):
    assert mg.check_function(f, wrt="a", shapes={"a": "2"}).verdict != "wrong"
    halved = mg.check_function(lambda a: f(a)[0], lambda a: f(a)[1] / 2, wrt="a", shapes={"a": "2"})
    assert halved.verdict == "wrong"


def test_gradients_of_an_earlier_batch_are_cleared():
    def backward(dout, cache, grads, dW):
        grads["x"] += dout @ cache[1].T
        dW += cache[0].T @ dout
        return {**grads, "W": dW}

    at = {"x": X, "W": W, "grads": {"x": X + 1}, "dW": W + 1}
    assert mg.check_layer(lambda x, W: (x @ W, (x, W)), backward, at=at)


def test_a_loop_that_runs_out_of_time_is_undecided(monkeypatch):
    def f(x):
        u, error = 0 * x, 1
        while error > 1e-3:
            error, u = np.abs(x - u).max() + 1e-10, (u + x) / 2
        return u.sum(), 1 + 0 * x

    monkeypatch.setattr("minigraph.codecheck.causes.SECONDS", 0.1)
    assert mg.check_function(f, **VECTOR).verdict == "undecided"
