Theta1: h x n
Theta2: k x h
X: m x n
Y: m x k onehot-rows
sigmoid = @(z) 1.0 ./ (1.0 + exp(-z));
sigmoidGradient(z) = sigmoid(z) .* (1 - sigmoid(z));
[m, n] = size(X);
z2 = X * Theta1';
a2 = sigmoid(z2);
a3 = sigmoid(a2 * Theta2');
J = sum(sum(-Y .* log(a3) - (1 - Y) .* log(1 - a3), 2)) / m;
d3 = a3 - Y;
d2 = (d3 * Theta2) .* sigmoidGradient(z2);
dJ/dTheta1 = d2' * X / m;
dJ/dTheta2 = d3' * a2 / m;
