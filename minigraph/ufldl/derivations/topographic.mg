% UFLDL, "Deriving gradients using the backpropagation idea", example 2: the gradient as printed,
% for the objective that is meant. The page has s s^\top in the objective too.
notation: latex
V: g x k nonnegative
s: k
\epsilon: scalar positive
F = \sum \sqrt{V s^2 + \epsilon}
\nabla_s F = V^\top (V s s^\top + \epsilon)^{-\frac{1}{2}} \odot s
