"""What algebra proves, and what it must never prove."""

import oracle
import pytest
from generate import LIBRARY, cases, close
from helpers import CASES, HERE, check, run
from hypothesis import given, settings

import minigraph as mg
from minigraph.checking import verdict
from minigraph.checking.proof.prove import prove

NAMES = LIBRARY | {name: mg.var(name, "n", "n") for name in "AB"} | {
    name: mg.var(name, "n") for name in "xz"
}
NAMES |= {"W": mg.var("W", "k", "n"), "c": mg.var("c"), "n": mg.dim("n")}
NAMES |= {"S": mg.var("S", "n", "n", domain="symmetric"), "p": mg.var("p", "n", domain="positive")}
NAMES |= {"Y": mg.var("Y", "k", "n", domain="onehot"), "y": mg.var("y", "n", domain="onehot")}


def proves(equation):
    return prove(*(eval(side, NAMES) for side in equation.split(" == ")))


@pytest.mark.parametrize(
    "identity",
    [
        "trace(A @ B @ A.T) == sum((A @ B) * A)",
        "trace(A @ A @ B @ B) == trace(B @ A @ A @ B)",
        "sum(x + c) == sum(x) + n * c",
        "diag(x) @ A == x[:, None] * A",
        "A * eye(n) == diag(diag(A))",
        "x @ S @ z == z @ S @ x",
        "sum(Y) == n",
        "Y @ Y.T == diag(sum(Y, axis=1))",
        "y * (y @ x) == y * x",
        "sigmoid(x) * sigmoid(-x) == exp(-x) / (1 + exp(-x))**2",
        "tanh(x) == (exp(x) - exp(-x)) / (exp(x) + exp(-x))",
        "softplus(x) - softplus(-x) == x",
        "softmax(x + c) == exp(x - logsumexp(x))",
        "sum(softmax(W, axis=0)) == n",
        "log(softmax(x)) == x - logsumexp(x)",
        "1 / x + 1 / (1 - x) == 1 / (x * (1 - x))",
        "1 / (c + 1) - 1 / (c + 2) == 1 / (c**2 + 3 * c + 2)",
        "sqrt(8 * p) == 2 * sqrt(2) * p / sqrt(p)",
        "log2(4 * p**3) == 2 + 3 * log(p) / log(2)",
        "p**c * p == exp((c + 1) * log(p))",
        "sqrt(x)**2 == x",
        "norm(x - z)**2 == x @ x - 2 * x @ z + z @ z",
        "abs(x) == maximum(x, 0) - minimum(x, 0)",
        "sign(relu(x)) == 1.0 * (x > 0)",
        "inv(A @ B).T == inv(A.T) @ inv(B.T)",
        "inv(A + B) @ A == eye(n) - inv(A + B) @ B",
        "inv(2 * S) == inv(S).T / 2",
        "det(A @ B.T) == det(B) * det(A)",
        "logdet(A @ B) == logdet(A) + logdet(B)",
        "max(W.T, axis=0) == -min(-W, axis=1)",
    ],
)
def test_identities_are_proved(identity):
    assert proves(identity)


@pytest.mark.parametrize(
    "falsehood",
    [
        "trace(A @ A @ B @ B @ A @ B) == trace(A @ A @ B @ A @ B @ B)",
        "x @ A @ z == z @ A @ x",
        "sum(x * z) == sum(x) * sum(z)",
        "sum(outer(x, x)) == sum(x * x)",
        "sum(Y, axis=1) == ones('k')",
        "Y.T @ Y == eye(n)",
        "sum(softmax(W, axis=1)) == n",
        "max(W, axis=0) == max(W) * ones(n)",
        "max(A, axis=0) == max(A, axis=1)",
        "inv(A @ B) == inv(A) @ inv(B)",
        "inv(A) == inv(A).T",
        "inv(A) @ B @ A == B",
        "det(2 * A) == 2 * det(A)",
        "logdet(A) == log(det(A))",
        "sqrt(x**2) == x",
        "(x**2)**1.5 == x**3",
        "sqrt(x * z) == sqrt(x) * sqrt(z)",
        "log(x**2) == 2 * log(x)",
        "1.0 * (x > 0) == 1.0 * (x >= 0)",
        "1.0 * (x * z > 0) == 1.0 * (x > 0) * (z > 0)",
        "x == x + 1e-300",
        # These hold wherever the right side is defined, but it is undefined on a whole region.
        "x == sqrt(x)**2",
        "x == x + 0 * sqrt(x + 1e30)",
        "x == exp(log(x))",
        "x == x * relu(x) / relu(x)",
        "x == x * y / y",
        "x == x * (n - 1) / (n - 1)",
        "x == x * norm(x - mean(x)) / norm(x - mean(x))",
        "eye(n) == inv(W.T @ W) @ W.T @ W",
    ],
)
def test_near_misses_are_not(falsehood):
    assert not proves(falsehood)


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name]["holds"]])
def test_the_right_cases_are_proved(name):
    assert check((HERE / "cases" / f"{name}.mg").read_text())[0]["verdict"] == "proved"


@pytest.mark.parametrize("path", sorted((HERE / "derivations").glob("*.mg")), ids=lambda p: p.stem)
def test_textbook_derivations_are_proved(path):
    assert all(" is proved" in line for line in run("check", path).stdout.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        "A: n x k; s: k; x: n; g: scalar // F = sumsq(A @ s - x) + g * sumsq(A)"
        "// dF/dA = 2 * outer(A @ s - x, s) + 2 * g * A",
        "V: g x k nonnegative; s: k; e: scalar positive // F = sum(sqrt(V @ s**2 + e))"
        "// dF/ds = (V.T @ (V @ s**2 + e)**-0.5) * s",
        "W: k x n; x: n // r = W.T @ W @ x - x // F = sumsq(r)"
        "// dF/dW = outer(W @ (2 * r), x) + 2 * outer(W @ x, r)",
        "x, g: n // F = g @ relu(x) // dF/dx = g * (x >= 0)",
        "S: 90000 x 90000 spd // F = logdet(S) // dF/dS = np.linalg.inv(S)",
    ],
)
def test_gradients_are_proved(text):
    assert check(text)[0]["verdict"] == "proved"


def test_long_sums_cancel_without_being_multiplied_out():
    x, weights = mg.var("x", "n"), [mg.var(f"W{i}", "n", "n") for i in range(12)]
    layers = [x]
    for W in weights:
        layers.append(layers[-1] + mg.relu(W @ layers[-1]))
    delta = 2 * layers[-1]
    for W, h in zip(weights[::-1], layers[-2::-1], strict=True):
        delta = delta + (delta * (W @ h > 0)) @ W
    assert mg.check(mg.sumsq(layers[-1]), x, delta).verdict == "proved"


def test_a_huge_power_is_left_to_numbers():
    assert not proves("(x + z + c)**400 == (x + z + c)**399 * (c + z + x) + x**9**9")


def test_a_proof_that_numbers_refute_is_undecided(monkeypatch):
    monkeypatch.setattr(verdict, "prove", lambda *_: True)
    x = NAMES["x"]
    result = mg.check(x @ x, x, x)
    assert result.verdict == "undecided"
    assert "bug" in result.reason


@settings(max_examples=60)
@given(cases())
def test_whatever_is_proved_the_oracle_confirms(case):
    near = case.source
    for old, new in ((".T", ""), ("axis=0", "axis=1"), (" - ", " + "), ("relu", "abs")):
        near = near.replace(old, new, 1)
    try:
        other = case.build(near)
    except ValueError:  # the change left shapes or axes that do not fit
        return
    assert prove(case.graph, case.graph + 1) is False
    if not other.bound and prove(case.graph, other):
        close(*(oracle.value(text, case.values, case.sizes) for text in (case.source, near)))
