"""Assignments, with those to arrays and under `where` and `forall` written as loops.

Such a statement reads all that it needs before it stores anything. Where one element could be read after another
iteration has stored it, the values go through a temporary array.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Call, Cast, Expr, Index, Member, Unary, Var
from loopwright.ir.stmt import Assign, Body, Declare, Exit, If, Stmt
from loopwright.ir.types import INT, LOGICAL, Scalar
from loopwright.ir.walk import Node as IrNode
from loopwright.ir.walk import find, rewrite, walk
from loopwright.source.fortran import designators, expressions
from loopwright.source.fortran.frame import Evaluation, Frame, View
from loopwright.source.fortran.indices import (
    ONE,
    as_index,
    counters,
    extent,
    loops,
    plus,
    root_of,
    subscripted,
    temporary,
    times,
    trips,
)
from loopwright.source.fortran.patterns import ASSIGNMENT, INSIDE, NAME, parts, split
from loopwright.source.fortran.scopes import Scope
from loopwright.source.fortran.structure import Node
from loopwright.source.fortran.syntax import Reference, Tree, parse
from loopwright.source.fortran.types import convert, type_of
from loopwright.source.fortran.variables import stays

Mask = Callable[[Evaluation], Expr]


@dataclass(frozen=True, slots=True)
class Sweep:
    """The iterations of a `forall` or `do concurrent`. In `frame`, its indices are given by the counters."""

    frame: Frame
    counters: tuple[Var, ...] = ()
    extents: tuple[Expr, ...] = ()
    mask: Mask | None = None


def sweep(at: Evaluation, header: str, scope: Scope) -> Sweep:
    views, positions, extents, mask = {}, [], [], None
    for item in split(header.rpartition("::")[2]):
        if found := parts(rf"({NAME})=([^=:][^:]*):([^:]+)(?::([^:]+))?", item):
            first, last, step = (_bound(at, text or "1") for text in found[2:])
            index = scope.entities[found[1]]
            counter, of = at.frame.fresh(index.name, ONE.type), at.frame.lookup.type(index)
            if not isinstance(of, Scalar):
                raise Refusal(f"'{index.name}' is not an integer")
            views[index] = designators.of_value(convert(plus(first, times(counter, step)), of))
            positions.append(counter)
            extents.append(trips(first, last, step))
        else:
            mask = _tested(parse(item))
    return Sweep(at.frame.binding(views, scope), tuple(positions), tuple(extents), mask)


def _bound(at: Evaluation, text: str) -> Expr:
    value = as_index(expressions.value(at, parse(text)))
    return value if all(stays(at.frame, read) for read in find(value, Var)) else at.saved("bound", value)


def concurrent(over: Sweep, body: Body) -> Body:
    """Some compilers test the whole mask before the first iteration, and others as they go."""
    testing, span = Evaluation.of(over.frame), over.frame.span
    if over.mask:
        mask = over.mask(testing)
        test = (*testing.out, If(mask, (), (), span))
        for place in (assignment.target for assignment in find(body, Assign)):
            is_own = set(over.counters) <= set(find(place, Var)) and not _reads_others(test, place, over.counters)
            if root_of(place) in walk(test) and not is_own:
                raise Refusal("one iteration may change the mask of another", way_out="store the mask before the loop")
        body = (*testing.out, If(mask, body, (), span))
    return loops(over.counters, over.extents, body, span)


def _tested(tree: Tree) -> Mask:
    return lambda at: expressions.condition(at, tree)


def assign(over: Sweep, left: str, right: str) -> Body:
    frame, span, source, reference = over.frame, over.frame.span, parse(right), parse(left)
    if not isinstance(reference, Reference) or not designators.is_data(frame, reference):
        raise Refusal("what is assigned here is not known to be a variable")
    start = Evaluation.of(frame)
    target = designators.view(start, reference)
    own = counters(frame, len(target.axes))
    place = designators.element(target, own)
    if not isinstance(root_of(place), Var):
        raise Refusal("what is assigned here is not known to be a variable")
    if target.reallocates:
        start.out.extend(_keeps_shape(start, target, source))
    each = Evaluation(frame, [], start.out, own) if own else start
    value = convert(expressions.value(each, source), type_of(place))
    if not own and not over.counters:
        return (*start.out, Assign(place, value, span))

    testing = Evaluation.of(frame) if over.counters else Evaluation(frame, [], start.out, own)
    mask = over.mask(testing) if over.mask else None
    positions, extents = (*own, *over.counters), (*map(extent, target.axes), *over.extents)
    if over.counters:
        if own and start.out:
            raise Refusal("a call or a reduction in an array assignment inside forall is not modelled")
        before, work = [], (*start.out, *(each.out if own else ()))
    else:
        before, work = start.out, each.body
    written = root_of(place)

    def read_early(node: IrNode) -> IrNode | None:
        if _is_element_of(node, written) and not mask and not over.counters:
            moving = {*positions, *(declaration.variable for declaration in find(work, Declare))}
            return start.saved("before", node) if moving.isdisjoint(find(node, Var)) else None
        return None

    evaluated = (*testing.out, If(mask or ONE, (*work, Assign(place, value, span)), (), span))
    if _has_associate_name(frame, written) and _reads_others(evaluated, place, positions):
        reason = "the two sides may overlap, which not all compilers notice under an associate name"
        raise Refusal(reason, way_out="move the assignment out of the associate construct")
    if written in frame.shared.reached and (mask or _reads_others(evaluated, place, positions)):
        reason = "a function reads the array that is assigned here, which not all compilers notice"
        raise Refusal(reason, way_out="pass the array as an argument")
    value = rewrite(value, read_early)
    if any(written in walk(part) for part in (*extents, *_subscripts(place))):
        raise Refusal("the subscripts of what is assigned here depend on the array itself", way_out="copy them first")

    store = (*work, Assign(place, value, span))
    direct = (*testing.out, If(mask, store, (), span)) if mask else store
    if not _reads_others(direct, place, positions):
        return (*before, *loops(positions, extents, direct, span))
    if any(counter in positions for count in extents for counter in find(count, Var)):
        raise Refusal("this forall needs a temporary array whose shape changes with its indices")
    held = temporary(frame, "held", place.type, extents)
    slot = subscripted(held, positions)
    gather: Body = (*work, Assign(slot, value, span))
    scatter: Body = (Assign(place, slot, span),)
    if mask:
        chosen = temporary(frame, "chosen", LOGICAL, extents)
        flag = subscripted(chosen, positions)
        before = [*before, Declare(chosen)]
        gather = (*testing.out, Assign(flag, Cast(mask, LOGICAL), span), If(flag, gather, (), span))
        scatter = (If(flag, scatter, (), span),)
    return (*before, Declare(held), *_passes(frame, positions, extents, gather, scatter))


def _is_element_of(node: IrNode, root: Expr) -> TypeGuard[Index | Member]:
    return isinstance(node, Index | Member) and isinstance(node.type, Scalar) and root_of(node) == root


def _has_associate_name(frame: Frame, variable: Expr) -> bool:
    views = (view for entity, view in frame.bound.items() if entity.has("associate"))
    return any(root_of(view.element([ONE] * len(view.axes))) == variable for view in views)


def _passes(frame: Frame, positions: Sequence[Var], extents: Sequence[Expr], *bodies: Body) -> Body:
    """One nest for each body, with counters of its own."""
    code: list[Stmt] = []
    for body in bodies:
        own = _copies(frame, positions)
        code += _renamed(loops(positions, extents, body, frame.span), own)
    return tuple(code)


def _copies(frame: Frame, variables: Sequence[Var]) -> dict[Var, Var]:
    return {each: frame.fresh(each.name, each.type) for each in variables}


def _subscripts(place: Expr) -> list[Expr]:
    found = []
    while isinstance(place, Index | Member):
        found += [place.index] if isinstance(place, Index) else []
        place = place.base
    return found[::-1]


def _reads_others(body: Body, place: Expr, positions: Sequence[Var]) -> bool:
    """A read is safe if it agrees with the store in every subscript that tells the iterations apart."""
    stored, root = _subscripts(place), root_of(place)
    moving = [level for level, subscript in enumerate(stored) if not set(positions).isdisjoint(find(subscript, Var))]
    reads = (node for node in walk(body) if _is_element_of(node, root))
    return any(_subscripts(read)[level : level + 1] != [stored[level]] for read in reads for level in moving)


def _keeps_shape(at: Evaluation, target: View, source: Tree) -> Body:
    """Tests that an allocatable is not allocated anew by the assignment."""
    assert target.path
    changes = (Exit("an assignment that may allocate its left side", at.frame.span, "nothing is allocated anew"),)
    tests: list[Expr] = [Unary("!", Call(target.path.root.exists_if[-1], (), LOGICAL), INT)]
    sizes = zip(map(extent, target.axes), expressions.shape(at, source), strict=False)
    tests += [Binary("!=", own, other, INT) for own, other in sizes if own != other]
    return tuple(If(test, changes, (), at.frame.span) for test in tests)


def _single(over: Sweep, text: str) -> Body:
    if found := parts(ASSIGNMENT, text):
        return assign(over, found[1], found[2])
    raise Refusal("only assignments are modelled inside forall and where", way_out="write a loop")


def where_statement(frame: Frame, mask: str, action: str) -> Body:
    return _single(Sweep(frame, mask=_tested(parse(mask))), action)


def forall(frame: Frame, header: str, scope: Scope, actions: Sequence[str]) -> Body:
    at = Evaluation.of(frame)
    over = sweep(at, header, scope)
    if over.mask and len(actions) > 1:
        chosen = temporary(frame, "chosen", LOGICAL, over.extents)
        flag, testing = subscripted(chosen, over.counters), Evaluation.of(over.frame)
        store = Assign(flag, Cast(over.mask(testing), LOGICAL), frame.span)
        at.out.extend((Declare(chosen), *_passes(frame, over.counters, over.extents, (*testing.out, store))))
        over = replace(over, mask=lambda _: flag)
    for action in actions:
        own = _copies(frame, over.counters)
        at.out.extend(_renamed(_single(over, action), own))
    return at.body


def _renamed(body: Body, variables: dict[Var, Var]) -> Body:
    return rewrite(body, lambda node: variables.get(node) if isinstance(node, Var) else None)


def where(frame: Frame, node: Node, pending: Mask | None = None) -> Body:
    """Each mask is stored before the assignments that it controls, since they may change what it reads."""
    code: list[Stmt] = []
    for arm in node.arms:
        control = pending
        if found := parts(rf"(?:{NAME}:)?(?:else)?where{INSIDE}(?:{NAME})?", arm.head.text):
            control, pending = _stored_mask(frame, parse(found[1]), pending, code)
        for child in arm.body:
            inner = replace(frame, span=child.head.span)
            if child.sort == "where":
                code += where(inner, child, control)
            elif not parts(ASSIGNMENT, child.text) and (found := parts(rf"where{INSIDE}(.+)", child.text)):
                passing, _ = _stored_mask(inner, parse(found[1]), control, code)
                code += _single(Sweep(inner, mask=passing), found[2])
            else:
                code += _single(Sweep(inner, mask=control), child.text)
    return tuple(code)


def _stored_mask(frame: Frame, tree: Tree, pending: Mask | None, code: list[Stmt]) -> tuple[Mask, Mask]:
    """Masks for the elements among the pending ones that pass the test, and for those that fail it."""
    start = Evaluation(frame, code, code)
    extents = expressions.shape(start, tree)
    own = counters(frame, len(extents))
    each = Evaluation(frame, [], code, own)
    chosen = temporary(frame, "chosen", LOGICAL, extents)
    store = Assign(subscripted(chosen, own), Cast(expressions.condition(each, tree), LOGICAL), frame.span)
    body: Body = (If(pending(each), (*each.out, store), (), frame.span),) if pending else (*each.out, store)
    code += (Declare(chosen), *loops(own, extents, body, frame.span))

    def side(passes: bool) -> Mask:
        def test(at: Evaluation) -> Expr:
            if len(at.position) != len(own):
                raise Refusal("this assignment and its mask differ in rank")
            flag = subscripted(chosen, at.position)
            flag = flag if passes else Unary("!", flag, INT)
            return Binary("&&", pending(at), flag, INT) if pending else flag

        return test

    return side(True), side(False)
