RESIDUAL
in  L : matrix(row, triangular, lower), x : vector, b : vector
out r : vector, length : scalar
{
  r = b - L * x
  length = |r|
}
