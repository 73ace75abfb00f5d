"""Reading a flat subscript such as `i*n + j` as coordinates times strides."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise, permutations
from math import gcd

from loopwright.analysis.bounds import Range, range_of
from loopwright.analysis.formula import Formula, at_least
from loopwright.analysis.parameters import Point
from loopwright.analysis.polynomial import Polynomial
from loopwright.analysis.values import Values
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, YES, ZERO, add, all_of, any_of, compare, count, multiply, subtract
from loopwright.ir.expr import Binary, Element, Expr, Index
from loopwright.ir.types import INDEX
from loopwright.ir.walk import find, names_in

UNIT = Polynomial.of(1)
SHORTEST_LITERAL_ROW = 16
MAX_STRIDES = 6


@dataclass(frozen=True)
class Grid:
    """Subscript `k` is the sum of `coordinates[k][d] * strides[d]`, wherever `domains[k]` holds. The last stride is 1.

    `varying` names the counters and unknowns; all other names are parameters.
    """

    strides: tuple[Affine, ...]
    degrees: tuple[int, ...]
    coordinates: tuple[tuple[Affine, ...], ...]
    domains: tuple[Formula, ...]
    varying: frozenset[str]

    @cached_property
    def ranges(self) -> list[Range]:
        return [
            range_of(zip(column, self.domains, strict=True), self.varying)
            for column in zip(*self.coordinates, strict=True)
        ]

    def extent(self) -> Range:
        """Bounds on the subscripts, if `ascending` holds."""
        ends = [(count(r.first, s), count(r.last, s)) for r, s in zip(self.ranges, self.strides, strict=True)]
        return Range(reduce(add, (first for first, _ in ends)), reduce(add, (last for _, last in ends)))

    def extent_of(self, k: int, fixed: Iterable[str] = ()) -> Range:
        """The same for subscript `k` alone, while the `fixed` counters stand still."""
        varying = self.varying.difference(fixed)
        return replace(self, coordinates=(self.coordinates[k],), domains=(self.domains[k],), varying=varying).extent()

    def ascending(self) -> Expr:
        return all_of(compare(stride, ">=", ZERO) for stride in self.strides if stride.terms)

    def one_to_one(self) -> Expr:
        """Different coordinates give different subscripts: each stride exceeds all that the smaller ones span."""
        widths = [subtract(r.last, r.first) for r in self.ranges]
        used = [d for d, width in enumerate(widths) if width != ZERO]
        degrees = [self.degrees[d] for d in used]
        orders = permutations(used) if len(set(degrees)) < len(degrees) <= 4 else [tuple(used)]
        tests = []
        for order in orders:
            if any(self.strides[d] == ONE for d in order[:-1]):
                continue
            spanned: Expr = ZERO
            chain = []
            for d in reversed(order):
                chain.append(YES if self.strides[d] == ONE else compare(spanned, "<", self.strides[d]))
                spanned = add(spanned, count(widths[d], self.strides[d]))
            tests.append(all_of(chain))
        return any_of(tests)


def as_grid(values: Values, uses: Sequence[tuple[Polynomial, Point]]) -> Grid | None:
    """None if a counter is multiplied by something that is no parameter, or the strides do not fit together."""
    fixed = values.parameters.integers
    varying = frozenset(name for value, point in uses for name in (*value.names, *point.counters)) - fixed
    domains = tuple(point.domain & values.unknowns.definitions(value.names) for value, point in uses)
    factors = [_factor(value, name) for value, _ in uses for name in sorted(value.names - fixed)]
    if any(not factor.names <= fixed for factor in factors):
        return None
    strides = _widened(_symbolic_strides(factors), [value for value, _ in uses]) or _literal_strides(
        uses, domains, varying
    )
    if len(strides) > MAX_STRIDES:
        return None
    rows = []
    for (value, _), domain in zip(uses, domains, strict=True):
        parts = _coordinates(value, strides, domain)
        row = [values.linear(part, Point()) for part in parts]
        if None in row:
            return None
        rows.append(tuple(part for part in row if part is not None))
    spelled = tuple(values.linear(stride, Point()) or ONE for stride in (*strides, UNIT))
    degrees = tuple(stride.degree or -position for position, stride in enumerate((*strides, UNIT)))
    return Grid(spelled, degrees, tuple(rows), domains, varying)


def address_step(element: Element, counter: str) -> Expr | None:
    """By how many elements an access moves when the counter grows by one; None unless parameters alone tell."""
    place = element.place
    if counter not in names_in(place):
        return ZERO
    return _slope(place.index, counter) if isinstance(place, Index) and counter not in names_in(place.base) else None


def _slope(index: Expr, counter: str) -> Expr | None:
    match index:
        case _ if counter not in names_in(index):
            return ZERO
        case Affine() if (slope := index.slope(counter)) is not None:
            return Affine.of(slope)
        case Binary(op="+") if index.type == INDEX:
            left, right = _slope(index.left, counter), _slope(index.right, counter)
            return left and right and add(left, right)
        case Binary(op="*", right=Affine() as factor) if counter not in factor.names:
            left = None if any(find(index, Element)) else _slope(index.left, counter)
            return left and multiply(left, factor)
    return None


def _factor(value: Polynomial, name: str) -> Polynomial:
    return Polynomial.sum((m[: m.index(name)] + m[m.index(name) + 1 :], f) for m, f in value.terms if name in m)


def _symbolic_strides(factors: Iterable[Polynomial]) -> list[Polynomial]:
    strides: list[Polynomial] = []
    for factor in sorted(factors, key=lambda f: (f.degree, len(f.terms))):
        rest = factor
        for stride in strides:
            quotient, remainder = rest.divide(stride)
            rest = remainder if quotient.degree == 0 else rest
        if rest.degree:
            common = gcd(*(f for _, f in factor.terms)) * (1 if factor.terms[0][1] > 0 else -1)
            strides.append(Polynomial(tuple((monomial, f // common) for monomial, f in factor.terms)))
            strides.sort(key=lambda stride: -stride.degree)
    return strides


def _widened(strides: Sequence[Polynomial], subscripts: Sequence[Polynomial]) -> list[Polynomial]:
    """In `3*(y*n + x) + c`, a row is `3*n` long."""
    widened = []
    for stride in strides:
        quotients, subscripts = zip(*(subscript.divide(stride) for subscript in subscripts), strict=True)
        widened.append(stride * Polynomial.of(gcd(*(f for quotient in quotients for _, f in quotient.terms)) or 1))
    return widened


def _literal_strides(
    uses: Sequence[tuple[Polynomial, Point]], domains: Sequence[Formula], varying: frozenset[str]
) -> list[Polynomial]:
    """`1024*i + j` is exact as it stands, unless only a size tells how far `j` goes."""
    found = set()
    for (value, _), domain in zip(uses, domains, strict=True):
        terms = sorted(((abs(f), m[0]) for m, f in value.terms if m and m[0] in varying), reverse=True)
        for position, (factor, _) in enumerate(terms):
            smaller = [Affine.of(name) for other, name in terms[position:] if other < factor]
            unbounded = any(None in (domain.minimum(name), domain.maximum(name)) for name in smaller)
            if factor >= SHORTEST_LITERAL_ROW and unbounded:
                found.add(factor)
    return [Polynomial.of(factor) for factor in sorted(found, reverse=True)]


def _coordinates(value: Polynomial, strides: Sequence[Polynomial], domain: Formula) -> list[Polynomial]:
    parts = []
    for stride in strides:
        quotient, value = value.divide(stride)
        if stride.constant:
            offset = value.part(lambda monomial: not monomial).constant or 0
            rows = Polynomial.of((2 * offset + stride.constant) // (2 * stride.constant))
            quotient, value = quotient + rows, value - rows * stride
        parts.append(quotient)
    parts.append(value)
    # `i*n + n - 1` is the end of row i, not a place before row i + 1.
    for d, (outer, inner) in reversed(list(enumerate(pairwise([*strides, UNIT])))):
        row, rest = outer.divide(inner)
        column = parts[d + 1].affine
        if not rest.terms and column is not None and not (domain & at_least(column, 0)).possible:
            parts[d], parts[d + 1] = parts[d] - UNIT, parts[d + 1] + row
    return parts
