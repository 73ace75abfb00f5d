"""What code does with the variables that it names."""

from __future__ import annotations

from collections.abc import Iterator

from loopwright.source.c.function import is_assignment
from loopwright.source.c.libclang import Node

VARIABLES = ("VAR_DECL", "PARM_DECL", "UNEXPOSED_DECL")  # the last is a structured binding


def variables_in(code: Node) -> set[Node]:
    used = (node.referenced for node in code.walk() if node.kind in ("DECL_REF_EXPR", "VARIABLE_REF"))
    return {node for node in used if node.kind in VARIABLES}


def leaking_uses(code: Node, cpp: bool) -> dict[Node, list[Node]]:
    """For each array or pointer, the uses that do more than read or assign one of its elements, or take its size."""
    harmless, uses = set(), []
    for node in code.walk():
        ctype = node.type.canonical if node.is_conversion else None
        is_read = ctype and not node.children[0].type.canonical.is_array and not (cpp and ctype.is_qualified("const"))
        if node.kind == "DECL_REF_EXPR":
            uses.append(node)
        elif node.kind == "CXX_UNARY_EXPR":
            harmless |= set(node.walk())
        elif is_read or is_assignment(node):
            whole = place = node.children[0].bare
            while place.kind in ("ARRAY_SUBSCRIPT_EXPR", "MEMBER_REF_EXPR") or place.operator == "*":
                if len(place.operands) != 1 + (place.kind == "ARRAY_SUBSCRIPT_EXPR"):
                    break
                place = place.operands[0].bare
            if place != whole and not whole.type.canonical.is_array:
                harmless.add(place)
    found: dict[Node, list[Node]] = {}
    for use in uses:
        if use not in harmless:
            found.setdefault(use.referenced, []).append(use)
    return found


def state_in(declaration: Node) -> Iterator[Node]:
    """The static variables inside it whose values may change."""
    statics = (node for node in declaration.walk() if node.kind == "VAR_DECL" and node != declaration)
    return (node for node in statics if not node.is_automatic and node.storage != "extern" and not is_constant(node))


def is_constant(variable: Node) -> bool:
    """Whether a second definition would hold the same value for good."""
    if variable.is_constexpr:
        return True
    ctype, value = variable.type.canonical, variable.initialiser
    if not value or not ctype.is_qualified("const") or ctype.is_qualified("volatile") or not ctype.is_plain_data:
        return False
    for node in value.walk():
        if node.kind in ("CALL_EXPR", "CXX_UNARY_EXPR") and node.evaluate() is None:
            return False
        if node.kind in ("COMPOUND_LITERAL_EXPR", "CXX_NEW_EXPR", "CXX_THIS_EXPR", "StmtExpr", "LAMBDA_EXPR"):
            return False
        if node.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR") and not _is_fixed(node, variable):
            return False
    return True


def _is_fixed(use: Node, variable: Node) -> bool:
    named = use.referenced
    if named.kind in ("ENUM_CONSTANT_DECL", "TEMPLATE_NON_TYPE_PARAMETER"):
        return True
    if named.kind in ("FUNCTION_DECL", "CXX_METHOD"):
        return named.is_constexpr
    return named.kind == "VAR_DECL" and named != variable and named.evaluate() is not None and is_constant(named)
