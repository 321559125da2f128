"""Code that gives an array: its Jacobian, a Hessian, or one slope for each entry."""

import shutil

import numpy as np
import pytest
from scipy.sparse import csr_array

import minigraph as mg

AT = {"p": np.array([3.0, 0.5]), "t": np.linspace(0, 3, 7)}
VECTOR = {"wrt": "x", "shapes": {"x": "n"}}


def decay(p, t):
    return p[0] * np.exp(-p[1] * t)


def columns(p, t):
    return [np.exp(-p[1] * t), -t * decay(p, t)]


@pytest.mark.parametrize("form", [np.column_stack, list, lambda x: csr_array(np.transpose(x))])
def test_a_jacobian_in_either_layout(form):
    result = mg.check_function(decay, lambda p, t: form(columns(p, t)), wrt="p", at=AT)
    assert result and result.subject == "the Jacobian for p"
    assert ("transposed" in str(result)) == (form is list)


def test_the_counterexample_is_an_entry_of_the_jacobian():
    def jacobian(p, t):
        return np.column_stack([np.exp(-p[1] * t), -decay(p, t)])

    result = mg.check_function(decay, jacobian, wrt="p", at=AT)
    example = result.counterexample
    assert "* t" in result.repair and example.claimed == jacobian(**AT)[example.entry]
    np.testing.assert_allclose(example.true, np.column_stack(columns(**AT))[example.entry], 1e-6)


def test_a_square_jacobian_that_is_transposed_is_wrong():
    shapes = {"x": "n", "A": "n x n"}
    result = mg.check_function(lambda x, A: A @ x, lambda x, A: A.T, wrt="x", shapes=shapes)
    assert [x.kind for x in result.mistakes] == ["layout"]


def test_equations_in_a_tuple_and_a_matrix_argument():
    f, df = lambda x: (x[0] * x[1], x[0] ** 2), lambda x: [[x[1], x[0]], [2 * x[0], 0]]
    assert mg.check_function(f, df, wrt="x", shapes={"x": "2"}).subject == "the Jacobian for x"
    f, df = lambda W, v: W @ v, lambda W, v: np.einsum("ij,k->ijk", np.eye(len(W)), v)
    assert mg.check_function(f, df, wrt="W", shapes={"W": "k x n", "v": "n"})


def test_one_slope_for_each_entry():
    assert mg.check_function(lambda x: (x**3, 3 * x**2), **VECTOR).subject == "the slope for x"
    assert "3 * x**2" in mg.check_function(lambda x: (x**3, 3 * x), **VECTOR).repair


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def test_a_diagonal_is_no_jacobian_of_what_mixes_entries():
    result = mg.check_function(softmax, lambda x: softmax(x) * (1 - softmax(x)), **VECTOR)
    assert result.verdict == "wrong" and "mixes them" in str(result)
    both = mg.check_function(lambda x: (softmax(x), softmax(x) * (1 - softmax(x))), **VECTOR)
    assert both.verdict == "undecided"


def test_an_array_of_losses_is_refused():
    with pytest.raises(ValueError, match="sum it"):
        mg.check_function(lambda x: (x.sum(1), 1 + 0 * x), wrt="x", shapes={"x": "n x k"})


@pytest.mark.parametrize(("factor", "verdict"), [(6, "tested"), (3, "wrong")])
def test_a_loss_with_its_gradient_and_hessian(factor, verdict):
    result = mg.check_function(lambda x: (np.sum(x**3), 3 * x**2, np.diag(factor * x)), **VECTOR)
    assert [x.verdict for x in result.parts.values()] == ["tested", verdict]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
@pytest.mark.parametrize(
    ("outputs", "right", "wrong"),
    [
        ("r, J", "r = A * x.^2; J = 2 * A .* x';", "r = A * x.^2; J = A .* x';"),
        ("f, g, H", "f = sum(x.^3); g = 3 * x.^2; H = diag(6 * x);", "f = sum(x.^3); g = 3 * x.^2; H = diag(3 * x);"),
        ("g, h", "g = exp(2 * x); h = 2 * g;", "g = exp(2 * x); h = g;"),
    ],
)  # fmt: skip
def test_in_matlab(outputs, right, wrong, tmp_path):
    def checked(name, body):
        (path := tmp_path / f"{name}.m").write_text(
            f"function [{outputs}] = f(x, A)\n{body}\nend\n"
        )
        return mg.check_function(mg.octave(path), wrt="x", shapes={"x": "n", "A": "m x n"})

    result = checked("wrong", wrong)
    assert checked("right", right) and result.verdict == "wrong"
    assert checked("mended", result.repair)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_a_vector_in_a_cell_is_a_column(tmp_path):
    (path := tmp_path / "height.m").write_text("function n = height(c)\nn = rows(c{2});\nend\n")
    assert mg.octave(path)((np.eye(2), np.ones(3))) == 3


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_a_string_reaches_octave_whole_or_is_refused(tmp_path):
    (path := tmp_path / "letters.m").write_text("function n = letters(s)\nn = numel(s);\nend\n")
    assert mg.octave(path)("suess") == 5
    with pytest.raises(ValueError, match="write it in ASCII"):
        mg.octave(path)("süß")
