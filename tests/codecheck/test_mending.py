"""Repairs by running: reported bugs, the kinds that only code has, and what is never edited."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import sampled

import minigraph as mg

REPORTED = sorted(Path(__file__).with_name("reported").glob("*.py"))
rng = np.random.default_rng(0)
X = rng.normal(size=(4, 3))


def with_edits(path, result):
    lines = path.read_text().split("\n")
    for number, text in result.edits[::-1]:
        lines[number - 1] = text
    path.write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("original",), sampled([(x,) for x in REPORTED], 4), ids=lambda path: path.stem
)
def test_reported_bugs(original, tmp_path):
    right, wrong = runpy.run_path(original)["MISTAKE"]
    assert runpy.run_path(original)["run"](mg)
    (path := tmp_path / original.name).write_text(
        text := original.read_text().replace(right, wrong, 1)
    )
    result = runpy.run_path(path)["run"](mg)
    assert result.verdict == "wrong" and path.read_text() == text
    assert len(result.edits) == 1 and len(result.repair) < 100
    with_edits(path, result)
    (again := tmp_path / "mended.py").write_text(path.read_text())
    assert runpy.run_path(again)["run"](mg)


def test_a_carry_that_is_never_renewed():
    def f(w, xs):
        hs = [np.zeros(3)]
        for x in xs:
            hs.append(np.tanh(w * hs[-1] + x))
        dw, later = np.zeros(3), np.zeros(3)
        for t in reversed(range(len(xs))):
            dz = (1 + later) * (1 - hs[t + 1] ** 2)
            dw += dz * hs[t]
        return np.sum(hs), dw

    result = mg.check_function(f, wrt="w", at={"w": X[0], "xs": X})
    assert result.mistakes[0].kind == "missing-update"
    assert result.edits[0][1].split("\n")[1].strip() in ("later = dz * w", "later = w * dz")


def test_a_constant_is_named_by_what_it_follows():
    def f(w, X, batch):
        return np.mean(np.tanh(X @ w)), X.T @ (1 - np.tanh(X @ w) ** 2)

    result = mg.check_function(f, wrt="w", at={"w": X[0], "X": X, "batch": 4})
    assert result.repair.endswith("/ X.shape[0]")


def test_two_mistakes_in_two_gradients():
    def f(a, b):
        da = np.cos(a) * b
        db = -np.sin(a)
        return np.sum(np.sin(a) * b), -da, db

    result = mg.check_function(f, wrt=["a", "b"], at={"a": X[0], "b": X[1]})
    assert len(result.edits) == 2 and result.repair is None


def test_a_line_that_writes_is_never_edited(tmp_path):
    def kept(g):
        (tmp_path / "log").open("a").write(f"{np.sign(g[0])}\n")
        return g

    def f(x):
        return np.sum(np.exp(x)), kept(-np.exp(x))

    result = mg.check_function(f, wrt="x", at={"x": X[0]})
    assert set((tmp_path / "log").read_text().split()) == {"-1.0"}
    assert result.verdict == "wrong"


@pytest.mark.slow
def test_an_edit_that_never_ends_is_stopped_and_suspects_are_given():
    def f(x):
        g, left = np.cos(np.sin(x * x)), 3
        while left:
            left -= 1
            g = g * 0.9
        return np.sum([float(v) for v in np.arctan(x)]), g

    result = mg.check_function(f, wrt="x", at={"x": X[0]})
    first = f.__code__.co_firstlineno
    assert not result.edits and first + 1 in result.suspects and "no small edit" in str(result)


def test_a_mistake_in_a_call_that_returns_nothing():
    def backward(dout, tokens):
        dW = np.zeros((4, 3))
        for t in range(len(tokens)):
            np.add.at(dW, tokens[t], dout[t - 1])
        return dW

    at = {"W": X, "tokens": np.array([0, 2, 2, 1, 3])}
    result = mg.check_layer(lambda W, tokens: (W[tokens], tokens), backward, at=at)
    assert result.repair == "np.add.at(dW, tokens[t], dout[t])"


def test_a_mistake_beside_a_guard():
    def f(z, t):
        p = np.exp(3 * z) / np.exp(3 * z).sum()
        return -float(t @ np.log(p + 1e-7)), 3 * (p + t)

    result = mg.check_function(f, wrt="z", at={"z": X[0], "t": np.eye(3)[X[0].argmin()]})
    assert result.repair.endswith("3 * (p - t)")


class Learner:
    def __init__(self):
        self.W = X.copy()

    def forward(self, x):
        self.x = x
        return self.W @ x

    def backward(self, dout, rate):
        self.W -= rate * np.outer(dout, self.x)
        dx = self.W.T @ dout
        return dx


def test_an_update_of_the_weights_is_moved_and_never_dropped():
    result = mg.check_layer(Learner(), at={"x": X[0], "rate": 0.1})
    assert result.mistakes[0].kind == "line-order"
    assert [text.split()[0] for _, text in result.edits] == ["dx", "self.W"]


def test_a_repair_holds_for_other_powers_than_the_given_one():
    def f(x, p):
        return np.sum(np.exp(x) ** p), p * np.power(np.exp(x), p) * np.exp(x)

    repair = mg.check_function(f, wrt="x", at={"x": X[0], "p": 2.0}).repair
    _, mended = eval(repair.removeprefix("return"), {"np": np, "x": X[0], "p": 3.0})
    assert np.allclose(mended, 3 * np.exp(3 * X[0]))


class Tanh:
    def value(self, z):
        return np.tanh(z)

    def slope(self, z):
        return 1 / np.cosh(z) ** 2


class Activated:
    def __init__(self):
        self.activation = Tanh()

    def forward(self, z):
        self.z = z
        return self.activation.value(z)

    def backward(self, dout):
        return dout * self.activation.value(self.z)


def test_a_repair_uses_the_layers_own_activation():
    result = mg.check_layer(Activated(), at={"z": X})
    assert result.repair == "return dout * self.activation.slope(self.z)"


def test_an_upstream_gradient_that_is_given_is_used():
    forward, backward = lambda x: (x**2, x), lambda dout, x: 2 * x * np.abs(dout)
    assert mg.check_layer(forward, backward, at={"x": X}).verdict == "wrong"
    assert mg.check_layer(forward, backward, at={"x": X, "dout": np.exp(X)})
    with pytest.raises(ValueError, match="but the output"):
        mg.check_layer(forward, backward, at={"x": X, "dout": X[0]})


class Blocks:
    def __init__(self):
        self.size = (2, 2)

    def forward(self, x):
        a, b = self.size
        return x.reshape(-1, a, x.shape[1] // b, b).sum(axis=(1, 3))

    def backward(self, dout):
        return dout.repeat(self.size[0], axis=0).repeat(self.size[1], axis=0)


def test_a_repair_also_runs_with_other_options():
    result = mg.check_layer(Blocks(), at={"x": rng.normal(size=(6, 6))})
    assert result.repair.endswith("axis=0).repeat(self.size[1], axis=1)")


def test_twice_a_matrix_for_it_and_its_transpose():
    forward, backward = lambda x: (x @ x.T, x), lambda dout, x: (2 * dout) @ x
    assert mg.check_layer(forward, backward, at={"x": X}).mistakes[0].kind == "assumes-symmetry"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_structs_and_a_function_whose_file_has_another_name(tmp_path):
    (path := tmp_path / "saved_as.m").write_text(
        "function [cost, grads] = written_as(model)\n"
        "cost = sum(model.w .^ 3);\n"
        "grads.w = 2 * model.w .^ 2;\n"
        "end\n"
    )
    result = mg.check_function(mg.octave(path), wrt="model", at={"model": {"w": X[0]}})
    assert result.repair == "grads.w = 3 * model.w .^ 2;"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_matlab_with_accents_in_its_comments_and_its_folder(tmp_path):
    (folder := tmp_path / "José Müller").mkdir()
    text = "function [f, g] = ...\n  cost(w)\n% ‖w‖², for α and β\nf = sum(w .^ 2);\ng = w;\nend\n"
    (folder / "cost.m").write_text(text, "utf-8")
    result = mg.check_function(mg.octave(folder / "cost.m"), wrt="w", at={"w": X[0]})
    assert result.repair == "g = 2 * w;"


def test_a_bias_that_is_left_out_of_the_decay():
    def loss(w):
        return np.sum(np.sin(w)) + 0.5 * np.sum(w[1:] ** 2)

    def gradient(w):
        return np.cos(w) + w

    result = mg.check_function(loss, gradient, wrt="w", shapes={"w": ("n",)})
    assert result.repair == "return np.cos(w) + np.r_[0, w[1:]]"


def test_it_is_no_repair_to_stop_an_optimiser():
    def stepped(w, g):
        return w - 0.1 * g

    class Layer(Learner):
        def backward(self, dout):
            self.W = stepped(self.W, np.outer(dout, self.x))
            return self.W.T @ dout

    result = mg.check_layer(Layer(), at={"x": X[0]})
    assert result.verdict == "wrong" and result.line != stepped.__code__.co_firstlineno + 1


SHARE, POWER = 0.1, 0.1


def test_a_repair_does_not_rest_on_two_globals_being_equal():
    def loss(w):
        return (1 - SHARE) * (1 + POWER) * np.sum(np.sin(w))

    def gradient(w):
        return (1 - SHARE) * np.cos(w)

    result = mg.check_function(loss, gradient, wrt="w", shapes={"w": "n"})
    assert result.verdict == "wrong"
    assert not result.repair or "POWER" in result.repair
    assert (SHARE, POWER) == (0.1, 0.1)


def test_a_number_in_a_vocabulary_is_no_constant():
    def loss(w, vocabulary):
        return np.sum(np.sin(w)) / 7

    def gradient(w, vocabulary):
        return np.cos(w)

    at = {"vocabulary": dict(zip("uv", (3, 7), strict=True)), "w": X[0]}
    assert mg.check_function(loss, gradient, wrt="w", at=at).repair == "return np.cos(w) / 7"


def test_one_size_stands_for_another():
    def loss(x):
        return np.sum(np.sin(x.reshape(-1, 2)).mean(axis=0))

    def gradient(x):
        shape = x.shape
        x = x.reshape(-1, 2)
        return (np.cos(x) / shape[0]).reshape(shape)

    result = mg.check_function(loss, gradient, wrt="x", shapes={"x": "n x m x 2"})
    assert result.repair == "return (np.cos(x) / x.shape[0]).reshape(shape)"


@pytest.mark.parametrize("seed", range(8))
def test_a_kink_near_the_point_does_not_hide_the_repair(seed):
    def loss(w):
        return np.sum(np.maximum(w, 0) * np.arange(1, 4))

    def gradient(w):
        return 2 * (w > 0) * np.arange(1, 4)

    at = {"w": np.array([1.0, 2.0, 3e-4 * 1.4**seed])}
    result = mg.check_function(loss, gradient, wrt="w", at=at)
    assert result.repair == "return (w > 0) * np.arange(1, 4)"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_matlab_gradients_that_are_packed_in_the_wrong_order(tmp_path):
    (path := tmp_path / "packed.m").write_text(
        "function [f, g] = packed(t)\n"
        "f = sum(sin(t(1:2))) + sum(t(3:4) .^ 3);\n"
        "da = cos(t(1:2));\n"
        "db = 3 * t(3:4) .^ 2;\n"
        "g = [db; da];\n"
    )
    assert mg.check_function(mg.octave(path), wrt="t", shapes={"t": "4"}).repair == "g = [da; db];"


def test_a_slope_of_two_factors_that_does_not_belong():
    def loss(w):
        return np.sum(np.sin(w))

    def gradient(w):
        y = np.tanh(w)
        return np.cos(w) * y * (1 - y)

    assert (
        mg.check_function(loss, gradient, wrt="w", shapes={"w": "n"}).repair == "return np.cos(w)"
    )


def test_a_repaired_axis_follows_the_habit_of_the_code():
    def loss(x):
        return np.sum(np.sin(x.sum(axis=-1)))

    def gradient(x):
        return np.cos(x.sum(axis=0, keepdims=True)) + 0 * x

    assert "axis=-1" in mg.check_function(loss, gradient, wrt="x", shapes={"x": "n x m"}).repair
