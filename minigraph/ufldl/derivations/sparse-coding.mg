% UFLDL, "Deriving gradients using the backpropagation idea", example 1, as printed.
notation: latex
A: n x k
s: k
x: n
\gamma: scalar positive
r = A s - x
F = \|r\|^2 + \gamma \|A\|_F^2
\nabla_A F = A^\top 2(A s - x)
