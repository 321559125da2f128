A, B, X: n x n
a, b: n
\frac{\partial}{\partial X} \operatorname{tr}(A X B) = A^\top B^\top
\frac{\partial a^T X b}{\partial X} = ab^T
\frac{\partial \det(X)}{\partial X} = \det(X) (X^{-1})^T
\frac{\partial}{\partial X} \log\det X = X^{-T}
\frac{\partial}{\partial X} \mathrm{Tr}(A X^{-1} B) = -(X^{-1} B A X^{-1})^T
\frac{\partial}{\partial X} \|X\|_F^2 = 2X
\frac{\partial}{\partial X} \text{Tr}(X^3) = 3 (X^2)^T
\frac{\partial}{\partial a} \|a - b\|_2 = \frac{a - b}{\|a - b\|_2}
\frac{\partial}{\partial X} \operatorname{tr} X = I
\frac{\partial}{\partial X} \mathbf{1}^\top X \mathbf{1} = \mathbf{1}\mathbf{1}^\top
