atax
in  A : matrix(row), p : vector
out y : vector
{
  y = A' * (A * p)
}
