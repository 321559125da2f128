"""Verdicts on derivations with slices, gathers, reshapes and batches."""

import random

import numpy as np
import pytest
from helpers import HERE, check, run

import minigraph as mg
from minigraph.verify.proof.prove import prove

SLIPS = [
    ("multi-head-attention", "'bhts,bhte->bshe', dS", "'bhst,bhte->bshe', dS"),
    ("multi-head-attention", "dP * P, axis=-1", "dP * P, axis=-2"),
    ("multi-head-attention", "->bthe', dS", "->bhte', dS"),
    ("embedding", "np.add.at(dE, ids, dh)", "dE[ids] += dh"),
    ("bias-column", "d3 @ W2[:, 1:]", "d3 @ W2[:, :-1]"),
    ("bias-column", "R2[:, 0] = 0", ""),
    ("packed", "lam * W).ravel()", "lam * W).T.ravel()"),
    ("total-variation", "g[:-1] - g[1:]", "g[1:] - g[:-1]"),
    ("total-variation", "D[1:, :-1] +=", "D[1:, :-1] ="),
    ("convolution", "W[:, ::-1, ::-1]", "W"),
    ("convolution", "/ 4 * a", "* a"),
]


def text_of(name):
    return (HERE / "derivations" / f"{name}.mg").read_text()


def verdicts(text):
    return {claim["verdict"] for claim in check(text)}


@pytest.mark.parametrize("name", sorted({slip[0] for slip in SLIPS}))
def test_the_right_derivations(name):
    assert verdicts(text_of(name)) == (
        {"proved", "tested"} if name == "convolution" else {"proved"}
    )


@pytest.mark.slow
@pytest.mark.parametrize(("name", "right", "slip"), SLIPS)
def test_a_planted_mistake_is_wrong(name, right, slip):
    assert right in text_of(name)
    assert "wrong" in verdicts(text_of(name).replace(right, slip))


def test_a_claim_says_what_sizes_its_own_slices_need():
    assert (
        "by exact algebra, for n ≥ 3" in run("check", "-", text=text_of("total-variation")).stdout
    )
    assert verdicts("x: n // F = sum(x[1:]) // dF/dx = x * x[2 * n]") == {"wrong"}


def test_a_product_is_not_taken_for_a_sum():
    assert verdicts("notation: numpy // x: n // F = prod(x) // dF/dx = sum(x) / x") == {"wrong"}
    assert verdicts("notation: numpy // x: n // F = prod(x) // dF/dx = prod(x) / x") == {"proved"}


@pytest.mark.parametrize(
    "text",
    [
        "X: b x n x n // F = sum(np.linalg.slogdet(X)[1]) // dF/dX = inv(X).mT",
        "X: b x n x n // F = sum(det(X)) // dF/dX = det(X)[:, None, None] * inv(X).mT",
        "X: b x n x n // G: b x n x n // F = sum(G * inv(X)) // dF/dX = -inv(X).mT @ G @ inv(X).mT",
        "x: n // F = sum(sin(x)**2) // dF/dx = 2 * cos(x) * sin(x)",
        "x: n // F = sum(erf(x)) // dF/dx = 2 / sqrt(pi) * exp(-x**2)",
        "a: n positive // F = gammaln(sum(a)) - sum(gammaln(a)) // dF/da = digamma(sum(a)) - digamma(a)",
        "x, g: n // F = g @ cumsum(x) // dF/dx = cumsum(g[::-1])[::-1]",
        "z: 4*h // F = sum(z[:h] * z[3 * h:]) // dF/dz = concatenate([z[-h:], zeros(2 * h), z[:h]])",
    ],
)
def test_proved(text):
    assert verdicts(f"notation: numpy // {text}") <= {"proved"}


def rearranged(chance, x):
    """The same twelve entries, or some of them with zeros, in another order."""
    for _ in range(chance.randint(1, 3)):
        cut, rows = chance.randint(1, 11), chance.choice([2, 3, 4, 6])
        x = chance.choice(
            [
                lambda x: x[::-1],
                lambda x: x.reshape(rows, -1).T.ravel(),  # noqa: B023
                lambda x: np.concatenate([x[cut:], x[:cut]]),  # noqa: B023
                lambda x: np.pad(x[cut:], (cut, 0)) + np.pad(x[:cut], (0, 12 - cut)),  # noqa: B023
                lambda x: np.stack([x[::2], x[1::2]], 1).ravel(),
                lambda x: x.reshape(rows, -1)[::-1, ::-1].ravel(),  # noqa: B023
            ]
        )(x)
    return x


@pytest.mark.slow
def test_rearrangements_are_proved_equal_only_if_they_are():
    x, proofs = mg.var("x", 12), 0
    for seed in range(400):
        pairs = [
            [rearranged(random.Random(2 * seed + k), v) for k in (0, 1)] for v in (x, np.arange(12))
        ]
        if prove(*map(mg.tanh, pairs[0])):
            proofs += 1
            assert np.array_equal(*pairs[1])
    assert proofs > 15


def test_code_of_any_rank_is_checked_and_mended():
    def cost(E, ids, G, sign):
        h = np.tanh(E[ids][:, 1:])
        dE = np.zeros_like(E)
        np.add.at(dE, ids, np.pad(G * (1 + sign * h**2), ((0, 0), (1, 0), (0, 0))))
        return np.einsum("btd,btd", G, h), dE

    rng = np.random.default_rng(0)
    at = {"E": rng.normal(size=(5, 3)), "ids": rng.integers(5, size=(2, 4))}
    at["G"] = rng.normal(size=(2, 3, 3))
    assert mg.check_function(cost, wrt="E", at=at | {"sign": -1}).verdict == "tested"
    assert mg.check_function(cost, wrt="E", at=at | {"sign": 1}).edits


@pytest.mark.parametrize(
    "text",
    [
        "x: n // r = x[4:] - x[:-4] // F = sum(r**2) / 2 // g = 0 * x // g[4:] = r // g[:-4] = -r",
        "x: n // F = sum(x[:10]**2) // g = 2 * x",
        "x: n // r = x[12:] // F = mean(r**2) // g = 0 * x // g[12:] = 2 * r",
        "x: n // F = sum(x**2) // g = 2 * x // g[2:-2] = 0",
    ],
)
def test_a_slice_that_hides_a_mistake_at_small_sizes_is_given_room(text):
    (claim,) = check(f"notation: numpy // {text} // dF/dx = g")
    assert claim["verdict"] == "wrong"


def test_a_repair_is_not_fitted_to_the_least_size():
    (claim,) = check("notation: numpy // x: n // F = sum(x[:10]**2) // dF/dx = x")
    assert claim["verdict"] == "wrong" and claim["repair"] != "2 * x"


def test_labels_repeat_among_many_classes():
    counts = "c = zeros(20000) // np.add.at(c, s, 1)"
    text = f"notation: numpy // x: 20000 // s: m labels 20000 // F = sum(x[s]) // {counts}"
    assert verdicts(f"{text} // dF/dx = c**2") == {"wrong"}


def test_code_is_run_at_sizes_beyond_its_slices():
    def first_ten(x):
        return np.sum(x[:10] ** 2), 2 * x

    assert mg.check_function(first_ten, wrt="x", shapes={"x": "n"}).verdict == "wrong"


@pytest.mark.parametrize(
    "text",
    [
        "X: b x t x v // y: b x t labels v // F = sum(X[arange(b)[:, None], arange(t), y]**2)",
        "X: n x n // y: m labels n // F = sum(sin(X[y[:, None], y]))",
        "X: m x n // F = sum(prod(maximum(X, 0), axis=0))",
    ],
)
def test_printed_steps_hold(text):
    source = "\n".join(["notation: numpy", *map(str.strip, text.split("//"))])
    steps = run("derive", "-", "--wrt", "X", "--steps", text=source).stdout
    assert verdicts(steps) <= {"proved", "tested"}


def test_a_range_for_each_axis_never_repeats():
    text = """notation: numpy // X: b x t x v // y: b x t labels v
        F = sum(X[arange(b)[:, None], arange(t), y]) // d = 0 * X
        d[arange(b)[:, None], arange(t), y] += 1 // dF/dX = d"""
    assert verdicts(text) <= {"proved", "tested"}


def test_a_product_is_one_axis_if_another_shape_has_it():
    text = "notation: numpy // W: d x 4*h // b: 4*h // x: d // F = sum(x @ W * b) // dF/db = x @ W"
    assert verdicts(text) == {"proved"}


def test_whole_numbers_are_compared_exactly_in_large_graphs():
    text = "E: 5000 x d // s: m labels 5000 // F = sum(E[s]**2) // G = 0 * E // G[s] += 2 * E[s]"
    assert verdicts(f"notation: numpy // {text} // dF/dE = G") == {"wrong"}


@pytest.mark.parametrize("x", [-1e12 - 0.25, -2.5, -0.125, 3.0])
def test_slopes_of_digamma_below_zero(x):
    mpmath = pytest.importorskip("mpmath")
    z = mg.var("z")
    first = mg.grad(mg.digamma(z), z)
    with mpmath.workdps(40):
        trigamma = lambda t: (mpmath.pi / mpmath.sinpi(t)) ** 2 - mpmath.psi(1, 1 - t)  # noqa: E731
        wanted = mpmath.psi(1, x) if x > 0 else trigamma(mpmath.mpf(x))
        second = mpmath.psi(2, x) if x > 0 else mpmath.diff(trigamma, x, h=1e-12)
    found = mg.evaluate([first, mg.grad(first, z)], {z: x})
    assert list(map(float, found)) == pytest.approx([float(wanted), float(second)], rel=1e-9)


def test_a_square_size_is_solved_for():
    x = mg.var("x", "n*n")
    assert mg.evaluate(mg.sum(x.reshape("n", "n")[0]), {x: np.arange(9.0)}) == 3


def test_a_negated_product_of_masks_runs_in_numpy():
    x, s = mg.var("x", "n"), mg.var("s", "n")
    code = mg.formula(-((x > 0) * (x < 2) * mg.sin(s)), "numpy")
    values = {"np": np, "x": np.array([-1.0, 1, 3]), "s": np.ones(3)}
    assert eval(code, values).tolist() == [0, -np.sin(1), 0]


def test_a_stack_of_positive_definite_matrices():
    text = "notation: numpy // S: b x n x n spd // F = sum(log(det(S))) // dF/dS = "
    assert verdicts(text + "inv(S)") <= {"proved", "tested"}
    assert verdicts(text + "2 * inv(S)") == {"wrong"}
