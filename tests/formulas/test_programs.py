"""Lines of a program mean what NumPy and Octave make of them, or else they are refused."""

import shutil
from itertools import product

import numpy as np
import pytest
from calls import by_octave, same
from helpers import check, lines

import minigraph as mg
from minigraph.derivations.derivation import read
from minigraph.formulas.read.syntax import BadInput, Source

RNG = np.random.default_rng(0)
SHAPES = {"a": (), "x": (3,), "r": (1, 3), "A": (3, 3), "B": (2, 3), "C": (3, 3, 3)}
VALUES = {name: RNG.random(shape) for name, shape in SHAPES.items()}
DECLARED = [f"{name}: {' x '.join(map(str, s)) or 'scalar'}" for name, s in SHAPES.items()]
LABELS = {"J": np.array([[2, 0, 1], [1, 2, 2]]), "y": np.array([2, 0]), "w": np.array([[1, 2]])}
DECLARED += ["J: 2 x 3 labels 3", "y: 2 labels 3", "w: 1 x 2 labels 3"]
DECLARED += ["K: 2 x 3 labels 9", "u: 1 x 2 labels 9", "k: 2 labels 9"]
LABELS |= {"K": np.array([[8, 0, 5], [5, 2, 7]]), "u": np.array([[7, 2]]), "k": np.array([3, 8])}


def by_minigraph(program, notation="numpy"):
    """The last value of v."""
    sheet = read(Source("program", "\n".join([*DECLARED, lines(program)])), notation=notation)
    return mg.evaluate(sheet.scope.find("v").value, VALUES | LABELS)


def by_python(program):
    names = {"np": np} | {name: x.copy()[()] for name, x in (VALUES | LABELS).items()}
    exec(lines(program), names)
    return np.asarray(names["v"])


@pytest.mark.parametrize(
    "program",
    [
        "from numpy import log2 as log // v = log(x)",
        "from numpy import (sin as cos, // cos as sin) // v = cos(x) - 2 * sin(x)",
        "import numpy as xp; v = xp.exp(x) * xp.pi",
        "import numpy.linalg as np // v = np.trace(C)",
        "from numpy import linalg as la // v = la.diagonal(C)",
        "from numpy.linalg import trace // v = trace(C)",
        "from numpy import * // from numpy.linalg import * // v = trace(C) * e",
        "from numpy.linalg import * // from numpy import * // v = trace(C) + sum(A)",
        "from numpy import max // v = max(A, 0)",
        "from math import e as pi, log // v = log(a) * pi",
        "import math // v = math.prod(B)",
        "from scipy.special import expit as relu // v = relu(x)",
        "import scipy.linalg, os // v = scipy.linalg.solve(A, x)",
        "from numpy import exp // exp = lambda z: 2 * z // v = exp(x)",
        "v = np.log(x) // import numpy as np // from numpy import log2 as log // v = v + log(x)",
        "from builtins import range // v = x[range(2)]",
        "b = 2 * a // t = np.asarray(b) // t += 1 // v = b",
        "lib = 2 * A // v = lib.dot(x)",
        "v = np.linalg.trace(C) + 2 * np.trace(C)",
        "v = np.linalg.diagonal(C) + 2 * np.diagonal(C)",
        "v = np.linalg.matrix_transpose(C) + np.linalg.outer(x, x) * np.linalg.norm(C)",
        *(f"v = C[{key}]" for key in ["(0, 2),", "(0, 2)", "[0, 2]", "[0, 2],", "((0, 2),)", "0,"]),
        *(
            f"v = C[{key}]"
            for key in ["(0, 2), (1, 1)", "(0, 2), :", "list((0, 2))", "([0, 2], 1)"]
        ),
        "i = [0, 2] // v = A[i]",
        "i = (0, 2) // v = A[i] + A[i,] + A[list(i)]",
        "i = [0, 2, 1] // v = A[i[1:]]",
        "i = ([0, 2], [1, 0]) // v = A[i] + A[i[0]][:, 0]",
        "f = lambda i: A[i] // v = f([0, 2]) + f((0, 2))",
        "v = 1 * A // v[(0, 2),] = 0",
        "v = 1 * A // i = [0, 2] // v[i] += 1",
        "v = 1 * A // np.add.at(v, ((0, 2),), 1) // np.add.at(v, (0, 2), 1)",
        "h = 1 * x // c = (a, h, A) // t = c[1:] // d = t[0] // d *= 2 // v = h",
    ],
)
def test_a_program_has_its_value_in_python(program):
    assert same(by_minigraph(program), by_python(program))


@pytest.mark.parametrize(
    "program",
    [
        "import torch as np // v = np.var(x)",
        "import cmath as math // v = math.log(a)",
        "from numpy.ma import log // v = log(x)",
        "from helpers import sigmoid // v = sigmoid(x)",
        "from helpers import * // v = sigmoid(x)",
        "from .numpy import exp // v = exp(x)",
        "from math import tau as pi // v = pi * x",
        "from math import pi as a // v = a",
        "f = lambda z: log(z) // from numpy import log2 as log // v = f(x)",
        "import numpy as xp // v = xp.sum(A) + sum(A)",
        "from numpy import subtract as add // v = 1 * x // add.at(v, y, 1)",
    ],
)
def test_an_import_of_unknown_meaning_is_refused(program):
    with pytest.raises(BadInput):
        by_minigraph(program)


def test_a_claim_is_mended_beside_imports():
    start = "from numpy import exp, log2 as lg // import plots // x: n positive"
    (result,) = check(f"{start} // F = sum(exp(x) + lg(x)) // dF/dx = exp(-x) + 1 / (x * log(2))")
    assert result["repair"] == "exp(x) + 1 / (x * log(2))"


SAME_OR_COPY = """h.astype(float); h.astype(float, copy=False); h.astype('float64', copy=0);
h.astype(float, copy=True); np.astype(h, np.float64, copy=False); np.asarray(h); np.array(h);
np.array(h, copy=False); np.array(h, copy=None); np.asarray(h, float); np.asarray(h, copy=True);
np.float64(h); np.diff(h, 0); np.diff(h, n=0); np.diff(h, 1, 0); np.diff(h, axis=0); +h; h.copy();
np.linalg.matrix_power(h, 1); np.linalg.matrix_power(h, n=1); np.linalg.matrix_power(h, 2);
h[(0, 2),]; h[[0, 2]]; h[0, 1]; h.flatten(); np.array([h]); np.asarray([h, h])"""
VIEWS = """h.T; h[0]; h[(0,)]; h[(0, None)]; h[0, 1, ...]; h[:1, :1].reshape(-1).squeeze();
h.ravel(); np.einsum('ij->ji', h, optimize=True); h.astype(np.float32, copy=False);
np.asarray(h, np.float32)"""


@pytest.mark.parametrize("call", " ".join(SAME_OR_COPY.split()).split("; "))
def test_an_update_reaches_the_same_array_and_no_copy(call):
    program = f"h = 1 * A // d = {call} // d *= 2 // v = 1 * h"
    assert same(by_minigraph(program), by_python(program))


@pytest.mark.parametrize("call", " ".join(VIEWS.split()).split("; "))
def test_an_update_of_what_may_be_a_view_is_refused(call):
    with pytest.raises(BadInput, match="changes h too"):
        by_minigraph(f"h = 1 * A // d = {call} // d *= 2 // v = 1 * h")


def test_an_array_without_axes_is_changed_in_place():
    program = "s = np.array(2 * a) // t = s // t += 1 // b = 2 * a // c = b // c += 1 // v = s * b"
    assert same(by_minigraph(program), by_python(program))


@pytest.mark.skipif(not shutil.which("octave"), reason="Octave is not installed")
def test_labels_pick_and_place_as_in_octave():
    picks = [f"{z}({key})" for z, key in product("xr", "Jyw")]
    picks += ["A(K)", "A(u)", "A(k)", "A(J, :)", "B(:, J)", "A(J, w)", "A(y, J)", "r(1, J)"]
    programs = [f"v = {pick}" for pick in picks]
    programs += [f"v = x; v(J) = {new}" for new in ("B", "B'", "B(:)", "a")] + ["v = x; v(J) += B"]
    programs += ["v = A; v(K) = B", "v = A; v(u) = y", "v = A; v(J, 1) = B(:)", "v = B; v(:) = B'"]
    values = {name: x for name, x in VALUES.items() if x.ndim < 3}
    values |= {name: x + 1 for name, x in LABELS.items()}
    at_home = by_octave([f"0; {program}" for program in programs], values)
    for program, true in zip(programs, at_home, strict=True):
        found = by_minigraph(program, "matlab")
        assert same(found.reshape((*found.shape, 1, 1)[:2]), true), program
