"""A mask stands for -∞: the textbook's gradient holds beside it, and a wrong one does not."""

import numpy as np
import pytest
from helpers import check, lines, run, sampled

import minigraph as mg

CAUSAL = "S: T x T // M = np.arange(T)[:, None] >= np.arange(T)[None, :]"
GIVEN = "given G = dL/dA // dL/dS = A * (G - np.sum(A * G, axis=1, keepdims=True))"
SCORES = [
    "Z = np.where(M, S, -1e9)",
    "Z = np.where(M, S, -np.inf)",
    "Z = np.where(~M, float('-inf'), S)",
    "Z = S + (1 - M) * -1e9",
    "Z = S * M - 1e9 * (1 - M)",
    "Z = S * M + (M - 1) * 10**9",
    "Z = S + np.where(M, 0, -math.inf)",
    "Z = 1 * S // Z[~M] = -1e4",
    "Z = 1 * S // Z[:, 0] = -2**32 + 1",
    "K: T x T binary // Z = np.where(K == 0, -1e9, S)",
    "K: T binary // Z = np.where(M & (K > 0), S, -inf)",
]
SOFTMAXES = [
    "A = softmax(Z, axis=1)",
    "E = np.exp(Z) // A = E / E.sum(axis=1, keepdims=True)",
    "E = np.exp(Z - Z.max(axis=1, keepdims=True)) // A = E / E.sum(axis=1, keepdims=True)",
    "A = np.exp(Z - logsumexp(Z, axis=1, keepdims=True))",
]
ATTENTION = [
    (f"{CAUSAL} // {scores} // {softmax} // {GIVEN}", "G - np", "G + np")
    for softmax in SOFTMAXES
    for scores in SCORES
]
VECTOR = "notation: numpy // s: n // m: n binary"
OTHERS = [
    (f"{VECTOR} // F = logsumexp(where(m > 0, s, -1e9)) // dF/ds = m * exp(s - F)", "m * e", "e"),
    (f"{VECTOR} // z = where(m > 0, s, -1e9) // F = max(z) // dF/ds = z == F", "z ==", "s >="),
    (f"{VECTOR} // z = where(m > 0, s, -inf) // F = max(z) // dF/dz = z == F", "z ==", "s >="),
    (f"{VECTOR} // z = where(m > 0, s, 1e9) // F = min(z) // dF/ds = z == F", "z ==", "s <="),
    (
        f"{VECTOR} // t: scalar positive // p = softmax(where(m > 0, s, -1e9) / t)"
        " // F = logsumexp(where(m > 0, s, -1e9) / t) // dF/dt = -(p @ s) / t**2",
        "t**2",
        "t",
    ),
    (
        f"{VECTOR} // y: n onehot // z = where(m > 0, s, -1e9) // F = -sum(y * log_softmax(z))"
        " // dF/ds = softmax(z) - y",
        "softmax(z) -",
        "softmax(s) -",
    ),
    (
        f"{VECTOR.replace('numpy', 'matlab')} // z = s // z(m == 0) = -Inf // F = log(sum(exp(z)))"
        " // dF/ds = exp(z) / sum(exp(z))",
        "= exp(z)",
        "= exp(s)",
    ),
    *(
        (
            rf"S: n x n // Z_{{ij}} = \begin{{cases}} S_{{ij}} & {kept} \\ {mask}"
            r" & \text{otherwise} \end{cases} // F = \sum_i \log \sum_j e^{Z_{ij}}"
            r" // \frac{\partial F}{\partial S_{ij}} = \frac{e^{Z_{ij}}}{\sum_k e^{Z_{ik}}}",
            "Z_{ik}",
            "S_{ik}",
        )
        for kept, mask in [(r"j \le i", r"-\infty"), (r"j \ne i", "-∞"), (r"j \ne i", "-10^9")]
    ),
]


@pytest.mark.parametrize(("text", "right", "wrong"), sampled(ATTENTION, 10) + sampled(OTHERS, 4))
def test_a_claim_beside_a_mask_gets_its_verdict(text, right, wrong):
    assert check(text)[0]["verdict"] in ("proved", "tested")
    assert check(text.replace(right, wrong))[0]["verdict"] == "wrong"


def test_the_report_says_when_a_number_was_taken_for_infinity():
    notes = [check(f"{CAUSAL} // {z} // {SOFTMAXES[0]} // {GIVEN}")[0]["notes"] for z in SCORES[:4]]
    assert notes == [[["mask", "-1e+09 is taken for -inf"]], [], [], []]


@pytest.mark.parametrize(
    "text",
    [
        "x: n // F = np.sum(maximum(x, -1e4)) // dF/dx = np.ones(n)",
        "x: n // F = sum(exp(-1e5 * (x > 0) * x**2)) // dF/dx = 0",
        "x: n // m: n binary // c: scalar // F = logsumexp(x - 1e4 * m * c) // dF/dc = 0",
        f"{VECTOR} // F = logsumexp(s + 1e9 * m) // dF/ds = softmax(s)",
        f"{VECTOR} // F = logsumexp(-2 * (s - 1e9 * m)) // dF/ds = -2 * softmax(-2 * s)",
        f"{CAUSAL} // A = softmax(where(M, S, -100), axis=1) // {GIVEN}",
        f"{CAUSAL.replace('>=', '>')} // A = softmax(where(M, S, -1e9), axis=1) // {GIVEN}",
    ],
)
def test_what_cannot_stand_for_infinity_keeps_its_value(text):
    assert check(text)[0]["verdict"] == "wrong"


def test_zero_times_infinity_is_no_mask():
    text = f"{CAUSAL} // A = softmax(S + (1 - M) * -np.inf, axis=1) // {GIVEN}"
    assert check(text)[0]["verdict"] == "undecided"


@pytest.mark.parametrize(
    "z", ["where(m > 0, s, -inf)", "where(m > 0, s, -1e30)", "s + (m - 1) * 1e30"]
)
def test_derived_code_keeps_the_scores_beside_a_mask(z):
    text = lines(f"{VECTOR} // F = logsumexp({z})")
    names = {"s": np.log([1, 5, 3]), "m": np.array([1.0, 0, 1])}
    exec(run("derive", "-", "--wrt", "s", "--notation", "numpy", text=text).stdout, names)
    assert np.allclose(names["dF_ds"], [0.25, 0, 0.75])


@pytest.mark.parametrize("mask", [-np.inf, -1e9])
def test_a_graph_with_a_mask(mask):
    s, kept = mg.var("s", 3), np.array([True, False, True])
    for z in (mg.where(kept, s, mask), kept * s + np.where(kept, 0, mask)):
        F, values = mg.logsumexp(z), {"s": np.log([1, 5, 3])}
        assert np.allclose(mg.evaluate(mg.grad(F, s), values), [0.25, 0, 0.75])
        assert mg.check(F, s, mg.softmax(z))
        assert mg.check(F, s, 2 * mg.softmax(z)).verdict == "wrong"
