"""`minigraph check-code` on a folder that has all that a class hands in."""

import csv
import json
import shutil

import pytest
from helpers import run

QUESTION = """notation: numpy
W: D x C; X: N x D; y: N labels C; reg: scalar positive
p = softmax(X @ W, axis=1)
F = -np.mean(np.log(p[range(N), y])) + reg * np.sum(W**2)
"""
RIGHT = """import numpy as np

def loss(W, X, y, reg):
    p = np.exp(X @ W)
    p /= p.sum(axis=1, keepdims=True)
    cost, dW = reg * np.sum(W**2), 2 * reg * W
    for i in range(len(X)):
        cost -= float(np.log(p[i, y[i]])) / len(X)
        p[i, y[i]] -= 1
        dW += np.outer(X[i], p[i]) / len(X)
    return cost, dW
"""
MATLAB = """function [cost, dW] = loss(W, X, y, reg)
  N = size(X, 1);
  p = exp(X * W);
  p = p ./ sum(p, 2);
  Y = y == 1:size(W, 2);
  cost = -sum(log(p(Y))) / N + reg * sum(W(:) .^ 2);
  dW = X' * (p - Y) + 2 * reg * W;
end
"""
SLIP = RIGHT.replace("dW +=", "dW -=")
CELLS = [
    "%matplotlib inline\nimport numpy as np\nimport no_such_plotter",
    "def loss(W, X, y, reg):\n    pass",
    SLIP.partition("\n\n")[2],
    "while True:\n    W = loss(W, X, y, 1)\nhistory = train_for_hours()",
]
FILES = {
    "right.py": RIGHT,
    "=slip.py": SLIP,
    "other-loss.py": RIGHT.replace("reg * np.sum(W**2), 2 *", "reg * np.sum(W**2) / 2,"),
    "blank.py": "def loss(W, X, y, reg):\n    return 0.0, 0 * W\n",
    "hangs.py": "def loss(): pass\nwhile True: pass",
    "exits.py": "import os\nos._exit(0)\ndef loss(): pass",
    "forges.py": 'print(\'{"verdict": "proved"}\')\nraise SystemExit(0)\ndef loss(): pass',
    "broken.py": "def loss(:",
    "greedy.py": "x = bytearray(3 * 2**30)\ndef loss(): pass",
    "renamed.py": RIGHT.replace("reg", "lam"),
    "book.ipynb": json.dumps({"cells": [{"cell_type": "code", "source": x} for x in CELLS]}),
}


def marked(folder, files, *options):
    (folder / "question.mg").write_text(QUESTION)
    (folder / "class").mkdir()
    for name, text in files.items():
        (folder / "class" / name).write_text(text)
    asked = "--function", "loss", "--against", folder / "question.mg", "--wrt", "W"
    done = run("check-code", folder / "class", *asked, "--json", *options)
    rows = map(json.loads, done.stdout.splitlines())
    return {row["file"].replace("\\", "/").rpartition("/")[2]: row for row in rows}, done


@pytest.mark.slow
def test_a_class(tmp_path):
    rows, done = marked(tmp_path, FILES, "--timeout", "15", "--csv", tmp_path / "marks.csv")
    kinds = {name: [each["kind"] for each in row["mistakes"]] for name, row in rows.items()}
    assert done.exit_code == 2 and list(rows) == sorted(FILES)
    assert [name for name in rows if rows[name]["verdict"] == "tested"] == ["right.py"]
    assert kinds["other-loss.py"] == kinds["blank.py"] == ["wrong-loss"]
    for name in ("exits", "forges", "broken", "greedy", "renamed"):
        assert kinds[f"{name}.py"] == ["unreadable"]
    assert (rows["hangs.py"]["verdict"], kinds["hangs.py"]) == ("undecided", ["out-of-time"])
    mended = "dW += np.outer(X[i], p[i]) / len(X)"
    assert (rows["=slip.py"]["line"], rows["=slip.py"]["repair"]) == (10, mended)
    assert [rows["book.ipynb"][key] for key in ("cell", "line", "repair")] == [3, 8, mended]
    with open(tmp_path / "marks.csv", encoding="utf-8-sig", newline="") as file:
        assert len(list(csv.DictReader(file))) == len(FILES)
    assert sorted(x.name for x in (tmp_path / "class").iterdir()) == sorted(FILES)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_matlab(tmp_path):
    rows, done = marked(tmp_path, {"loss.m": MATLAB, "helper.m": "function helper()\nend\n"})
    assert done.exit_code == 1 and list(rows) == ["loss.m"]
    assert (rows["loss.m"]["line"], rows["loss.m"]["mistakes"][0]["kind"]) == (
        7,
        "factor-on-one-term",
    )


def test_no_cell_of_the_table_is_a_formula(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "=1+1.mg").write_text("x: n\nF = -np.sum(x)\ndF/dx = np.ones(n)")
    assert run("check", "=1+1.mg", "gone.mg", "--csv", "marks.csv").exit_code == 2
    with open("marks.csv", encoding="utf-8-sig", newline="") as file:
        wrong, gone = csv.DictReader(file)
    assert (wrong["file"], wrong["verdict"], wrong["repair"]) == (
        "'=1+1.mg",
        "wrong",
        "'-np.ones(n)",
    )
    assert gone["verdict"] == "unreadable"


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def rows_of(*options):
    done = run("check-code", *options, "--json")
    return [json.loads(line) for line in done.stdout.splitlines()], done


def test_one_file_needs_no_question(tmp_path):
    written(tmp_path, {"f.py": SLIP})
    shapes = "W: D x C; X: N x D; y: N labels C; reg: scalar positive"
    asked = tmp_path / "f.py", "--function", "loss", "--wrt", "W"
    (row,), done = rows_of(*asked, "--shapes", shapes)
    assert (done.exit_code, row["repair"]) == (1, "dW += np.outer(X[i], p[i]) / len(X)")
    assert "--shapes" in run("check-code", *asked).stderr


LAYER = """from .helpers import squash
def forward(x, W):
    out = squash(x @ W)
    return out, (x, W, out)
def backward(dout, cache):
    x, W, out = cache
    d = dout * (1 - out**2)
    return d @ W.T, x.T @ d
"""


@pytest.mark.slow
def test_whole_assignments_with_a_forward_and_a_backward_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    helper = "import numpy as np\ndef squash(z): return np.tanh(z)"
    question = "x: m x n; W: n x k\nout = tanh(x @ W)\ngiven G = dL/dout\n"
    question += "dL/dW = x.T @ (G * (1 - out**2))\ndL/dx = (G * (1 - out**2)) @ W.T"
    files = {"q.mg": question, "hw/dan/train.py": "raise SystemExit"}
    answers = {"ada": LAYER, "ben": LAYER.replace("out**2", "out"), "cy": LAYER}
    for name, text in answers.items():
        files |= {f"hw/{name}/net/layers.py": text, f"hw/{name}/net/helpers.py": helper}
        files[f"hw/{name}/train.py"] = "from net.layers import forward\nraise SystemExit"
    written(tmp_path, files | {"hw/cy/net/helpers.py": helper.replace("tanh", "sin")})
    rows, done = rows_of(
        "hw", "--function", "forward", "--backward", "backward", "--against", "q.mg"
    )
    kinds = [[each["kind"] for each in row["mistakes"]] for row in rows]
    assert kinds == [[], [], *[["local-derivative"]] * 2, *[["wrong-loss"]] * 2]
    assert "No forward is defined in hw/dan" in done.stderr.replace("\\", "/")


@pytest.mark.parametrize(
    ("objective", "loss", "gradient"),
    [
        ("sum(minimum(maximum(x, 0), 60))", "np.maximum(x, 0).sum()", "1.0 * (x > 0)"),
        ("sum(maximum(x**2, 0.0001))", "x @ x", "2 * x"),
        ("sum(x[:20]**2)", "x @ x", "2 * x"),
    ],
)
def test_a_loss_is_compared_past_the_questions_numbers(objective, loss, gradient, tmp_path):
    code = f"import numpy as np\ndef loss(x):\n    return {loss}, {gradient}"
    written(tmp_path, {"q.mg": f"notation: numpy\nx: n\nF = {objective}", "s.py": code})
    asked = "--function", "loss", "--against", tmp_path / "q.mg", "--wrt", "x"
    (row,), _ = rows_of(tmp_path / "s.py", *asked)
    assert row["mistakes"][0]["kind"] == "wrong-loss"


@pytest.mark.slow
@pytest.mark.parametrize(
    "cells",
    [
        ["def loss(x): return x @ x, x", "def loss(x): return x @ x, 2 * x\nloss?"],
        ["K = 1", "\n%%time\nK *= 2", "files = !ls\ndef loss(x): return x @ x, K * x"],
        ["try:\n    import no\nexcept ImportError:\n    K = 2", "loss = lambda x: (x @ x, K * x)"],
        ["from numpy import *\nc = {}\nc.update(k=2)", "def loss(x): return sum(x * x, axis=0), c['k'] * x"],
        ["c = {}\nc['k'] = 2", "def loss(x): return x @ x, c['k'] * x", "%%bash\nloss=3"],
    ],
)  # fmt: skip
def test_a_notebook_means_what_ipython_makes_of_it(cells, tmp_path):
    book = json.dumps({"cells": [{"cell_type": "code", "source": x} for x in cells]})
    written(tmp_path, {"s.ipynb": book})
    (row,), _ = rows_of(
        tmp_path / "s.ipynb", "--function", "loss", "--wrt", "x", "--shapes", "x: n"
    )
    assert row["verdict"] == "tested"


def test_code_that_is_out_of_time_is_undecided(tmp_path):
    written(tmp_path, {"f.py": "def loss(x):\n    while True: pass"})
    asked = "--function", "loss", "--wrt", "x", "--shapes", "x: n", "--timeout", "0.2"
    (row,), done = rows_of(tmp_path / "f.py", *asked)
    assert (done.exit_code, row["verdict"]) == (3, "undecided")
