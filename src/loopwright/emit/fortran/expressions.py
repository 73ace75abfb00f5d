"""Fortran for types and expressions."""

from __future__ import annotations

import math

from loopwright.ir.affine import Affine, Floor, signed_sum
from loopwright.ir.expr import (
    COMPARISONS,
    OPPOSITES,
    AddressOf,
    Binary,
    Call,
    Cast,
    Const,
    Element,
    Expr,
    Index,
    Member,
    Select,
    SizeOf,
    Symbol,
    Unary,
    Var,
)
from loopwright.ir.types import INDEX, Array, Kind, Pointer, Scalar, Type

INTRINSICS = frozenset(
    {"allocated", "cmplx", "iand", "ieor", "int", "ior", "kind", "lbound", "logical", "max", "merge", "min", "mod"}
    | {"modulo", "not", "real", "shifta", "shiftl", "transfer", "ubound"}
)
BIT_FUNCTIONS = {"&": "iand", "|": "ior", "^": "ieor"}

_EQUIVALENCE, _OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _POWER, _PRIMARY = range(9)
_FUNCTIONS = BIT_FUNCTIONS | {"%": "mod", "<<": "shiftl", ">>": "shifta"}
_TYPES = {Kind.BOOL: "logical", Kind.REAL: "real", Kind.COMPLEX: "complex"}

_Printed = tuple[str, int]


def kind_of(of: Type) -> int:
    """Fortran has no unsigned integers. Only addresses and regrouped sums are, and 64 bits hold both."""
    if not isinstance(of, Scalar) or of.kind is Kind.UNSIGNED:
        return INDEX.size
    return of.size // 2 if of.kind is Kind.COMPLEX else of.size


def type_name(of: Type) -> str:
    return f"{_family(of)}({kind_of(of)})"


def _family(of: Type) -> str:
    return _TYPES.get(of.kind, "integer") if isinstance(of, Scalar) else "integer"


class Expressions:
    """Notes the intrinsics and helpers that it prints. A pointer is an offset into the allocatable in `storage`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.intrinsics: set[str] = set()
        self.helpers: set[str] = set()
        self.storage: dict[Var, str] = {}

    def __call__(self, expr: Expr, at_least: int = 0) -> str:
        """As a value of its own type."""
        return _bracketed(self._condition(expr) if _is_logical(expr.type) else self._number(expr), at_least)

    def test(self, expr: Expr, at_least: int = 0) -> str:
        return _bracketed(self._condition(expr), at_least)

    def whole(self, expr: Expr, at_least: int = 0) -> str:
        """Where any kind of integer will do."""
        return _bracketed(self._affine(expr), at_least) if isinstance(expr, Affine) else self(expr, at_least)

    def intrinsic(self, name: str, *arguments: str) -> str:
        self.intrinsics.add(name)
        return f"{name}({', '.join(arguments)})"

    def helper(self, name: str, *arguments: str) -> str:
        self.helpers.add(f"{self.prefix}_{name}")
        return f"{self.prefix}_{name}({', '.join(arguments)})"

    def _condition(self, expr: Expr) -> _Printed:
        match expr:
            case Const():
                return ".true." if expr.value else ".false.", _PRIMARY
            case Unary(op="!", operand=Unary(op="!", operand=operand)):
                return self._condition(operand)
            case Cast(operand=operand) if _is_test(operand) or _is_logical(expr.type):
                return self._condition(operand)
            case Unary(op="!", operand=Binary(op=op) as test) if op in COMPARISONS and _is_whole(test.left.type):
                return self._condition(Binary(OPPOSITES[op], test.left, test.right, test.type))
            case Unary(op="!"):
                return f".not. {self.test(expr.operand, _COMPARISON)}", _NOT
            case Binary(op="&&" | "||"):
                word, level = (".and.", _AND) if expr.op == "&&" else (".or.", _OR)
                return f"{self.test(expr.left, level)} {word} {self.test(expr.right, level)}", level
            case Binary(op="==" | "!=") if _is_logical(expr.left.type):
                word = ".eqv." if expr.op == "==" else ".neqv."
                return f"{self.test(expr.left, _OR)} {word} {self.test(expr.right, _OR)}", _EQUIVALENCE
            case Binary(op=op) if op in COMPARISONS:
                sides = self.whole(expr.left, _SUM), self.whole(expr.right, _SUM)
                return f" {op.replace('!', '/')} ".join(sides), _COMPARISON
            case Call(function=".apart", arguments=(first, end, other_first, other_end)):
                return f"{self(end)} <= {self(other_first)} .or. {self(other_end)} <= {self(first)}", _OR
            case Var() if expr in self.storage:
                return self.intrinsic("allocated", self.storage[expr]), _PRIMARY
            case Select() if _is_logical(expr.type) or (_is_test(expr.then) and _is_test(expr.otherwise)):
                kinds = (self.intrinsic("logical", self.test(side), "4") for side in (expr.then, expr.otherwise))
                return self.intrinsic("merge", *kinds, self.test(expr.condition)), _PRIMARY
        if _is_logical(expr.type):
            return self._operand(expr)
        return f"{self.whole(expr, _SUM)} /= 0", _COMPARISON

    def _number(self, expr: Expr) -> _Printed:
        if _is_test(expr) or (isinstance(expr, Cast) and _is_test(expr.operand)):
            one, zero = (_constant(value, expr.type)[0] for value in (1, 0))
            return self.intrinsic(
                "merge", one, zero, self.test(expr.operand if isinstance(expr, Cast) else expr)
            ), _PRIMARY
        match expr:
            case Const(value=float(value)) if math.isnan(value):
                return self.intrinsic("transfer", f"-1_{kind_of(expr.type)}", _constant(0, expr.type)[0]), _PRIMARY
            case Const():
                return _constant(expr.value, expr.type)
            case Affine():
                return self._affine(expr) if expr.terms else _constant(expr.constant, INDEX)
            case Unary(op="-"):
                return f"-{self(expr.operand, _PRODUCT)}", _SUM
            case Unary(op="~"):
                return self.intrinsic("not", self(expr.operand)), _PRIMARY
            case Binary(op=op) if op in _FUNCTIONS:
                return self.intrinsic(_FUNCTIONS[op], self(expr.left), self._as(expr.right, expr.type)), _PRIMARY
            case Binary(op=op):
                level = _SUM if op in "+-" else _PRODUCT
                if op == "+" and isinstance(expr.right, Affine):
                    right = self.whole(expr.right)
                    return f"{self(expr.left, _SUM)} {f'- {right[1:]}' if right[0] == '-' else f'+ {right}'}", _SUM
                return f"{self(expr.left, level)} {op} {self.whole(expr.right, level + 1)}", level
            case Cast():
                return self._converted(expr.operand, expr.type)
            case Select():
                sides = (self._as(side, expr.type) for side in (expr.then, expr.otherwise))
                return self.intrinsic("merge", *sides, self.test(expr.condition)), _PRIMARY
            case AddressOf():
                return self.helper(
                    "logical_address" if _is_logical(expr.place.type) else "address", self(expr.place)
                ), _PRIMARY
            case SizeOf():
                assert isinstance(expr.operand.type, Scalar)
                return _constant(expr.operand.type.size, INDEX)
        return self._operand(expr)

    def _operand(self, expr: Expr) -> _Printed:
        match expr:
            case Symbol(text=text):
                return text, _PRIMARY
            case Var():
                return expr.name if expr.serial else self.prefix + expr.name, _PRIMARY
            case Element():
                return self._operand(expr.place)
            case Index(base=Var() as pointer) if pointer in self.storage:
                return f"{self.storage[pointer]}({self.whole(Binary('+', pointer, expr.index, INDEX))})", _PRIMARY
            case Index():
                array, subscripts = _subscripted(expr)
                return f"{self._operand(array)[0]}({', '.join(map(self.whole, subscripts))})", _PRIMARY
            case Member():
                return f"{self._operand(expr.base)[0]}%{expr.name}", _PRIMARY
            case Unary(op="()"):
                return f"({self(expr.operand)})", _PRIMARY
            case Call():
                return self._call(expr)
        raise AssertionError(f"{expr} cannot be printed")

    def _call(self, call: Call) -> _Printed:
        match call.function, call.arguments:
            case "**", (base, exponent):
                return f"{self(base, _PRIMARY)}**{self(exponent, _POWER)}", _POWER
            case ((".first" | ".last"), (array,)):
                whole, _ = _subscripted(array)
                bound = "lbound" if call.function == ".first" else "ubound"
                return self.intrinsic(bound, self._operand(whole)[0], str(_rank(array.type)), "8"), _PRIMARY
            case ".blend", (mask, then, otherwise):
                none, masks = _constant(0, mask.type)[0], (self(mask), self.intrinsic("not", self(mask)))
                bits = (self.intrinsic("transfer", self(side), none) for side in (then, otherwise))
                both = self.intrinsic("ior", *(self.intrinsic("iand", *pair) for pair in zip(bits, masks, strict=True)))
                return self.intrinsic("transfer", both, _constant(0, call.type)[0]), _PRIMARY
            case ((".min" | ".max"), _):
                return self.intrinsic(call.function[1:], *map(self, call.arguments)), _PRIMARY
            case name, arguments if name.startswith("."):
                return self.helper(name[1:], *(self._as(argument, INDEX) for argument in arguments)), _PRIMARY
        return f"{call.function}({', '.join(map(self, call.arguments))})" if call.arguments else call.function, _PRIMARY

    def _as(self, expr: Expr, to: Type) -> str:
        return self._converted(expr, to)[0]

    def _converted(self, expr: Expr, to: Type) -> _Printed:
        if type_name(expr.type) == type_name(to):
            return self._number(expr)
        if _is_whole(to) and isinstance(expr, Const | Affine) and _is_whole(expr.type) and not _has_names(expr):
            value = expr.value if isinstance(expr, Const) else expr.constant
            if abs(value) < 1 << (8 * kind_of(to) - 1):
                return _constant(value, to)
        function = {"integer": "int", "real": "real", "complex": "cmplx"}[_family(to)]
        kind = f"kind={kind_of(to)}" if function == "cmplx" else str(kind_of(to))
        return self.intrinsic(function, _bracketed(self._number(expr), 0), kind), _PRIMARY

    def _affine(self, value: Affine) -> _Printed:
        parts = []
        for atom, factor in sorted(value.terms, key=lambda term: (term[1] < 0, -abs(term[1]))):
            name = (
                self.helper("floor", self(atom.numerator), f"{atom.divisor}_8")
                if isinstance(atom, Floor)
                else self.prefix + atom
            )
            parts.append((factor, name if abs(factor) == 1 else f"{_digits(abs(factor))}*{name}"))
        if value.constant or not parts:
            parts.append((value.constant, _digits(abs(value.constant))))
        text = signed_sum(parts)
        if len(parts) > 1 or text[0] == "-":
            return text, _SUM
        return text, _PRODUCT if value.terms and parts[0][0] > 1 else _PRIMARY


def _bracketed(printed: _Printed, at_least: int) -> str:
    return printed[0] if printed[1] >= at_least else f"({printed[0]})"


def _digits(number: int) -> str:
    return f"{number}_8" if number >> 31 else str(number)


def _has_names(expr: Expr) -> bool:
    return isinstance(expr, Affine) and bool(expr.terms)


def _constant(value: float, of: Type) -> _Printed:
    kind = kind_of(of)
    if _family(of) == "complex":
        return f"({float(value)!r}_{kind}, 0.0_{kind})", _PRIMARY
    if isinstance(of, Scalar) and of.kind is Kind.UNSIGNED and value > of.limits[1] // 2:
        value -= of.limits[1] + 1
    if _is_whole(of) and value == -(1 << (8 * kind - 1)):
        return f"{int(value) + 1}_{kind} - 1_{kind}", _SUM
    text = f"{int(value) if _is_whole(of) else float(value)!r}_{kind}"
    return text, _SUM if text[0] == "-" else _PRIMARY


def _subscripted(expr: Expr) -> tuple[Expr, list[Expr]]:
    subscripts = []
    while isinstance(expr, Index):
        subscripts.append(expr.index)
        expr = expr.base
    return expr, subscripts


def _rank(of: Type) -> int:
    return 1 + _rank(of.of) if isinstance(of, Array) else 0


def _is_logical(of: Type) -> bool:
    return _family(of) == "logical"


def _is_whole(of: Type) -> bool:
    return _family(of) == "integer" and not isinstance(of, Pointer | Array)


def _is_test(expr: Expr) -> bool:
    """It is true or false in Fortran, whatever its type in the IR."""
    match expr:
        case Binary(op=op):
            return op in COMPARISONS or op in ("&&", "||")
        case Unary(op="!") | Call(function=".apart"):
            return True
    return _is_logical(expr.type)
