"""Variables and members, with their types."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Const, Expr, Member, Var
from loopwright.ir.stmt import Declare
from loopwright.ir.types import INT, Array, Pointer, Record, Type
from loopwright.source.c import expressions
from loopwright.source.c.function import assigned_in
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.ordering import loads
from loopwright.source.c.scope import Effects, Frame, Scope, require_lengths
from loopwright.source.c.types import ALIASES, layers, scalar, translate_type
from loopwright.source.cpp import classes
from loopwright.source.cpp.functions import is_local
from loopwright.source.cpp.names import ITERATORS, library_class, qualified, type_name

_RESTRICT_PARAMETER = re.compile(r"[^[]*\[[\w ]*?\b_*restrict\b")


def variable(frame: Frame, declaration: Node) -> Expr:
    """The variable that a name in an expression refers to."""
    scope = frame.scope
    key = declaration.first_declaration
    if declaration.kind == "UNEXPOSED_DECL":
        reason = f"'{declaration.name}' is a structured binding or a variable template"
        raise Refusal(reason, None, "copy it to a variable first")
    if declaration.kind not in ("VAR_DECL", "PARM_DECL"):
        raise Refusal(f"the address of the function '{declaration.name}' is not modelled")
    if key in frame.variables and frame.callers:
        return frame.variables[key]
    if frame.callers:
        if declaration.is_automatic:
            raise Refusal(f"the declaration of '{declaration.name}' is not modelled")
        if not scope.cpp or is_local(declaration):
            scope.require_name(declaration)
        if not declaration.is_thread_local:
            scope.require_original(declaration.name)
    elif scope.is_macro(declaration.name):
        raise Refusal(f"'{declaration.name}' is both a variable and a macro", None, "rename one of them")
    if key not in scope.variables:
        witness = _full_name(scope, declaration) if scope.cpp or scope.can_name(declaration) else ""
        of = translate_type(scope, _held_type(scope, declaration.type), (), witness)
        found = _new(frame, declaration, of)
        scope.variables[key] = replace(found, exposed=True, aliased=True) if declaration.type.is_reference else found
    scope.relied.declarations[declaration] = None
    return scope.variables[key]


def _full_name(scope: Scope, declaration: Node) -> str:
    name = declaration.name if not scope.cpp or is_local(declaration) else qualified(scope, declaration)
    if not name:
        reason = f"'{declaration.name}' is private, or not yet declared, where the region begins"
        raise Refusal(reason, None, "pass it as an argument")
    return name


def _held_type(scope: Scope, ctype: CType) -> CType:
    """A reference stands for its object, and an iterator for the pointer that is all it holds."""
    ctype = ctype.referent
    if library_class(ctype) not in ITERATORS:
        return ctype
    scope.relied.conditions.append("!defined _GLIBCXX_DEBUG")
    return ctype.template_arguments[0]


def retyped(scope: Scope, name: str, ctype: CType) -> str:
    """The object under a fixed type, so that code which uses it compiles in every instantiation."""
    return f"{scope.prefix.upper()}as<{type_name(scope, ctype)}>({name})"


def _spelling(frame: Frame, declaration: Node, of: Type) -> str:
    scope, ctype = frame.scope, _held_type(frame.scope, declaration.type)
    if frame.callers and is_local(declaration):
        return ""
    name = _full_name(scope, declaration)
    if ctype.canonical.is_array and isinstance(of, Pointer) and scope.stretch.is_instance:
        return f"{scope.prefix.upper()}as<__typeof__({type_name(scope, ctype.canonical.inner)}) *>({name})"
    is_iterator = library_class(declaration.type.referent) in ITERATORS
    if is_iterator or (scope.stretch.is_instance and is_local(declaration)):
        return retyped(scope, name, ctype)
    return name


def _new(frame: Frame, declaration: Node, of: Type) -> Var:
    restricted = declaration.type.is_qualified("restrict")
    if declaration.kind == "PARM_DECL" and isinstance(of, Array) and not declaration.type.is_reference:
        of, restricted = Pointer(of.of), bool(_RESTRICT_PARAMETER.match(declaration.type.spelling))
    lasting = not declaration.is_automatic
    exposed = lasting or isinstance(of, Array | Record) or frame.takes_address(declaration)
    per_thread = declaration.is_thread_local or (
        lasting and declaration.name in frame.scope.unit.named_by_pragma("omp", "threadprivate")
    )
    exposed = exposed and declaration.storage != "register"
    spelled = _spelling(frame, declaration, of) if frame.scope.cpp else ""
    name = declaration.name or "unnamed"
    has_const = "const" in declaration.type.canonical.spelling
    return Var(name, of, frame.scope.serial(), exposed, per_thread, restricted, spelled=spelled, has_const=has_const)


def declare(frame: Frame, declaration: Node, out: Effects) -> Var:
    """Declare a variable of the region or of a callee, or a callee's parameter."""
    if "cleanup" in declaration.attributes:
        raise Refusal(f"'{declaration.name}' has a cleanup function")
    require_plain_data(declaration.type.referent)
    declared = _new(frame, declaration, written_type(frame, declaration, out))
    require_lengths(declared.type)
    frame.variables[declaration] = declared
    out.now.append(Declare(declared))
    return declared


def written_type(frame: Frame, node: Node, out: Effects) -> Type:
    """The type of a declaration or a cast, with the lengths of its arrays."""
    rely_on_types(frame.scope, node)
    ctype = _held_type(frame.scope, node.type)
    return translate_type(frame.scope, ctype, lengths_of(frame, node, ctype, out))


def rely_on_types(scope: Scope, node: Node) -> None:
    for child in node.children:
        if child.kind in ("TYPE_REF", "TEMPLATE_REF"):
            scope.relied.declarations[child.referenced] = None


def require_plain_data(ctype: CType) -> None:
    """Objects of other classes come and go by calls, which the tree does not always show."""
    ctype = ctype.canonical
    if ctype.has_class and not (ctype.is_plain_data or scalar(ctype) or library_class(ctype) in ITERATORS):
        reason = f"an object of the class '{ctype.spelling}' is made or copied here, which counts as a call"
        raise Refusal(reason, None, "declare it before the region, or use a reference")


def constant_lengths(scope: Scope, ctype: CType) -> list[Expr | None]:
    """The lengths of the arrays in a type, by their values in this build."""
    arrays = [layer for layer in layers(ctype.canonical) if layer.is_array]
    scope.relied.frozen |= bool(arrays)
    return [Const(array.length, INT) if array.length >= 0 else None for array in arrays]


def lengths_of(frame: Frame, node: Node, ctype: CType, out: Effects) -> list[Expr | None]:
    *declarator, base = layers(ctype)
    sizes = node.operands
    if node.is_expression or (node.kind == "VAR_DECL" and node.initialiser):
        sizes = sizes[:-1]
    lengths: list[Expr | None] = []
    arrays = [layer for layer in declarator if layer.is_array]
    if frame.scope.cpp and (base.has_class or len(sizes) != len(arrays) or not arrays):
        # Template arguments and the operands of `decltype` look like lengths, and `auto` shows none.
        return constant_lengths(frame.scope, ctype)
    for number, array in enumerate(arrays):
        if array.kind == "INCOMPLETEARRAY" or len(sizes) < len(arrays) - number:
            lengths.append(Const(array.length, INT) if array.length >= 0 else None)
        elif node.kind == "PARM_DECL" and array is declarator[0]:
            sizes.pop()
            lengths.append(None)
        elif array.length < 0 and node.kind == "TYPEDEF_DECL":
            raise Refusal("a typedef of a variable-length array is not modelled", None, "spell the type out")
        else:
            lengths.append(_length(frame, sizes.pop(), out))
    if base.declaration.kind in ALIASES:
        lengths += lengths_of(frame, base.declaration, base.declaration.aliased_type, out)
    return lengths


def _length(frame: Frame, node: Node, out: Effects) -> Expr:
    """A length keeps the value that it had at the declaration."""
    length = expressions.value(frame, node, out.settled)
    if not any(loads(length)):
        return length
    assigned = assigned_in(frame.function.node) if frame.callers else frame.scope.assigned
    changing = {frame.variables.get(declaration) for declaration in assigned}
    is_steady = all(isinstance(read, Var) and not read.exposed and read not in changing for read in loads(length))
    return length if is_steady else expressions.saved(frame, length, node, out)


def member(frame: Frame, base: Expr, node: Node) -> Expr:
    # A member of an unnamed structure is reached as if it were one of the structure around it.
    field = node.referenced
    if _is_unnamed(field):
        require_plain(field)
        return base
    return member_of(frame, base, field, ())


def _is_unnamed(field: Node) -> bool:
    return not field.name or "(" in field.name


def member_of(frame: Frame, base: Expr, field: Node, lengths: Sequence[Expr | None]) -> Expr:
    scope = frame.scope
    if scope.cpp:
        return classes.member(frame, base, field, lengths)
    require_plain(field)
    if not scope.precedes(field) or scope.is_macro(field.name):
        raise Refusal(f"the member '{field.name}' cannot be named where the region begins")
    assert isinstance(base.type, Record)
    scope.relied.declarations[field] = None
    witness = f"(({base.type.name} *)0)->{field.name}"
    return Member(base, field.name, translate_type(scope, field.type, lengths, witness))


def require_plain(field: Node) -> None:
    record = field.parent
    if field.is_bit_field:
        raise Refusal(f"'{field.name}' is a bit-field, which shares its bytes with others", None, "use a whole integer")
    while record.kind == "STRUCT_DECL" and record.is_unnamed_member:
        record = record.parent
    if record.kind == "UNION_DECL":
        raise Refusal("the members of a union overlap", None, "use a structure, or separate variables")
    alignment = field.type.canonical.alignment
    if alignment > 0 and (field.bit_offset % (8 * alignment) or field.parent.type.alignment < alignment):
        raise Refusal(f"'{field.name}' is a member of a packed structure", None, "copy it to a plain variable first")
