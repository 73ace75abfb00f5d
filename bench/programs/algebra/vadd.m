vadd
in  p : vector, q : vector, r : vector
out x : vector
{
  x = p + q + r
}
