"""Gradients where a formula is spelled with branches or kinks, or a matrix is badly scaled."""

import itertools
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from helpers import holds, lines, run

import minigraph as mg

x, z, w = (mg.var(name, "n") for name in "xzw")
X, W = mg.var("X", "m", "n"), mg.var("W", "n", "k")
POINT = np.array([-4.0, -1, 0.25, 4, 1000])


def slope(F, at=POINT, wrt=x, **others):
    values = {wrt.name: at} | others
    gradient = mg.evaluate(mg.grad(F, wrt), values)
    compiled = mg.compile(mg.grad(F, wrt), others)({wrt.name: at})
    np.testing.assert_allclose(compiled, gradient, rtol=1e-12)
    return gradient


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (mg.where(x > 0, mg.sqrt(x), x / 10), [0.1, 0.1, 1, 0.25, 0.5 / 1000**0.5]),
        (mg.where(x <= 0, -x, x * mg.log(x)), [-1, -1, *(1 + np.log(POINT[2:]))]),
        (mg.where(x > 0, x, mg.exp(x) - 1), [np.exp(-4), np.exp(-1), 1, 1, 1]),
        (mg.where(x > 0, mg.where(mg.log(x) > 0, mg.sqrt(mg.log(x)) ** 2, 0), x), [1, 1, 0, 0.25, 1e-3]),
        (mg.where(x > 0, mg.sqrt(x), 0) + mg.where(x > 1, mg.sqrt(x), 0), [0, 0, 1, 0.5, 1000**-0.5]),
        (mg.where(mg.min(x) > 0, mg.sqrt(x) @ mg.sqrt(x), mg.sum(x)), [1] * 5),
    ],
)  # fmt: skip
def test_the_gradient_of_where_is_that_of_the_branch_taken(entries, expected):
    np.testing.assert_allclose(slope(mg.sum(entries)), expected)


def test_a_row_that_is_not_taken_spoils_no_product():
    data, weights = np.array([[4.0, 9], [-1, 1]]), np.array([[1.0], [2]])
    F = mg.sum(mg.where(mg.min(X, axis=1, keepdims=True) > 0, mg.sqrt(X) @ W, 0))
    np.testing.assert_allclose(slope(F, weights, W, X=data), [[2], [3]])
    np.testing.assert_allclose(slope(F, data, X, W=weights), [[1 / 4, 1 / 3], [0, 0]])


def test_a_step_inside_a_branch_has_no_delta_where_it_is_not_taken():
    root = mg.sqrt(x).named("root")
    F = mg.sum(mg.where(x > 0, root**2, 0))
    np.testing.assert_allclose(mg.evaluate(mg.grad(F, root), {x: [-1, 4]}), [0, 4])


POSITIVE_PARTS = [
    lambda u: mg.maximum(u, 0),
    lambda u: mg.relu(u),
    lambda u: -mg.minimum(-u, 0),
    lambda u: u + mg.relu(-u),
    lambda u: (u + abs(u)) / 2,
    lambda u: u * (u > 0),
    lambda u: mg.where(u >= 0, u, 0),
    lambda u: mg.relu(2 * u) / 2,
]
SIZES = [abs, lambda u: abs(-u), lambda u: mg.maximum(u, -u), lambda u: mg.relu(u) + mg.relu(-u)]


@pytest.mark.parametrize(("part", "size"), list(itertools.product(POSITIVE_PARTS, SIZES)))
def test_softplus_has_slope_one_half_at_0_however_it_is_spelled(part, size):
    F = mg.sum(part(x) + mg.log(1 + mg.exp(-size(x))))
    np.testing.assert_allclose(slope(F, np.array([0.0, 1])), [0.5, 1 / (1 + np.exp(-1))])


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (mg.relu(x) - mg.relu(-x), 1),
        (mg.maximum(x, 0) + mg.minimum(0, mg.exp(x) - 1), 1),
        (mg.where(x >= 0, 1, mg.exp(-abs(x))) / (1 + mg.exp(-abs(x))), 0.25),
        (mg.maximum(x, z) + mg.log(1 + mg.exp(-abs(z - x))), 0.5),
        (mg.relu(-w * x) + mg.softplus(-abs(w * x)), -1.5),
        (mg.relu(x) + mg.minimum(0, mg.log(1 + x)), 1),
        (mg.relu(x) + mg.minimum(0, 4 * mg.sigmoid(x) - 2), 1),
        (mg.relu(x) + mg.minimum(0, mg.tanh(x)), 1),
        (mg.relu(x) + mg.minimum(0, mg.log1p(x)), 1),
        (mg.relu(x) - mg.relu(1 - mg.exp(x)), 1),
        (mg.relu(x / 2 - z) * 2 - mg.relu(2 * z - x), 1),
        (mg.relu((x + z) * w) - mg.relu((x + z) * -w), 3),
        (mg.relu(x / w) - mg.relu(-x / w), 1 / 3),
        (mg.relu(mg.exp(x) - 2) + abs(x), 0),
        (mg.maximum(x, z) + mg.maximum(z, x), 2),
        (mg.maximum(x, z) + mg.minimum(x, z), 1),
        (mg.minimum(x, z) + mg.minimum(z, x), 2),
        (mg.relu(x), 0),
        (abs(x), 0),
        (abs(x) + mg.relu(x - 1), 0),
    ],
)
def test_kinks_that_cancel_leave_the_right_slope_and_a_lone_kink_has_0(entries, expected):
    others = {"z": np.zeros(1), "w": np.array([3.0])}
    assert slope(mg.sum(entries), np.zeros(1), **others) == pytest.approx([expected])


SIGNS = [
    mg.sign,
    lambda u: -mg.sign(-2 * u),
    lambda u: mg.sign(u.named("u")).named("s"),
    lambda u: mg.sign(mg.tanh(u)),
    lambda u: mg.sign(u * w),
    lambda u: mg.where(u > 0, 1, -1),
    lambda u: 1 * (u > 0) - (u < 0),
]


@pytest.mark.parametrize("sign", SIGNS)
@pytest.mark.parametrize("size", SIZES)
def test_the_signed_log_has_slope_1_at_0_however_it_is_spelled(sign, size):
    F, at = mg.sum(sign(x) * mg.log(1 + size(x))), np.array([-1.0, 0, 3])
    np.testing.assert_allclose(slope(F, at, w=np.full(3, 3.0)), 1 / (1 + np.abs(at)))


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        (mg.sign(x) * abs(x), 1),
        (mg.sign(x) @ abs(x), 1),
        (mg.sign(x) ** 2 * x, 1),
        (mg.sign(x) * (mg.sqrt(1 + abs(x)) - 1), 0.5),
        (mg.sign(x) * mg.log1p(x * mg.sign(x)), 1),
        (mg.sign(x) * mg.log1p(abs(x / w)), 1 / 3),
        (mg.sign(x - z) * abs(z - x), 1),
        (mg.sign(x) * abs(mg.sin(x)), 1),
        (((mg.sign(x) * abs(x)).named("y") - w) ** 2, -6),
        (mg.relu(x) - x * mg.sign(x) / 2, 0.5),
        (mg.sign(x) * mg.maximum(abs(x) - z, 0), 1),
        (mg.sign(x) * mg.maximum(abs(x) - w, 0), 0),
        (mg.sign(x) * mg.minimum(abs(x), z), 0),
        (mg.where(x > 0, mg.log1p(x), mg.where(x < 0, -mg.log1p(-x), 0)), 1),
        (mg.where((x > 0) | (x < 0), mg.sin(x) / x, 1), 0),
        (mg.grad(mg.sum(abs(x) ** 2), x), 2),
        (mg.sign(x), 0),
        (x * mg.sign(x), 0),
        (abs(x) + w * mg.sign(x), 0),
    ],
)
def test_a_jump_that_cancels_leaves_the_right_slope_and_a_lone_one_has_0(entries, expected):
    others = {"z": np.zeros(1), "w": np.array([3.0])}
    assert slope(mg.sum(entries), np.zeros(1), **others) == pytest.approx([expected])


def test_a_sign_of_0_stays_0_in_the_slopes_of_other_entries_and_variables():
    at = {"x": [0.0, 1], "w": [2.0, 2]}
    F = mg.sum(w * mg.sign(x)) * mg.sum(abs(x))
    by_x, by_w = mg.evaluate(mg.grad(F, [x, w]), at)
    assert (by_x[1], by_w.tolist()) == (2, [0, 1])
    flat = mg.sum(x * mg.sign(mg.relu(x)) * mg.sign(mg.relu(x)))
    assert slope(flat, np.array([-1.0, 1])).tolist() == [0, 1]


def test_the_slope_of_the_signed_log_is_written_without_signs():
    assert str(mg.grad(mg.sum(mg.sign(x) * mg.log1p(abs(x))), x)) == "1 / (1 + abs(x))"


def test_the_log_of_a_picked_probability_does_not_underflow():
    scores, labels = np.array([[0.0, 0, -2000], [-1000, 0, 0]]), np.array([2, 0])
    y, Y = mg.var("y", "m", labels="n"), mg.var("Y", "n", "m", domain="onehot")
    p, at = mg.softmax(X, axis=1), {"X": scores, "y": labels, "Y": np.eye(3)[labels].T}
    for picked in (p[mg.arange("m"), y], mg.sum(Y.T * p, axis=1), mg.sum(Y * p.T, axis=0)):
        np.testing.assert_allclose(mg.evaluate(mg.log(picked), at), [-2000, -1000] - np.log(2))


def exact_cofactors(matrix):
    def det(rows):
        if not rows:
            return 1
        minors = ([row[:j] + row[j + 1 :] for row in rows[1:]] for j in range(len(rows)))
        return sum((-1) ** j * rows[0][j] * det(minor) for j, minor in enumerate(minors))

    rows, every = [list(map(Fraction, row)) for row in matrix], range(len(matrix))
    rest = lambda i, j: [row[:j] + row[j + 1 :] for row in rows[:i] + rows[i + 1 :]]  # noqa: E731
    return np.array([[float((-1) ** (i + j) * det(rest(i, j))) for j in every] for i in every])


@pytest.mark.parametrize("seed", range(12))
def test_each_entry_of_the_gradient_of_det_is_accurate_at_any_scaling(seed):
    rng, A = np.random.default_rng(seed), mg.var("A", "n", "n")
    matrix = rng.normal(size=(4, 4))
    if seed % 3 == 0:
        matrix[1] = matrix[3]
    matrix *= 2.0 ** rng.integers(-40, 40, 4) * 2.0 ** rng.integers(-40, 40, (4, 1))
    exact = exact_cofactors(matrix.tolist())
    gradient = mg.evaluate(mg.grad(mg.det(A), A), {A: matrix})
    np.testing.assert_allclose(gradient[exact != 0], exact[exact != 0], rtol=1e-9)


def test_the_gradient_of_det_where_det_itself_underflows():
    A = mg.var("A", "n", "n")
    gradient = mg.evaluate(mg.grad(mg.det(A), A), {A: np.diag([1e-200, 1e-200, 1])})
    np.testing.assert_allclose(gradient, np.diag([1e-200, 1e-200, 0]), rtol=1e-9)


PRINTED = [
    ("sum(sqrt(relu(x)))", [-1.0, 4], [0, 0.25]),
    ("sum(np.where(x > 0, x * log(x), -x))", [-2.0, 1], [-1, 1]),
    ("norm(relu(x))", [-1.0, -2], [0, 0]),
    ("norm(x)", [0.0, 0], [0, 0]),
    ("sum(maximum(x, 0)**0.5)", [-1.0, 4], [0, 0.25]),
    ("sum(np.where(x > 0, x, exp(x) - 1))", [0.0, 1000], [1, 1]),
]


@pytest.mark.slow
@pytest.mark.parametrize(("objective", "at", "expected"), PRINTED)
def test_printed_code_has_the_value_of_the_graph(objective, at, expected):
    text, scope = lines(f"notation: numpy // x: n // F = {objective}"), {"x": np.array(at)}
    with np.errstate(all="ignore"):
        exec(run("derive", "-", "--wrt", "x", text=text).stdout, scope)
    np.testing.assert_allclose(scope["dF_dx"], expected)
    for notation in ("numpy", "matlab", "latex"):
        steps = run("derive", "-", "--wrt", "x", "--steps", "--notation", notation, text=text)
        assert holds(steps.stdout), steps.stdout


@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_printed_matlab_has_the_value_of_the_graph():
    script = ""
    for objective, at, _ in PRINTED:
        text = lines(f"notation: numpy // x: n // F = {objective}")
        code = run("derive", "-", "--wrt", "x", "--notation", "matlab", text=text).stdout
        script += f"x = {at}';\n{code}\nprintf('%.15g ', dF_dx, imag(dF_dx)); disp('');\n"
    done = subprocess.run(["octave", "-q", "--eval", script], capture_output=True, text=True)
    expected = [[*gradient, 0, 0] for _, _, gradient in PRINTED]
    np.testing.assert_allclose(np.loadtxt(done.stdout.splitlines()), expected)
