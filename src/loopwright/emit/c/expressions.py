"""C for types and expressions."""

import math
from typing import assert_never

from loopwright.ir.affine import Affine, Floor, signed_sum
from loopwright.ir.expr import (
    COMPARISONS,
    AddressOf,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    Index,
    Lanes,
    Member,
    Select,
    SizeOf,
    Slice,
    Symbol,
    Unary,
    Var,
)  # fmt: skip
from loopwright.ir.types import (
    ADDRESS,
    INDEX,
    VOID,
    Array,
    Kind,
    Pointer,
    Record,
    Scalar,
    Type,
    Vector,
    integer,
    is_integer,
    pointee,
)

_SELECT, UNARY, PRIMARY = 2, 13, 14
_LEVELS = {
    "||": 3, "&&": 4, "|": 5, "^": 6, "&": 7, "==": 8, "!=": 8, "<": 9, "<=": 9, ">": 9, ">=": 9,
    "<<": 10, ">>": 10, "+": 11, "-": 11, "*": 12, "/": 12, "%": 12,
}  # fmt: skip
SUM, _PRODUCT = _LEVELS["+"], _LEVELS["*"]
_LOGICAL, _BITWISE = ("||", "&&"), ("|", "^", "&")
# Compilers warn where the precedence of bit operators, of comparisons or of && within || is relied on.
_LEAST_FOR_OPERANDS = {
    **dict.fromkeys((*_BITWISE, "<<", ">>"), _PRODUCT),
    **dict.fromkeys(COMPARISONS, SUM),
    "||": _LEVELS["&&"] + 1,
}
_SUFFIXES = {
    "int": "", "unsigned int": "u", "long": "L", "unsigned long": "UL", "long long": "LL", "unsigned long long": "ULL",
    "double": "", "float": "f",
}  # fmt: skip

Printed = tuple[str, int]


class Expressions:
    """Generated variables get the prefix, and helpers get it in capitals. Notes the vector types that it prints."""

    ZEROS = "{0}"

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.vectors: dict[str, Vector] = {}

    def __call__(self, expr: Expr, at_least: int = 0) -> str:
        text, level = self._print(expr)
        return text if level >= at_least else f"({text})"

    def shipped(self, name: str) -> str:
        return self.prefix.upper() + name[1:] if name.startswith(".") else name

    def type(self, of: Type, declarator: str = "") -> str:
        match of:
            case Pointer(to=Array() as row):
                return self.type(row, f"(*{declarator})")
            case Pointer():
                return self.type(of.to, f"*{declarator}")
            case Array():
                return self.type(of.of, f"{declarator}[{self(of.length) if of.length else ''}]")
            case Vector():
                name = self.shipped(f".{of.of.name.replace(' ', '_')}_x{of.lanes}")
                self.vectors[name] = of
            case Record() | Scalar():
                name = self.shipped(of.name)
        return f"{name} {declarator}".rstrip()

    def _print(self, expr: Expr) -> Printed:
        match expr:
            case Const():
                return self._constant(expr)
            case Symbol(text=text):
                return text, UNARY if text.isidentifier() else 0
            case Var():
                return (expr.spelled or expr.name) if expr.serial else self.prefix + expr.name, PRIMARY
            case Affine():
                return self._affine(expr)
            case Element():
                return self._print(expr.place)
            case Index():
                return f"{self(expr.base, PRIMARY)}[{self(expr.index)}]", PRIMARY
            case Member(base=Index(base=pointer, index=Affine(terms=(), constant=0))) if isinstance(
                pointer.type, Pointer
            ):
                return f"{self(pointer, PRIMARY)}->{expr.name}", PRIMARY
            case Member():
                return f"{self(expr.base, PRIMARY)}.{expr.name}", PRIMARY
            case AddressOf():
                return f"&{self(expr.place, UNARY)}", UNARY
            case Unary(op=op):
                operand = self(expr.operand, UNARY)
                return f"{op}{' ' if len(op) > 1 or operand[0] == op == '-' else ''}{operand}", UNARY
            case Binary():
                return self._binary(expr)
            case Cast():
                return self._cast(expr)
            case Select():
                return self._select(expr)
            case Call(function=".bits", arguments=(vector,)):
                return f"({self.type(expr.type)}){self(vector, UNARY)}", UNARY
            case Call():
                arguments = (SizeOf(a.operand, ADDRESS) if isinstance(a, SizeOf) else a for a in expr.arguments)
                return f"{self.shipped(expr.function)}({', '.join(map(self, arguments))})", PRIMARY
            case SizeOf(operand=Var(type=Pointer())):
                # Compilers warn about the size of a parameter that is declared as an array.
                return self._print(SizeOf(Symbol("void *", VOID), expr.type))
            case SizeOf():
                return f"{'' if expr.type == ADDRESS else f'({expr.type.name})'}sizeof({self(expr.operand)})", UNARY
            case Lanes():
                return f"({self.type(expr.type)}){{{', '.join(map(self, expr.parts))}}}", UNARY
            case Slice():
                return f"*({self.type(expr.type)} *)&{self(expr.first, UNARY)}", UNARY
            case _:
                assert_never(expr)

    def _constant(self, constant: Const) -> Printed:
        value, suffix = constant.value, _SUFFIXES.get(constant.type.name)
        if constant.type.kind in (Kind.REAL, Kind.COMPLEX):
            special = '__builtin_nan("")' if math.isnan(value) else f"{'-' if value < 0 else ''}__builtin_inf()"
            text = repr(float(value)) if math.isfinite(value) else special
            suffix = suffix if math.isfinite(value) else None
        elif value == constant.type.limits[0] < 0:
            return f"({constant.type.name})({value + 1}{suffix or ''} - 1)", UNARY
        else:
            text = str(int(value))
        if suffix is None:
            return f"({self.type(constant.type)}){text}", UNARY
        return text + suffix, UNARY if text[0] == "-" else PRIMARY

    def _affine(self, value: Affine) -> Printed:
        parts = []
        for atom, factor in sorted(value.terms, key=lambda term: (term[1] < 0, -abs(term[1]))):
            name = (
                f"{self.shipped('.floor')}({self(atom.numerator)}, {atom.divisor})"
                if isinstance(atom, Floor)
                else self.prefix + atom
            )
            parts.append((factor, name if abs(factor) == 1 else f"{abs(factor)} * {name}"))
        if value.constant or not parts:
            parts.append((value.constant, str(abs(value.constant))))
        text = signed_sum(parts)
        if len(parts) > 1:
            return text, SUM
        return text, _PRODUCT if value.terms and abs(parts[0][0]) > 1 else UNARY if text[0] == "-" else PRIMARY

    def _binary(self, expr: Binary) -> Printed:
        level, least = _LEVELS[expr.op], _LEAST_FOR_OPERANDS.get(expr.op, 0)
        repeats = isinstance(expr.left, Binary) and expr.left.op == expr.op and expr.op in (*_LOGICAL, *_BITWISE)
        left = self(expr.left, level if repeats else max(level, least))
        if isinstance(expr.left, Unary) and expr.left.op == "!" and expr.op in (*_BITWISE, *COMPARISONS):
            left = f"({left})"
        if expr.type == INDEX and isinstance(expr.left, Affine) and not expr.left.terms:
            left += "L"  # A counter that unrolling has made a number still has 64 bits.
        same_sum = expr.op == "+" and isinstance(expr.right, Affine) and expr.type == INDEX
        right = self(expr.right, level if same_sum else max(level + 1, least))
        if same_sum and right[0] == "-":
            return f"{left} - {right[1:]}", level
        return f"{left} {expr.op} {right}", level

    def _cast(self, cast: Cast) -> Printed:
        if isinstance(cast.type, Vector) and isinstance(cast.operand.type, Vector):
            return f"__builtin_convertvector({self(cast.operand)}, {self.type(cast.type)})", PRIMARY
        if isinstance(cast.type, Vector) and not isinstance(cast.operand, Var | Index):
            # Shorter than a copy for each lane. Subtracting keeps the sign of a zero.
            of, value = cast.type.of, cast.operand
            scalar = value if isinstance(value, Const | Cast) and value.type == of else Cast(value, of)
            zeros = Lanes((Const(0, of),), cast.type)
            return self._print(zeros if repr(value) == repr(zeros.parts[0]) else Binary("-", scalar, zeros, cast.type))
        if isinstance(cast.type, Vector):
            return self._print(Lanes((cast.operand,) * cast.type.lanes, cast.type))
        if cast.type == ADDRESS and isinstance(cast.operand, AddressOf) and (member := _member_of(cast.operand.place)):
            # The pointer may be null where the original never follows it.
            pointer, path = self(member[0], UNARY), member[1]
            return f"({ADDRESS.name}){pointer} + __builtin_offsetof(__typeof__(*{pointer}), {path})", SUM
        return f"({self.type(cast.type)}){self(cast.operand, UNARY)}", UNARY

    def _select(self, select: Select) -> Printed:
        if isinstance(select.type, Vector):
            bits = self.type(Vector(integer(select.type.of.size, Kind.SIGNED), select.type.lanes))
            mask, then, otherwise = (
                self(x, UNARY) if _is_bits(x) else f"({bits}){self(x, UNARY)}"
                for x in (select.condition, select.then, select.otherwise)
            )
            return f"({self.type(select.type)})(({mask} & {then}) | (~{mask} & {otherwise}))", UNARY
        sides = (self(side, _SELECT + 1) for side in (select.then, select.otherwise))
        condition = self(select.condition, _LEVELS["||"] if _is_test(select.condition) else UNARY)
        return f"{condition} ? {' : '.join(sides)}", _SELECT


def _member_of(place: Expr) -> tuple[Expr, str] | None:
    """`p->a[0].b` as `p` and `a[0].b`."""
    match place:
        case Member(base=Index(base=pointer, index=Affine(terms=(), constant=0))) if isinstance(pointer.type, Pointer):
            return pointer, place.name
        case Member() if outer := _member_of(place.base):
            return outer[0], f"{outer[1]}.{place.name}"
        case Index(index=Affine(terms=(), constant=0)) if isinstance(place.base.type, Array):
            return (outer[0], f"{outer[1]}[0]") if (outer := _member_of(place.base)) else None
    return None


def _is_bits(expr: Expr) -> bool:
    return isinstance(expr, Call) and expr.function == ".bits" and is_integer(pointee(expr.type))


def _is_test(expr: Expr) -> bool:
    return isinstance(expr, Binary) and expr.op in (*_LOGICAL, *COMPARISONS)
