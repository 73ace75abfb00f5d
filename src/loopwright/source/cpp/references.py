"""References. One from outside the region is a variable that may lie anywhere; one made inside is a pointer."""

from __future__ import annotations

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import AddressOf, Const, Expr, Index, Symbol, Var
from loopwright.ir.stmt import Assign, Declare
from loopwright.ir.types import Pointer
from loopwright.source.c import expressions, storage, stores
from loopwright.source.c.function import is_assignment
from loopwright.source.c.libclang import Node
from loopwright.source.c.ordering import loads, whole_object
from loopwright.source.c.scope import Effects, Frame, Scope
from loopwright.source.c.types import convert

_NAMES = ("DECL_REF_EXPR", "MEMBER_REF_EXPR")
_PLACES = (*_NAMES, "ARRAY_SUBSCRIPT_EXPR")


def is_lvalue(node: Node) -> bool:
    """Whether a reference bound to this expression names an object that existed before, and not a temporary."""
    while node.kind == "PAREN_EXPR" or node.is_conversion:
        inner = node.children[0]
        kinds = {node.type.canonical.kind, inner.type.canonical.kind}
        if kinds != {"RECORD"} and node.type.unqualified != inner.type.unqualified:
            return False
        node = inner
    if node.is_template_argument or (node.kind in _NAMES and node.referenced.kind == "ENUM_CONSTANT_DECL"):
        return False
    if node.kind == "CALL_EXPR":
        return node.referenced.type.result.is_reference
    if node.kind == "CONDITIONAL_OPERATOR":
        return all(map(names_object, node.children[1:]))
    if node.operator == ",":
        return names_object(node.children[1])
    is_changed = is_assignment(node) and node.operator not in ("x++", "x--")
    return node.kind in _PLACES or is_changed or (node.kind == "UNARY_OPERATOR" and node.operator == "*")


def names_object(node: Node) -> bool:
    """Whether an operand is handed on as an object, and its value has not been read."""
    return is_lvalue(node) and (not node.is_conversion or node.type.is_qualified("const"))


def require_object(scope: Scope, place: Expr) -> Expr:
    """The translation of a choice between objects gives a value, which cannot stand in for the object."""
    root = whole_object(place)
    if isinstance(root, Index) or (isinstance(root, Var) and not root.name.startswith(scope.prefix)):
        return place
    raise Refusal("a temporary, or an object chosen at run time, is used by reference", None, "use a variable")


def held(frame: Frame, place: Expr, node: Node, out: Effects) -> Expr:
    """A place that stays the same object, whatever is assigned afterwards."""
    prefix = frame.scope.prefix
    if all(isinstance(read, Var) and read.name.startswith(prefix) for read in loads(AddressOf(place))):
        return place
    serial = frame.scope.serial()
    return _pointed_at(frame, Var(f"{prefix}ref{serial}", Pointer(place.type), serial), place, node, out)


def _pointed_at(frame: Frame, pointer: Var, place: Expr, node: Node, out: Effects) -> Expr:
    out.now.extend([Declare(pointer), Assign(pointer, AddressOf(place), frame.scope.span(node))])
    return Index(pointer, expressions.ZERO)


def bind(frame: Frame, reference: Node, node: Node, given: Expr, out: Effects) -> None:
    """Bind a reference to what `node` has given."""
    if is_lvalue(node) and not isinstance(given, Const | Symbol):
        bind_to_place(frame, reference, require_object(frame.scope, given), out)
    else:
        declared = storage.declare(frame, reference, out)
        stores.store(frame, declared, convert(expressions.decayed(given), declared.type), node, out)


def bind_to_place(frame: Frame, reference: Node, place: Expr, out: Effects) -> None:
    scope = frame.scope
    if frame.callers:
        frame.variables[reference] = held(frame, place, reference, out)
        return
    if reference.type.referent.canonical.kind == "RECORD" and storage.written_type(frame, reference, out) != place.type:
        raise Refusal(f"'{reference.name}' refers to a base of its object", None, "declare it with auto &")
    # Loops inside the reference's scope may be tuned alone, and then find it already bound.
    name = (
        storage.retyped(scope, reference.name, reference.type.referent) if scope.stretch.is_instance else reference.name
    )
    pointer = Var(reference.name, Pointer(place.type), scope.serial(), spelled=f"__builtin_addressof({name})")
    frame.variables[reference] = _pointed_at(frame, pointer, place, reference, out)
