"""UFLDL's example 1. The page asks for the gradient in A, and prints the one in s."""

import minigraph as mg
from minigraph.layers import Bias, Linear, Sequential, Square, Sum

A, s, x = mg.var("A", "n", "k"), mg.var("s", "k"), mg.var("x", "n")
gamma = mg.var("gamma", domain="positive")

layers = Sequential(Linear(A), Bias(-x), Square(), Sum())
F = layers(s) + gamma * mg.sumsq(A)
print(layers)
print("dF/dA =", mg.grad(F, A))

printed = A.T @ (2 * (A @ s - x))
print(mg.check(F, A, printed))
print(mg.check(F, s, printed))
mg.draw(F, "sparse_coding.svg", wrt=A)
