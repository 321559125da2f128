import numpy as np
W: D x C
X: N x D
y: N labels C
reg: scalar positive
num_train = X.shape[0]
scores = X.dot(W)
scores -= np.max(scores, axis=1, keepdims=True)
p = np.exp(scores) / np.sum(np.exp(scores), axis=1, keepdims=True)
loss = -np.sum(np.log(p[np.arange(num_train), y]))
loss /= num_train
loss += 0.5 * reg * np.sum(W * W)

dscores = p.copy()
dscores[range(num_train), y] -= 1
dW = X.T.dot(dscores)
dW /= num_train
dW += reg * W
dloss/dW = dW
