"""Fortran's types and conversions in the terms of the IR. A kind is the size of a number, or of a complex part."""

from __future__ import annotations

from fractions import Fraction

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Cast, Const, Expr
from loopwright.ir.types import DOUBLE, FLOAT, LOGICAL, Kind, Scalar, integer

# The digits and the least and greatest exponent of each real kind, as the intrinsics of those names give them.
REAL_MODELS = {4: (24, -125, 128), 8: (53, -1021, 1024)}


def scalar(base: str, kind: int) -> Scalar:
    if base == "integer" and kind in (1, 2, 4, 8):
        return integer(kind, Kind.SIGNED)
    if base == "logical" and kind in (1, 2, 4, 8):
        return Scalar(LOGICAL.name, Kind.BOOL, kind)
    if base in ("real", "complex") and kind in REAL_MODELS:
        part = FLOAT if kind == FLOAT.size else DOUBLE
        return part if base == "real" else Scalar(f"{part.name} _Complex", Kind.COMPLEX, 2 * kind)
    raise Refusal(f"{base} of kind {kind} is not modelled")


def kind_of(of: Scalar) -> int:
    return of.size // 2 if of.kind is Kind.COMPLEX else of.size


def type_of(value: Expr) -> Scalar:
    if not isinstance(value.type, Scalar):
        raise Refusal("a whole value of a derived type is used", way_out="use its components")
    return value.type


def common_type(left: Scalar, right: Scalar) -> Scalar:
    """The type in which mixed arithmetic is done. An integer's size does not count beside a real."""
    if Kind.BOOL in (left.kind, right.kind):
        raise Refusal("a logical value is used as a number")
    floating = [of for of in (left, right) if of.kind is not Kind.SIGNED]
    if not floating:
        return max(left, right, key=kind_of)
    base = "complex" if Kind.COMPLEX in (left.kind, right.kind) else "real"
    return scalar(base, max(map(kind_of, floating)))


def convert(value: Expr, to: Scalar) -> Expr:
    of = type_of(value)
    if of == to:
        return value
    if (of.kind is Kind.BOOL) != (to.kind is Kind.BOOL):
        raise Refusal("a logical value and a number are mixed")
    if isinstance(value, Const) and of.kind is Kind.SIGNED:
        if to.kind is Kind.SIGNED and to.limits[0] <= value.value <= to.limits[1]:
            return Const(value.value, to)
        if to.kind is Kind.REAL and abs(value.value) <= 1 << 24:
            return Const(float(value.value), to)
    return Cast(value, to)


def real_literal(digits: str, of: Scalar) -> Const:
    """Rounded once: by way of a double, some single-precision literals would end on the wrong neighbour."""
    text = digits.replace("d", "e")
    precision, least, greatest = REAL_MODELS[of.size]
    if abs(float(text)) >= 2**greatest:
        raise Refusal(f"the constant {digits} is too large for its kind")
    if of == DOUBLE or not float(text):
        return Const(float(text), of)
    exact = Fraction(text)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent += abs(exact) >= Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, least) - precision)
    return Const(float(round(exact / unit) * unit), of)
