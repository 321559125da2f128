v_c, u_o: d
U: d x K
J = -\log \sigma(u_o^\top v_c) - \mathbf{1}^\top \log\left(\sigma(-U^\top v_c)\right)
\frac{\partial J}{\partial v_c} = (\sigma(u_o^\top v_c) - 1) u_o + U \big(1 - \sigma(-U^\top v_c)\big)
\frac{\partial J}{\partial u_o} = -\left[1 - \sigma(u_o^\top v_c)\right] v_c
\frac{\partial J}{\partial U} = v_c\,\sigma(U^\top v_c)^\top
