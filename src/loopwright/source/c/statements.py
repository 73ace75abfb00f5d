"""Statements. One that cannot be modelled becomes `Opaque`, and those around and inside it are still translated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Const, Expr, Var
from loopwright.ir.stmt import Body, Declare, Exit, If, Leave, Opaque, Stmt, While
from loopwright.ir.types import INT
from loopwright.source.c import expressions, storage, stores
from loopwright.source.c.layout import LABELS, header_length, is_loop, substatements
from loopwright.source.c.libclang import Node
from loopwright.source.c.scope import Effects, Frame
from loopwright.source.c.text import split
from loopwright.source.c.types import convert
from loopwright.source.cpp import library, ranges, references
from loopwright.source.jumps import always_jumps, escape, escape_midway, hoisted

MAX_LABELS = 32


def statement(frame: Frame, node: Node) -> Body:
    scope = frame.scope
    try:
        with scope.deeper(2):
            code = _translate(frame, node)
    except Refusal as refusal:
        code = (_opaque(frame, node, refusal),)
    if frame.callers:
        return code
    code += scope.after.get(node, ())
    scope.code[node] = scope.around[node](code) if node in scope.around else code
    return scope.before.get(node, ()) + scope.code[node]


def _opaque(frame: Frame, node: Node, refusal: Refusal) -> Opaque:
    return Opaque(refusal.reason, refusal.span or frame.scope.span(node), refusal.way_out)


def _translate(frame: Frame, node: Node) -> Body:
    if node.is_expression:
        out = Effects(later=[])
        expressions.perform(frame, node, out)
        return (*out.now, *(out.later or ()))
    if _declares_in_test(node):
        return _left_as_it_is(frame, node, Refusal("a declaration in a condition is not modelled"))
    match node.kind:
        case "NULL_STMT":
            return ()
        case "COMPOUND_STMT":
            return sequence(frame, node.children)
        case "DECL_STMT":
            return tuple(part for child in node.children for part in _declaration(frame, child))
        case "IF_STMT":
            *first, test = node.children[: header_length(node)]
            start = sequence(frame, first)
            prelude, condition = _test(frame, test)
            then, *otherwise = (statement(frame, side) for side in substatements(node))
            return (*start, *prelude, If(condition, then, otherwise[0] if otherwise else (), frame.scope.span(node)))
        case "CXX_FOR_RANGE_STMT":
            return _range_loop(frame, node)
        case "CXX_TRY_STMT" | "CXX_CATCH_STMT":
            return _left_as_it_is(frame, node, Refusal("an exception may be caught here"))
        case "FOR_STMT" | "WHILE_STMT" | "DO_STMT":
            return _loop(frame, node)
        case "SWITCH_STMT":
            return _switch(frame, node)
        case "LABEL_STMT" | "CASE_STMT" | "DEFAULT_STMT":
            return _entry(frame, node) + statement(frame, node.children[-1])
        case "BREAK_STMT":
            return (_jump(frame, node, frame.break_to, "break"),)
        case "CONTINUE_STMT":
            return (_jump(frame, node, frame.continue_to, "continue"),)
        case "GOTO_STMT":
            return (_goto(frame, node),)
        case "RETURN_STMT":
            return (*_returned(frame, node), _jump(frame, node, frame.return_to, "return"))
        case "ASM_STMT":
            raise Refusal("inline assembly may do anything")
    raise Refusal("this kind of statement is not modelled")


def _declares_in_test(node: Node) -> bool:
    if node.kind == "SWITCH_STMT":
        return len(node.children) > 2
    return node.kind in ("IF_STMT", "FOR_STMT", "WHILE_STMT") and any(c.kind == "VAR_DECL" for c in node.children)


def _left_as_it_is(frame: Frame, node: Node, refusal: Refusal) -> Body:
    """The statements inside it are translated all the same, so that their loops can be tuned."""
    inner = replace(frame, break_to=None, continue_to=None)
    code = tuple(part for child in substatements(node) for part in statement(inner, child))
    loop = (While((), expressions.ONE, code, frame.scope.span(node)),)
    return (_opaque(frame, node, refusal), *(loop if is_loop(node) else code))


def sequence(frame: Frame, nodes: Sequence[Node]) -> Body:
    """The statements of a block. A `goto` may reach the labels that stand later in it."""
    labels = [label for node in nodes for label in _labels(node) if label.kind == "LABEL_STMT"]
    ahead = {label: frame.scope.label("goto") for label in labels[:MAX_LABELS]}
    inner = replace(frame, ahead={**frame.ahead, **ahead})
    code: list[Stmt] = []
    for node in nodes:
        for label in _labels(node):
            if label in ahead:
                code = list(escape_midway(ahead.pop(label), tuple(code)))
                inner = replace(frame, ahead={**frame.ahead, **ahead})
        code += statement(inner, node)
    return tuple(code)


def block_value(frame: Frame, block: Node, out: Effects) -> Expr:
    """The value of a statement expression."""
    if not block.children or not block.children[-1].is_expression:
        raise Refusal("this statement expression does not end in a plain expression")
    with frame.scope.deeper(2):
        out.now.extend(sequence(frame, block.children[:-1]))
    return expressions.value(frame, block.children[-1], out.settled)


def _labels(node: Node) -> list[Node]:
    found = []
    while node.kind in LABELS:
        found.append(node)
        node = node.children[-1]
    return found


def _declaration(frame: Frame, node: Node) -> Body:
    if node.kind == "UNEXPOSED_DECL" and frame.scope.cpp:
        return (_opaque(frame, node, Refusal("a structured binding is not modelled", None, "use variables")),)
    if node.kind == "TYPEDEF_DECL" and any(size.evaluate() is None for size in node.operands):
        return (_opaque(frame, node, Refusal("a typedef of a variable-length array is not modelled")),)
    if node.kind not in ("VAR_DECL", "FUNCTION_DECL"):
        return ()
    declared, out = Effects(), Effects(later=[])
    try:
        if node.kind == "FUNCTION_DECL" or not (node.is_automatic or (frame.callers and node.storage == "static")):
            raise Refusal(
                f"'{node.name}' outlives the statement that declares it", None, "declare it before the region"
            )
        initialiser = node.initialiser
        if initialiser and node.type.is_reference:
            is_braced = initialiser.bare.kind == "INIT_LIST_EXPR" and len(initialiser.bare.children) == 1
            source = initialiser.bare.children[0] if is_braced else initialiser
            references.bind(frame, node, source, expressions.value(frame, source, out.settled), out)
            return tuple(out.now)
        variable = storage.declare(frame, node, declared)
        if initialiser and not _leaves_unset(node, initialiser):
            stores.initialise(frame, (variable, node.type), initialiser, out)
    except Refusal as refusal:
        return (*declared.now, _opaque(frame, node, refusal))
    return (*declared.now, *out.now, *(out.later or ()))


def _leaves_unset(variable: Node, initialiser: Node) -> bool:
    """In C++, `Point p;` calls a constructor that does nothing. `Point p = Point();` gives zeros."""
    is_implicit = initialiser.kind == "CALL_EXPR" and initialiser.spelled_at == variable.spelled_at
    return (
        is_implicit
        and not initialiser.arguments
        and variable.type.is_plain_data
        and initialiser.referenced.is_defaulted
    )


def _test(frame: Frame, node: Node) -> tuple[Body, Expr]:
    """A condition with its side effects. One that cannot be modelled is a variable that opaque code sets."""
    out = Effects()
    try:
        condition = expressions.value(frame, node, out)
    except Refusal as refusal:
        unknown = frame.scope.temporary(INT)
        return (Declare(unknown), _opaque(frame, node, refusal)), unknown
    return tuple(out.now), condition


def _header(frame: Frame, node: Node) -> list[Node | None]:
    """The three parts of a `for`. Absent ones leave no trace in the tree, so the text must tell which they are."""
    given = node.children[:-1]
    present = [bool(given)] * 3
    if len(given) in (1, 2):
        text = frame.scope.unit.text_of.get(node.spelled_at.file)
        present = [bool(part) for part in split(text.phrase(node.spelled_at.offset)[2:-1], ";")] if text else []
    if len(present) != 3 or sum(present) != len(given):
        raise Refusal("macros hide which parts of this loop's header are empty", None, "write the header out")
    parts = iter(given)
    return [next(parts) if is_present else None for is_present in present]


def _loop(frame: Frame, node: Node) -> Body:
    span = frame.scope.span(node)
    broken, continued = frame.scope.label("break"), frame.scope.label("continue")
    inner = replace(frame, break_to=broken, continue_to=continued)
    if node.kind == "DO_STMT":
        body = escape(continued, statement(inner, node.children[0]))
        prelude, condition = _test(frame, node.children[1])
        runs_once = not is_loop(node) and isinstance(condition, Const)
        return escape(broken, body if runs_once else (While(body + prelude, condition, (), span),))
    first, test, step = _header(frame, node) if node.kind == "FOR_STMT" else (None, node.children[0], None)
    start = statement(frame, first) if first else ()
    prelude, condition = _test(frame, test) if test else ((), expressions.ONE)
    exits, condition = library.with_equal_rows(condition, span)
    prelude += exits
    body = escape(continued, statement(inner, node.children[-1])) + (statement(frame, step) if step else ())
    return start + escape(broken, (While(prelude, condition, body, span),))


def _range_loop(frame: Frame, node: Node) -> Body:
    try:
        start, condition, first, step = ranges.header(frame, node)
    except Refusal as refusal:
        return _left_as_it_is(frame, node, refusal)
    broken, continued = frame.scope.label("break"), frame.scope.label("continue")
    body = escape(continued, statement(replace(frame, break_to=broken, continue_to=continued), node.children[-1]))
    return start + escape(broken, (While((), condition, first + body + step, frame.scope.span(node)),))


def _switch(frame: Frame, node: Node) -> Body:
    scope, span = frame.scope, frame.scope.span(node)
    prelude, chosen = _test(frame, node.children[0])
    out = Effects(list(prelude))
    if not isinstance(chosen, Var):
        chosen = expressions.saved(frame, chosen, node.children[0], out)
    block = node.children[1]
    nodes = block.children if block.kind == "COMPOUND_STMT" else (block,)
    cases = [[label for label in _labels(child) if label.kind != "LABEL_STMT"] for child in nodes]
    if sum(map(len, cases)) > MAX_LABELS:
        raise Refusal(f"this switch has more than {MAX_LABELS} cases")
    broken = scope.label("break")
    inner = replace(frame, break_to=broken, cases=frozenset(case for own in cases for case in own))

    declarations: Body = ()
    arms: list[tuple[Expr | None, Body]] = []
    for child, own in zip(nodes, cases, strict=True):
        declared, code = hoisted(statement(inner, child))
        declarations += declared
        if own:
            arms.append((_matches(frame, chosen, own), code))
        elif arms:
            arms[-1] = (arms[-1][0], arms[-1][1] + code)
        else:
            declarations += tuple(part for part in code if isinstance(part, Opaque))
    if block.kind == "COMPOUND_STMT":
        declarations += scope.before.get(block, ()) + scope.after.get(block, ())

    def dispatch(bodies: Sequence[Body], otherwise: Body) -> Body:
        pairs = [(test, body) for (test, _), body in zip(arms, bodies, strict=True)]
        code = next((body for test, body in pairs if test is None), otherwise)
        for test, body in reversed(pairs):
            code = code if test is None else (If(test, body, code, span),)
        return code

    if all(always_jumps(body) for _, body in arms[:-1]):
        code = dispatch([body for _, body in arms], ())
    else:
        labels = [scope.label("case") for _ in arms]
        code = dispatch([(Leave(label, span),) for label in labels], (Leave(broken, span),))
        for label, (_, body) in zip(labels, arms, strict=True):
            code = escape(label, code) + body
    return (*out.now, *declarations, *escape(broken, code))


def _matches(frame: Frame, chosen: Expr, cases: Sequence[Node]) -> Expr | None:
    """The test for a run of case labels; None if `default` is among them."""
    if any(case.kind == "DEFAULT_STMT" for case in cases):
        return None
    tests: list[Expr] = []
    for case in cases:
        low, *high = (convert(expressions.value(frame, end, Effects()), chosen.type) for end in case.children[:-1])
        if high:
            tests.append(Binary("&&", Binary(">=", chosen, low, INT), Binary("<=", chosen, high[0], INT), INT))
        else:
            tests.append(Binary("==", chosen, low, INT))
    return reduce(lambda left, right: Binary("||", left, right, INT), tests)


def _entry(frame: Frame, label: Node) -> Body:
    """Nothing, if every way to reach a label has been modelled."""
    if label in frame.cases or (label.kind == "LABEL_STMT" and frame.reached[label] == frame.function.jumps_to[label]):
        return ()
    reason = "control can enter here from behind or from outside the block"
    return (Opaque(reason, frame.scope.span(label), "write the jump as a loop or a branch"),)


def _jump(frame: Frame, node: Node, label: str | None, what: str) -> Stmt:
    span = frame.scope.span(node)
    return Leave(label, span) if label else Exit(what, span)


def _goto(frame: Frame, node: Node) -> Stmt:
    label = node.children[0].referenced
    if label in frame.ahead:
        frame.reached[label] += 1
    elif frame.callers or label in frame.inside:
        raise Refusal("this goto leads backwards or into a block", None, "write it as a loop or a branch")
    return _jump(frame, node, frame.ahead.get(label), "goto")


def _returned(frame: Frame, node: Node) -> Body:
    if not node.children:
        return ()
    if frame.result is None:
        return statement(frame, node.children[0])
    out = Effects()
    given = convert(expressions.value(frame, node.children[0], out), frame.result.type)
    stores.store(frame, frame.result, given, node.children[0], out)
    return tuple(out.now)
