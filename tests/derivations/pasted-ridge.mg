X: n × p
β: p
y: n
λ: scalar positive
L = ‖y − Xβ‖² + λ‖β‖₂²
∇_β L = −2Xᵀ（y − Xβ）+ 2λ·β
∂L/∂y = 2(y − Xβ)
