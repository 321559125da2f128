% The four equations of backpropagation, for a quadratic cost
w^1: h x n
w^L: k x h
b^1: h
b^L: k
x: n
y: k
\begin{align}
z^1 &= w^1 x + b^1 \\
a^1 &= \sigma(z^1) \\
z^L &= w^L a^1 + b^L \\
a^L &= \sigma(z^L) \\
C &= \frac{1}{2} \| y - a^L \|^2
\end{align}
\delta^L = \frac{\partial C}{\partial z^L} = \nabla_{a^L} C \odot \sigma'(z^L) \tag{BP1}
\delta^1 = \frac{\partial C}{\partial z^1} = ((w^L)^T \delta^L) \odot \sigma'(z^1) \tag{BP2}
\frac{\partial C}{\partial b^1} = \delta^1 \tag{BP3}
\frac{\partial C}{\partial w^L} = \delta^L (a^1)^T \tag{BP4}
