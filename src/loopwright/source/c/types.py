"""C's types and conversions in the terms of the IR."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Cast, Const, Expr
from loopwright.ir.types import DOUBLE, FLOAT, INT, VOID, Array, Kind, Pointer, Record, Scalar, Type
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.scope import Scope, require_lengths
from loopwright.source.cpp.names import library_class
from loopwright.source.cpp.records import record

_SCALARS = {
    "BOOL": ("_Bool", Kind.BOOL),
    "CHAR_S": ("char", Kind.SIGNED),
    "CHAR_U": ("char", Kind.UNSIGNED),
    "SCHAR": ("signed char", Kind.SIGNED),
    "UCHAR": ("unsigned char", Kind.UNSIGNED),
    "SHORT": ("short", Kind.SIGNED),
    "USHORT": ("unsigned short", Kind.UNSIGNED),
    "INT": ("int", Kind.SIGNED),
    "UINT": ("unsigned int", Kind.UNSIGNED),
    "LONG": ("long", Kind.SIGNED),
    "ULONG": ("unsigned long", Kind.UNSIGNED),
    "LONGLONG": ("long long", Kind.SIGNED),
    "ULONGLONG": ("unsigned long long", Kind.UNSIGNED),
    "INT128": ("__int128", Kind.SIGNED),
    "UINT128": ("unsigned __int128", Kind.UNSIGNED),
    "FLOAT": ("float", Kind.REAL),
    "DOUBLE": ("double", Kind.REAL),
    "LONGDOUBLE": ("long double", Kind.REAL),
}
ALIASES = ("TYPEDEF_DECL", "TYPE_ALIAS_DECL")
_COMPLEX = " _Complex"
_RECORD_NAME = re.compile(r"(struct |union )?([\w$\x80-\xff]+)")


def scalar(ctype: CType) -> Scalar | None:
    ctype = ctype.canonical
    if ctype.kind == "ENUM":
        return scalar(ctype.declaration.aliased_type)
    if ctype.kind == "COMPLEX":
        part = scalar(ctype.inner)
        return _complex(part) if part and part.kind is Kind.REAL else None
    if library_class(ctype) == "complex":
        part = scalar(ctype.template_arguments[0])
        is_real = part and part.kind is Kind.REAL
        return Scalar(f"::std::complex<{part.name}>", Kind.COMPLEX, 2 * part.size) if part and is_real else None
    return Scalar(*_SCALARS[ctype.kind], ctype.size) if ctype.kind in _SCALARS else None


def translate_type(scope: Scope, ctype: CType, lengths: Sequence[Expr | None] = (), witness: str = "") -> Type:
    """`lengths` are those of the arrays in the type, outermost first.

    `witness` is an expression of this type that is valid at the region, to name a structure that has no other name.
    """
    if ctype.is_qualified("volatile"):
        raise Refusal("a volatile object is accessed, and every such access must stay as it is")
    if ctype.kind in ("TYPEDEF", "ELABORATED") and ctype.declaration.kind in ALIASES:
        if "may_alias" in ctype.declaration.attributes or 0 < ctype.alignment < ctype.canonical.alignment:
            raise Refusal(f"the type '{ctype.spelling}' has attributes that generated code would lose")
        return translate_type(scope, ctype.declaration.aliased_type, lengths, witness)
    if ctype.kind != "POINTER" and not ctype.is_array:
        ctype = ctype.canonical
    if scope.cpp and ctype.kind == "ENUM":
        raise Refusal(f"an object of the enumeration '{ctype.spelling}' is used", None, "copy it to an int first")
    if found := scalar(ctype):
        return found
    element = witness and witness + "[0]"
    if ctype.is_array:
        return Array(translate_type(scope, ctype.inner, lengths[1:], element), lengths[0] if lengths else None)
    match ctype.kind:
        case "POINTER":
            return Pointer(translate_type(scope, ctype.inner, lengths, element))
        case "VOID":
            return VOID
        case "RECORD":
            return _record(scope, ctype.declaration, witness)
        case "ATOMIC":
            raise Refusal("an atomic object is accessed, and every such access must stay as it is")
        case "VECTOR" | "EXTVECTOR":
            raise Refusal("vector types are not modelled", None, "write the loop on scalars")
    raise Refusal(f"values of the type '{ctype.spelling}' are not modelled")


def _record(scope: Scope, declaration: Node, witness: str) -> Record:
    key = declaration.first_declaration
    if key not in scope.records and scope.cpp:
        scope.records[key] = record(scope, declaration, witness)
    elif key not in scope.records:
        name = _RECORD_NAME.fullmatch(declaration.type.spelling)
        if name and scope.can_name(declaration, None if name[1] else name[2]):
            scope.records[key] = Record(name[0])
        elif witness:
            scope.records[key] = Record(f"__typeof__({witness})")
        else:
            raise Refusal("this structure has no name where the region begins", None, "declare it before the region")
    return scope.records[key]


def layers(ctype: CType) -> Iterator[CType]:
    """The pointers and arrays that a declarator spells out, outermost first, and then the type that they lead to."""
    while ctype.is_array or ctype.kind == "POINTER":
        yield ctype
        ctype = ctype.inner
    yield ctype


def has_rows(of: Type) -> bool:
    return isinstance(of, Array) or (isinstance(of, Pointer) and has_rows(of.to))


def convert(value: Expr, to: Type) -> Expr:
    if value.type == to:
        return value
    if isinstance(value, Const) and isinstance(to, Scalar) and (number := _exactly(value.value, to)) is not None:
        return Const(number, to)
    return cast(value, to)


def cast(value: Expr, to: Type) -> Expr:
    if not isinstance(to, Scalar | Pointer):
        raise Refusal("a conversion to a union or a class is not modelled")
    require_lengths(to)
    return Cast(value, to)


def _exactly(number: int | float, to: Scalar) -> int | float | None:
    if to.kind is Kind.COMPLEX or to.size > DOUBLE.size:
        return None
    if to.kind is Kind.REAL:
        numerator, denominator = number.as_integer_ratio()
        digits = (abs(numerator) // (numerator & -numerator or 1)).bit_length()
        fits = digits <= 24 and denominator <= 2**126 and abs(number) < 2**128 if to == FLOAT else digits <= 53
        return float(number) if fits else None
    low, high = to.limits
    return int(number) if number == int(number) and low <= number <= high else None


def promoted(of: Scalar) -> Scalar:
    return INT if of.size < INT.size else of


def balanced_types(left: Scalar, right: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """The usual arithmetic conversions: the types of both operands and of the result. A real operand stays real."""
    floating = [real_part(of) for of in (left, right) if of.kind in (Kind.REAL, Kind.COMPLEX)]
    if floating:
        real = max(floating, key=lambda of: (of.size, len(of.name)))
        first, second = (_complex(real) if of.kind is Kind.COMPLEX else real for of in (left, right))
        return first, second, first if first.kind is Kind.COMPLEX else second
    low, high = sorted((promoted(left), promoted(right)), key=lambda of: (of.size, of.name.count("long")))
    if high.kind is Kind.SIGNED and low.kind is Kind.UNSIGNED and low.size == high.size:
        high = Scalar(f"unsigned {high.name}", Kind.UNSIGNED, high.size)
    return high, high, high


def _complex(part: Scalar) -> Scalar:
    return Scalar(part.name + _COMPLEX, Kind.COMPLEX, 2 * part.size)


def real_part(of: Scalar) -> Scalar:
    return Scalar(of.name.removesuffix(_COMPLEX), Kind.REAL, of.size // 2) if of.kind is Kind.COMPLEX else of
