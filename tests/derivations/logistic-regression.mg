X: m x n
y: m unit
theta: n
lambda: scalar positive
m = length(y);
J = 0;
h = sigmoid(X * theta);
J = (1/m) * (-y' * log(h) - (1 - y)' * log(1 - h)) + (lambda / (2*m)) * (theta' * theta);
grad = (1/m) * ((h - y)' * X)' + (lambda/m) * theta;
dJ/dtheta = grad(:)
