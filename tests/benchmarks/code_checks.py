"""The time to check a gradient of 200 x 784 parameters, against one call of the code."""

import time
from timeit import timeit

import numpy as np

import minigraph as mg

rng = np.random.default_rng(0)
at = {"W": rng.normal(size=(200, 784)) / 30, "x": rng.normal(size=784)}


def halved(W, x):
    r = W.T @ (W @ x) - x
    return r @ r, np.outer(W @ r, x) + 2 * np.outer(W @ x, r)


def right(W, x):
    r = W.T @ (W @ x) - x
    return r @ r, 2 * np.outer(W @ r, x) + 2 * np.outer(W @ x, r)


peer = timeit(lambda: halved(**at), number=100) / 100
print(f"differences entry by entry would take {2 * at['W'].size:,} calls")
mg.check_function(halved, wrt="W", shapes={"W": "k x n", "x": "n"})  # start-up is not counted
for f in (right, halved):
    start = time.perf_counter()
    result = mg.check_function(f, wrt="W", at=at)
    seconds = time.perf_counter() - start
    print(f"{f.__name__}: {result.verdict}, {seconds / peer:.0f} calls ({seconds:.2f} s)")
