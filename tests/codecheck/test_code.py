"""Checking code: signatures, and verdicts by measured slopes."""

import itertools
import math
import random
import re
import shutil
from functools import partial

import numpy as np
import pytest
from hypothesis import given

import minigraph as mg
from minigraph.testing import assert_gradient, values

rng = np.random.default_rng(0)
W0, X0, x0 = rng.normal(size=(4, 5)), rng.normal(size=(5, 7)), rng.normal(size=5)
ICA = {"W": "k x n", "x": "n"}


def kinds(result):
    return [mistake.kind for mistake in result.mistakes]


def ica(W, x):
    return np.sum((W.T @ (W @ x) - x) ** 2)


def ica_right(W, x):
    r = W.T @ (W @ x) - x
    return 2 * np.outer(W @ r, x) + 2 * np.outer(W @ x, r)


def ica_erratum(W, x):
    r = W.T @ (W @ x) - x
    return 2 * np.outer(W.T @ r, x) + 2 * np.outer(W @ x, r)


# Inputs that trip other checkers


def test_a_wrong_sign_on_a_tiny_objective():
    f, df = (lambda W, x: 1e-7 * ica(W, x)), (lambda W, x: -1e-7 * ica_right(W, x))
    result = mg.check_function(f, df, wrt="W", at={"W": W0, "x": x0})
    assert (result.verdict, kinds(result)) == ("wrong", ["sign"])


@pytest.mark.slow
def test_a_small_weight_decay_left_out():
    f = lambda W, x: ica(W, x) + 1e-4 * np.sum(W**2)
    result = mg.check_function(f, (ica_right), wrt="W", at={"W": W0, "x": x0})
    assert (result.verdict, kinds(result)) == ("wrong", ["missing-term"])
    assert result.repair.endswith("0.0002 * W")


def test_the_erratum_at_a_symmetric_point():
    result = mg.check_function((ica), (ica_erratum), wrt="W", at={"W": X0 @ X0.T, "x": x0})
    assert result.verdict == "wrong" and "a test at the given point passes" in str(result)


def test_float32_arrays():
    at = {"W": W0.astype(np.float32), "x": x0.astype(np.float32)}
    assert mg.check_function((ica), (ica_right), wrt="W", at=at)
    assert not mg.check_function((ica), (lambda W, x: 1.01 * ica_right(W, x)), wrt="W", at=at)


@pytest.mark.parametrize("slope", [lambda x: 1.0 * (x > 0), lambda x: 1.0 * (x >= 0)])
def test_relu_at_its_kink(slope):
    f = lambda x: np.maximum(x, 0).sum()
    assert mg.check_function(f, (slope), wrt="x", at={"x": np.array([0.0, 1, -2])})


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e6)])
@pytest.mark.slow
def test_large_objectives_and_weights(offset, scale):
    f, at = (lambda W, x: ica(W, x) + offset), {"W": scale * W0, "x": x0}
    assert mg.check_function(f, (ica_right), wrt="W", at=at)
    assert (
        mg.check_function(f, (lambda W, x: ica_right(W, x) / 2), wrt="W", at=at).verdict == "wrong"
    )


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_losses_whose_squares_are_out_of_range(scale):
    f, at = (lambda x: scale * np.tanh(x).sum()), {"x": x0}
    assert mg.check_function(f, lambda x: scale / np.cosh(x) ** 2, wrt="x", at=at)
    assert mg.check_function(f, lambda x: scale / np.cosh(x), wrt="x", at=at).verdict == "wrong"


@pytest.mark.parametrize("start", [5, 12, 30, 35, 50])
def test_rounding_where_the_loss_saturates_is_no_mistake(start):
    f, df = (lambda x: np.log(1 / (1 + np.exp(-x))).sum()), lambda x: 1 / (1 + np.exp(x))
    assert mg.check_function(f, df, wrt="x", at={"x": start + x0}).verdict == "tested"
    scaled = lambda x: f(x=start * x.sum()), lambda x: start * df(start * x.sum()) + 0 * x
    assert mg.check_function(*scaled, wrt="x", shapes={"x": "n onehot"}).verdict != "wrong"


@pytest.fixture
def unmended(monkeypatch):
    """What the slopes say, before any edit is tried."""
    monkeypatch.setattr("minigraph.codecheck.mending.mend.Mender.results", lambda self: {})


def test_the_number_of_calls_does_not_grow_with_the_parameters(unmended):
    calls = itertools.count()
    f, df = (
        (lambda W, x: 0 * next(calls) + ica(W, x)),
        (lambda W, x: ica_right(W, x) / 2),
    )
    at = {"W": rng.normal(size=(200, 784)) / 30, "x": rng.normal(size=784)}
    result = mg.check_function(f, df, wrt="W", at=at)
    assert result.verdict == "wrong" and 10 < next(calls) < 400
    example = result.counterexample
    np.testing.assert_allclose(example.true, ica_right(**at)[example.entry], rtol=1e-5)


# Signatures


def ridge(W, b, X):
    out = W @ X + b[:, None]
    return np.sum(out**2) / 2, out @ X.T, out.sum(axis=1)


RIDGE = {"W": W0, "b": np.zeros(4), "X": X0}


@pytest.mark.parametrize(
    "pack",
    [
        lambda loss, dW, db: (loss, dW, db),
        lambda loss, dW, db: [loss, (dW, db)],
        lambda loss, dW, db: (loss, {"b": db, "W": dW}),
        lambda loss, dW, db: ({"dW": dW, "db": db}, loss),
    ],
)
def test_ways_to_return_gradients(pack):
    result = mg.check_function(lambda W, b, X: pack(*ridge(W, b, X)), wrt=["W", "b"], at=RIDGE)
    assert [part.verdict for part in result.parts.values()] == ["tested", "tested"]


def test_weights_inside_a_dict_and_a_gradient_skipped():
    at = {"params": {"W": W0, "b": np.ones(4)}, "X": X0}
    result = mg.check_function(lambda params, X: ridge(**params, X=X), wrt=[None, "b"], at=at)
    assert result.verdict == "tested" and list(result.parts) == ["b"]


def test_arguments_are_untouched_and_so_are_the_random_states(capsys):
    token = object()

    def f(W, y, n, thing):
        assert (thing, n, y.dtype.kind) == (token, 3, "i")
        print("loss", random.random(), np.random.rand())
        y += 1
        W *= 2
        return np.sum(W**2), 4 * W

    W, y, states = W0.copy(), np.arange(3), (random.getstate(), np.random.get_state()[1].copy())
    assert mg.check_function(f, wrt="W", at={"W": W, "y": y, "n": 3, "thing": token})
    assert (W == W0).all() and list(y) == [0, 1, 2]
    assert random.getstate() == states[0] and (np.random.get_state()[1] == states[1]).all()
    assert not capsys.readouterr().out


def test_randomness_that_cannot_be_restored_is_undecided():
    def f(x, rng=None):
        keep = np.random.default_rng(rng).random(x.shape)
        return np.sum(keep * x), keep

    result = mg.check_function(f, wrt="x", at={"x": x0})
    assert result.verdict == "undecided" and "two identical calls differ" in result.reason
    assert mg.check_function(f, wrt="x", at={"x": x0, "rng": np.random.default_rng(0)})


def test_a_layer_object_and_a_layer_of_four_dimensions():
    class Scale:
        def __init__(self):
            self.w = x0.copy()

        def forward(self, x):
            self.x = x
            return x * self.w

        def backward(self, dout):
            return dout * self.w, (dout * self.x).sum(axis=0)

    layer = Scale()
    result = mg.check_layer(layer.forward, layer.backward, wrt=["x", "w"], at={"x": W0})
    assert result.verdict == "tested" and list(vars(layer)) == ["w"]
    at = {"x": rng.normal(size=(2, 3, 4, 4))}
    forward, backward = lambda x: (x.mean(axis=(2, 3)), x), lambda d, x: d[..., None, None] + 0 * x
    assert mg.check_layer(forward, backward, at=at).mistakes[0].kind == "constant-factor"
    assert mg.check_layer(forward, lambda d, x: backward(d, x) / 16, at=at).verdict == "tested"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wrt": "w"}, "w is in neither at= nor shapes=; did you mean W"),
        ({"wrt": ["W", "W"]}, "a list of different ones"),
        ({"wrt": "W"}, "wrt names 1 and the code returns 2"),
        ({"at": {**RIDGE, "Y": 1}}, "at= has Y, but the function takes W, b and X"),
        ({"at": {"W": W0, "b": x0}}, "missing 1 required positional argument: 'X'"),
        ({"at": {**RIDGE, "b": x0}}, "could not be broadcast"),
        ({"at": {**RIDGE, "W": W0 * np.nan}}, "all of them finite"),
        ({"shapes": {"W": "k x n x m"}}, "W is k x n x m, but its value is 4 x 5"),
        ({"shapes": {"W": "n x n"}}, "W is n x n, but its value is 4 x 5"),
        ({"blocks": {"a": 3}}, "wrt must name one"),
        ({"wrt": ["W", None], "blocks": {"a": 3}}, "have 3 entries in all, but W has 20"),
    ],
)
def test_misuse_is_an_error_that_names_the_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mg.check_function(ridge, **{"wrt": ["W", "b"], "at": RIDGE, **options})


# Blocks, sizes and thresholds


def test_each_block_of_a_packed_vector_has_its_own_verdict(unmended):
    def f(theta, X):
        loss, dW, db = ridge(theta[:20].reshape(4, 5), theta[20:], X)
        return loss, np.concatenate([dW.ravel(), db / 2])

    at, blocks = {"theta": rng.normal(size=24), "X": X0}, {"W": (4, 5), "b": 4}
    parts = mg.check_function(f, wrt="theta", at=at, blocks=blocks).parts
    assert (parts["W"].verdict, parts["b"].verdict) == ("tested", "wrong")


def test_a_pass_names_the_sizes_that_were_tried():
    def f(W, X, y, lam, N):
        p = np.exp(X @ W)
        p = p / np.sum(p, 1)[:, None]
        loss = -np.log(p[np.arange(0, len(X)), y]).mean() + lam * np.linalg.norm(W) ** 2
        p[range(X.shape[0]), list(y)] -= 1
        return loss, X.T @ p / N + 2 * lam * W

    shapes = {"W": "D x C", "X": "N x D", "y": "N labels C", "lam": "scalar positive"}
    result = mg.check_function(f, wrt="W", shapes=shapes)
    assert result.verdict == "tested"
    assert re.search(r"for D ≤ \d, C ≤ \d and N ≤ \d+$", result.reason)


def test_shapes_that_cannot_fit_are_located_and_mended():
    result = mg.check_function(ica, ica_erratum, wrt="W", shapes=ICA)
    assert (result.verdict, kinds(result)) == ("wrong", ["transpose"])
    assert result.line == ica_erratum.__code__.co_firstlineno + 2
    assert result.repair == "return 2 * np.outer(W @ r, x) + 2 * np.outer(W @ x, r)"


def branches(x):
    return np.sum(x**2), 2 * x if x.max() < 1e4 else x


def counts(x):
    return np.sum(x**2), 2 * x if len(x) < 100 else x


def selects(x):
    return np.sum(x**2), x if x[x > 1e4].size else 2 * x


def clips(x):
    g = 2 * x
    np.clip(g, -1e4, 1e4, out=g)
    return np.sum(x**2), g


def clips_a_view(x):
    g = 2 * x
    view = g[:]
    view[view > 1e4] = 0
    return np.sum(x**2), g


def copies_to(x):
    g = 2 * x
    np.copyto(g, 0, where=g > 1e4)
    return np.sum(x**2), g


def copies_to_by_keyword(x):
    g = 2 * x
    np.copyto(src=0, dst=g, where=x > 1e4)
    return np.sum(x**2), g


@pytest.mark.slow
@pytest.mark.parametrize(
    "f",
    [
        branches,
        selects,
        clips,
        clips_a_view,
        copies_to,
        copies_to_by_keyword,
    ],
)
@pytest.mark.parametrize("options", [{"at": {"x": x0}}, {"shapes": {"x": "n"}}])
def test_a_mistake_past_a_large_threshold_is_found(f, options, unmended):
    assert mg.check_function(f, wrt="x", **options).verdict == "wrong"


def test_a_branch_on_a_size_is_covered_only_at_given_shapes():
    assert mg.check_function(counts, wrt="x", at={"x": x0}).reason.endswith("for these shapes")
    result = mg.check_function(counts, wrt="x", shapes={"x": "n"})
    assert result.verdict == "wrong" and f":{counts.__code__.co_firstlineno + 1}" in str(result)


def test_a_size_written_as_a_number_holds_only_there():
    f, df = lambda x: np.mean(x**2), lambda x: 2 * x / 5
    assert mg.check_function(f, df, wrt="x", at={"x": x0}).verdict == "tested"
    assert mg.check_function(f, df, wrt="x", shapes={"x": "n"}).verdict == "wrong"


def test_code_that_only_watches_its_values_holds():
    def f(x):
        assert isinstance(x, np.ndarray) and x.shape == (x.size,) and np.isfinite(x).all()
        assert x.dtype == float
        loss = float(np.sum(np.maximum(x, 0) ** 2) / np.log(2))
        if loss < 0:
            raise ValueError(f"{loss:.2f}")
        print("loss %f" % loss)  # noqa: UP031
        g = np.zeros(x.shape, dtype=float)
        g += 2 * np.asarray(x) / math.log(2)
        g[np.where(x < 0)] = 0
        return loss, g

    assert mg.check_function(f, wrt="x", shapes={"x": "n"}).verdict == "tested"


def test_code_without_a_source_holds_or_is_refuted():
    for factor, verdict in ((2, "tested"), (3, "wrong")):
        f = eval(f"lambda x, c: (c * np.sum(x**2), {factor} * c * x)")
        assert mg.check_function(partial(f, c=2.5), wrt="x", at={"x": x0}).verdict == verdict


def test_a_tiny_term_that_is_left_out_is_no_guard():
    f, df = lambda x, lam: np.exp(x).sum() + lam * x @ x, lambda x, lam: np.exp(x)
    result = mg.check_function(f, df, wrt="x", at={"x": x0, "lam": 1e-8})
    assert kinds(result) == ["missing-term"] and result.counterexample
    assert mg.check_function(f, df, wrt="x", at={"x": x0, "lam": 0.0}).verdict == "tested"


def test_a_guard_that_the_gradient_leaves_out_is_named():
    f, df = lambda p: np.log(p + 1e-8).sum(), lambda p: 1 / p
    result = mg.check_function(f, df, wrt="p", shapes={"p": "n positive"})
    assert result.reason.startswith("it holds without the guard 1e-08 that keeps a log off 0")
    assert result.verdict == "approximate" and result
    result = mg.check_function(lambda p: np.log(p + 1e-5).sum(), df, wrt="p", at={"p": x0**2})
    assert (result.verdict, result.reason) == ("wrong", "it leaves out the loss's 1e-05")


def test_a_line_that_runs_twice_is_mended_for_both_runs_or_not_at_all():
    def back(d, W):
        return 2 * W.T @ d

    def f(x, A, B):
        out = A @ (B @ x)
        return np.sum(out**2) / 2, back(back(out, A), B)

    result = mg.check_function(f, wrt="x", shapes={"x": "n", "B": "k x n", "A": "m x k"})
    assert result.verdict == "wrong" and back(1 + x0[:4], W0) @ x0 == 2 * W0.T @ (1 + x0[:4]) @ x0
    for line, text in result.edits:
        assert line != back.__code__.co_firstlineno + 1 or text.strip() == "return W.T @ d"


def test_one_repair_is_tried_on_the_gradients_further_back():
    def back(d, a):
        return d * (1 - a)

    def f(x, A, B):
        h = np.tanh(A @ x)
        out = np.tanh(B @ h)
        d = back(out, out)
        return np.sum(out**2) / 2, np.outer(d, h), np.outer(back(B.T @ d, h), x)

    result = mg.check_function(f, wrt=["B", "A"], shapes={"x": "n", "A": "k x n", "B": "m x k"})
    assert [part.repair for part in result.parts.values()] == ["return d * (1 - a**2)"] * 2
    assert str(result).count("mended") == 1


def test_a_matrix_that_is_meant_to_be_symmetric():
    def f(S):
        return 2 * np.log(np.diag(np.linalg.cholesky(S))).sum(), np.linalg.inv(S)

    at = {"S": X0 @ X0.T}
    assert '"S": "n x n symmetric"' in str(mg.check_function(f, wrt="S", at=at))
    assert mg.check_function(f, wrt="S", at=at, shapes={"S": "n x n symmetric"})


def test_a_matrix_that_is_only_nearly_symmetric_is_not_taken_to_be():
    f, df = lambda x, A: x @ A @ x, lambda x, A: 2 * A @ x
    A = X0 @ X0.T
    assert mg.check_function(f, df, wrt="x", at={"x": x0, "A": A}).verdict == "tested"
    for gap, verdict in ((1e-4, "wrong"), (1e-7, "approximate")):
        at = {"x": x0, "A": A + gap * np.triu(A)}
        assert mg.check_function(f, df, wrt="x", at=at).verdict == verdict


def test_a_repair_keeps_the_rest_of_a_statement_that_spans_lines():
    def f(θ, X):
        gradient = (
            X @ (X.T @ θ)  # «data»
            - θ
        )  # fmt: skip
        return (np.sum((X.T @ θ) ** 2) + θ @ θ) / 2, gradient

    result = mg.check_function(f, wrt="θ", at={"θ": x0, "X": X0})
    assert (kinds(result), result.repair) == (["sign"], "+ θ")


# Octave


def test_without_octave_the_error_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "cost.m").write_text("function [f, g] = cost(x)\nf = x' * x; g = 2 * x;\nend\n")
    (tmp_path / "script.m").write_text("x = 1;\n")
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(RuntimeError, match="apt install octave"):
        mg.octave(tmp_path / "cost.m")
    with pytest.raises(ValueError, match="is not a function file"):
        mg.octave(tmp_path / "script.m")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave"), reason="Octave is not installed")
def test_a_file_as_windows_saves_it_and_an_error_inside_one(tmp_path):
    text = "\ufeff% coût\nfunction [f, g] = cost(x, A)\nf = x' * A * x\ng = (A + A') * x;\n"
    (tmp_path / "cost.m").write_text(text, encoding="utf-8", newline="\r\n")
    cost = mg.octave(tmp_path / "cost.m")
    assert cost(np.ones(2), np.eye(2))[0] == 2
    assert mg.check_function(cost, wrt="x", shapes={"x": "n", "A": "n x n"}).verdict == "tested"
    with pytest.raises(RuntimeError, match="nonconformant"):
        mg.check_function(cost, wrt="x", shapes={"x": "n", "A": "k x n"})
    (tmp_path / "flat.m").write_text("function [f, g] = flat(W, A)\nf = W(:)' * A(:); g = A(:);\n")
    shapes = {"W": "k x n", "A": "k x n"}
    assert mg.check_function(mg.octave(tmp_path / "flat.m"), wrt="W", shapes=shapes)


# In a test suite


def test_the_failure_message_is_the_report():
    assert assert_gradient(ica, ica_right, wrt="W", shapes=ICA).verdict == "tested"
    x = mg.var("x", "n")
    with pytest.raises(AssertionError) as failure:
        assert_gradient(mg.sumsq(x), x, "x")
    assert str(failure.value) == str(mg.check(mg.sumsq(x), x, "x"))


S, Y = mg.var("S", "n", "n", domain="spd"), mg.var("Y", "n", "m", domain="onehot")
OBJECTIVE = mg.sum(S @ Y) * mg.var("c", domain="positive") * mg.sum(mg.var("u", 2, domain="unit"))


@given(values(OBJECTIVE, sizes={"m": 3}))
def test_drawn_values_fit_their_declarations(drawn):
    S, Y, c, u = map(drawn.get, "SYcu")
    assert Y.shape == (len(S), 3) and (Y.sum(axis=0) == 1).all() and set(Y.flat) <= {0, 1}
    assert (
        (S == S.T).all() and np.linalg.eigvalsh(S)[0] > 0 and c > 0 and (abs(u - 0.5) < 0.5).all()
    )
    assert np.isclose(mg.evaluate(OBJECTIVE, drawn), (S @ Y).sum() * c * u.sum())


def test_a_gradient_that_needs_positive_entries_fails_though_the_given_ones_are():
    def backward(dout, x):
        return dout * (x == x.max()) * (x > 0)

    at = {"x": np.arange(1.0, 65).reshape(4, 4, 4)}
    assert mg.check_layer(lambda x: (x.max(), x), backward, at=at).verdict == "wrong"
