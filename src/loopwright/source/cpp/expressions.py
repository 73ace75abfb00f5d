"""The expressions that C lacks, or that mean something else in C++."""

from __future__ import annotations

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import COMPARISONS, AddressOf, Binary, Const, Expr, Symbol, Unary
from loopwright.ir.types import ADDRESS, DOUBLE, INT, Kind, Pointer, Record, Scalar
from loopwright.source.c import expressions, storage, stores
from loopwright.source.c.libclang import Node
from loopwright.source.c.scope import Effects, Frame
from loopwright.source.c.types import convert, scalar, translate_type
from loopwright.source.cpp import classes, references
from loopwright.source.cpp.functions import is_local
from loopwright.source.cpp.names import library_name, qualified

CASTS = (
    *("CSTYLE_CAST_EXPR", "CXX_FUNCTIONAL_CAST_EXPR", "CXX_STATIC_CAST_EXPR"),
    *("CXX_CONST_CAST_EXPR", "CXX_REINTERPRET_CAST_EXPR"),
)


def value(frame: Frame, node: Node, out: Effects) -> Expr | None:
    """None where the rules of C apply."""
    if node.is_conversion:
        target = node.type.canonical
        if target.kind == "BOOL":
            return _truth(expressions.value(frame, node.children[0], out))
        return expressions.value(frame, node.children[0], out) if target.is_array or target.kind == "RECORD" else None
    match node.kind:
        case "CXX_THIS_EXPR":
            return AddressOf(classes.this(frame))
        case "DECL_REF_EXPR" if node.is_template_argument:
            frame.scope.relied.frozen = True
            return expressions.value(frame, node.operands[0], out)
        case "MEMBER_REF_EXPR" if node.referenced.kind == "FIELD_DECL":
            if not node.operands:
                return classes.member(frame, classes.this(frame), node.referenced)
            whole = expressions.value(frame, classes.without_upcasts(node.operands[0]), out)
            return classes.member(frame, classes.as_object(whole), node.referenced)
        case "DECL_REF_EXPR" | "MEMBER_REF_EXPR":
            for operand in node.operands if node.kind == "MEMBER_REF_EXPR" else ():
                expressions.perform(frame, operand, out)
            return _constant(frame, node) or storage.variable(frame, node.referenced)
        case "CXX_NULL_PTR_LITERAL_EXPR" | "GNU_NULL_EXPR":
            return expressions.ZERO
        case "INIT_LIST_EXPR":
            return _braced(frame, node, out)
        case "CXX_UNARY_EXPR":
            return _size(frame, node)
        case "UNEXPOSED_EXPR" if node.type.kind == "BOOL" and len(node.operands) == 1:
            return _rewritten_comparison(frame, node.operands[0], out)
        case kind if kind in CASTS:
            return _cast(frame, node, out)
    return None


def _rewritten_comparison(frame: Frame, meaning: Node, out: Effects) -> Expr | None:
    """C++20 reads `a != b` as `!(a == b)`, and `a < b` as `(a <=> b) < 0`."""
    if meaning.operator == "!" and meaning.children[0].bare.name == "operator==":
        return expressions.value(frame, meaning, out)
    operator = meaning.name.removeprefix("operator")
    if meaning.kind != "CALL_EXPR" or operator not in COMPARISONS:
        return None
    order = meaning.arguments[0].bare
    if order.name != "operator<=>" or not library_name(order.referenced):
        return None
    left, right = expressions.operands(frame, order.arguments, out)
    return Binary(operator, left, right, INT) if isinstance(left.type, Pointer) else None


def _truth(given: Expr) -> Expr:
    of = given.type
    if expressions.truth(given) is given or (isinstance(of, Scalar) and of.kind is Kind.BOOL):
        return given
    if isinstance(of, Scalar) and of.kind is not Kind.COMPLEX:
        return Binary("!=", given, Const(0, of), INT)
    return Unary("!", Unary("!", expressions.decayed(given), INT), INT)


def _constant(frame: Frame, node: Node) -> Expr | None:
    """An enumerator or a constant variable: by its name where the region may use that, else by its value."""
    scope, declaration = frame.scope, node.referenced
    is_enumerator = declaration.kind == "ENUM_CONSTANT_DECL"
    is_constant = declaration.kind == "VAR_DECL" and declaration.type.is_qualified("const")
    if declaration.kind == "UNEXPOSED_DECL":
        return _templated_constant(frame, node)
    of = scalar(declaration.type)
    if not of or declaration in frame.variables or not (is_enumerator or is_constant):
        return None
    number = node.evaluate() if is_enumerator else declaration.evaluate()
    if number is None or declaration.type.is_qualified("volatile"):
        return None
    scope.relied.declarations[declaration] = None
    name = qualified(scope, declaration)
    if is_local(declaration) and not (frame.callers or scope.stretch.is_instance or is_enumerator):
        name = declaration.name if scope.precedes(declaration) else None
    if name:
        is_plain = declaration.type.canonical.kind != "ENUM" and of.kind is not Kind.REAL
        text = name if is_plain else f"static_cast<{'bool' if of.kind is Kind.BOOL else of.name}>({name})"
        return Symbol(text, of, number if isinstance(number, int) else None)
    if of.size > DOUBLE.size:
        raise Refusal(f"the constant '{declaration.name}' cannot be named where the region begins")
    scope.relied.frozen = True
    return _literal(number, of)


def _literal(number: float, of: Scalar) -> Expr:
    """As a `Const`, -0.0 would be equal to 0.0, and one could come to stand for the other."""
    return Unary("-", Const(0.0, of), of) if repr(number) == "-0.0" else Const(number, of)


def _templated_constant(frame: Frame, node: Node) -> Expr | None:
    """An instance of a variable template, such as `std::numbers::pi_v<float>`."""
    of, number = scalar(node.type), node.evaluate()
    if not of or number is None or of.size > DOUBLE.size:
        return None
    frame.scope.relied.frozen = True
    named = (inner.referenced for inner in node.walk() if inner.kind in ("TYPE_REF", "TEMPLATE_REF", "DECL_REF_EXPR"))
    frame.scope.relied.declarations |= dict.fromkeys(named)
    return _literal(number, of)


def _size(frame: Frame, node: Node) -> Expr:
    named = [inner for inner in node.walk() if inner.kind in ("TYPE_REF", "DECL_REF_EXPR", "MEMBER_REF_EXPR")]
    number = node.evaluate()
    has_class = any(inner.type.has_class or inner.kind == "TEMPLATE_REF" for inner in node.children)
    if number is None or has_class or scalar(node.type) != ADDRESS:
        raise Refusal("this size cannot be written down where the region begins", None, "compute it before the region")
    frame.scope.relied.frozen = True
    frame.scope.relied.declarations |= dict.fromkeys(inner.referenced for inner in named if inner.referenced.name)
    return Const(number, ADDRESS)


def _cast(frame: Frame, node: Node, out: Effects) -> Expr:
    target = node.type.canonical
    if not node.operands or target.is_array:
        raise Refusal("this kind of conversion is not modelled")
    operand = node.operands[-1]
    if references.names_object(operand) and not operand.type.canonical.is_array:
        raise Refusal("a cast to a reference is not modelled", None, "convert the value instead")
    given = expressions.value(frame, operand, out)
    storage.rely_on_types(frame.scope, node)
    if target.kind == "RECORD":
        return given
    if target.kind == "BOOL":
        return _truth(given)
    return convert(given, scalar(target) or translate_type(frame.scope, target))


def _braced(frame: Frame, node: Node, out: Effects) -> Expr:
    of = translate_type(frame.scope, node.type)
    if isinstance(of, Scalar | Pointer) and len(node.children) < 2:
        return convert(expressions.value(frame, node.children[0], out) if node.children else expressions.ZERO, of)
    if not isinstance(of, Record):
        raise Refusal("this kind of list is not modelled")
    storage.require_plain_data(node.type)
    return stores.made_from(frame, of, node.type, node, out)
