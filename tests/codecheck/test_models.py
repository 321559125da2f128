"""Checking code that has state: a model's weights, stored data, and random numbers."""

import collections
import functools
import pickle

import numpy as np
import pytest
from helpers import sampled

import minigraph as mg

rng = np.random.default_rng(0)
W0, x0 = rng.normal(size=(3, 4)), rng.normal(size=4)


class Layer:
    def __init__(self, params):
        self.params, self.W = params, params["W"]


WAYS = {
    "a list": lambda m: m.listed[0],
    "a layer's dict": lambda m: m.layer.params["W"],
    "a layer's array": lambda m: m.layer.W,
    "a bound method": lambda m: m.bound(),
    "a transpose": lambda m: m.tied.T,
    "a packed vector": lambda m: m.theta.reshape(3, 4),
}


class Model:
    """Its loss reaches W a second time by some other way."""

    def __init__(self, way, decay, claimed, dtype=float):
        self.theta = W0.flatten().astype(dtype)
        W = self.theta.reshape(3, 4)
        self.params, self.listed, self.tied = {"W": W}, [W], W.T
        self.layer, self.bound, self.calls = Layer(self.params), self.weight, np.zeros(1)
        self.way, self.decay, self.claimed = way, decay, claimed

    def weight(self):
        return self.params["W"]

    def loss(self, x):
        self.calls += 1
        h = self.weight() @ x
        loss = h @ h + self.decay * np.sum(WAYS[self.way](self) ** 2)
        return loss, 2 * np.outer(h, x) + 2 * self.claimed * self.weight()


def checked(model):
    return mg.check_function(model.loss, wrt="W", at={"x": x0})


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_weight_moves_wherever_the_model_holds_it(way):
    model = Model(way, 1.0, 1.0)
    before = pickle.dumps(model)
    assert checked(model) and pickle.dumps(model) == before
    assert checked(Model(way, 1.0, 0.0)).verdict == "wrong"


@pytest.mark.slow
def test_weights_in_float32_are_checked_and_integers_refused():
    assert checked(Model("a transpose", 1.0, 1.0, np.float32))
    assert checked(Model("a transpose", 1.0, 0.5, np.float32)).verdict == "wrong"
    with pytest.raises(ValueError, match="W must be an array of floats"):
        checked(Model("a list", 1.0, 1.0, int))


def test_a_closure_sees_the_model_and_its_buffers():
    class Net:
        def __init__(self):
            self.b, self.grads = 0.5, [np.zeros(())]
            self.slot = self.grads[0]

        def loss(self):
            return self.b**3

        def backward(self):
            self.slot[...] += 3 * self.b**2

    net = Net()
    assert mg.check_function(net.loss, lambda: net.backward() or net.grads[0], wrt="b")
    assert (net.b, net.slot) == (0.5, 0)


def test_code_that_counts_on_its_argument_changing_in_place_is_not_called_wrong():
    model = Model("a list", 1.0, 1.0)
    result = mg.check_function(lambda W: model.loss(x0), wrt="W", at={"W": model.weight()})
    assert result.verdict == "undecided" and "check the model's method" in result.reason


class Cell:
    __slots__ = ("h", "rng", "seen")

    def __init__(self):
        self.h, self.rng = np.zeros(3), np.random.default_rng(1)


class Recurrent:
    def __init__(self):
        self.params, self.grads = {"W": W0.copy()}, {"W": 0 * W0}
        self.cell, self.scale = Cell(), 1.0

    def loss(self, x, target=0.0, keep=1.0, scaled=True):
        kept = keep == 1 or self.cell.rng.random() < keep
        h = self.cell.h = self.cell.seen = np.tanh(self.params["W"] @ x + self.cell.h)
        self.grads["W"] += np.outer(1 - h**2, x) * (self.scale if scaled else 1) + target
        return kept * self.scale * h.sum() + np.sum(self.params["W"] * target), self.grads


@pytest.mark.slow
@pytest.mark.parametrize(
    ("at", "shapes", "holds"),
    [
        (lambda net: {}, {}, True),
        (lambda net: {"target": net.params["W"]}, {}, True),
        (lambda net: {"keep": 0.6}, {}, False),
        (lambda net: {}, {"scale": "scalar positive"}, True),
        (lambda net: {"scaled": False}, {"scale": "scalar positive"}, False),
    ],
)
def test_a_layers_own_state_is_put_back(at, shapes, holds):
    net = Recurrent()
    before = pickle.dumps(net)
    result = mg.check_function(net.loss, wrt="W", at={"x": x0} | at(net), shapes=shapes)
    assert result.verdict in (("tested",) if holds else ("wrong",))
    assert pickle.dumps(net) == before


@pytest.mark.parametrize("dtype", sampled([[np.float64], [np.float32]], 2))
@pytest.mark.parametrize("given", sampled([[{"at": {"w": x0}}], [{"shapes": {"w": "4"}}]], 2))
def test_data_that_numpy_has_already_combined_is_no_mistake(given, dtype):
    X = rng.normal(size=(21, 4)).astype(dtype)
    gram = X.T @ X

    def loss(w):
        return np.mean((X @ w) ** 2)

    assert mg.check_function(loss, lambda w: 2 / 21 * X.T @ (X @ w), wrt="w", **given)
    assert mg.check_function(loss, lambda w: 2 * (gram @ w) / 21, wrt="w", **given)
    assert not mg.check_function(loss, lambda w: 2 * (gram @ w) / 20, wrt="w", **given)


def test_a_dict_whose_arrays_overlap_is_refused():
    with pytest.raises(ValueError, match="W and Wt share their entries"):
        mg.check_function(lambda p: (0, 0), wrt="W", at={"p": {"W": W0, "Wt": W0.T}})


def test_an_argument_is_not_the_attribute_of_the_same_name():
    class Ridge:
        def __init__(self):
            self.x, self.reg = None, 0.1

        def loss(self, x, reg=0.0):
            return x @ x + reg * x @ x, {"x": x, "dx": 2 * x + reg * x}

    loss = Ridge().loss
    assert mg.check_function(loss, wrt="x", shapes={"x": "n", "reg": "scalar"}).verdict == "wrong"
    assert mg.check_function(loss, wrt="x", shapes={"x": "n"}, at={"reg": 0.0})
    with pytest.raises(TypeError, match="shapes= has lam, but the function takes x and reg"):
        mg.check_function(loss, wrt="x", shapes={"x": "n", "lam": "scalar"})


@pytest.mark.parametrize("source", [np.random, np.random.default_rng(1)])
def test_a_verdict_does_not_rest_on_one_draw(source):
    def depth(x, source, careful):
        kept = source.random() < 0.7
        return kept * x @ x, 2 * x * (kept or not careful)

    np.random.seed(0)
    for careful, verdict in [(True, "tested"), (False, "wrong")]:
        at = {"source": source, "careful": careful}
        assert mg.check_function(depth, wrt="x", shapes={"x": "n"}, at=at).verdict == verdict


def test_float32_inside_the_code_is_allowed_for():
    pixels = rng.integers(0, 256, (21, 4))

    def loss(w, factor):
        X = pixels.astype(np.float32) / 255
        return np.mean((X @ w) ** 2), factor / 21 * X.T @ (X @ w)

    assert mg.check_function(loss, wrt="w", at={"w": x0, "factor": 2})
    assert not mg.check_function(loss, wrt="w", at={"w": x0, "factor": 2.01})


@pytest.mark.parametrize("jitter", [1e-4, 1e-8])
def test_a_stored_inverse_is_symmetric_only_up_to_rounding(jitter):
    t = np.linspace(0, 1, 20)
    P = np.linalg.inv(np.exp(-((t - t[:, None]) ** 2) / 0.18) + jitter * np.eye(20))
    at = {"x": rng.normal(size=20)}
    assert mg.check_function(lambda x: (x @ P @ x / 2, P @ x), wrt="x", at=at)
    assert not mg.check_function(lambda x: (x @ P @ x, P @ x), wrt="x", at=at)


steps = 0


def test_globals_closures_and_collections_are_left_as_found():
    total = 0.0

    class Net:
        log = collections.deque([1.0], maxlen=2)  # noqa: RUF012

        def __init__(self):
            self.train, self.params = [(x0.copy(), i) for i in range(3000)], {"W": W0.copy()}

        def loss(self, seen=set()):  # noqa: B006
            global steps
            nonlocal total
            steps, W = steps + 1, self.params["W"]
            total += (loss := 0.5 ** (steps // 9) * np.sum(W**2))
            self.log.append(loss)
            seen.add(steps)
            return loss, 2 * 0.5 ** (steps // 9) * W

    net = Net()
    assert mg.check_function(net.loss, wrt="W")
    assert (steps, total, list(net.log), Net.loss.__defaults__) == (0, 0, [1.0], (set(),))
    assert (net.params["W"] == W0).all()


def test_what_a_model_has_cached_follows_its_weights():
    class Net:
        def __init__(self):
            self.W = W0.copy()

        @functools.cached_property
        def total(self):
            return np.sum(self.W)

        @functools.cache  # noqa: B019
        def decay(self):
            return np.sum(self.W**2)

        def loss(self):
            return self.total + self.decay(), 1 + 2 * self.W

    net = Net()
    before = net.loss()[0]
    assert mg.check_function(net.loss, wrt="W") and net.loss()[0] == before


class Memo:
    """A model that remembers its output by hand, in one of the usual ways."""

    def __init__(self, way, decay):
        self.W, self.way, self.decay = W0.copy(), way, decay
        self.out, self.inner, self.table, self.dirty, self.seen = None, None, {}, True, -1
        self.loss()

    def by_none(self):
        if self.out is None:
            self.out = self.W @ x0
        return self.out

    def by_absence(self):
        if not hasattr(self, "product"):
            self.product = self.W @ x0
        return self.product

    def by_key(self):
        if x0.tobytes() not in self.table:
            self.table[x0.tobytes()] = self.W @ x0
        return self.table[x0.tobytes()]

    def by_flag(self):
        if self.dirty:
            self.out, self.dirty = self.W @ x0, False
        return self.out

    def by_version(self):
        if self.seen != 0:
            self.out, self.seen = self.W @ x0, 0
        return self.out

    def by_two(self):
        if self.inner is None:
            self.inner = self.by_none() + 0
        return self.inner

    def loss(self):
        out = getattr(self, self.way)()
        return out @ out + np.sum(self.W**2), 2 * np.outer(out, x0) + self.decay * self.W


@pytest.mark.parametrize("way", [name for name in vars(Memo) if name.startswith("by_")])
def test_a_cache_kept_by_hand_follows_the_weights(way):
    net = Memo(way, 2)
    before = dict(vars(net))
    assert mg.check_function(net.loss, wrt="W")
    assert vars(net).keys() == before.keys() and all(vars(net)[k] is before[k] for k in before)


def test_a_mistake_behind_a_cache_is_the_one_that_is_mended():
    result = mg.check_function(Memo("by_none", 1).loss, wrt="W")
    assert result.verdict == "wrong" and "np.outer(out, x0)" in result.repair


def test_a_models_options_are_not_tried_as_caches():
    class Net:
        def __init__(self):
            self.W, self.save = W0.copy(), False

        def loss(self):
            if self.save:
                pytest.fail("it saved")
            return np.sum(self.W**2), self.W

    assert mg.check_function(Net().loss, wrt="W").verdict == "wrong"


def test_a_full_cache_does_not_pass_a_gradient_that_leaves_its_term_out():
    class Net(Memo):
        def loss(self):
            return super().loss()[0], 2 * self.W

    assert not mg.check_function(Net("by_none", 2).loss, wrt="W")


@pytest.mark.parametrize("used", [False, True])
@pytest.mark.parametrize("factor, verdict", [(2, "undecided"), (1, "wrong")])
@pytest.mark.slow
def test_a_scale_that_the_first_call_sets_may_be_meant_to_stay(used, factor, verdict):
    class Net:
        def __init__(self):
            self.W, self.scale = W0.copy(), None

        def loss(self):
            if self.scale is None:
                self.scale = 1 / (1 + np.sum(self.W**2))
            return self.scale * np.sum(self.W**2), factor * self.scale * self.W

    net = Net()
    if used:
        net.loss()
    scale = net.scale
    assert mg.check_function(net.loss, wrt="W").verdict == verdict and net.scale is scale


TWIN = W0.copy()


class Stored:
    def __init__(self, decay, factor=2):
        self.W, self.decay, self.factor = W0.copy(), decay, factor
        self.transposed = self.W.T.copy()
        product = self.W @ x0
        self.product = product
        self.table, self.twin = {"kept": self.W.copy()}, 1.0 * TWIN
        self.b, self.h = np.ones(self.W.shape[0]), np.ones(3)

    def by_copy(self):
        loss = np.sum(self.transposed**2) + self.decay * np.sum(self.W**2)
        return loss, 2 * (1 + self.decay) * self.W

    def by_product(self):
        loss = self.product @ self.product + self.decay * np.sum(self.W**2)
        return loss, 2 * np.outer(self.product, x0) + 2 * self.decay * self.W

    def by_entry(self):
        return np.sum(self.table["kept"] ** 2), 2 * self.W

    def by_twin(self):
        return np.sum(self.twin**2), 2 * self.W

    def recurrent(self):
        before = self.h
        after = np.tanh(self.W @ x0 * before)
        self.h = after
        return after @ after, self.factor * np.outer(after * (1 - after**2) * before, x0)

    def directly(self):
        self.out = self.W @ x0 + self.b
        return self.out @ self.out, self.factor * np.outer(self.out, x0)


@pytest.mark.parametrize(
    "method, why",
    [
        (Stored(0).by_copy, "reads transposed"),
        (Stored(1).by_copy, "reads transposed"),
        (Stored(1).by_product, "reads product"),
        (Stored(0).by_entry, "reads table['kept']"),
        (Stored(0).by_twin, "does not change with W"),
    ],
)
def test_a_gradient_is_not_blamed_for_a_stored_value_that_cannot_follow_the_weight(method, why):
    result = mg.check_function(method, wrt="W")
    assert result.verdict == "undecided" and why in result.reason


def test_a_state_that_each_call_passes_on_excuses_nothing():
    assert mg.check_function(Stored(0).recurrent, wrt="W")
    assert mg.check_function(Stored(0, factor=1).recurrent, wrt="W").verdict == "wrong"


def test_stored_values_that_the_loss_does_not_read_excuse_nothing():
    net = Stored(0, factor=1)
    net.directly()
    assert mg.check_function(net.directly, wrt="W").verdict == "wrong"
