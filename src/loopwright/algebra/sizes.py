"""Sizes, which operations tie together, and shapes."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class Size:
    """`name` is that of the argument that gives it."""

    name: str
    fixed: int | None = None
    _same_as: Size | None = None

    @property
    def root(self) -> Size:
        """It stands for all that are tied to this one."""
        size = self
        while size._same_as:
            size = size._same_as
        return size

    def tie(self, other: Size) -> bool:
        """False if they are fixed at different numbers."""
        one, other = self.root, other.root
        if one.fixed and other.fixed and one.fixed != other.fixed:
            return False
        if one is not other:
            one.fixed, other._same_as = one.fixed or other.fixed, one
        return True


Shape = tuple[Size | None, Size | None]
"""Rows and columns. None is a length of one, along which there is no loop."""

SCALAR: Shape = (None, None)
AXES = ("rows", "cols")


def shape_of(name: str, lengths: tuple[int | None, int | None]) -> Shape:
    rows, columns = (None if n == 1 else Size(f"{name}_n{axis}", n) for n, axis in zip(lengths, AXES, strict=True))
    return rows, columns


def kind_of(shape: Shape) -> str:
    rows, columns = shape
    return "matrix" if rows and columns else "column vector" if rows else "row vector" if columns else "scalar"


def described(shape: Shape) -> str:
    lengths = " x ".join(str(size.root.fixed or size.name) if size else "1" for size in shape)
    return f"a {kind_of(shape)} ({lengths})" if any(shape) else "a scalar"


def tie_shapes(one: Shape, other: Shape) -> bool:
    pairs = list(zip(one, other, strict=True))
    return all(bool(a) == bool(b) for a, b in pairs) and all(a.tie(b) for a, b in pairs if a and b)
