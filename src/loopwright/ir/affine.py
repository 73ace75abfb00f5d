"""Exact integer expressions over named counters and parameters."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from loopwright.ir.types import INDEX, Scalar


@dataclass(frozen=True, slots=True)
class Floor:
    """`numerator / divisor`, rounded down. The divisor is above 1."""

    numerator: Affine
    divisor: int

    def __str__(self) -> str:
        return f"floor(({self.numerator})/{self.divisor})"


Atom = str | Floor


@dataclass(frozen=True, slots=True)
class Affine:
    """A constant plus multiples of names and of rounded quotients. It never wraps around."""

    terms: tuple[tuple[Atom, int], ...] = ()
    constant: int = 0

    @staticmethod
    def of(value: Affine | Atom | int) -> Affine:
        if isinstance(value, Affine):
            return value
        return Affine((), value) if isinstance(value, int) else Affine(((value, 1),))

    @staticmethod
    def sum(terms: Iterable[tuple[Atom, int]], constant: int = 0) -> Affine:
        total: dict[Atom, int] = {}
        for atom, factor in terms:
            total[atom] = total.get(atom, 0) + factor
        return Affine(tuple(sorted(((a, f) for a, f in total.items() if f), key=lambda term: str(term[0]))), constant)

    @property
    def type(self) -> Scalar:
        return INDEX

    @property
    def names(self) -> frozenset[str]:
        found: list[str] = []
        for atom, _ in self.terms:
            found += (atom,) if isinstance(atom, str) else atom.numerator.names
        return frozenset(found)

    def coefficient(self, name: str) -> int:
        return next((factor for atom, factor in self.terms if atom == name), 0)

    def slope(self, name: str) -> int | None:
        """How much this grows when `name` grows by one; None if that varies."""
        rounded = any(isinstance(atom, Floor) and name in atom.numerator.names for atom, _ in self.terms)
        return None if rounded else self.coefficient(name)

    def substitute(self, values: Mapping[str, Affine]) -> Affine:
        if self.names.isdisjoint(values):
            return self
        terms: list[tuple[Atom, int]] = []
        constant = self.constant
        for atom, factor in self.terms:
            value = atom.numerator.substitute(values) // atom.divisor if isinstance(atom, Floor) else values.get(atom)
            terms += [(inner, times * factor) for inner, times in value.terms] if value else [(atom, factor)]
            constant += value.constant * factor if value else 0
        return Affine.sum(terms, constant)

    def __add__(self, other: Affine | Atom | int) -> Affine:
        other = Affine.of(other)
        return Affine.sum(self.terms + other.terms, self.constant + other.constant)

    def __neg__(self) -> Affine:
        return self * -1

    def __sub__(self, other: Affine | Atom | int) -> Affine:
        return self + -Affine.of(other)

    def __mul__(self, factor: int) -> Affine:
        return Affine(tuple((a, f * factor) for a, f in self.terms if factor), self.constant * factor)

    def __floordiv__(self, divisor: int) -> Affine:
        whole = Affine(tuple((a, f // divisor) for a, f in self.terms if f % divisor == 0))
        rest = Affine(tuple((a, f) for a, f in self.terms if f % divisor), self.constant)
        return whole + (Floor(rest, divisor) if rest.terms else self.constant // divisor)

    def __str__(self) -> str:
        parts = [(f, str(a) if abs(f) == 1 else f"{abs(f)}*{a}") for a, f in sorted(self.terms, key=lambda t: t[1] < 0)]
        if self.constant or not parts:
            parts.append((self.constant, str(abs(self.constant))))
        return signed_sum(parts)


def signed_sum(parts: Iterable[tuple[int, str]]) -> str:
    """Each text with the sign of its number, as in `-a + b - 3`."""
    text = "".join(f" {'-' if number < 0 else '+'} {part}" for number, part in parts)
    return text[3:] if text[1] == "+" else "-" + text[3:]
