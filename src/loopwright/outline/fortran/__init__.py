"""Outlining Fortran.

`needs` finds what a region names, with `mentions` and `names`. `passing` decides how each variable gets to the
subroutine, from `place` and `liveness`. `specification` declares it all, and `region` puts the two texts together.
`outliner` does that for each region of a file.
"""

from loopwright.outline.fortran.outliner import outline_fortran

__all__ = ["outline_fortran"]
