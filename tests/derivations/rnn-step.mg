x: N x D
prev_h: N x H
Wx: D x H
Wh: H x H
b: H
next_h = np.tanh(x.dot(Wx) + prev_h.dot(Wh) + b)
given dnext_h = dL/dnext_h

dtanh = (1 - next_h ** 2) * dnext_h
dx = dtanh.dot(Wx.T)
dprev_h = np.dot(dtanh, Wh.T)
dWx = x.T.dot(dtanh)
db = np.sum(dtanh, axis=0)
dL/dx = dx
dL/dprev_h = dprev_h
dL/dWx = dWx
dL/dWh = prev_h.T @ dtanh
dL/db = db
