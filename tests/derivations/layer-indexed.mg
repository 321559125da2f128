W^{(1)}: h x n
W^{(2)}: k x h
b^{(1)}: h
b^{(2)}: k
x: n
y: k onehot
f(z) = \tanh(z)
z^{(2)} = W^{(1)} x + b^{(1)}
a^{(2)} = f(z^{(2)})
z^{(3)} = W^{(2)} a^{(2)} + b^{(2)}
\hat{y} = \text{softmax}(z^{(3)})
J = -y^\top \log \hat{y}
\delta^{(3)} = \hat{y} - y
\delta^{(2)} = \left( (W^{(2)})^T \delta^{(3)} \right) \bullet f'(z^{(2)})
\nabla_{W^{(2)}} J = \delta^{(3)} (a^{(2)})^T,
\nabla_{W^{(1)}} J = \delta^{(2)} x^T,
\nabla_{b^{(1)}} J = W^{(2)T} \delta^{(3)} \circ (1 - a^{(2)} \circ a^{(2)}).
