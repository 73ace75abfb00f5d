gesummv
in  A : matrix(column), C : matrix(column), a : scalar, b : scalar, p : vector
out y : vector
{
  y = a * (A * p) + b * (C * p)
}
