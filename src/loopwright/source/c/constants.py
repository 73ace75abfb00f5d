"""Literals, and the constants that stay symbolic: macros, enumerators and `sizeof`."""

from __future__ import annotations

import math
import re

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Const, Expr, Symbol
from loopwright.ir.types import ADDRESS, DOUBLE, Array, Kind, Pointer, Scalar, Type
from loopwright.source.c.function import is_assignment
from loopwright.source.c.libclang import Node
from loopwright.source.c.macros import Definition
from loopwright.source.c.scope import Frame, Scope
from loopwright.source.c.text import spell
from loopwright.source.c.types import convert, scalar, translate_type

LITERALS = ("INTEGER_LITERAL", "FLOATING_LITERAL", "CHARACTER_LITERAL", "IMAGINARY_LITERAL", "CXX_BOOL_LITERAL_EXPR")
_ARITHMETIC = ("PAREN_EXPR", "UNARY_OPERATOR", "BINARY_OPERATOR", "CONDITIONAL_OPERATOR", "CSTYLE_CAST_EXPR")
_DIGITS = re.compile(r"0x[\da-f'.]+(p[+-]?[\d']+)?|0b[01']+|[\d.][\d'.]*(e[+-]?[\d']+)?", re.IGNORECASE)


def macro_constant(scope: Scope, node: Node) -> Symbol | None:
    """The macro that this node is the whole expansion of, if it can stay symbolic.

    A node is that expansion when its first token was typed at the start of the body, and it is of the body's shape.
    """
    if node.kind not in (*LITERALS, "PAREN_EXPR", "UNARY_OPERATOR", "DECL_REF_EXPR"):
        return None
    definition = _typed_in(scope, node)
    if not definition or not definition.looks_constant:
        return None
    first = definition.body[0]
    is_whole = node.spelled_at.offset == first.start and (node.kind != "UNARY_OPERATOR" or node.operator == first.text)
    if (
        is_whole
        and not (scope.cpp and _calls_an_operator(first.text))
        and (of := scalar(node.type))
        and _is_constant(scope, node)
        and _is_steady(scope, node, definition.name)
    ):
        return _symbol(definition.name, of, node)
    scope.relied.baked.add(definition.name)
    return None


def _calls_an_operator(token: str) -> bool:
    """In `2.5_km`, the tree has the operator's argument at the place of the whole token."""
    digits = _DIGITS.match(token)
    return bool(digits and token[digits.end() :].lower().strip("ulfz"))


def _typed_in(scope: Scope, node: Node) -> Definition | None:
    file, offset = node.spelled_at
    text = scope.unit.text_of.get(file)
    directive = text.directive_around(offset) if text else None
    if not directive or directive.words[0] != "define":
        return None
    history = scope.unit.macros.history(directive.words[1])
    return next((d for d in history if d.text.file == file and d.directive == directive), None)


def _is_steady(scope: Scope, node: Node, *names: str) -> bool:
    return scope.unit.macros.are_steady(names, scope.unit.position(node.start), scope.start, scope.end)


def _is_constant(scope: Scope, root: Node) -> bool:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.kind in ("CXX_UNARY_EXPR", "TYPE_REF", "DECL_REF_EXPR"):
            is_variable = node.kind == "DECL_REF_EXPR" and node.referenced.kind != "ENUM_CONSTANT_DECL"
            if is_variable or not _can_name_all(scope, node):
                return False
        elif (node.kind in (*LITERALS, *_ARITHMETIC) or node.is_conversion) and node.operator != ",":
            pending += node.children
        else:
            return False
    return root.evaluate() is not None


def _can_name_all(scope: Scope, root: Node) -> bool:
    return all(scope.can_name(node.referenced) for node in root.walk() if node.kind in ("TYPE_REF", "DECL_REF_EXPR"))


def _symbol(text: str, of: Scalar, node: Node) -> Symbol:
    value = node.evaluate()
    return Symbol(text, of, value if isinstance(value, int) else None)


def arithmetic_type(node: Node) -> Scalar:
    if of := scalar(node.type):
        return of
    raise Refusal(f"values of the type '{node.type.spelling}' are not modelled")


def literal(node: Node) -> Expr:
    of = arithmetic_type(node)
    if of.kind is Kind.COMPLEX:
        return Symbol(f"(__extension__ {node.first_token})", of)
    value = node.evaluate()
    if value is None or of.size > DOUBLE.size or not math.isfinite(value):
        token = node.first_token
        digits = _DIGITS.match(token)
        return Symbol(
            digits[0] + "L" if digits and _calls_an_operator(token) and of.name == "long double" else token, of
        )
    return Const(value, of)


def enumerator(scope: Scope, node: Node) -> Symbol:
    scope.require_name(node.referenced)
    scope.relied.enumerators.add(node.name)
    return _symbol(node.name, arithmetic_type(node), node)


def size_of(frame: Frame, node: Node) -> Expr:
    """`sizeof` or `_Alignof`, in words that are valid at the region."""
    scope = frame.scope
    for inner in node.walk():
        if inner.kind in ("TYPE_REF", "DECL_REF_EXPR", "MEMBER_REF_EXPR"):
            scope.relied.declarations[inner.referenced] = None
    text = scope.unit.text_of.get(node.spelled_at.file)
    phrase = text.phrase(node.spelled_at.offset) if text else []
    definition = _typed_in(scope, node)
    names = [token.text for token in phrase]
    has_parameter = definition and not set(definition.parameters or ()).isdisjoint(names)
    is_pure = not any(is_assignment(inner) or inner.kind == "CALL_EXPR" for inner in node.walk())
    is_constant = node.evaluate() is not None
    if len(phrase) > 1 and not has_parameter and is_constant and _can_name_all(scope, node) and is_pure:
        operands = node.operands
        is_complete = (
            not operands or operands[0].kind == "PAREN_EXPR" or operands[0].spelled_at.offset > phrase[1].start
        )
        if is_complete and _is_steady(scope, node, *names):
            return _symbol(spell(phrase), ADDRESS, node)
    if node.first_token == "sizeof" and node.operands and is_pure:
        operand = node.operands[0]
        if len(phrase) == 1 or (phrase and operand.spelled_at.offset == phrase[1].start):
            return _size_of_object(frame, node, operand)
    raise Refusal("this size cannot be written down where the region begins", None, "compute it before the region")


def _size_of_object(frame: Frame, node: Node, operand: Node) -> Expr:
    scope = frame.scope
    if not operand.type.canonical.is_array:
        return _size_of_type(translate_type(scope, operand.type), node)
    path, root = "", operand.bare
    while root.kind in ("ARRAY_SUBSCRIPT_EXPR", "MEMBER_REF_EXPR") or root.operator == "*":
        if root.kind == "MEMBER_REF_EXPR":
            path = ("." if root.children[0].type.canonical.kind == "RECORD" else "->") + root.name + path
        else:
            path = "[0]" + path
        root = root.children[0].bare
    if root.kind == "DECL_REF_EXPR" and scope.can_name(root.referenced):
        return _symbol(f"sizeof({root.name}{path})", ADDRESS, node)
    local = frame.variables.get(root.referenced) if root.kind == "DECL_REF_EXPR" else None
    if local and not path and node.evaluate() is not None:
        return _size_of_type(local.type, node)
    raise Refusal("this size cannot be written down where the region begins", None, "compute it before the region")


def _size_of_type(of: Type, node: Node | None) -> Expr:
    if isinstance(of, Array):
        if of.length is None:
            raise Refusal("the length of this array cannot be written down where the region begins")
        return Binary("*", convert(of.length, ADDRESS), _size_of_type(of.of, None), ADDRESS)
    if isinstance(of, Pointer):
        return Symbol("sizeof(void *)", ADDRESS, ADDRESS.size)
    if isinstance(of, Scalar):
        return Symbol(f"sizeof({of.name})", ADDRESS, of.size)
    text = f"sizeof({getattr(of, 'name', '')})"
    return _symbol(text, ADDRESS, node) if node else Symbol(text, ADDRESS)


def fixed_count(scope: Scope, length: Expr | None) -> int:
    """The value of an array's length, for code that spells out the elements. A macro is held to that value."""
    if isinstance(length, Const):
        return int(length.value)
    if isinstance(length, Symbol) and length.value is not None and scope.cpp:
        scope.relied.frozen = True
        return length.value
    if isinstance(length, Symbol) and length.value is not None:
        definition = scope.unit.macros.in_force(length.text, scope.start)
        if definition and not definition.names:
            scope.relied.conditions.append(f"{length.text} == {length.value}")
            return length.value
    raise Refusal("the number of elements may differ in another build", None, "assign the elements in a loop")
