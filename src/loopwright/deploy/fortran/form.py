"""How a Fortran file is laid out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Form:
    """`line_length` is the last column that counts in fixed form."""

    fixed: bool
    line_length: int = 72
