W: D x C
X: N x D
y: N labels C
reg: scalar positive
num_train = len(y)
scores = X @ W
correct = scores[np.arange(num_train), y].reshape(num_train, 1)
margins = np.maximum(0, scores - correct + 1)
margins[np.arange(num_train), y] = 0
loss = margins.sum() / num_train + reg * np.linalg.norm(W) ** 2
binary = np.zeros(margins.shape)
binary[margins > 0] = 1
binary[np.arange(num_train), y] = -np.sum(binary, axis=1)
dloss/dW = X.T @ binary / num_train + 2 * reg * W
