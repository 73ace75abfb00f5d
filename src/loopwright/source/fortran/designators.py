"""What a reference to data stands for: elements, sections, components, constants and associate names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Call, Expr, Symbol, Unary, Var
from loopwright.ir.types import INDEX, Array, Bounds, Kind, Scalar, Type
from loopwright.source.fortran import expressions
from loopwright.source.fortran.frame import Axis, Evaluation, Frame, Path, View
from loopwright.source.fortran.indices import ONE, as_index, extent, minus, plus, subscripted, times, trips
from loopwright.source.fortran.scopes import Entity
from loopwright.source.fortran.syntax import Argument, Range, Reference, Tree, parse
from loopwright.source.fortran.types import convert, type_of
from loopwright.source.fortran.variables import component, element_path, inquiry, is_visible, variable


def is_data(frame: Frame, reference: Reference) -> bool:
    first = reference.parts[0]
    if first.arguments is None or len(reference.parts) > 1:
        return True
    entity = frame.lookup.find(frame.scope, first.name)
    return entity is not None and (bool(entity.bounds) or entity.has("associate", "selected"))


def view(at: Evaluation, reference: Reference, keep: bool = False) -> View:
    """`keep`: its subscripts are evaluated now, and later changes do not move it."""
    found = named(at.frame, reference.parts[0].name)
    for number, part in enumerate(reference.parts):
        if number:
            found = component(at.frame, found, part.name)
        if part.arguments is not None:
            if len(part.arguments) != len(found.axes) or not found.axes or any(a.keyword for a in part.arguments):
                raise Refusal(f"the subscripts of '{part.name}' do not fit its declaration")
            found = _section(at, found, part.arguments, keep)
    return found


def element(found: View, position: Sequence[Expr]) -> Expr:
    if found.axes and len(found.axes) != len(position):
        raise Refusal("an array is used where a single value or another rank is needed")
    return found.element([plus(axis.lower, offset) for axis, offset in zip(found.axes, position, strict=False)])


def of_value(value: Expr) -> View:
    return View(type_of(value), (), lambda _: value)


def named(frame: Frame, name: str) -> View:
    entity = frame.lookup.variable(frame.scope, name)
    if entity in frame.bound:
        return frame.bound[entity]
    if entity.has("associate"):
        return _associate_name(frame, entity)
    if entity.has("parameter") and not entity.bounds and isinstance(of := frame.lookup.type(entity), Scalar):
        return of_value(_constant(frame, entity, name, of))
    return variable(frame, entity, name)


def _constant(frame: Frame, entity: Entity, name: str, of: Scalar) -> Expr:
    value, folded = None, set(frame.lookup.folded)
    with suppress(Refusal):
        value = frame.lookup.constant(entity) if of.kind is Kind.SIGNED else None
    # A symbol's value only steers the search.
    frame.lookup.folded = folded
    if is_visible(frame, entity, name):
        frame.lookup.symbolic.add(name)
        return Symbol(name, of, value)
    folded.add(name)
    at = Evaluation.of(expressions.within(frame, entity, entity.scope))
    spelled = convert(expressions.value(at, parse(entity.value)), of)
    if at.out:
        raise Refusal(f"the constant '{name}' is not known where the loops are")
    return Unary("()", spelled, of) if of.kind in (Kind.REAL, Kind.COMPLEX) else spelled


def _associate_name(frame: Frame, entity: Entity) -> View:
    """A name from a construct around the passage is a variable, of its selector's type and rank."""
    assert entity.scope.host
    if not is_visible(frame, entity, entity.name):
        raise Refusal(f"'{entity.name}' is hidden where the loops are")
    outside = replace(frame, scope=entity.scope.host, home=entity.scope.host, changing=frozenset())
    guards = list(frame.shared.guards)
    selected = selection(Evaluation.of(outside), parse(entity.value))
    frame.shared.guards[:] = guards
    of: Type = selected.element([ONE] * len(selected.axes)).type
    axes = []
    for dimension in range(1, len(selected.axes) + 1):
        of = Array(of, bounds=Bounds.OWN)
        texts = (inquiry(frame, name, f"{entity.name}, {dimension}, {INDEX.size}") for name in ("lbound", "ubound"))
        axes.append(Axis(*(Call(text, (), INDEX) for text in texts)))
    if any(axis.upper is None for axis in selected.axes):
        raise Refusal("the size of an assumed-size array is unknown")
    made = Var(entity.name, of, frame.shared.serial(entity), exposed=True, aliased=True)
    frame.shared.named.add(made)
    return View(selected.of, tuple(axes), lambda subscripts: subscripted(made, subscripts), Path(entity.name, made))


def selection(at: Evaluation, tree: Tree) -> View:
    """What an associate name or a dummy argument stands for: a variable itself, or a value that is computed once."""
    if isinstance(tree, Reference) and is_data(at.frame, tree):
        return replace(view(at, tree, keep=True), reallocates=False)
    if expressions.is_array(at.frame, tree):
        raise Refusal("an associate name or an argument stands for an array expression", way_out="store it in an array")
    return of_value(at.saved("value", expressions.value(at, tree)))


def _section(at: Evaluation, whole: View, arguments: Sequence[Argument], keep: bool) -> View:
    scalar = at.scalar

    def bound(tree: Tree | None, default: Expr | None) -> Expr:
        if tree:
            value = as_index(expressions.value(scalar, tree))
            return scalar.saved("bound", value) if keep else value
        if default is None:
            raise Refusal("the size of an assumed-size array is unknown")
        return default

    fixed: dict[int, Expr] = {}
    varying: dict[int, Callable[[Expr], Expr]] = {}
    axes = []
    for dimension, (argument, axis) in enumerate(zip(arguments, whole.axes, strict=True)):
        if isinstance(given := argument.value, Range):
            first, last, step = bound(given.first, axis.lower), bound(given.last, axis.upper), bound(given.step, ONE)
            varying[dimension] = _stepping(first, step)
            axes.append(Axis(ONE, trips(first, last, step)))
        elif not expressions.is_array(at.frame, given):
            as_index(subscript := expressions.value(scalar, given))
            fixed[dimension] = subscript
        elif isinstance(given, Reference) and is_data(at.frame, given) and not keep:
            vector = view(at, given)
            varying[dimension] = _listed(vector)
            axes.append(Axis(ONE, extent(vector.axes[0])))
        else:
            raise Refusal("this vector subscript is not modelled", way_out="write a loop")
    path = None if axes else element_path(at.frame, whole, list(fixed.values()))
    if keep:
        fixed = {dimension: scalar.saved("subscript", subscript) for dimension, subscript in fixed.items()}

    def place(subscripts: Sequence[Expr]) -> Expr:
        moved = {d: varying[d](minus(as_index(own), ONE)) for d, own in zip(varying, subscripts, strict=True)}
        return whole.element([(fixed | moved)[dimension] for dimension in range(len(arguments))])

    return View(whole.of, tuple(axes), place, path)


def _stepping(first: Expr, step: Expr) -> Callable[[Expr], Expr]:
    return lambda offset: plus(first, times(offset, step))


def _listed(vector: View) -> Callable[[Expr], Expr]:
    return lambda offset: as_index(element(vector, [offset]))
