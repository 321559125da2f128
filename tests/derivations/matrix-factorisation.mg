V: m x n
W: m x k
H: k x n
\begin{equation}
  f(W, H) = \tfrac{1}{2} \lVert V - WH \rVert_F^2 \label{eq:nmf}
\end{equation}
\nabla_W f(W, H) = (WH - V)H^T = WHH^T - VH^T
\nabla_H f = W^T R \quad \text{where } R = WH - V
