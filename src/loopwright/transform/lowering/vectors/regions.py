"""Code that only some lanes run, and the ways to keep the others from doing harm in it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from loopwright.ir.affine import Affine
from loopwright.ir.build import YES, ZERO, helper
from loopwright.ir.expr import (
    AddressOf,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    Index,
    Member,
    Select,
    Unary,
    Var,
)
from loopwright.ir.stmt import Assign, Block, Body, Declare, If, Stmt
from loopwright.ir.types import INT, Kind, Scalar, Type
from loopwright.ir.walk import map_children, operands
from loopwright.transform.lowering.tidy import is_index_test
from loopwright.transform.lowering.vectors.certainty import (
    Sure,
    cannot_raise,
    is_buffer,
    is_harmless,
    is_index,
    is_place,
)
from loopwright.transform.lowering.vectors.functions import exact_function, has_vector_form
from loopwright.transform.lowering.vectors.lane import Lane


@dataclass
class Region:
    """Code that the lanes run whose `mask` is -1; without one, all of them.

    `wants_a_lane`: it must not run, or is not worth running, unless some lane does.
    `known` holds values that need not be computed again, and `quiet` those that are NaN in the other lanes.
    """

    lane: Lane
    mask: Expr | None
    sure: Sure
    known: dict[Expr, Expr] = field(default_factory=dict)
    quiet: set[Expr] = field(default_factory=set)
    code: list[Stmt] = field(default_factory=list)
    wants_a_lane: bool = False

    @property
    def active(self) -> Expr:
        return YES if self.mask is None else is_set(self.mask)

    def emitted(self) -> Body:
        return (Block(tuple(self.code)),) if any(isinstance(s, Declare) for s in self.code) else tuple(self.code)

    def declared(self, of: Type, label: str) -> Expr:
        assert isinstance(of, Scalar)
        place = self.lane.new_result(label, of)
        assert isinstance(place.base, Var)
        self.code.append(Declare(place.base))
        return place

    def held(self, value: Expr, label: str = "value") -> Expr:
        place = self.declared(value.type, label)
        self.code.append(Assign(place, value))
        if value in self.quiet:
            self.quiet.add(place)
        return place

    def kept(self, value: Expr) -> Expr:
        """Something that is cheap to mention twice."""
        is_plain = isinstance(value, Affine) or self.lane.owns(value) or not self.lane.varies(value)
        return value if is_plain or self._is_at_hand(value) else self.held(value)

    def _is_at_hand(self, value: Expr) -> bool:
        """An element that Fortran had better load again: gfortran copies in narrow pieces, which vectors wait for."""
        lane = self.lane
        return lane.portable and self.sure.may_read(value) and lane.varies(value) and not lane.owns(value)

    def blend(self, mask: Expr, then: Expr, otherwise: Expr) -> Expr:
        """Of a choice between two elements gfortran makes masked loads, unless it is written with bits."""
        is_full = isinstance(then.type, Scalar) and then.type.size == self.lane.mask.size
        if is_full and has_vector_form(then.type) and self._is_at_hand(then) and self._is_at_hand(otherwise):
            return helper("blend", mask, then, otherwise, result=then.type)
        return Select(is_set(mask), then, otherwise)

    def any(self, mask: Expr) -> Expr:
        declarations, search, test = self.lane.any(mask)
        self.code += *declarations, *search
        return test

    def enter(self, inner: Region) -> None:
        assert inner.mask
        code = (If(self.any(inner.mask), inner.emitted()),) if inner.wants_a_lane else inner.emitted()
        self.code += code

    def in_turn(self, statement: Stmt) -> None:
        """One lane after the other."""
        self.code.append(statement if self.mask is None else If(self.active, (statement,)))
        self.known.clear()
        self.wants_a_lane = True

    def assign(self, target: Expr, value: Expr) -> None:
        if self.mask is None:
            self.code.append(Assign(target, value))
        else:
            value = self.kept(value)
            if self.may_rewrite(target):
                # Fortran would make a branch of a choice between an element and the target, and so a masked store.
                value = self.elsewhere(value, 0) if self._is_at_hand(value) else value
                self.code.append(Assign(target, Select(self.active, value, target)))
            elif not (isinstance(target, Member) and self.lane.spacing(target)) and (
                diverted := self._diverted(target)
            ):
                self.code.append(Assign(diverted, value))
            else:
                self._needs_place(target)
                self.code.append(If(self.active, (Assign(target, value),)))
        if not self.lane.is_result(target):
            is_variable = self.lane.is_variable(target)
            self.known = {
                k: v for k, v in self.known.items() if is_variable and self.lane.is_variable(k) and k != target
            }
        if self.mask is not None and self.lane.is_variable(target) and value in self.quiet:
            self.known[target] = value

    def by_each(self, expr: Expr) -> Expr:
        """Only the active lanes may evaluate it."""
        if self.mask is None:
            return self.held(expr) if self.lane.portable and isinstance(expr, Call) else expr
        if is_place(expr) and (diverted := self._diverted(expr)):
            return self.held(diverted, "loaded")
        self._needs_place(expr)
        of = expr.type
        assert isinstance(of, Scalar)
        result = self.declared(of, "loaded" if is_place(expr) else "result")
        # Without the other side, gfortran stores the result under a mask, and the next load has to wait for that.
        otherwise = (Assign(result, Const(0, of)),) if self.lane.portable and has_vector_form(of) else ()
        self.code.append(If(self.active, (Assign(result, expr),), otherwise))
        return result

    def harmless(self, expr: Expr) -> Expr:
        """Real arithmetic passes a quiet NaN on without a sound, so one such operand covers a whole formula."""
        assert isinstance(expr, Unary | Binary | Cast | Call) and isinstance(expr.type, Scalar)
        name = exact_function(expr, self.lane.portable) if isinstance(expr, Call) else None
        if expr.type.kind is not Kind.REAL or name in ("min", "max"):
            return self._on_safe_numbers(expr)
        parts = operands(expr)
        self.wants_a_lane |= name == "sqrt" or (isinstance(expr, Binary) and expr.op == "/" and not self.lane.portable)
        if self.quiet.isdisjoint(parts[:1] if isinstance(expr, Call) else parts):
            if cannot_raise(expr) or name in ("abs", "copysign"):
                return expr
            chosen = next(operand for operand in parts if self.lane.varies(operand))
            assert isinstance(chosen.type, Scalar)
            silenced = self.elsewhere(chosen, math.nan)
            self.quiet.add(silenced)
            if self.lane.is_variable(chosen):
                self.known[chosen] = silenced
            expr = map_children(expr, lambda operand: silenced if operand is chosen else operand)
        self.quiet.add(expr)
        return expr

    def may_rewrite(self, place: Expr) -> bool:
        """Any lane may store its old value again: the original stores to it anyway, or it is the variant's own."""
        return self.lane.owns(place) or (self.sure.may_rewrite(place) and self.lane.varies(place))

    def is_free(self, value: Expr, test: Expr) -> bool:
        """Any lane may evaluate it, though the original does only under the test."""
        sure = self.sure_under(test)
        return is_harmless(value, lambda place: self.lane.owns(place) or sure.may_read(place))

    def sure_under(self, test: Expr) -> Sure:
        """A test of the counters may be what keeps a subscript inside a buffer."""
        return replace(self.sure, buffers=False) if is_index_test(test) and test != YES else self.sure

    def elsewhere(self, value: Expr, filler: float) -> Expr:
        """`value` in the active lanes, and `filler` in the others."""
        assert isinstance(value.type, Scalar)
        return self.held(Select(self.active, self.kept(value), Const(filler, value.type)), "safe")

    def _on_safe_numbers(self, expr: Expr) -> Expr:
        """For what would overflow, trap or raise even on a NaN."""
        if is_index(expr) or cannot_raise(expr):
            return expr
        if isinstance(expr, Binary) and expr.op in ("/", "%"):
            return replace(expr, right=self.elsewhere(expr.right, 1))
        if isinstance(expr, Binary) and expr.op in ("+", "-", "*"):
            return replace(expr, right=self.elsewhere(expr.right, 0))
        return map_children(expr, lambda part: part if isinstance(part, Const) else self.elsewhere(part, 0))

    def _diverted(self, place: Expr) -> Expr | None:
        """The place in the active lanes, and a spare variable in the others, where no instruction takes a mask."""
        assert self.mask and isinstance(place.type, Scalar)
        is_maskable = self.lane.is_contiguous(place) and place.type.size >= INT.size
        address: Expr = AddressOf(place)
        if self.lane.portable or is_maskable or is_buffer(place) or not has_vector_form(place.type):
            return None
        if not self.sure.may_read(place):
            if not (isinstance(place, Index) and all(self.is_free(part, YES) for part in operands(place))):
                return None
            address = Binary("+", place.base, place.index, address.type)
        spare = Var(self.lane.names.new("spare"), place.type)
        self.code.append(Declare(spare))
        self.wants_a_lane = True
        return Index(Cast(helper("either", self.mask, address, AddressOf(spare)), address.type), ZERO)

    def _needs_place(self, place: Expr) -> None:
        is_plain = self.lane.is_contiguous(place) and all(is_harmless(part) for part in operands(place))
        is_cheap = is_plain or (self.lane.portable and is_place(place))
        # A masked access may bring in its cache line even for no lane.
        self.wants_a_lane |= not (is_cheap and self.sure.reads_array_of(place))


def is_set(mask: Expr) -> Expr:
    assert isinstance(mask.type, Scalar)
    return Binary("<", mask, Const(0, mask.type), INT)
