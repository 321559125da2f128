"""UFLDL's example 2. The page writes s sᵀ where it means the elementwise square."""

import minigraph as mg
from minigraph.layers import Bias, Linear, Sequential, Sqrt, Square, Sum

V, s = mg.var("V", "g", "k", domain="nonnegative"), mg.var("s", "k")
eps = mg.var("eps", domain="positive")

layers = Sequential(Square(), Linear(V), Bias(eps), Sqrt(), Sum())
F = layers(s)
print(layers)
print("dF/ds =", mg.grad(F, s))

print(mg.check(F, s, V.T @ (V @ mg.outer(s, s) + eps) ** -0.5 * s))  # as printed
print(mg.check(F, s, V.T @ (V @ s**2 + eps) ** -0.5 * s))
mg.draw(F, "topographic_penalty.svg", wrt=s)
