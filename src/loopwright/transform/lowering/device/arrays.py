"""An array's copy on the device: which cells it has, which are copied in, and which go back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from loopwright.analysis.bounds import for_each
from loopwright.analysis.dependences import is_set_before, is_touched
from loopwright.analysis.formula import Formula
from loopwright.analysis.model import Access, Statement
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, ZERO, compare, helper, multiply, subtract, total
from loopwright.ir.device import DeviceArray
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Element, Expr, Index, Select, Var
from loopwright.ir.stmt import Assign, Body, Declare, Evaluate, For, If
from loopwright.ir.types import INDEX, VOID, Pointer, Type
from loopwright.ir.walk import Node, find, names_in, rewrite
from loopwright.transform.lowering.device.boundary import Boundary
from loopwright.transform.lowering.device.places import Home, home_of
from loopwright.transform.nest import Nest

_USED, _READ, _WRITTEN = range(3)

Use = tuple[Statement, Access]


@dataclass(frozen=True)
class Mirror:
    """A temporary has no `home`. `reads` are those that may see what the caller left there."""

    device: DeviceArray
    home: Home | None
    uses: tuple[Use, ...]
    reads: tuple[Use, ...]
    known: Formula

    @staticmethod
    def of(nest: Nest, array: str, boundary: Boundary) -> Mirror:
        statements, storage = nest.model.statements, nest.model.arrays[array]
        uses = tuple((each, access) for each in statements for access in each.accesses if access.element.array == array)
        of, name = boundary.scalar(storage.type), boundary.names.new(f"{array}_array")
        if storage.temporary:
            if not all(each.is_exact(access.element) for each, access in uses):
                raise Refusal(f"it cannot be known beforehand which elements of {storage.label} the GPU needs")
            rank = max(len(uses[0][1].element.subscripts), 1)
            return Mirror(DeviceArray(name, of, rank, None, False, True, False), None, uses, (), nest.known)
        home = home_of(array, [access.element.place for _, access in uses], boundary)
        reads = tuple(
            use
            for use in uses
            if not use[1].written and not is_set_before(use[0], use[1].element, statements, nest.known)
        )
        for each, access in reads:
            is_there = access.certain or (not access.element.subscripts and isinstance(access.element.place, Var))
            if not (is_there or is_touched(each, access.element, statements, nest.known)):
                raise Refusal(f"{array} is read only if the data says so, and so cannot be copied to a GPU", each.span)
        writes = [(each, access) for each, access in uses if access.written]
        has_marks = not all(access.certain or access.element in each.surely_written for each, access in writes)
        rank = len(home.coordinates(uses[0][1].element.place))
        host = Var(f"{name}__host", _pointer(of, rank))
        device = DeviceArray(name, of, rank, host, bool(reads), bool(writes), has_marks)
        return Mirror(device, home, uses, reads, nest.known)

    @property
    def writes(self) -> list[Use]:
        return [use for use in self.uses if use[1].written]

    def coordinates(self, element: Element) -> tuple[Expr, ...]:
        return self.home.coordinates(element.place) if self.home else (*filter(None, element.subscripts),) or (ZERO,)

    def index(self, element: Element) -> Expr:
        *outer, last = self.coordinates(element)
        terms = (multiply(each, self.device.part(f"stride{d}")) for d, each in enumerate(outer))
        return subtract(total([*terms, last]), self.device.part("first"))

    def cell(self, element: Element, part: str = "cells") -> Index:
        return Index(self.device.part(part), self.index(element))

    def survey(self) -> Body:
        def covering(use: Use) -> Body:
            kind = _WRITTEN if use[1].written else _READ if use in self.reads else _USED
            coordinates = self.coordinates(use[1].element)
            call = helper("cover", self.device.record, Affine.of(kind), *coordinates, result=VOID)
            return _at_the_ends(self._wherever(use, (Evaluate(call),)), coordinates)

        return _distinct(map(covering, self.uses))

    def gather(self) -> Body:
        reads = self.reads if self.device.is_gathered else ()
        moves = ((use, Assign(self.cell(use[1].element, "staged"), self._on_host(use[1].element))) for use in reads)
        return _distinct(self._wherever(use, (move,)) for use, move in moves)

    def scatter(self) -> Body:
        def back(use: Use) -> Body:
            element = use[1].element
            move = Assign(self._on_host(element), self.cell(element, "staged"))
            return self._wherever(use, (If(self.cell(element, "staged_marks"), (move,)) if marked else move,))

        marked = self.device.has_marks
        return _distinct(map(back, self.writes if self.home else ()))

    def _on_host(self, element: Element) -> Expr:
        assert self.device.host
        place: Expr = self.device.host
        for each in self.coordinates(element):
            place = Index(place, each)
        return place

    def _wherever(self, use: Use, code: Body) -> Body:
        statement, moving = use[0], names_in(code)
        counters = [each for each in statement.counters if each in moving]
        return for_each(statement.domain.exists({*statement.counters} - moving), counters, code, self.known.hull())


def _pointer(to: Type, depth: int) -> Type:
    return Pointer(_pointer(to, depth - 1)) if depth else to


def _distinct(codes: Iterable[Body]) -> Body:
    return tuple(statement for code in dict.fromkeys(codes) for statement in code)


def _at_the_ends(code: Body, coordinates: Sequence[Expr]) -> Body:
    """A coordinate that is linear in a counter has its extremes at that loop's ends."""

    def rule(loop: Node) -> Node | None:
        if not (isinstance(loop, For) and loop.first):
            return None
        ends = (end for inner in find(loop.body, For) for end in (inner.first or ONE, inner.last))
        steering = (*ends, *(branch.condition for branch in find(loop.body, If)))
        is_free = not any(loop.counter in names_in(each) for each in steering)
        if not (is_free and all(_is_linear(each, loop.counter) for each in coordinates)):
            return None
        end = f"{loop.counter}__end"
        counter = Declare(Var(loop.counter, INDEX), Select(Affine.of(end), loop.last, loop.first))
        both = For(end, ZERO, ONE, (counter, *rewrite(loop.body, rule)))
        return If(compare(loop.first, "<=", loop.last), (both,))

    return rewrite(code, rule)


def _is_linear(value: Expr, counter: str) -> bool:
    if counter not in names_in(value):
        return True
    if isinstance(value, Affine):
        return not any(counter in Affine.of(atom).names for atom, _ in value.terms if not isinstance(atom, str))
    if not (isinstance(value, Binary) and value.op in ("+", "-", "*") and value.type == INDEX):
        return False
    is_square = value.op == "*" and all(counter in names_in(side) for side in (value.left, value.right))
    return not is_square and _is_linear(value.left, counter) and _is_linear(value.right, counter)
