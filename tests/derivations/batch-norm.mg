x: N x D
gamma, beta: D
eps: scalar positive
N, D = x.shape
mu = x.mean(axis=0)
var = np.var(x, axis=0)
std = np.sqrt(var + eps)
xhat = (x - mu) / std
out = gamma * xhat + beta
given dout = dL/dout
dxhat = dout * gamma
dvar = np.sum(dxhat * (x - mu) * -0.5 * (var + eps) ** -1.5, axis=0)
dmu = np.sum(-dxhat / std, axis=0) + dvar * np.mean(-2. * (x - mu), axis=0)
dL/dx = dxhat / std + dvar * 2 * (x - mu) / N + dmu / N
dL/dgamma = (dout * xhat).sum(0)
