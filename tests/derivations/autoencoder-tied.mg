W: h x n
b: h
c, x: n
def sigmoid(z):
    return 1.0 / (1.0 + np.exp(-z))
sigmoid_prime = lambda z: sigmoid(z) * (1 - sigmoid(z))
z = W.dot(x) + b
h1 = sigmoid(z)
err = W.transpose().dot(h1) + c - x
loss = 0.5 * err.T.dot(err)
delta = (W.dot(err)
         * sigmoid_prime(z))
dloss/dW = np.outer(delta, x) + h1[:, None] * err[None, :]
