Q: m x d
K: n x d
V: n x h
S = Q @ K.T / np.sqrt(Q.shape[-1])
E = np.exp(S - S.max(axis=-1, keepdims=True))
P = E / E.sum(axis=-1)[:, np.newaxis]
O = P @ V
given dO = dL/dO
dP = dL/dP = dO @ V.T
dS = dL/dS = P * (dP - (dP * P).sum(-1).reshape(-1, 1))
dL/dQ = dS @ K / d**0.5
dL/dV = P.T @ dO
