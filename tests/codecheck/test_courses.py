"""Assignment code, checked as it stands: right, and then with one mistake planted at a time."""

import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import sampled

import minigraph as mg

COURSES = Path(__file__).parent / "courses"
rng = np.random.default_rng(0)


def normal(**shapes):
    return {name: rng.normal(size=shape) for name, shape in shapes.items()}


DATA = {**normal(X=(7, 5)), "y": np.array([0, 2, 1, 2, 2, 0, 1]), "reg": 0.1}
LINEAR = {"W": 0.01 * rng.normal(size=(5, 3)), **DATA}
AFFINE, X = normal(x=(4, 5), w=(5, 3), b=3), normal(x=(4, 5))
NORM = {**X, **normal(gamma=5, beta=5), "bn_param": {"mode": "train"}}
RNN = normal(x=(3, 5), prev_h=(3, 4), Wx=(5, 4), Wh=(4, 4), b=4)
WORDS = {**normal(centerWordVec=3, outsideVectors=(5, 3)), "outsideWordIdx": 1}
BLOCKS = {"W1": (3, 4), "W2": (4, 3), "b1": 3, "b2": 4}
CODER = {**normal(theta=31), "visibleSize": 4, "hiddenSize": 3, "data": rng.random((4, 6))}
CODER |= {"lambda": 1e-4, "sparsityParam": 0.01, "beta": 3}
BITS = {**normal(theta=(4, 3), X=(4, 5)), "y": np.array([1, 3, 2, 2, 1]), "lambda": 0.1}


def layer(name, at):
    pair = f"{name}_forward", f"{name}_backward"
    return "layers.py", lambda m: mg.check_layer(*(getattr(m, f) for f in pair), at=at)


def linear(name):
    return "classifiers.py", lambda m: mg.check_function(getattr(m, name), wrt="W", at=LINEAR)


def two_layer(m):
    return mg.check_function(m.TwoLayerNet(5, 4, 3).loss, wrt=["W1", "b1", "W2", "b2"], at=DATA)


def word2vec(m):
    wrt, at = ["centerWordVec", "outsideVectors"], {**WORDS, "dataset": m.Dataset()}
    return mg.check_function(m.negSamplingLossAndGradient, wrt=wrt, at=at)


PROGRAMS = {
    "loops": linear("softmax_loss_naive"),
    "softmax": linear("softmax_loss_vectorized"),
    "svm": linear("svm_loss"),
    "net": ("classifiers.py", two_layer),
    "affine": layer("affine", AFFINE),
    "relu": layer("relu", X),
    "dropout": layer("dropout", {**X, "dropout_param": {"p": 0.6, "mode": "train"}}),
    "norm": layer("batchnorm", NORM),
    "rnn": layer("rnn_step", RNN),
    "word2vec": ("word2vec.py", word2vec),
    "coder": (
        "sparseAutoencoderCost.m",
        lambda f: mg.check_function(f, wrt="theta", at=CODER, blocks=BLOCKS),
    ),
    "bits": ("softmaxCost.m", lambda f: mg.check_function(f, wrt="theta", at=BITS)),
}
# The program, the right text, the mistake, and the parameters that it spoils.
MISTAKES = [
    ("loops", "dW / num_train + 2", "dW + 2", "W"),
    ("loops", "num_train + 2 * reg * W", "num_train", "W"),
    ("loops", "(p[j] - (j == y[i]))", "p[j]", "W"),
    ("softmax", "dscores[range(N), y] -= 1", "dscores[range(N), y] += 1", "W"),
    ("softmax", "dW /= N", "dW /= X.shape[1]", "W"),
    ("softmax", "dW += reg * W", "dW += 2 * reg * W", "W"),
    ("softmax", "X.T.dot(dscores)", "X.dot(dscores)", "W"),
    ("svm", "(margins > 0)", "(margins >= 0)", "W"),
    ("svm", "-= active.sum(axis=1)", "-= 1", "W"),
    ("svm", "active / len(X) + 2", "active + 2", "W"),
    ("net", "dhidden[hidden <= 0] = 0", "dhidden[hidden < 0] = 0", "W1 b1"),
    ("net", "dscores) + 2 * reg * W2", "dscores) + reg * W2", "W2"),
    ("net", "np.sum(dhidden, axis=0)", "np.mean(dhidden, axis=0)", "b1"),
    ("net", "np.sum(dscores, axis=0)", "np.sum(dscores, axis=1)", "b2"),
    ("net", "dscores /= N", "dscores *= N", "W1 b1 W2 b2"),
    ("affine", "np.sum(dout, axis=0)", "np.mean(dout, axis=0)", "b"),
    ("affine", "x.reshape(x.shape[0], -1).T.dot(dout)", "dout.T.dot(x)", "w"),
    ("affine", "dx = dout.dot", "dx = -dout.dot", "x"),
    ("relu", "cache <= 0", "cache > 0", "x"),
    ("relu", "cache <= 0", "dout <= 0", "x"),
    ("relu", "dout.copy()", "dout * cache", "x"),
    ("dropout", 'mask / dropout_param["p"]', "mask", "x"),
    ("dropout", '/ dropout_param["p"]', '/ (1 - dropout_param["p"])', "x"),
    ("dropout", "dout * mask", "dout * (np.random.rand(*dout.shape) < 0.6)", "x"),
    ("norm", " - dx_hat.sum(axis=0)", "", "x"),
    ("norm", "np.sum(dout * x_hat, axis=0)", "np.sum(dout, axis=0)", "gamma"),
    ("norm", "dbeta = dout.sum", "dbeta = dout.mean", "beta"),
    ("rnn", "da @ Wh.T", "da @ Wh", "prev_h"),
    ("rnn", "prev_h.T @ da", "next_h.T @ da", "Wh"),
    ("rnn", "next_h**2", "next_h", "x prev_h Wx Wh b"),
    ("word2vec", "* u_o + (1", "* u_o - (1", "centerWordVec"),
    ("word2vec", "(near - 1) * centerWordVec", "near * centerWordVec", "outsideVectors"),
    (
        "word2vec",
        "np.add.at(gradOutsideVecs, negatives, np.outer(1 - far, centerWordVec))",
        "gradOutsideVecs[negatives] += np.outer(1 - far, centerWordVec)",
        "outsideVectors",
    ),
    ("coder", " + lambda * W2;", ";", "W2"),
    ("coder", " + repmat(sparsity, 1, m))", ")", "W1 b1"),
    ("coder", "sum(delta3, 2) / m", "sum(delta3, 2)", "b2"),
    ("bits", "(y(i) == k)", "(y(i) == k - 1)", "theta"),
    ("bits", " + lambda * theta;", ";", "theta"),
    ("bits", "(m * log(2))", "m", "theta"),
]


def checked(program, folder, *changes):
    name, check = PROGRAMS[program]
    text = (COURSES / name).read_text()
    for old, new in changes:
        assert text.count(old) == 1
        text = text.replace(old, new)
    (path := folder / name).write_text(text)
    if path.suffix == ".py":
        return check(SimpleNamespace(**runpy.run_path(str(path))))
    if not shutil.which("octave"):
        pytest.skip("Octave is not installed")
    return check(mg.octave(path))


@pytest.mark.parametrize("program", PROGRAMS)
def test_right_code_holds(program, tmp_path):
    result = checked(program, tmp_path)
    print(result)
    assert result.verdict == "tested"


@pytest.mark.slow
@pytest.mark.parametrize(("program", "old", "new", "spoiled"), sampled(MISTAKES, 3))
def test_a_mistake_is_charged_to_its_parameters(program, old, new, spoiled, tmp_path):
    result = checked(program, tmp_path, (old, new))
    print(result)
    wrong = [name for name, part in result.parts.items() if part.verdict == "wrong"]
    assert wrong == spoiled.split()
    if program in ("softmax", "net") and "hidden <" not in old:  # that mask can go a line up too
        name = PROGRAMS[program][0]
        line = (COURSES / name).read_text().split(old)[0].count("\n") + 1
        for part in map(result.parts.get, wrong):
            assert (Path(part.file).name, part.line, part.repair_line) == (name, line, line)


@pytest.mark.slow
def test_bits_against_nats_is_off_by_one_over_ln_2(tmp_path):
    result = checked(
        "bits", tmp_path, ("g / (m * log(2)) + lambda * theta", "g / m"), ("+ lambda / 2", "+ 0")
    )
    assert "log(2)" in result.repair
    assert result.mistakes[0].kind == "constant-factor"
