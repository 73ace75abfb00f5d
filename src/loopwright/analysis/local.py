"""Subscripts of the variables that are declared inside a nest, whose storage lowering lays out anew."""

from collections.abc import Mapping

from loopwright.analysis.formula import between
from loopwright.analysis.parameters import Point
from loopwright.analysis.places import Field, Reference
from loopwright.analysis.polynomial import Polynomial
from loopwright.analysis.values import Values
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Var
from loopwright.ir.types import Array, Type, pointee


def local_subscripts(values: Values, reference: Reference, scopes: Mapping[Var, tuple[str, ...]]) -> tuple[Affine, ...]:
    """It is a new variable in each iteration of the loops around its declaration.

    Rows of a literal length are joined, since programs walk `t[3][3]` with one pointer; others must not be left.
    """
    variable = reference.place.root
    assert isinstance(variable, Var)

    def affine(value: Polynomial | None) -> Affine:
        if value is not None:
            factors = value.part(lambda monomial: len(monomial) > 1).names
            value = value.substitute({name: values.pinned(Polynomial.of(name), Point()) for name in sorted(factors)})
        exact = None if value is None else values.linear(value, Point())
        if exact is None or exact.names & values.unknowns.names:
            reason = f"a subscript or a length of the local array {variable.name} does not follow from the counters"
            raise Refusal(reason, reference.span, "declare it before the loops")
        return exact

    own: list[Affine] = []
    of: Type = variable.type
    is_inner = False
    for step in reference.place.steps:
        if isinstance(step, Field):
            of, is_inner = step.type, False
            continue
        subscript = affine(step)
        if is_inner and isinstance(of, Array):
            is_known = of.length and not values.variables.changes_size(of)
            length = affine(values.exact(of.length, Point().perhaps) if of.length and is_known else None)
            if not length.terms:
                subscript += own.pop() * length.constant
            else:
                purpose = f"subscripts of {variable.name} stay in their rows"
                values.parameters.require(between(0, subscript, length - 1), reference.point, purpose)
        own.append(subscript)
        of, is_inner = pointee(of), True
    return (*map(Affine.of, scopes[variable]), *own)
