"""The cases that a run has shown to be worth a version: short inner loops, small strides and flags."""

from collections import defaultdict
from dataclasses import dataclass

from loopwright.analysis.model import Model, Parameter
from loopwright.ir.expr import Binary
from loopwright.ir.walk import find, names_in
from loopwright.transform.nest import Nest

LONGEST_SHORT = 8
LEAST_SHARE = 0.1
MOST_CASES = 3


@dataclass(frozen=True, slots=True)
class Case:
    """`values` pairs the keys of some parameters with theirs. It has this `share` of the nest's time."""

    values: tuple[tuple[str, int], ...]
    title: str
    share: float


def usual_cases(nest: Nest) -> list[Case]:
    """The commonest first."""
    worthwhile = _worthwhile_values(nest.model) if nest.context.seen else {}
    shares = defaultdict[tuple[tuple[Parameter, int], ...], float](float)
    for seen, share in nest.context.seen:
        values = ((each, value) for key, value in seen for each in worthwhile if each.key == key)
        shares[tuple((each, value) for each, value in values if value in worthwhile[each])] += share
    cases = [
        Case(tuple((p.key, value) for p, value in case), ", ".join(f"{p.label}={value}" for p, value in case), share)
        for case, share in shares.items()
        if case and share >= LEAST_SHARE
    ]
    return sorted(cases, key=lambda case: -case.share)[:MOST_CASES]


def _worthwhile_values(model: Model) -> dict[Parameter, range]:
    """Knowing a long loop's length, or where one starts, gains nothing."""
    lengths, bounds, tests = set[str](), set[str](), set[str]()
    for statement in model.statements:
        inner = statement.counters[1:] or (statement.counters if not statement.has_loop and _depth(model) == 1 else ())
        for value in (constraint.value for piece in statement.domain.pieces for constraint in piece):
            (tests if value.names.isdisjoint(statement.counters) else bounds).update(value.names)
            if any(value.coefficient(counter) < 0 for counter in inner):
                lengths.update(name for name in value.names if value.coefficient(name) > 0)
    places = (element.place for statement in model.statements for element in statement.elements)
    strides = {name for place in places for term in find(place, Binary) if term.op == "*" for name in names_in(term)}
    short = {p: range(1, LONGEST_SHORT + 1) for p in model.parameters if p.name in lengths | strides}
    flags = {p: range(-(1 << 31), 1 << 31) for p in model.parameters if p.name in tests - bounds}
    return {parameter: values for parameter, values in (flags | short).items() if parameter.label}


def _depth(model: Model) -> int:
    return max(len(statement.counters) for statement in model.statements)
