"""`kernel`: from matrix algebra to a tuned C function."""
