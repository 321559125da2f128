"""UFLDL's example 3. The page transposes the first W of the gradient."""

import minigraph as mg
from minigraph.layers import Bias, Linear, Sequential, Square, Sum

W, x = mg.var("W", "n", "n"), mg.var("x", "n")  # the printed formula fits only a square W

layers = Sequential(Linear(W), Linear(W.T), Bias(-x), Square(), Sum())
F = layers(x)
print(layers)
print("dF/dW =", mg.grad(F, W))

r = W.T @ W @ x - x
print(mg.check(F, W, mg.outer(W.T @ (2 * r), x) + 2 * mg.outer(W @ x, r)))  # as printed
print(mg.check(F, W, mg.outer(W @ (2 * r), x) + 2 * mg.outer(W @ x, r)))
mg.draw(F, "ica_reconstruction.svg", wrt=W)
