W_f, W_i, W_c: h x n
x_t: n
c_{t-1}: h
f_t = \sigma(W_f x_t), \quad i_t = \sigma(W_i x_t)
\tilde{c}_t = \tanh(W_c x_t)
c_t = f_t \odot c_{t-1} + i_t \odot \tilde{c}_t
h_t = \tanh(c_t)
given \delta h_t = \frac{\partial E}{\partial h_t}
\delta c_t = \frac{\partial E}{\partial c_t} = \delta h_t \odot (1 - \tanh^2(c_t))
\frac{\partial E}{\partial c_{t-1}} = \delta c_t \odot f_t
\frac{\partial E}{\partial W_c} = \left(\delta c_t \odot i_t \odot (1 - \tilde{c}_t^2)\right) x_t^T
