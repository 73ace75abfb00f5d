"""Formulas as code: tests, loop bounds and values that are defined case by case."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from loopwright.analysis.formula import TRUE, Constraint, Formula, at_least, equal, every, some
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, YES, add, all_of, any_of, compare, greatest, least, subtract
from loopwright.ir.expr import Expr, Select
from loopwright.ir.stmt import Body, For, If


@dataclass(frozen=True, slots=True)
class Range:
    """The values from `first` to `last`, both included."""

    first: Expr
    last: Expr

    @property
    def length(self) -> Expr:
        return add(subtract(self.last, self.first), ONE)


def as_test(formula: Formula) -> Expr:
    return any_of(all_of(map(_comparison, piece)) for piece in formula.pieces)


def _comparison(constraint: Constraint) -> Expr:
    value = constraint.value
    left = Affine(tuple(term for term in value.terms if term[1] > 0))
    if not left.terms:
        return compare(Affine((-value).terms), "==" if constraint.equality else "<=", Affine.of(value.constant))
    return compare(left, "==" if constraint.equality else ">=", left - value)


def scan(domain: Formula, counter: str, context: Formula = TRUE) -> tuple[Range, Formula]:
    """Bounds that cover `counter` in `domain`, in terms of its other names, and what holds within these bounds."""
    outline = _outline(domain, counter)
    shared = [c for piece in outline.hull().given(context).pieces for c in piece if c.value.slope(counter)]
    lower, upper = _limits(shared, counter)
    separate = [] if lower and upper else [_limits(piece, counter) for piece in outline.pieces]
    first = greatest(lower) if lower else least(greatest(low) for low, _ in separate)
    last = least(upper) if upper else greatest(least(high) for _, high in separate)
    return Range(first, last), every(constraint.formula for constraint in shared)


def _outline(domain: Formula, counter: str) -> Formula:
    """Dropping quotients can add idle iterations below a constant start, whose subscripts gfortran would warn of."""
    outline = domain.relaxed()
    if not domain.has_quotients:
        return outline
    start = domain.minimum(Affine.of(counter))
    return outline if start in (None, outline.minimum(Affine.of(counter))) else outline & at_least(counter, start or 0)


def _limits(constraints: Iterable[Constraint], counter: str) -> tuple[list[Affine], list[Affine]]:
    lower, upper = [], []
    for constraint in constraints:
        for value in (constraint.value, -constraint.value) if constraint.equality else (constraint.value,):
            factor = value.coefficient(counter)
            rest = value - Affine.of(counter) * factor
            if factor > 0:
                lower.append((-rest + (factor - 1)) // factor)
            elif factor < 0:
                upper.append(rest // -factor)
    return lower, upper


def values_taken(uses: Iterable[tuple[Affine, Formula]], varying: Iterable[str]) -> Formula:
    """The values of `_taken` that any of the expressions has on its domain, as the `varying` names range."""
    hidden = frozenset(varying)
    return some((domain & equal("_taken", value)).exists(hidden) for value, domain in uses)


def range_of(uses: Iterable[tuple[Affine, Formula]], varying: Iterable[str]) -> Range:
    """Bounds on expressions over their domains. They mean nothing where all of the domains are empty."""
    taken = values_taken(uses, varying)
    if not taken.possible:
        return Range(Affine.of(0), Affine.of(0))
    values = scan(taken, "_taken")[0]
    if not taken.has_quotients:
        return values
    return Range(_reached(values.first, taken, -1), _reached(values.last, taken, 1))


def _reached(bound: Expr, taken: Formula, sign: int) -> Expr:
    """Dropping quotients can leave a bound too wide, and a guard would then find every other point outside its row."""
    beyond = taken.maximum((Affine.of("_taken") - bound) * sign) if isinstance(bound, Affine) else None
    return add(bound, Affine.of(beyond * sign)) if beyond else bound


def by_cases(cases: Sequence[tuple[Formula, Expr]]) -> Expr:
    """The value of the case that holds, given that one does."""
    (where, value), *others = cases
    if all(other == value for _, other in others):
        return value
    return Select(as_test(where.given(some(case for case, _ in cases))), value, by_cases(others))


def solve(definition: Formula, name: str) -> Expr:
    """The one value of `name` that satisfies `definition`."""
    return by_cases([(where, values[name]) for where, values in definition.last([name])] or [(TRUE, Affine.of(0))])


def only_if(test: Expr, body: Body) -> Body:
    return body if test == YES or not body else (If(test, body),)


def for_each(domain: Formula, counters: Sequence[str], body: Body, context: Formula = TRUE) -> Body:
    """Loops that run `body` once at each point of `domain`."""
    if not (domain & context).possible:
        return ()
    if not counters:
        return only_if(as_test(domain.given(context)), body)
    values, holds = scan(domain.exists(counters[1:]), counters[0], context)
    return (For(counters[0], values.first, values.last, for_each(domain, counters[1:], body, context & holds)),)
