K: n x n spd
y: n
s2: scalar positive
Ky = K + s2 * eye(n);
alpha = Ky \ y;
nll = 0.5 * y' * alpha + 0.5 * log(det(Ky)) + n/2 * log(2*pi);
dnll/ds2 = 0.5 * trace(inv(Ky) - alpha * alpha');
dnll/dy = (y' / Ky)';
