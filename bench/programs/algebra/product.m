product
in  A : matrix(column), C : matrix(column)
out B : matrix(column)
{
  B = A * C
}
