% UFLDL, "Deriving gradients using the backpropagation idea", example 3, as printed.
notation: latex
W: k x n
x: n
h = W x
r = W^\top h - x
F = \|r\|^2
\nabla_W F = W^\top (2r) x^\top + 2(W x) r^\top
