"""Calls in all their forms. An operator on a class is a call too, and means what its body says."""

from __future__ import annotations

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Expr
from loopwright.source.c import calls, expressions, storage
from loopwright.source.c.libclang import Node
from loopwright.source.c.scope import Effects, Frame
from loopwright.source.cpp import captures, classes, library, references
from loopwright.source.cpp.functions import FUNCTIONS, body_of, owners, parameters_of
from loopwright.source.cpp.names import library_class


def call(frame: Frame, node: Node, out: Effects, wanted: bool) -> Expr | None:
    scope, callee = frame.scope, node.referenced
    if callee.kind == "CONSTRUCTOR" or node.is_elided_copy:
        return _construct(frame, node, out)
    names = (operand.bare for operand in node.operands)
    name = next((n for n in names if n.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") and n.referenced == callee), None)
    if callee.kind not in FUNCTIONS or name is None:
        raise Refusal("a function is called through a pointer", None, "call it by name")
    definition = callee.definition
    is_foreign = all(owner.kind == "LINKAGE_SPEC" for owner in owners(callee))
    is_free = callee.kind == "FUNCTION_DECL" and not callee.name.startswith("operator")
    if is_free and ((is_foreign and not definition) or (not wanted and calls.never_returns(callee))):
        return calls.call_by_name(frame, node, out, wanted)
    if callee.is_virtual:
        raise Refusal(f"'{callee.name}' is virtual, so the call may do anything", None, "call a function that is not")

    scope.relied.declarations |= dict.fromkeys([callee, definition or callee])
    receiver, arguments = _parts(frame, node, name, out)
    if library.holds(callee):
        if not callee.owner or callee.kind == "FUNCTION_DECL" or callee.is_static or receiver:
            return library.call(frame, node, [receiver, *arguments] if receiver else arguments, out, wanted)
    elif callee.copies_by_default and receiver:
        storage.require_plain_data(receiver.type)
        target, source = expressions.operands(frame, [receiver, *arguments], out, assigning=True)
        return expressions.assign(frame, node, classes.as_object(target), source, out, wanted)
    elif definition and body_of(definition):
        return _inline(frame, node, receiver, arguments, out, wanted)
    way_out = "move the call out of the loop, or define the function in this file or a header"
    raise Refusal(f"the call of '{callee.name}' may do anything", scope.span(node), way_out)


def _parts(frame: Frame, node: Node, name: Node, out: Effects) -> tuple[Node | None, list[Node]]:
    """The object that is written down for a member function, and the arguments."""
    callee, arguments = node.referenced, list(node.arguments)
    receiver = name.operands[0] if name.kind == "MEMBER_REF_EXPR" and name.operands else None
    if receiver and callee.is_static:
        expressions.perform(frame, receiver, out)
        receiver = None
    elif name.kind == "DECL_REF_EXPR" and callee.kind != "FUNCTION_DECL" and not callee.is_static:
        receiver = arguments.pop(0)
    return receiver and classes.without_upcasts(receiver), _with_defaults(callee, arguments)


def _with_defaults(callee: Node, arguments: list[Node]) -> list[Node]:
    defaults = dict(enumerate(parameter.initialiser for parameter in parameters_of(callee)))
    return [
        (defaults.get(at) or argument) if argument.kind == "UNEXPOSED_EXPR" and not argument.start.file else argument
        for at, argument in enumerate(arguments)
    ]


def _inline(
    frame: Frame, node: Node, receiver: Node | None, arguments: list[Node], out: Effects, wanted: bool
) -> Expr | None:
    callee = node.referenced
    assert callee.definition
    result = callee.type.result
    if not result.is_reference:
        storage.require_plain_data(result)
    variables: dict[Node, Expr] = {}
    if receiver and receiver.type.is_closure and receiver.bare.kind == "DECL_REF_EXPR":
        frame.scope.relied.declarations[receiver.bare.referenced] = None
        variables, this = captures.captured(frame, receiver.bare.referenced)
        given = expressions.operands(frame, arguments, out.settled)
    elif receiver:
        first, *given = expressions.operands(frame, [receiver, *arguments], out)
        this = classes.as_object(first)
        if references.is_lvalue(receiver) and this is first:
            references.require_object(frame.scope, this)
        this = references.held(frame, this, node, out)
    else:
        this = None if callee.kind == "FUNCTION_DECL" or callee.is_static else classes.this(frame)
        given = expressions.operands(frame, arguments, out)
    entry = calls.Entry(callee.definition, tuple(zip(arguments, given, strict=True)), this, variables)
    return calls.inline(frame, node, entry, out, wanted)


def _construct(frame: Frame, node: Node, out: Effects) -> Expr:
    arguments = list(node.arguments)
    if library_class(node.type) in library.VALUES:
        return library.construct(frame, node, arguments, out)
    if node.is_elided_copy or node.referenced.copies_by_default:
        storage.require_plain_data(node.type)
        if arguments[0].bare.type.unqualified == node.type.unqualified:
            source = expressions.value(frame, arguments[0], out)
            return expressions.saved(frame, source, node, out) if references.is_lvalue(arguments[0]) else source
    way_out = "declare the object before the region"
    raise Refusal(f"an object of the class '{node.type.spelling}' is constructed here, which is a call", None, way_out)
