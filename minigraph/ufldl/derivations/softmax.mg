% UFLDL's softmax exercise, as a widely copied solution has it: a cost with log2, a gradient for ln.
notation: matlab
theta: k x n
X: n x m
Y: k x m onehot
p = exp(theta * X) ./ sum(exp(theta * X));
cost = -sum(sum(Y .* log2(p)));
dcost/dtheta = (p - Y) * X';
