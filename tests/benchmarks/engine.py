"""Import time against NumPy's, and growth from 10,000 to 100,000 nodes."""

import subprocess
import sys
import time

import minigraph as mg


def seconds(action):
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def importing(module):
    command = [sys.executable, "-c", f"import {module}"]
    return min(seconds(lambda: subprocess.run(command, check=True))[0] for _ in range(15))


def stages(nodes):
    x, w = mg.var("x", "n"), mg.var("w", "n")

    def build():
        y = x
        for _ in range(nodes // 3):
            y = mg.tanh(w * y + x)
        return mg.sum(y)

    building, F = seconds(build)
    differentiating, g = seconds(lambda: mg.grad(F, w))
    evaluating, _ = seconds(lambda: mg.evaluate(g, {"x": [0.1, 0.2], "w": [0.5, 0.3]}))
    return building, differentiating, evaluating


print(f"import minigraph / import numpy: {importing('minigraph') / importing('numpy'):.2f}")
small, large = stages(10_000), stages(100_000)
for stage, a, b in zip(("build", "differentiate", "evaluate"), small, large, strict=True):
    print(f"{stage}: {b / a:.1f} times as long for 10 times the nodes ({b:.2f} s)")
