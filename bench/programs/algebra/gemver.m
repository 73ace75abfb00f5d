gemver
in  A : matrix(column), a : scalar, b : scalar, p : vector, r : vector,
    u1 : vector, u2 : vector, v1 : vector, v2 : vector
out B : matrix(column), x : vector, y : vector
{
  B = A + u1 * v1' + u2 * v2'
  x = b * (B' * p) + r
  y = a * (B * x)
}
