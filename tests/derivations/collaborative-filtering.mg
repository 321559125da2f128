X: movies x features
Theta: users x features
Y, R: movies x users
lambda: scalar positive
err = (X * Theta' - Y) .* R;
J = norm(err, 'fro')^2 / 2 + lambda/2 * (trace(Theta' * Theta) + norm(X(:))^2);
dJ/dX = (err .* R) * Theta + lambda * X;
dJ/dTheta = (err .* R).' * X + lambda * Theta;
