\boldsymbol{\Sigma}: d x d spd
\mathbf{x}, \boldsymbol{\mu}: d
\[ \mathcal{L} = -\frac{d}{2}\ln(2\pi) - \frac{1}{2} \ln |\boldsymbol{\Sigma}|
   - \frac{1}{2} (\mathbf{x} - \boldsymbol{\mu})^{\mathsf{T}} \boldsymbol{\Sigma}^{-1} (\mathbf{x} - \boldsymbol{\mu}) \]
\frac{\partial \mathcal{L}}{\partial \boldsymbol{\mu}} = \boldsymbol{\Sigma}^{-1} (\mathbf{x} - \boldsymbol{\mu})
\frac{\partial \mathcal{L}}{\partial \boldsymbol{\Sigma}} = -\tfrac{1}{2}\boldsymbol{\Sigma}^{-1} + \tfrac{1}{2} \boldsymbol{\Sigma}^{-1} (\mathbf{x} - \boldsymbol{\mu})(\mathbf{x} - \boldsymbol{\mu})^\intercal \boldsymbol{\Sigma}^{-1}
