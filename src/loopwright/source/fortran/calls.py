"""Inlining statement functions, and functions of modules and hosts that change nothing but their own variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Expr, Unary, Var
from loopwright.ir.stmt import Assign, Declare, Escape, Exit, Leave, Opaque
from loopwright.ir.types import Kind, Scalar
from loopwright.ir.walk import find, walk
from loopwright.source.fortran import designators, expressions, statements
from loopwright.source.fortran.frame import Axis, Evaluation, Frame, View
from loopwright.source.fortran.indices import ONE, as_index, extent, minus, plus, root_of, subscripted, temporary
from loopwright.source.fortran.lines import Statement
from loopwright.source.fortran.patterns import INSIDE, NAME, parts, split
from loopwright.source.fortran.scopes import Entity, Scope
from loopwright.source.fortran.syntax import Part, Tree, bind, parse
from loopwright.source.fortran.types import convert
from loopwright.source.fortran.variables import require_plain
from loopwright.source.jumps import escape

MAX_INLINED_NODES = 100_000


def is_elemental(frame: Frame, name: str) -> bool:
    entity = frame.lookup.find(frame.scope, name)
    return bool(entity and entity.inner and "elemental" in entity.inner.prefixes)


def inline(at: Evaluation, call: Part) -> Expr:
    if at.frame.shared.inlined > MAX_INLINED_NODES:
        raise Refusal("too much code would be inlined here")
    entity = at.frame.lookup.find(at.frame.scope, call.name)
    if entity and entity.inner and entity.inner.sort == "function" and not entity.has("generic"):
        return _function(at, call, entity.inner)
    owner = next((scope for scope in at.frame.scope.outwards() if call.name in scope.formulas), None)
    if owner and (not entity or (entity.scope is owner and not entity.attributes)):
        return _formula(at, call, owner, owner.formulas[call.name])
    if entity and entity.has("generic", "type"):
        raise Refusal(f"'{call.name}' is a generic name or a constructor", way_out="call the specific function")
    way_out = "make it a function of a module, or move the call out of the loop"
    raise Refusal(f"the body of '{call.name}' is not visible here", way_out=way_out)


def _arguments(call: Part, dummies: tuple[str, ...]) -> dict[str, Tree]:
    given = bind(call, dummies)
    if len(given) != len(dummies):
        raise Refusal(f"a call of '{call.name}' that leaves out an argument is not modelled")
    return given


def _scalar_type(frame: Frame, entity: Entity) -> Scalar:
    of = frame.lookup.type(entity)
    if not isinstance(of, Scalar):
        raise Refusal(f"'{entity.name}' is of a derived type, and is made inside the loops")
    return of


def _formula(at: Evaluation, call: Part, owner: Scope, definition: Statement) -> Expr:
    found, lookup = parts(rf"{NAME}{INSIDE}=(.*)", definition.text), at.frame.lookup
    assert found
    lookup.relied[definition] = None
    scope = Scope("construct", "", owner, definition)
    views = {}
    for name, tree in _arguments(call, tuple(split(found[1]))).items():
        dummy = scope.declare(name, definition, "index")
        value = convert(expressions.value(at, tree), _scalar_type(at.frame, dummy))
        views[dummy] = designators.of_value(at.saved(name, value))
    frame = expressions.within(at.frame, definition, scope).binding(views, scope)
    result = expressions.value(Evaluation(frame, at.out, at.out), parse(found[2]))
    at.frame.shared.inlined += sum(1 for _ in walk(result))
    return at.saved(call.name, convert(result, _scalar_type(frame, lookup.variable(owner, call.name))))


def _function(at: Evaluation, call: Part, function: Scope) -> Expr:
    frame = replace(expressions.within(at.frame, function, function), returns_to=at.frame.label("return"))
    if function.contained or function.entities[function.result].bounds:
        raise Refusal(f"'{call.name}' returns an array or contains procedures, so it is not inlined")
    inside = Evaluation(frame, at.out, at.out)
    actual = {function.entities[name]: tree for name, tree in _arguments(call, function.dummies).items()}
    views = {dummy: _passed(at, inside, dummy, tree) for dummy, tree in actual.items() if not dummy.bounds}
    inside = replace(inside, frame=frame.binding(views, function))
    views |= {dummy: _passed(at, inside, dummy, tree) for dummy, tree in actual.items() if dummy.bounds}
    start = len(at.out)
    frame = with_locals(replace(inside, frame=frame.binding(views, function)), function)
    body = escape(frame.returns_to, statements.run(frame, function.body))
    frame.shared.inlined += sum(1 for _ in walk(body))
    for node in function.body:
        frame.lookup.relied.update(dict.fromkeys(s for inner in node.walk() for s in inner.own_statements))
    if opaque := next(find(body, Opaque), None):
        raise Refusal(f"in '{call.name}', {opaque.reason}", opaque.span, opaque.way_out)
    own: set[Expr] = {declaration.variable for declaration in find((*at.out[start:], *body), Declare)}
    own |= {root_of(view.element(())) for dummy, view in views.items() if dummy.has("value")}
    if any(root_of(assignment.target) not in own for assignment in find(body, Assign)):
        raise Refusal(f"'{call.name}' changes its arguments or other variables", way_out="make it pure")
    if any(find(body, Exit)) or {jump.label for jump in find(body, Leave)} - {e.label for e in find(body, Escape)}:
        raise Refusal(f"'{call.name}' may stop the program, or has a jump that is not modelled")
    at.out.extend(body)
    result = frame.bound[function.entities[function.result]].element(())
    assert isinstance(result.type, Scalar)
    return Unary("()", result, result.type) if result.type.kind in (Kind.REAL, Kind.COMPLEX) else result


def _passed(at: Evaluation, inside: Evaluation, dummy: Entity, tree: Tree) -> View:
    require_plain(dummy)
    if dummy.has("pointer", "allocatable", "optional"):
        raise Refusal(f"a function whose argument '{dummy.name}' is optional, allocatable or a pointer is not inlined")
    of = at.frame.lookup.type(dummy)
    if isinstance(of, Scalar) and not dummy.bounds:
        value = expressions.value(at, tree)
        if value.type != of:
            raise Refusal(f"the argument '{dummy.name}' is not of the type that the function declares")
        copy = at.frame.fresh(dummy.name, of)
        at.out.extend((Declare(copy), Assign(copy, value, at.frame.span)))
        return designators.of_value(copy)
    actual = designators.selection(at.scalar, tree)
    is_assumed = all(bound.endswith(":") for bound in dummy.bounds)
    if len(actual.axes) != len(dummy.bounds) or not (is_assumed or len(dummy.bounds) == 1) or dummy.has("value"):
        raise Refusal(f"the argument '{dummy.name}' may get another shape in the function, so it is not inlined")
    if not dummy.bounds:
        return actual
    axes = [_declared(inside, written, axis) for written, axis in zip(dummy.bounds, actual.axes, strict=True)]

    def place(subscripts: Sequence[Expr]) -> Expr:
        return designators.element(actual, _offsets(subscripts, axes))

    return View(actual.of, tuple(axes), place)


def _offsets(subscripts: Sequence[Expr], axes: Sequence[Axis]) -> list[Expr]:
    return [minus(as_index(subscript), axis.lower) for subscript, axis in zip(subscripts, axes, strict=True)]


def _declared(at: Evaluation, written: str, actual: Axis | None = None) -> Axis:
    def bound(text: str) -> Expr:
        return at.saved("bound", as_index(expressions.value(at, parse(text))))

    *first, last = split(written, ":")
    lower = bound(first[0]) if "".join(first) else ONE
    if not last and actual:
        return Axis(lower, plus(lower, minus(extent(actual), ONE)))
    return Axis(lower, None if last == "*" else bound(last))


def with_locals(at: Evaluation, scope: Scope) -> Frame:
    """Declare the variables of an inlined function, or of a `block` inside the passage."""
    frame = at.frame.binding({}, scope)
    for entity in sorted(scope.entities.values(), key=lambda entity: bool(entity.bounds)):
        if entity.has("dummy", "parameter", "intrinsic", "external", "type", "generic") or (
            entity.name in scope.formulas and not entity.bounds
        ):
            continue
        require_plain(entity)
        if scope.saves_all or entity.has("save", "static", "common", "equivalence", "pointer", "allocatable"):
            raise Refusal(f"the local variable '{entity.name}' is saved, shared, allocatable or a pointer")
        axes = [_declared(replace(at, frame=frame), written) for written in entity.bounds]
        of = _scalar_type(frame, entity)
        made = temporary(frame, entity.name, of, [extent(axis) for axis in axes])
        at.out.append(Declare(made))
        frame = frame.binding({entity: _local(made, of, axes)}, scope)
    return frame


def _local(variable: Var, of: Scalar, axes: Sequence[Axis]) -> View:
    return View(of, tuple(axes), lambda subscripts: subscripted(variable, _offsets(subscripts, axes)))
