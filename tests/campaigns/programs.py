"""`check_function` on generated NumPy programs, some of which update arrays in place."""

import random
import re
import runpy
import tempfile
from functools import partial
from pathlib import Path

import judge
import models
import numpy as np
from pairs import make
from spell import spell
from twists import TWISTS
from verdicts import faults, opinions

import minigraph as mg

KINDS = ("rewritten", "one edit", "branches", "other branch", "guarded")
HEAD = """\
import numpy as np
from numpy import abs, diag, max, mean, min, sign, sum, tanh
from numpy.linalg import norm
def sigmoid(z): return 1 / (1 + np.exp(-z))
def relu(z): return np.maximum(z, 0)
def softplus(z): return np.log(1 + np.exp(z))
def sumsq(z, axis=None): return np.sum(z**2, axis=axis)
def logsumexp(z, axis=None): return np.log(np.sum(np.exp(z), axis=axis))
def softmax(z, axis=None): return np.exp(z) / np.sum(np.exp(z), axis=axis, keepdims=True)
def logdet(z): return np.linalg.slogdet(z)[1]
"""


def program(pair, chance):
    given = [x.detail[0] for x in pair.variables]
    sizes = {n: f"{x.detail[0]}.shape[{i}]" for x in pair.variables for i, n in enumerate(x.shape)}
    lines, names = [f"{n} = {text}" for n, text in sizes.items() if isinstance(n, str)], {}
    later = [t for t in [*pair.claim.walk()][::-1] if t.args and chance.random() < 0.3]
    for step in dict.fromkeys([*pair.steps, *later]):
        name = f"h_{len(names)}"
        if step.op in "+-*/" and step.args[0].shape and chance.random() < 0.7:
            a, b = (spell(x, "numpy", names) for x in step.args)
            lines += [f"{name} = ({a}).copy()", f"alias = {name}"]
            lines.append(f"{chance.choice([name, 'alias'])} {step.op}= {b}")
        else:
            lines.append(f"{name} = {spell(step, 'numpy', names)}")
        names[step] = name
    lines.append(
        f"return {spell(pair.objective, 'numpy', names)}, {spell(pair.claim, 'numpy', names)}"
    )
    return HEAD + "\n    ".join([f"def f({', '.join(given)}):", *lines]) + "\n"


def loaded(text, folder):
    (path := Path(folder, f"program{len([*Path(folder).iterdir()])}.py")).write_text(text)
    return runpy.run_path(path)


def twisted(name, chance, rng):
    """A right program at a given point, inside one of the ways in which real code misleads."""
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        while True:
            pair = make(chance)
            if not pair or pair.kind != "rewritten" or pair.wrt.args or pair.wrt.detail[1]:
                continue
            at = judge.draw(pair, rng, {"n": 3, "k": 4, "m": 2}, 0.5, 0.7)
            x, text = at.pop(pair.wrt.detail[0]), program(pair, chance)
            call = f"f({pair.wrt.detail[0]}=x, **OTHERS)"
            others = ", ".join(f"{k}=np.array({np.asarray(v).tolist()})" for k, v in at.items())
            text += f"OTHERS, GIVEN = dict({others}), np.array({np.asarray(x).tolist()})\n"
            text += f"def right(x):\n    loss, g = {call}\n    return loss + sumsq(x) / 2, g + x\n"
            if pair.wrt.shape and is_tame(loaded(text, folder)["right"], x, rng):
                break
        text += TWISTS[name].format(c=chance.choice([6.5, 9, 14]))
        outcome, is_right = (module := loaded(text, folder))["run"](mg)
        if not is_right and (example := outcome.counterexample) and "x" in example.values:
            if agrees_at(module["right"], example.values["x"], rng) is False:
                return ["the plain program is wrong at a point that was not foreseen"], ""
    word = name if is_right else f"MISJUDGED: {name.upper()}"
    return [word], f"{re.sub(r'(?s).*(?=def f[(])', '', text)}{outcome}"


def agrees_at(right, x, rng):
    """Is the gradient right by differences? None where the loss is undefined or large."""
    v = rng.normal(size=x.shape)
    try:
        (loss, g), up, down = right(x), right(x + 1e-6 * v)[0], right(x - 1e-6 * v)[0]
    except ValueError:
        return None
    return bool(np.isclose(np.sum(g * v), (up - down) / 2e-6, 1e-5)) if abs(loss) < 1e4 else None


def is_tame(right, x, rng):
    """Is it of moderate size, and is its gradient right by differences, at several scales?"""
    scales = (0, 0.01, 1, 1, 5, 15, -15)
    return all(agrees_at(right, x + scale * rng.uniform(0.5, 1, x.shape), rng) for scale in scales)


def is_spoilt_by_rounding(f, pair, example):
    """Does the code miss the exact value of its own formula, as (g + 1e8) - 1e8 does?"""
    with np.errstate(all="ignore"):
        own = f(**example.values)[1]
    if not np.isfinite(own).all():
        return True
    values = {name: judge.precise(x) for name, x in example.values.items()}
    with judge.mp.workdps(150):
        exact = judge.value(pair.claim, values, dict.fromkeys("nkm", 2) | example.sizes)
    exact = np.array(exact, float)
    return np.abs(own - exact).max() > 1e-3 * np.abs(exact).max()


def trial(seed):
    chance, rng = random.Random(seed), np.random.default_rng(seed)
    if seed % 6 == 0:
        return models.trial(chance, rng)
    if seed % 3 == 2:
        return twisted([*TWISTS][seed // 3 % len(TWISTS)], chance, rng)
    while True:
        pair = make(chance)
        if pair and pair.kind in KINDS and not pair.wrt.args and not pair.hints:
            heard = [*opinions(pair, partial(judge.value, pair.claim), rng)]
            if len(heard) > 5 and judge.POLE not in heard:
                break
    text = program(pair, chance)
    shapes = {
        x.detail[0]: f"{' x '.join(map(str, x.shape)) or 'scalar'} {x.detail[1] or ''}"
        for x in pair.variables
    }
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        try:
            f = loaded(text, folder)["f"]
            result = mg.check_function(f, wrt=pair.wrt.detail[0], shapes=shapes)
        except ValueError as error:
            return ["the program fails"], f"{text}{error}"
    words = [result.verdict, *faults(pair, result, iter(heard), rng)]
    if "FALSE WRONG" in words and result.counterexample:
        if is_spoilt_by_rounding(f, pair, result.counterexample):
            words[-1] = "wrong, as its own rounding spoils it"
    if "WRONG CLAIM PASSED" in words and (digits := re.search(r"to (\d+) digits", result.reason)):
        if all(opinions(pair, partial(judge.value, pair.claim), rng, close=0.1 ** int(digits[1]))):
            words[-1] = "wrong, but only past the digits that are reported"
    if words[-1] == "WRONG CLAIM PASSED" and result.verdict == "approximate":
        if all(opinions(pair, partial(judge.value, pair.claim), rng, close=1e-6)):
            words[-1] = "wrong, but only past the digits that are reported"
    return words, f"{shapes}\n{re.sub(r'(?s).*(?=def f)', '', text)}{result}"
