"""Integer expressions in which counters may be multiplied by sizes, as in `i*n + j`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from loopwright.ir.affine import Affine

Monomial = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Polynomial:
    """Terms are sorted with the highest degree first."""

    terms: tuple[tuple[Monomial, int], ...] = ()

    @staticmethod
    def sum(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        total: dict[Monomial, int] = {}
        for monomial, factor in terms:
            key = tuple(sorted(monomial))
            total[key] = total.get(key, 0) + factor
        kept = ((monomial, factor) for monomial, factor in total.items() if factor)
        return Polynomial(tuple(sorted(kept, key=lambda term: (-len(term[0]), term[0]))))

    @staticmethod
    def of(value: str | int) -> Polynomial:
        return Polynomial.sum([((value,), 1) if isinstance(value, str) else ((), value)])

    @property
    def names(self) -> frozenset[str]:
        return frozenset(name for monomial, _ in self.terms for name in monomial)

    @property
    def degree(self) -> int:
        return len(self.terms[0][0]) if self.terms else 0

    @property
    def constant(self) -> int | None:
        """The value, if it is a plain number."""
        return None if self.degree else sum(factor for _, factor in self.terms)

    @property
    def affine(self) -> Affine | None:
        if self.degree > 1:
            return None
        return Affine.sum(((m[0], f) for m, f in self.terms if m), sum(f for m, f in self.terms if not m))

    def part(self, wanted: Callable[[Monomial], bool]) -> Polynomial:
        return Polynomial(tuple(term for term in self.terms if wanted(term[0])))

    def substitute(self, values: Mapping[str, Polynomial]) -> Polynomial:
        total = Polynomial()
        for monomial, factor in self.terms:
            product = Polynomial.of(factor)
            for name in monomial:
                product *= values.get(name, Polynomial.of(name))
            total += product
        return total

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial.sum(self.terms + other.terms)

    def __neg__(self) -> Polynomial:
        return Polynomial(tuple((monomial, -factor) for monomial, factor in self.terms))

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        return Polynomial.sum((a + b, f * g) for a, f in self.terms for b, g in other.terms)

    def divide(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """An affine quotient, and what remains."""
        lead, lead_factor = divisor.terms[0]
        for monomial, factor in self.terms:
            rest = Counter(monomial) - Counter(lead)
            if rest.total() == len(monomial) - len(lead) <= 1 and factor % lead_factor == 0:
                step = Polynomial.sum([(tuple(rest.elements()), factor // lead_factor)])
                quotient, remainder = (self - step * divisor).divide(divisor)
                return step + quotient, remainder
        return Polynomial(), self
