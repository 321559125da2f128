X \in \mathbb{R}^{m \times n}
\vec{y} \in \mathbb{R}^m
\theta \in \mathbb{R}^n
$$J(\theta) = \frac{1}{2} (X\theta - \vec{y})^T (X\theta - \vec{y})$$
\begin{align*}
\nabla_\theta J(\theta) &= \nabla_\theta \frac{1}{2} (X\theta - \vec{y})^T (X\theta - \vec{y}) \\
 &= \frac{1}{2} \nabla_\theta \left( \theta^T X^T X \theta - 2 \vec{y}^T X \theta + \vec{y}^T \vec{y} \right) \\
 &= \frac12 \left( 2X^TX\theta - 2X^T\vec{y} \right) \\
 &= X^T X \theta - X^T \vec{y}.
\end{align*}
