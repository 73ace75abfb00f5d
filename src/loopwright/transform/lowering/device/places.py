"""Where the caller's elements lie, in terms that code in another file and language can follow."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loopwright.analysis.model import FALL_BACK
from loopwright.ir.affine import Affine
from loopwright.ir.build import (
    ONE,
    ZERO,
    add,
    any_of,
    compare,
    convert,
    helper,
    least,
    multiply,
    negate,
    subtract,
    total,
)
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import AddressOf, Binary, Element, Expr, Index, Member, SizeOf, Var
from loopwright.ir.stmt import Body, Declare, If
from loopwright.ir.types import ADDRESS, INDEX, Array, Bounds, Pointer, Scalar
from loopwright.ir.walk import find
from loopwright.transform.lowering.device.boundary import Boundary


@dataclass(frozen=True, slots=True)
class Home:
    """The caller runs `setup`, and passes the address of `origin`.

    An element lies as many after it as its subscripts give, each less its `lower` end and times its stride.
    With no `strides`, the origin starts a table of pointers to rows.
    """

    origin: Expr
    setup: Body = ()
    strides: tuple[Expr, ...] | None = ()
    lower: Expr = ZERO

    def coordinates(self, place: Expr) -> tuple[Expr, ...]:
        subscripts = [step.index for step in steps_of(place) if isinstance(step, Index)]
        if self.strides is None:
            return tuple(subscripts)
        terms = (multiply(convert(each, INDEX), stride) for each, stride in zip(subscripts, self.strides, strict=True))
        return (subtract(total(terms), self.lower),)


def steps_of(place: Expr) -> list[Expr]:
    """From its variable on, through the pointers to rows."""
    if isinstance(place, Element):
        return steps_of(place.place)
    return [*steps_of(place.base), place] if isinstance(place, Index | Member) else [place]


def home_of(array: str, places: Sequence[Expr], boundary: Boundary) -> Home:
    root, *steps = steps_of(places[0])
    indices = (step.index for place in places for step in steps_of(place) if isinstance(step, Index))
    if any(any(find(index, Element)) for index in indices):
        raise Refusal(f"it cannot be known beforehand which elements of {array} the GPU needs")
    shapes = {(own[0], *(getattr(step, "name", "") for step in own[1:])) for own in map(steps_of, places)}
    if len(shapes) > 1 or not isinstance(root, Var):
        raise Refusal(f"{array} is reached in several ways, so it cannot be given to a GPU")
    boundary.require_present(root)
    if not any(isinstance(step, Index | Member) and isinstance(step.base, Element) for step in steps):
        return _flat(array, root, steps, boundary)
    if not all(isinstance(step, Index) for step in steps) or not all(isinstance(s.type, Pointer) for s in steps[:-1]):
        raise Refusal(f"the rows of {array} are reached through structures, which a GPU cannot be given")
    element = _place(root, steps, None)
    assert isinstance(element.type, Scalar)
    boundary.tests.append(compare(SizeOf(element, INDEX), "==", Affine.of(element.type.size)))
    return Home(Index(root, ZERO), strides=None)


def _flat(array: str, root: Var, steps: Sequence[Expr], boundary: Boundary) -> Home:
    origin, setup, strides, lower = _place(root, steps, None), list[If | Declare](), list[Expr](), list[Expr]()
    assert isinstance(origin.type, Scalar)
    size = Affine.of(origin.type.size)
    if not boundary.is_fortran:
        boundary.tests.append(compare(SizeOf(origin, INDEX), "==", size))

    def named(label: str, value: Expr) -> Var:
        setup.append(Declare(variable := Var(boundary.names.new(f"{array}_{label}"), INDEX), value))
        return variable

    def unless(test: Expr) -> None:
        setup.append(If(negate(test), (FALL_BACK,)))

    subscripted = [(at, _place(root, steps[:at], None)) for at, step in enumerate(steps) if isinstance(step, Index)]
    for _, whole in subscripted:
        if _bounds(whole) is Bounds.OWN:
            unless(compare(helper("first", whole), "<=", helper("last", whole)))
    for at, whole in subscripted:
        stride: Expr = ONE
        is_last = at == len(steps) - 1 and not any(isinstance(step, Member) for step in steps[at:])
        if not is_last or _bounds(whole) is Bounds.OWN:
            gap = named("gap", subtract(_address(_place(root, steps, at)), _address(origin)))
            if is_last:
                unless(any_of([compare(gap, "==", size), compare(gap, "==", ZERO)]))
            else:
                unless(compare(Binary("%", gap, size, INDEX), "==", ZERO))
                stride = named("stride", Binary("/", gap, size, INDEX))
        strides.append(stride)
        lower.append(multiply(_first(whole), stride))
    start = total(lower)
    start = start if start == ZERO else named("start", start)
    return Home(origin, tuple(setup), tuple(strides), start)


def _place(root: Expr, steps: Sequence[Expr], advanced: int | None) -> Expr:
    """With each subscript at its lower end, and that of one step at its next value, if there is one."""
    return [root, *_places(root, steps, advanced)][-1]


def _places(place: Expr, steps: Sequence[Expr], advanced: int | None) -> Iterator[Expr]:
    for at, step in enumerate(steps):
        index = add(_first(place), ONE) if at == advanced else _first(place)
        if at == advanced and _bounds(place) is Bounds.OWN:
            index = least([index, helper("last", place)])
        place = replace(step, base=place) if isinstance(step, Member) else Index(place, index)
        yield place


def _bounds(whole: Expr) -> Bounds:
    return whole.type.bounds if isinstance(whole.type, Array) else Bounds.FROM_ZERO


def _first(whole: Expr) -> Expr:
    return ZERO if _bounds(whole) is Bounds.FROM_ZERO else helper("first", whole)


def _address(place: Expr) -> Expr:
    return convert(convert(AddressOf(place), ADDRESS), INDEX)
