"""What a lambda captures, for inlining a call of it in the function that made it."""

from __future__ import annotations

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Expr
from loopwright.source.c import storage
from loopwright.source.c.function import assigned_in
from loopwright.source.c.libclang import Node
from loopwright.source.c.scope import Frame
from loopwright.source.c.text import between, capture_list
from loopwright.source.cpp import classes
from loopwright.source.cpp.functions import CLASSES, body_of


def captured(frame: Frame, closure: Node) -> tuple[dict[Node, Expr], Expr | None]:
    """The variables and the object that the lambda in the variable `closure` uses, as the region has them."""
    scope, function = frame.scope, frame.scope.stretch.function
    made = closure.initialiser and next((n for n in closure.initialiser.walk() if n.kind == "LAMBDA_EXPR"), None)
    is_beside = closure.owner == function and scope.stretch.around[0].node == body_of(function) and not frame.callers
    if not made or not is_beside or not closure.initialiser or closure.initialiser.start != made.start:
        return {}, None
    tokens = between(scope.unit.main.code, *scope.unit.extent(made))
    if made.spelled_at != made.start or not tokens:
        return {}, None
    listed = capture_list(tokens)

    names = [node.name for node in function.walk() if node.kind in ("VAR_DECL", "PARM_DECL")]
    used = dict.fromkeys(node.referenced for node in made.walk() if node.kind == "DECL_REF_EXPR")
    variables = {}
    for variable in used:
        if variable.kind not in ("VAR_DECL", "PARM_DECL") or variable.owner != function or not variable.is_automatic:
            continue
        if variable.start.offset > made.start.offset:
            continue
        by_reference = "&" + variable.name in listed or ("&" in listed and variable.name not in listed)
        if not by_reference and not _is_steady(frame, variable):
            reason = f"the lambda '{closure.name}' has its own copy of '{variable.name}', which may differ by now"
            raise Refusal(reason, None, "capture it by reference")
        if names.count(variable.name) > 1:
            reason = f"the lambda '{closure.name}' captures '{variable.name}', a name that the function declares twice"
            raise Refusal(reason, None, "rename one of them")
        if not (
            variable.kind == "VAR_DECL" and variable.type.is_qualified("const") and variable.evaluate() is not None
        ):
            scope.require_original(variable.name)
            variables[variable] = storage.variable(frame, variable)
    has_object = function.owner and function.owner.kind in CLASSES and not function.is_static and "*this" not in listed
    return variables, classes.this(frame) if has_object else None


def _is_steady(frame: Frame, variable: Node) -> bool:
    ctype, function = variable.type, frame.function
    if ctype.is_reference or ctype.has_class or ctype.canonical.is_array:
        return False
    return ctype.is_qualified("const") or not (variable in assigned_in(function.node) or frame.takes_address(variable))
