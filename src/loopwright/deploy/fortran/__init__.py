"""Finding regions in Fortran, and what they rely on, without a parser."""
