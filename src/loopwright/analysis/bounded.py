"""Ranges of addresses for arrays that know their own bounds, or that may not be there at all, as in Fortran."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from loopwright.analysis.bounds import Range, as_test, for_each
from loopwright.analysis.formula import some
from loopwright.analysis.layout import Layout
from loopwright.analysis.parameters import LIMIT
from loopwright.analysis.places import Place
from loopwright.analysis.polynomial import Polynomial
from loopwright.ir.affine import Affine
from loopwright.ir.build import (
    YES,
    ZERO,
    add,
    all_of,
    any_of,
    compare,
    constant,
    convert,
    greatest,
    helper,
    least,
    negate,
)
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import AddressOf, Binary, Call, Expr, Index, Select, Var
from loopwright.ir.stmt import Assign, Block, Body, Declare
from loopwright.ir.types import ADDRESS, INDEX, LOGICAL, Array, Bounds, Scalar
from loopwright.ir.walk import find, names_in, walk


def is_bounded(place: Place) -> bool:
    arrays = (index.base.type for index in find(place.spelled(lambda _: ZERO), Index))
    has_bounds = any(isinstance(of, Array) and of.bounds is not Bounds.FROM_ZERO for of in arrays)
    return has_bounds or place.may_be_absent


@dataclass(frozen=True, eq=False)
class BoundedLayout(Layout):
    """Only elements inside the bounds have an address, so the range is that of the box around the subscripts."""

    @cached_property
    def rows(self) -> None:
        return None

    @cached_property
    def can_inspect(self) -> bool:
        return False

    def same_as(self, other: Layout) -> None:
        """The compiler takes two arguments to be apart, so even code that is right for one array is not safe."""

    def cannot_tell(self, other: Layout) -> Refusal:
        refusal = super().cannot_tell(other)
        way_out = (
            f"give {self.name} an assumed shape, or if they never overlap list them in distinct(...) on the marker"
        )
        return Refusal(refusal.reason, refusal.span, way_out)

    @cached_property
    def _is_used(self) -> Expr:
        parameters, root = self.values.parameters, self.place.root
        computed = [name for name in parameters.integers if parameters.has([name])]
        reached = some(reference.point.domain.only(computed) for reference in self.references)
        exists = (Call(test, (), LOGICAL) for test in (root.exists_if if isinstance(root, Var) else ()))
        return all_of([as_test(reached.given(parameters.assumed)), *exists])

    @cached_property
    def _box(self) -> list[tuple[Expr, Range | None]]:
        """For each subscript the array that it selects from, and its range if that follows from the parameters."""
        box: list[tuple[Expr, Range | None]] = []
        for d, grid in enumerate(self.grids):
            is_loaded = any(
                self.values.unknowns.is_data(reference.place.subscripts[d]) for reference in self.references
            )
            array = _spelled(self._prefix(d), [_range(*side).first for side in box])
            used = None if grid is None or is_loaded else grid.extent()
            box.append((array, Range(*self._surveyed) if self._surveyed else used))
        return box

    @cached_property
    def _surveyed(self) -> tuple[Var, Var] | None:
        """Variables for the range of a lone subscript that is not affine, yet follows from the counters."""
        if len(self.grids) != 1 or not self.grids[0] or not self.is_indirect or not _is_open(self._array(0)):
            return None
        for reference in self.references:
            for node in walk(self.values.spell(reference.place.subscripts[0])):
                may_fault = isinstance(node, Binary) and node.op in "/%" and not constant(node.right)
                if may_fault or not isinstance(node, Affine | Binary):
                    return None
        first, last = (Var(self.values.names.new(f"{self.name}_{side}"), INDEX) for side in ("least", "greatest"))
        return first, last

    def survey(self) -> Body:
        if not self._surveyed or not (grid := self.grids[0]):
            return ()
        first, last = self._surveyed
        loops: list[Body] = []
        for position, reference in enumerate(self.references):
            offset = self.values.spell(self._loaded(reference.place.subscripts[0]))
            keys = [counter for counter in reference.point.counters if counter in names_in(offset)]
            row = grid.extent_of(position, keys)
            widen = (
                Assign(first, least([first, add(offset, row.first)])),
                Assign(last, greatest([last, add(offset, row.last)])),
            )
            loops.append(
                for_each(reference.point.domain.exists(set(reference.point.counters) - set(keys)), keys, widen)
            )
        scans = tuple(statement for loop in dict.fromkeys(loops) for statement in loop)
        return Declare(first, Affine.of(LIMIT)), Declare(last, Affine.of(-LIMIT)), Block(scans)

    def _in_bounds(self, open_too: bool) -> Expr:
        tests = []
        for array, used in self._box:
            own = _range(array, None)
            if not _is_open(array):
                tests.append(compare(used.last if used else own.first, "<=", own.last))
            if used and (open_too or not _is_open(array)):
                tests.append(compare(used.first, ">=", own.first))
        return all_of(tests)

    def _if_used(self, test: Expr) -> Expr:
        return YES if test == YES else any_of([negate(self._is_used), test])

    def one_to_one(self, other: Layout | None = None) -> Expr:
        flat = (grid.one_to_one() for grid in self.grids if grid and not self._folds_over(grid))
        return all_of([*flat, self._if_used(self._in_bounds(open_too=False) if len(self.grids) > 1 else YES)])

    def has_extent(self) -> Expr:
        """A section may also run backwards."""
        firsts = [_range(*side).first for side in self._box]
        corners = ([*firsts[:d], _range(*side).last, *firsts[d + 1 :]] for d, side in enumerate(self._box))
        root = self.place.root
        may_descend = isinstance(root, Var) and root.aliased and isinstance(root.type, Array) and not _is_open(root)
        ascends = [compare(self._address(firsts), "<=", self._address(c)) for c in corners] if may_descend else []
        return all_of([self.ascending(), self._if_used(all_of([self._in_bounds(open_too=True), *ascends]))])

    @cached_property
    def extent(self) -> Range | None:
        if any(used is None and _is_open(array) for array, used in self._box):
            return None
        of = self.origin.type
        assert isinstance(of, Scalar)
        ranges = [_range(*side) for side in self._box]
        first = self._address([values.first for values in ranges])
        end = add(self._address([values.last for values in ranges]), Affine.of(of.size))
        nowhere = convert(ZERO, ADDRESS)
        return Range(*(side if self._is_used == YES else Select(self._is_used, side, nowhere) for side in (first, end)))

    def _address(self, subscripts: Sequence[Expr]) -> Expr:
        return convert(AddressOf(_spelled(self.place, subscripts)), ADDRESS)


def _spelled(place: Place, subscripts: Sequence[Expr]) -> Expr:
    remaining = iter(subscripts)

    def following(_: Polynomial) -> Expr:
        return next(remaining)

    return place.spelled(following)


def _range(array: Expr, used: Range | None) -> Range:
    return used or Range(helper("first", array), helper("last", array))


def _is_open(array: Expr) -> bool:
    return isinstance(array.type, Array) and array.type.bounds is Bounds.OPEN
