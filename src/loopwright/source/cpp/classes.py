"""The members of objects, and `this`."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Expr, Index, Member, Var
from loopwright.ir.types import Pointer, Record
from loopwright.source.c import expressions, storage, types
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.scope import Frame, Scope
from loopwright.source.cpp.functions import CLASSES


def member(frame: Frame, base: Expr, field: Node, lengths: Sequence[Expr | None] = ()) -> Expr:
    scope = frame.scope
    storage.require_plain(field)
    of = base.type
    if not isinstance(of, Record) or not (name := scope.classes[of][1].get(field)):
        raise Refusal(f"'{field.name}' belongs to a virtual, repeated or unnamed part of its object")
    ctype = scope.classes[of][0]
    if not scope.precedes(ctype.declaration.definition or field) or scope.is_macro(name):
        raise Refusal(f"the member '{field.name}' cannot be named where the region begins")
    scope.relied.declarations[field] = None
    witness = f"(({of.name} *)0)->{name}"
    if name in dict(of.hidden):
        _rely_on_layout(scope, of, ctype)
        witness, lengths = "", storage.constant_lengths(scope, field.type.referent)
    held = types.translate_type(scope, field.type.referent, lengths, witness)
    if field.type.is_reference:
        return Index(Member(base, name, Pointer(held)), expressions.ZERO)
    return Member(base, name, held)


def _rely_on_layout(scope: Scope, of: Record, ctype: CType) -> None:
    """The compiler keeps a private offset to itself. It tests the size, and all that decides the offset is pinned."""
    relied = scope.relied
    relied.frozen = True
    relied.tests[f"sizeof({of.name}) == {ctype.size} && alignof({of.name}) == {ctype.alignment}"] = None
    relied.declarations[ctype.declaration.definition or ctype.declaration] = None
    for field in scope.classes[of][1]:
        relied.declarations |= dict.fromkeys([field, field.parent])
    relied.conditions += [
        f"defined {name}" for name in ("__GLIBCXX__", "_LIBCPP_VERSION") if name in scope.unit.system_macros
    ]


def this(frame: Frame) -> Expr:
    """The object, rather than the pointer to it: it can be read anywhere without a fault."""
    scope = frame.scope
    if frame.this:
        return frame.this
    owner = scope.stretch.function.owner
    if frame.callers or not owner or owner.kind not in CLASSES or owner.type.is_closure:
        raise Refusal("this lambda uses the object of the function around it", None, "pass what it needs as arguments")
    if owner not in scope.variables:
        of = types.translate_type(scope, owner.type, (), "*this")
        spelled = storage.retyped(scope, "*this", owner.type) if scope.stretch.is_instance else "(*this)"
        scope.variables[owner] = Var("this", of, scope.serial(), exposed=True, aliased=True, spelled=spelled)
    return scope.variables[owner]


def without_upcasts(node: Node) -> Node:
    """Members are looked up in the whole object, so that each has one name however it is reached."""
    while node.is_conversion and node.children[0].type.canonical.kind == node.type.canonical.kind:
        node = node.children[0]
    return node


def as_object(given: Expr) -> Expr:
    return expressions.element(given, expressions.ZERO) if isinstance(given.type, Pointer) else given
