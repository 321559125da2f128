X: n x m
Y: 1 x m unit
W1: h x n
b1: h x 1
W2: 1 x h
b2: 1 x 1
m = Y.shape[1]
Z1 = np.dot(W1, X) + b1
A1 = np.maximum(0, Z1)
Z2 = np.dot(W2, A1) + b2
A2 = 1 / (1 + np.exp(-Z2))
logprobs = np.multiply(np.log(A2), Y) + np.multiply(1 - Y, np.log(1 - A2))
cost = float(np.squeeze(-np.sum(logprobs) / m))

dZ2 = A2 - Y
dW2 = 1. / m * np.dot(dZ2, A1.T)
db2 = (1 / m) * np.sum(dZ2, axis=1, keepdims=True)
dZ1 = np.multiply(np.dot(W2.T, dZ2), np.int64(Z1 > 0))
dcost/dW2 = dW2
dcost/db2 = db2
dcost/dW1 = np.dot(dZ1, X.T) / m
dcost/db1 = dZ1.mean(axis=1, keepdims=True)
