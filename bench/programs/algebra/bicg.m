bicg
in  A : matrix(column), p : vector, r : vector
out x : vector, y : vector
{
  x = A * p
  y = A' * r
}
