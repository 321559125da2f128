W1: hiddenSize x visibleSize
W2: visibleSize x hiddenSize
b1: hiddenSize
b2: visibleSize
data: visibleSize x m
lambda, beta: scalar positive
sparsityParam: scalar unit
cost = 0;
W1grad = zeros(size(W1));
m = size(data, 2);

z2 = W1 * data + repmat(b1, 1, m);   % hidden layer
a2 = sigmoid(z2);
z3 = bsxfun(@plus, W2 * a2, b2);
a3 = sigmoid(z3);
rho = sparsityParam;
rhoHat = sum(a2, 2) ./ m;
KL = sum(rho .* log(rho ./ rhoHat) + (1 - rho) .* log((1 - rho) ./ (1 - rhoHat)));
cost = 0.5 / m * sum(sum((a3 - data) .^ 2)) ...
     + lambda / 2 * (sum(W1(:) .^ 2) + sum(W2(:) .^ 2)) + beta * KL;

delta3 = -(data - a3) .* a3 .* (1 - a3);
sparse = beta * (-rho ./ rhoHat + (1 - rho) ./ (1 - rhoHat));
delta2 = (W2' * delta3 + repmat(sparse, [1 m])) .* a2 .* (1 - a2);
W1grad = W1grad + delta2 * data' / m + lambda * W1;
dcost/dW1 = W1grad
dcost/dW2 = delta3 * a2' / m + lambda * W2;
dcost/db1 = mean(delta2, 2);
dcost/db2 = sum(delta3, 2) / m;
