"""The meaning of executable statements. What cannot be modelled becomes `Opaque`, with the reason."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Const, Expr, Symbol, Unary, Var
from loopwright.ir.stmt import Assign, Body, Exit, If, Leave, Opaque, While
from loopwright.ir.types import INT, Kind
from loopwright.source.fortran import arrays, calls, designators, expressions
from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.frame import Evaluation, Frame
from loopwright.source.fortran.indices import as_index, loops, trips
from loopwright.source.fortran.patterns import ASSIGNMENT, GROUP, INSIDE, NAME, parts, split
from loopwright.source.fortran.predication import predicated
from loopwright.source.fortran.structure import CONCURRENT, COUNTED, Node, index_scope
from loopwright.source.fortran.syntax import parse
from loopwright.source.fortran.teams import construct_of
from loopwright.source.fortran.types import convert, type_of
from loopwright.source.jumps import escape, escape_midway, leaves
from loopwright.source.openmp import way_around

MAX_ARMS = 64
_INPUT_OUTPUT = r"(print|read|write|open|close|inquire|rewind|backspace|endfile|flush|wait).*"


def run(frame: Frame, nodes: Sequence[Node]) -> Body:
    """A jump to a label further down leaves all that comes before the label."""
    code: Body = ()
    for node in nodes:
        code = _landing(frame, node.head.label, code) + statement(frame, node)
        if node.sort != "do" and node.end is not node.head:
            code = _landing(frame, node.end.label, code)
    return code


def _landing(frame: Frame, label: int | None, code: Body) -> Body:
    target = _target(frame, label or 0)
    return escape_midway(target, code) if label and leaves(code, target) else code


def _target(frame: Frame, label: int) -> str:
    return f"{frame.returns_to}label{label}"


def statement(frame: Frame, node: Node) -> Body:
    frame = replace(frame, span=node.head.span)
    try:
        if any(own.conditional for own in node.own_statements):
            raise Refusal("only a build with OpenMP compiles this line", way_out="move it out of the loop")
        return _under_directives(frame, node)
    except Refusal as refusal:
        opaque = Opaque(refusal.reason, refusal.span or frame.span, refusal.way_out)
    except RecursionError:
        opaque = Opaque("this code is nested too deeply", frame.span)
    # Reasons are reported for loops, so a loop must stay one.
    return (While((), Const(1, INT), (opaque,), frame.span) if node.is_loop else opaque,)


def _under_directives(frame: Frame, node: Node) -> Body:
    """A directive that matters keeps its node as it is, unless it is taken over."""
    own = [Directive(node.head)] if node.sort in ("directive", "team") else node.above
    directives, openmp = [directive for directive in own if _matters(frame, directive)], frame.shared.openmp
    is_alone = len(directives) == 1 and not frame.callers
    if openmp is not None and is_alone and (construct := construct_of(directives[0], node)):
        return openmp.around(_meaning(replace(frame, threaded=True), node), construct)
    pins = (
        Opaque(f"'{each.title}' stays as it is", each.statement.span, way_around(each.title)) for each in directives
    )
    return (*pins, *_meaning(frame, node))


def _matters(frame: Frame, directive: Directive) -> bool:
    if f"_OPEN{'MP' if directive.family == 'omp' else 'ACC'}" in frame.shared.undefined:
        return False
    if not directive.is_hint:
        return True
    try:
        types = [designators.named(frame, name).of for name in directive.listed("reduction")]
    except Refusal:
        return True
    return any(getattr(of, "kind", None) not in (Kind.SIGNED, Kind.BOOL) for of in types)


def _meaning(frame: Frame, node: Node) -> Body:
    if node.sort == "declaration" and node.text.startswith("data") and frame.constructs:
        raise Refusal("a DATA statement stands in the loop", way_out="move it to the declarations")
    if node.sort in ("declaration", "directive") or frame.lookup.is_formula(node):
        return ()
    if node.sort == "action":
        return _action(frame, node, node.text)
    if len(node.arms) > MAX_ARMS:
        raise Refusal(f"this construct has more than {MAX_ARMS} branches")
    label = frame.label("construct")
    frame = replace(frame, constructs=(*frame.constructs, (node.name, label, node.sort == "do")))
    at, body = Evaluation.of(frame), node.arms[0].body
    if node.sort == "do":
        code = _loop(at, node, label)
    elif node.sort == "if":
        code = _branches(frame, node)
    elif node.sort == "where":
        code = arrays.where(frame, node)
    elif found := parts(rf"selectcase{INSIDE}", node.text):
        code = _cases(at, node, at.saved("chosen", expressions.value(at, parse(found[1]))))
    elif found := parts(rf"forall{INSIDE}", node.text):
        code = arrays.forall(frame, found[1], node.inner, [child.text for child in body])
    elif node.sort == "associate":
        views = {name: designators.selection(at, parse(name.value)) for name in node.inner.entities.values()}
        code = run(frame.binding(views, node.inner), body)
    elif node.sort == "team":
        code = run(frame, body)
    elif node.sort == "block":
        code = run(calls.with_locals(at, node.inner), body)
    else:
        raise Refusal("'select type', 'select rank' and 'critical' are not modelled")
    return (*at.out, *(escape(label, code) if leaves(code, label) else code))


def _action(frame: Frame, node: Node, text: str) -> Body:
    span, at = frame.span, Evaluation.of(frame)
    if found := parts(ASSIGNMENT, text):
        return arrays.assign(arrays.Sweep(frame), found[1], found[2])
    if found := parts(rf"if{INSIDE}(\d+),(\d+),(\d+)", text):
        value = at.saved("sign", expressions.value(at, parse(found[1])))
        below, zero, above = (_jump(frame, node, int(label)) for label in found[2:])
        at_most, under = (expressions.compare(value, op, Const(0, INT)) for op in ("<=", "<"))
        return (*at.out, If(at_most, (If(under, below, zero, span),), above, span))
    if found := parts(rf"if{INSIDE}(.+)", text):
        test = expressions.condition(at, parse(found[1]))
        try:
            action = _action(frame, node, found[2])
        except Refusal as refusal:
            action = (Opaque(refusal.reason, refusal.span or span, refusal.way_out),)
        return (*at.out, If(test, action, (), span))
    if found := parts(rf"where{INSIDE}(.+)", text):
        return arrays.where_statement(frame, found[1], found[2])
    if found := parts(rf"forall{INSIDE}(.+)", text):
        return arrays.forall(frame, found[1], index_scope(found[1], node), [found[2]])
    if parts(r".*=>.*", text):
        raise Refusal("a pointer gets another target here", way_out="mark the loops in which it stays the same")
    if found := parts(rf"(cycle|exit)({NAME})?", text):
        fitting = (label for name, label, loops in frame.constructs[::-1] if (name == found[2] if found[2] else loops))
        label = next(fitting, None)
        if not label:
            return (Exit(f"this {found[1]}", span),)
        return (Leave(f"{label}cycle" if found[1] == "cycle" else label, span),)
    if found := parts(r"goto(\d+)", text):
        return _jump(frame, node, int(found[1]))
    if text == "return" and frame.returns_to:
        return (Leave(frame.returns_to, span),)
    if found := parts("(return|stop|errorstop).*", text):
        return (Exit("this error stop" if found[1] == "errorstop" else f"this {found[1]}", span),)
    if text == "continue":
        return ()
    if found := parts(rf"call({NAME}).*", text):
        raise Refusal(f"the subroutine '{found[1]}' may do anything", way_out="move the call out of the loop")
    if parts(_INPUT_OUTPUT, text):
        raise Refusal("input and output stay as they are", way_out="move them out of the loop")
    raise Refusal(f"'{re.split(r'[^A-Za-z ]', node.head.written)[0].strip() or text[:20]}' is not modelled")


def _jump(frame: Frame, node: Node, label: int) -> Body:
    for earlier in (inner for top in frame.scope.unit.body for inner in top.walk()):
        if earlier.head.label == label:
            raise Refusal("this goto leads backwards", way_out="write a loop")
        if earlier is node:
            break
    return (Leave(_target(frame, label), frame.span),)


def _branches(frame: Frame, node: Node) -> Body:
    code: Body = ()
    for arm in reversed(node.arms):
        at = Evaluation.of(replace(frame, span=arm.head.span))
        body = run(frame, arm.body)
        if found := parts(rf"(?:{NAME}:)?(?:else)?if{INSIDE}then.*", arm.head.text):
            test = expressions.condition(at, parse(found[1]))
            body = (*at.out, *predicated(frame, node, If(test, body, code, arm.head.span)))
        code = body
    return code


def _cases(at: Evaluation, node: Node, chosen: Expr) -> Body:
    def matches(item: str) -> Expr:
        if type_of(chosen).kind is Kind.BOOL:
            return Binary("==", chosen, convert(expressions.value(at, parse(item)), type_of(chosen)), INT)
        ends = split(item, ":")
        limits = zip([">=", "<="] if len(ends) == 2 else ["=="], ends, strict=False)
        tests = [expressions.compare(chosen, op, expressions.value(at, parse(end))) for op, end in limits if end]
        return reduce(lambda left, right: Binary("&&", left, right, INT), tests) if tests else Const(1, INT)

    listed = [(parts(rf"case{INSIDE}.*", arm.head.text), arm) for arm in node.arms[1:]]
    code = next((run(at.frame, arm.body) for found, arm in listed if not found), ())
    for found, arm in reversed(listed):
        if found:
            tests = map(matches, split(found[1]) or [""])
            test = reduce(lambda left, right: Binary("||", left, right, INT), tests)
            code = (If(test, run(at.frame, arm.body), code, arm.head.span),)
    return code


def _loop(at: Evaluation, node: Node, label: str) -> Body:
    frame, span = at.frame, at.frame.span

    def body(inside: Frame) -> Body:
        code = run(inside, node.arms[0].body)
        if all(child.end is not node.end for child in node.children):
            code = _landing(inside, node.end.label, code)
        return escape(label + "cycle", code)

    if found := parts(COUNTED, node.text):
        return _counted(at, found[2], found[3:], body(frame))
    if found := parts(CONCURRENT, node.text):
        if not parts(rf"(shared{GROUP}|default{GROUP})*", found[2]):
            raise Refusal("'local' and 'reduce' on do concurrent are not modelled", way_out="declare them in a block")
        over = arrays.sweep(at, found[1], node.inner)
        return arrays.concurrent(over, body(over.frame))
    found = parts(rf"do\d*,?while{INSIDE}", node.text)
    testing = Evaluation.of(frame)
    test = expressions.condition(testing, parse(found[1])) if found else Const(1, INT)
    return (While(testing.body, test, body(frame), span),)


def _counted(at: Evaluation, name: str, bounds: Sequence[str], body: Body) -> Body:
    """The bounds are read once, and the variable ends one step past its last value."""
    frame, span = at.frame, at.frame.span
    counter = designators.element(designators.named(frame, name), ())
    of = type_of(counter)
    if of.kind is not Kind.SIGNED or not isinstance(counter, Var):
        raise Refusal(f"the DO variable '{name}' is not an integer variable")
    first, last, step = (convert(expressions.value(at, parse(text or "1")), of) for text in bounds)
    last = last if isinstance(last, Symbol) else at.saved("last", last)
    sign = _sign(frame, step)
    if sign:
        body = (*body, Assign(counter, Binary("+", counter, step, of), span))
        loop = While((), Binary("<=" if sign > 0 else ">=", counter, last, INT), body, span)
        return (Assign(counter, first, span), loop)
    first, step = at.saved("first", first), at.saved("step", step)
    count = at.saved("trips", trips(*map(as_index, (first, last, step))))
    body = (*body, Assign(counter, Binary("+", counter, step, of), span))
    return (Assign(counter, first, span), *loops([frame.fresh(name, count.type)], [count], body, span))


def _sign(frame: Frame, step: Expr) -> float:
    """A number with the sign of a constant step, or 0. A named one is tested, since it may be given another value."""
    match step:
        case Const(value):
            return value
        case Unary("-", operand):
            return -_sign(frame, operand)
        case Symbol(value=int(value)) if value:
            turned = expressions.compare(step, "<=" if value > 0 else ">=", Const(0, INT))
            leave = Exit("a step of another sign", frame.span, "a loop's step keeps its sign")
            frame.shared.guards.append(If(turned, (leave,), (), frame.span))
            return value
    return 0
