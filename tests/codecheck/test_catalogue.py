"""One mistake has one name, whether it is made in a formula or in code."""

import runpy

import pytest
from helpers import check, sampled

import minigraph as mg

SHAPES = {"W": "k x n", "X": "n x m", "Y": "k x m", "c": "scalar positive"}
CODE = """from numpy import exp, sum, tanh
def sigmoid(z):
    return 1 / (1 + exp(-z))
def f(W, X, Y, c, m):
    {}
    return F, g
"""
RIGHT = "Z = W @ X // A = tanh(Z) // F = sum((A - Y)**2) / (2 * m) + c * sum(W**2)"
RIGHT += " // D = (A - Y) * (1 - A**2) / m // g = D @ X.T + 2 * c * W"
MISTAKES = [
    ("1 - A**2", "1 + A**2", "local-derivative"),
    ("1 - A**2", "1 - A", "local-derivative"),
    ("1 - A**2", "1 - Z**2", "local-derivative"),
    (" * (1 - A**2)", "", "missing-chain-factor"),
    ("(A - Y) * (1", "(A - Y) * Y * (1", "extra-chain-factor"),
    ("(A - Y) * (1", "(Y - A) * (1", "sign"),
    ("2 * c * W", "c * W", "factor-on-one-term"),
    (" + 2 * c * W", "", "missing-term"),
    ("2 * c * W", "2 * c * W + W / m", "extra-term"),
    ("D @ X.T + 2 * c * W", "m * (D @ X.T + 2 * c * W)", "constant-factor"),
    ("D @ X.T", "D @ X", "transpose"),
    ("D @ X.T", "D * X.T", "product-kind"),
]


@pytest.mark.parametrize(("right", "wrong", "kind"), sampled(MISTAKES, 2))
def test_a_mistake_has_one_name(right, wrong, kind, tmp_path):
    text = RIGHT.replace(right, wrong)
    declared = "; ".join(f"{name}: {shape}" for name, shape in SHAPES.items())
    (claim,) = check(f"{declared} // {text.replace('g =', 'dF/dW =')}")
    (tmp_path / "f.py").write_text(CODE.format(text.replace(" // ", "\n    ")))
    result = mg.check_function(runpy.run_path(tmp_path / "f.py")["f"], wrt="W", shapes=SHAPES)
    assert [x["kind"] for x in claim["mistakes"]] == [x.kind for x in result.mistakes] == [kind]
    assert result.edits
