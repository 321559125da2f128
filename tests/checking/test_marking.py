"""Against a reference, only a derivation earns marks: asking minigraph for the answer does not."""

import json

import pytest
from helpers import lines, run

ICA = """notation: numpy // W: k x n // x: n // h = W @ x // r = W.T @ h - x // F = sum(r**2)
d3 = dF/dr = 2 * r // d2 = dF/dh = W @ d3 // dF/dW = outer(d2, x) + outer(h, d3)"""
SWISH = r"notation: latex // x: n // f(z) = z \odot \sigma(z) // F = \sum f(x) // \nabla_x F = "
SLOPE = r"\sigma(x) + x \odot \sigma'(x)"
REST = "dF/dh = W @ dF/dr // dF/dW = outer(dF/dh, x) + outer(h, dF/dr)"


@pytest.fixture
def marked(tmp_path):
    def mark(reference, submission):
        (tmp_path / "reference.mg").write_text(lines(reference), encoding="utf-8")
        options = "--against", tmp_path / "reference.mg", "--json"
        done = run("check", "-", *options, text=lines(submission))
        assert not done.stderr
        return done.exit_code, [json.loads(line) for line in done.stdout.splitlines()]

    return mark


@pytest.mark.parametrize(
    "submission",
    [
        "dF/dr = dF/dr",
        "q = 1 * r // G = sum(q**2) // dF/dr = dG/dq",
        "G = 2 * F // dF/dr = dG/dr / 2",
        "g = dF/dr // dF/dr = g",
        "g = dF/dr // e = 0 * r // e += g // dF/dr = e",
        "g = dF/dr // e = 0 * r // same = e // e += g // dF/dr = same",
        "both = (dF/dr, 1) // g, one = both // dF/dr = g",
        "f = lambda z: z * dF/dr // dF/dr = f(1)",
        "q = 1 * r // G = sum(q**2) // dG/dq = dF/dr // dF/dr = dG/dq",
        "q = 1 * r // G = sum(q**2) // dF/dr = dG/dq = 1 * dG/dq",
        REST,
    ],
)
def test_an_unevaluated_derivative_earns_nothing(marked, submission):
    code, results = marked(ICA, f"notation: numpy // {submission}")
    assert code == 3
    assert {result["verdict"] for result in results} == {"undecided"}
    assert results[0]["mistakes"][0]["kind"] == "unevaluated"


@pytest.mark.parametrize("attempt", ["dF/dr = 0", "dF/dr = r = 1 * r"])
def test_a_wrong_claim_works_nothing_out(marked, attempt):
    _, results = marked(ICA, f"notation: numpy // {attempt} // {REST}")
    assert [result["verdict"] for result in results[-2:]] == ["undecided", "undecided"]


@pytest.mark.parametrize(
    "submission",
    [
        f"dF/dr = 2 * r // {REST}",
        f"{REST} // dF/dr = 2 * r",
        "a = dF/dr = 2 * r // b = dF/dh = W @ a // dF/dW = outer(b, x) + outer(h, a)",
        f"a = dF/dr // a = 2 * r // {REST.replace('dF/dr', 'a')}",
        f"q = 1 * r // G = sum(q**2) // dG/dq = 2 * q // dF/dr = dG/dq // {REST}",
        f"q = 1 * r // G = sum(q**2) // dF/dr = dG/dq = 2 * r // {REST}",
    ],
)
def test_a_derivation_may_build_on_its_own_claims(marked, submission):
    assert marked(ICA, f"notation: numpy // {submission}")[0] == 0


@pytest.mark.parametrize(
    ("answer", "submission", "code"),
    [
        (SLOPE, rf"\nabla_x F = {SLOPE}", 0),
        (SLOPE, r"\nabla_x F = f'(x)", 3),
        (SLOPE, r"g(z) = f(z) // \nabla_x F = g'(x)", 3),
        (SLOPE, rf"f'(z) = {SLOPE.replace('x', 'z')} // \nabla_x F = f'(x)", 0),
        (SLOPE, r"\nabla_x F = \frac{\partial}{\partial x} \sum f(x)", 3),
        ("f'(x)", r"\nabla_x F = f'(x)", 0),
    ],
)
def test_a_prime_on_a_helper_is_a_derivative_too(marked, answer, submission, code):
    assert marked(SWISH + answer, f"notation: latex // {submission}")[0] == code


def test_a_derivative_in_the_question_is_given(marked):
    question = "notation: numpy // x: n // E = sum(x**3) // g = dE/dx // F = sum(g**2)"
    assert marked(f"{question} // dF/dg = 2 * g", "dF/dg = g + g")[0] == 0


def d(top, below):
    return rf"\frac{{\partial {top}}}{{\partial {below}}}"


RNN = "notation: latex // x_t: scalar for t = 1..T // h_0, w: scalar // h_t = w h_{t-1} + x_t"
LAST = rf"{RNN} // E = h_T // {d('E', 'w')} = \sum_{{t=1}}^T w^{{T-t}} h_{{t-1}}"
STATES = rf"{RNN} // E = h_T // {d('E', 'h_t')} = w^{{T-t}}"
LATE = rf"{RNN} // E = \sum_{{t=1}}^T [t > 5] x_t h_0 + 0 h_T // {d('E', 'h_0')} = "
LATE += r"\sum_{t=1}^T [t > 5] x_t"
POWERS = r"notation: latex // x_t: scalar for t = 1..T // w: scalar // E = w \sum_t x_t"
POWERS += rf" // {d('E', 'w')} = \sum_t x_t"
SOFTMAX = r"notation: latex // z: n // p_i = \frac{e^{z_i}}{\sum_k e^{z_k}}"
ENTRY, MATRIX = rf"{d('p_i', 'z_j')} = p_i (\delta_{{ij}} - p_j)", d("p", "z")
MATRIX += r" = \operatorname{diag}(p) - p p^\top"
ON = f"{d('p_i', 'z_i')} = p_i (1 - p_i)"
OFF = rf"{d('p_i', 'z_j')} = -p_i p_j \text{{ for }} i"
PAIR = rf"notation: latex // x: 2 // W: 2 x 2 // y = W x // {d('y', 'x')} = W"
FOUR = [f"{d(f'y_{i}', f'x_{j}')} = W_{{{i},{j}}}" for i in (1, 2) for j in (1, 2)]
BENT = r"notation: latex // x: scalar // f = \max(x, 0)^2 // \frac{df}{dx} = 2 \max(x, 0)"
SIDES = r"\frac{df}{dx} = 2 x \text{ for } x > 0 // \frac{df}{dx} = 0 \text{ for } x"
SQUARES = r"notation: latex // X: m x n // w: n // r = X w // F = r^\top r"
HESSIAN = rf"{SQUARES} // \nabla^2_w F = 2 X^\top X"
SECOND = r"\frac{\partial^2 F}{\partial w_i \partial w_j} = 2 \sum_k X_{ki} X_{kj}"
GRADIENT = rf"{SQUARES} // \nabla_w F = 2 X^\top r"
BY_CHAIN = rf"{d('F', 'w_j')} = \sum_i {d('F', 'r_i')} X_{{ij}}"
THROUGH = f"{d('r_k', 'w_l')} = X_{{kl}}"
CUBE = "notation: latex // x: scalar // f(x) = x^3"
PLANE = "notation: latex // layout: denominator // x, y: scalar // f(x, y) = x^2 y"
LOG = r"notation: latex // x: scalar // g(z) = z^3 // f = \log(g(x)) // \frac{df}{dx} = 3 / x"


@pytest.mark.parametrize(
    ("question", "submission"),
    [
        (LAST, LAST.split(" // ")[-1]),
        (STATES, rf"{d('E', 'h_t')} = w^{{T-t}} \text{{ for }} t = 0..T"),
        (POWERS, rf"s_0 = 0 // s_t = s_{{t-1}} + x_t for t = 1..T // {d('E', 'w')} = s_T"),
        (f"{SOFTMAX} // {ENTRY}", rf"{OFF} \ne j // {ON}"),
        (f"{SOFTMAX} // {MATRIX}", f"{OFF} < j // {OFF} > j // {ON}"),
        (rf"{SOFTMAX} // {OFF} \ne j // {ON}", MATRIX),
        (f"{SOFTMAX} // {ON}", ENTRY),
        (PAIR, " // ".join(FOUR)),
        (PAIR, rf"layout: denominator // {d('y', 'x')} = W^\top"),
        (BENT, rf"{SIDES} \le 0"),
        (HESSIAN, SECOND),
        (GRADIENT, rf"\nabla_r F = 2 r // {BY_CHAIN}"),
        (LOG.replace("z^3", "e^{3 \\log z}"), r"\frac{df}{dx} = 3 / x \text{ for } x > 0"),
        (LOG, r"\frac{df}{dx} = \log'(x^3) 3 x^2 = 3 / x"),
        (GRADIENT, rf"{THROUGH} // {d('F', 'w_j')} = 2 \sum_i r_i {d('r_i', 'w_j')}"),
        (
            "notation: latex // f(x) = x^3 // f'(x) = 3 x^2 // f''(x) = 6 x",
            "f'(t) = 3 t t // f''(t) = 6 t",
        ),
        (rf"{PLANE} // \nabla f(x, y) = [2 x y; x^2]", "∂f/∂x = 2 x y // ∂f/∂y = x^2"),
        (f"{CUBE} // f'(x) = 3 x^2", "df/dx = 3 x^2"),
        (f"{CUBE} // df/dx = 3 x^2", "f(x) = x^3 // f'(x) = 3 x^2"),
        (LOG, r"\frac{df}{dx} = 12 \sigma'(0) / x"),
    ],
)
def test_a_right_answer_in_another_form_gets_its_mark(marked, question, submission):
    assert marked(question, f"notation: latex // {submission}")[0] == 0


@pytest.mark.parametrize(
    ("question", "submission", "kind"),
    [
        (LAST, LAST.split(" // ")[-1].replace("T-t", "3-t"), "wrong"),
        (LATE, f"{d('E', 'h_0')} = 0", "wrong"),
        (STATES, rf"{d('E', 'h_t')} = w^{{T-t}} \text{{ for }} t = 0..2", "left-out"),
        (f"{SOFTMAX} // {ENTRY}", rf"{OFF} \ne j", "left-out"),
        (f"{SOFTMAX} // {ENTRY}", f"{OFF} < j // {ON}", "left-out"),
        (f"{SOFTMAX} // {MATRIX}", f"{ON} // {ON}", "left-out"),
        (PAIR, " // ".join(FOUR[1:]), "left-out"),
        (BENT, f"{SIDES} < -1", "left-out"),
        (BENT, f"{SIDES} > -100 \\text{{ and }} x < 0", "left-out"),
        (HESSIAN, rf"{SECOND} \text{{ for }} i \ne j", "left-out"),
        (GRADIENT, rf"{d('F', 'r_1')} = 2 r_1 // {BY_CHAIN}", "unevaluated"),
        (LOG, r"\frac{df}{dx} = \log'(x^3) 3 x^2", "unevaluated"),
        (f"{CUBE} // f'(x) = 3 x^2", "f(x) = x // f'(x) = 1", "left-out"),
        (f"{CUBE} // f'(x) = 3 x^2", "f'(1) = 3", "left-out"),
        (f"{CUBE} // f'(x) = 3 x^2", "df/dx = f'(x)", "unevaluated"),
        (rf"{PLANE} // \nabla f(x, y) = [2 x y; x^2]", "∂f/∂x = 2 x y", "left-out"),
        (LOG, r"u(z) = \exp'(z) // \frac{df}{dx} = 3 u(0) / x", "unevaluated"),
        (LOG, r"\frac{df}{dx} = \frac{g''(x)}{2 x^2}", "unevaluated"),
    ],
)
def test_an_answer_that_is_not_whole_earns_nothing(marked, question, submission, kind):
    _, results = marked(question, f"notation: latex // {submission}")
    last = results[-1]
    assert kind in (last["verdict"], *(mistake["kind"] for mistake in last["mistakes"]))


def test_a_partial_derivative_is_no_answer_for_the_total(marked):
    question = "notation: numpy // w: scalar // h = w**2 // f = w * h // df/dw = 3 * w**2"
    _, results = marked(question, "notation: numpy // ∂f/∂w = h + 0 * df/dw")
    assert results[-1]["mistakes"][0]["kind"] == "left-out"
