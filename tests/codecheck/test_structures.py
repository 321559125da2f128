"""Code as people structure it: classes, nested models, lists of weights, torch and jax."""

import numpy as np
import pytest

import minigraph as mg

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(5, 3)), rng.normal(size=(5, 2))


class Dense:
    def __init__(self, n, k):
        self.W, self.b = rng.normal(size=(n, k)), np.zeros(k)
        self.dW, self.grads = np.ones((n, k)), {}

    def forward(self, x):
        self.x = x
        return x @ self.W + self.b

    def backward(self, dout):
        self.dW += self.x.T @ dout
        self.grads["b"] = dout.sum(axis=0)
        return dout @ self.W.T


class Tanh:
    def forward(self, x):
        self.out = np.tanh(x)
        return self.out

    def backward(self, dout):
        return dout * (1 - self.out**2)


class WrongTanh(Tanh):
    def backward(self, dout):
        return dout * (1 - self.out)


class Net:
    def __init__(self, activation=Tanh):
        self.fc1 = Dense(3, 4)
        self.layers = [self.fc1, activation(), Dense(4, 2)]

    def forward(self, x):
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, dout):
        for layer in reversed(self.layers):
            dout = layer.backward(dout)
        return dout

    def loss(self, x, y):
        miss = self.forward(x) - y
        self.backward(miss)
        return np.sum(miss**2) / 2


def test_the_weights_of_sub_layers_are_checked_and_left_as_they_were():
    net = Net()
    before = net.fc1.W.copy()
    result = mg.check_layer(net, at={"x": X})
    assert result and list(result.parts) == ["x", "fc1.W", "fc1.b", "layers[2].W", "layers[2].b"]
    assert (before == net.fc1.W).all() and (net.fc1.dW == 1).all()


def test_a_mistake_is_followed_into_a_sub_layer():
    result = mg.check_function(
        Net(WrongTanh).loss, wrt=["fc1.b", "layers[2].W"], at={"x": X, "y": Y}
    )
    assert [bool(part) for part in result.parts.values()] == [False, True]
    assert result.repair == "return dout * (1 - self.out**2)"


def test_a_model_may_be_an_argument():
    assert mg.check_function(
        lambda net, x: net.loss(x, Y), wrt="net.fc1.W", at={"net": Net(), "x": X}
    )


class Parameter:
    def __init__(self, data):
        self.data, self.grad = data, None


class Scale:
    def __init__(self):
        self.gain, self.cache = Parameter(rng.normal(size=3)), {}
        self.parameters, self.gradients = {"shift": rng.normal(size=3)}, {}
        self.tilt = rng.normal(size=3)

    def forward(self, x):
        return x * self.gain.data + self.parameters["shift"] + x**2 * self.tilt

    def backward(self, x, grad_output, lr):
        self.gain.grad = (grad_output * x).sum(0)
        self.gradients["shift"] = grad_output.sum(0)
        self.cache["gT"] = (grad_output * x**2).sum(0)
        dx = grad_output * (self.gain.data + 2 * x * self.tilt)
        self.gain.data -= lr * self.gain.grad
        return dx


def test_usual_places_and_one_that_is_named():
    result = mg.check_layer(Scale(), at={"x": X, "lr": 0.1})
    assert result and list(result.parts) == ["x", "gain.data", "parameters['shift']"]
    assert "not checked: the layer's own tilt" in str(result)
    assert mg.check_layer(Scale(), at={"x": X, "lr": 0.1}, grads={"tilt": "cache.gT"}).parts["tilt"]


def test_two_places_for_one_gradient_are_refused():
    class Twice(Dense):
        def backward(self, dout):
            self.grad_W = 0 * self.W
            return super().backward(dout)

    with pytest.raises(ValueError, match="each of dW and grad_W may be the gradient for W"):
        mg.check_layer(Twice(3, 2), at={"x": X})


def test_a_loss_layer_starts_from_1():
    class Squares:
        def forward(self, pred, y):
            return np.mean((pred - y) ** 2)

        def backward(self, pred, y):
            return 2 * (pred - y) / pred.size

    assert mg.check_layer(Squares(), at={"pred": Y + 1, "y": Y}, wrt="pred")


def test_a_slope_is_not_taken_for_a_backward_pass():
    with pytest.raises(ValueError, match="If it gives the slope there"):
        mg.check_layer(lambda x: np.sin(x), lambda x: np.cos(x), at={"x": X})


def test_lists_and_dicts_are_matched_by_their_build():
    def f(weights, params):
        (A, B), c = weights, params["c"]
        h = np.tanh(X @ A)
        d = h @ B + c - Y
        return np.sum(d**2) / 2, [X.T @ (d @ B.T * (1 - h**2)), h.T @ d], {"dc": d.sum(0)}

    at = {
        "weights": [rng.normal(size=(3, 4)), rng.normal(size=(4, 2))],
        "params": {"c": Y[0].copy()},
    }
    result = mg.check_function(f, wrt=["weights", "params"], at=at)
    assert result and list(result.parts) == ["weights[0]", "weights[1]", "params['c']"]


def test_the_loss_is_compared_with_a_reference():
    f, shapes = lambda x: (np.sum(x**2), 2 * x), {"x": "n"}
    assert mg.check_function(f, wrt="x", shapes=shapes, reference=lambda x: x @ x)
    result = mg.check_function(f, wrt="x", shapes=shapes, reference=lambda x: x @ x / 2)
    assert result.verdict == "wrong" and result.mistakes[0].text.endswith("times 0.5")


def test_a_gradient_is_not_mended_to_fit_a_wrong_loss():
    def f(x):
        return np.sum(x**3), 2 * x

    result = mg.check_function(f, wrt="x", shapes={"x": "n"}, reference=lambda x: x @ x)
    assert [x.kind for x in result.mistakes] == ["wrong-loss"] and not result.edits


@pytest.mark.parametrize(("reduce", "verdict"), [(np.sum, "tested"), (np.mean, "wrong")])
def test_gradients_in_a_dict_that_backward_is_passed(reduce, verdict):
    class Shift:
        def __init__(self):
            self.b, self.c = np.arange(3.0), np.full(3, 2.0)

        def forward(self, x):
            return x + self.b + self.c

        def backward(self, dout, gradients):
            gradients["b"] = reduce(dout, axis=0)
            self.dLdc = dout.sum(axis=0)
            return dout

    at = {"x": X, "gradients": {}}
    result = mg.check_layer(Shift(), at=at)
    assert {name: x.verdict for name, x in result.parts.items()} == {
        "x": "tested",
        "b": verdict,
        "c": "tested",
    }
    assert mg.check_layer(Shift(), at=at, wrt="x")


class Lazy:
    """It makes its weight in the first pass, and returns nothing."""

    slip = 1

    def __init__(self):
        self._w = None

    def forward_pass(self, x):
        if self._w is None:
            self._w = np.linspace(1, 2, x.shape[1])
        self.x, self.output = x, x * self._w

    def backward_pass(self, dout):
        self._dw = self.slip * np.sum(dout * self.x, axis=0)
        return dout * self._w


@pytest.mark.parametrize("slip", [1, 2])
def test_weights_that_the_first_pass_makes_are_checked(slip):
    layer = Lazy()
    layer.slip = slip
    result = mg.check_layer(layer, at={"x": np.arange(6.0).reshape(2, 3)})
    assert result.parts["x"] and bool(result.parts["_w"]) == (slip == 1)
    assert layer._w is None


@pytest.mark.parametrize(
    ("backward", "loss"),
    [
        (lambda p, y: 2 * (p - y), "sum"),
        (lambda p, y: 2 * (p - y) / len(p), "mean"),
        (lambda p, y: 2 * (p + y), None),
    ],
)
def test_an_array_of_losses_needs_no_upstream_gradient(backward, loss):
    result = mg.check_layer(
        lambda p, y: (p - y) ** 2, backward, shapes={"p": "n", "y": "n"}, wrt="p"
    )
    assert bool(result) == bool(loss) and f"the output's {loss or 'sum'}" in str(result)


def test_a_stack_of_symmetric_matrices_is_moved_symmetrically():
    def f(S):
        return np.linalg.slogdet(S)[1].sum(), 2 * np.triu(np.linalg.inv(S), 1) + diagonal(S)

    def diagonal(S):
        return np.linalg.inv(S) * np.eye(S.shape[-1])

    assert mg.check_function(f, wrt="S", shapes={"S": "b x n x n spd"})
    assert not mg.check_function(f, wrt="S", shapes={"S": "b x n x n"})


def test_a_bias_of_one_row_may_have_a_gradient_of_one_axis():
    forward, backward = lambda x, b: (x + b, None), lambda dout, cache: (dout, dout.sum(0))
    assert mg.check_layer(forward, backward, at={"x": np.eye(3), "b": np.full((1, 3), 0.5)})
    assert mg.check_layer(forward, backward, shapes={"x": "n x k", "b": "1 x k"})


def test_an_empty_list_of_gradients_is_passed_over():
    forward, backward = lambda x: (np.sin(x), x), lambda dout, x: (dout * np.cos(x), [])
    assert mg.check_layer(forward, backward, shapes={"x": "n"})
