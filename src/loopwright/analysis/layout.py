"""Turning the references to one array into subscripts that formulas can compare, and into ranges of addresses."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from loopwright.analysis.bounds import Range, for_each
from loopwright.analysis.places import Field, Place, Reference
from loopwright.analysis.polynomial import Polynomial
from loopwright.analysis.strides import Grid, as_grid
from loopwright.analysis.values import Values
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, ONE, YES, ZERO, add, all_of, compare, convert, count, helper
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import AddressOf, Call, Const, Element, Expr, Index, SizeOf, Var
from loopwright.ir.stmt import Body, Evaluate
from loopwright.ir.types import ADDRESS, INDEX, INT, VOID, Array, Pointer
from loopwright.ir.walk import array_name, find, names_in, substitute

Subscripts = tuple[Affine | None, ...]


@dataclass(frozen=True, eq=False)
class Layout:
    """`inspectable` holds the loads that may be done ahead of the nest: certain ones, from arrays it does not write."""

    name: str
    values: Values
    references: tuple[Reference, ...]
    written: bool
    inspectable: frozenset[Element]

    @property
    def place(self) -> Place:
        return self.references[0].place

    @property
    def key(self) -> Hashable:
        return self.references[0].key

    @property
    def owner(self) -> Hashable:
        return self.references[0].owner

    @cached_property
    def origin(self) -> Expr:
        """The element whose subscripts are all 0."""
        return _blank(self.place)

    @property
    def is_object(self) -> bool:
        """It is a part of a named variable, so no other named variable overlaps it."""
        root = self.place.root
        return not self.place.through and not (isinstance(root, Var) and root.aliased)

    @cached_property
    def grids(self) -> tuple[Grid | None, ...]:
        """For each subscript in the source, what is left of it without the parts that are loaded."""
        columns = zip(*(reference.place.subscripts for reference in self.references), strict=True)
        points = [reference.point for reference in self.references]
        return tuple(as_grid(self.values, list(zip(map(self._regular, c), points, strict=True))) for c in columns)

    @cached_property
    def is_indirect(self) -> bool:
        return any(
            isinstance(r.place.root, Element) or any(map(self.values.unknowns.is_data, r.place.subscripts))
            for r in self.references
        )

    @cached_property
    def rows(self) -> tuple[tuple[Expr, tuple[Polynomial, ...]], ...] | None:
        """For each reference, the load that selects its row and that load's subscripts, if the array is made of rows.

        `out[start[i] + j]` is like `out[i][j]` through row pointers, once the rows have been seen to be apart.
        """
        found, patterns = [], set()
        for reference in self.references:
            loaded = [self._loaded(subscript) for subscript in reference.place.subscripts]
            names = frozenset().union(*(part.names for part in loaded)) - self.values.parameters.integers
            root = reference.place.root
            if isinstance(root, Element):
                found.append((root, reference.row))
                continue
            if len(names) != 1:
                return None
            [name] = names
            load = self.values.unknowns[name]
            element = next(find(load, Element), None)
            if element is None or load != convert(element, INDEX) or not set(reference.point.counters) - names_in(load):
                return None
            table = self.values.reference_of(element)
            patterns.add((table.key, tuple(part.substitute({name: Polynomial.of("_row")}) for part in loaded)))
            found.append((element, table.row + table.place.subscripts))
        by_index = not isinstance(self.place.root, Element)
        if by_index and (
            len(patterns) > 1 or not self.written or not self.can_inspect or not self._has_plain_rows(found)
        ):
            return None
        return tuple(found)

    def _has_plain_rows(self, rows: Sequence[tuple[Expr, tuple[Polynomial, ...]]]) -> bool:
        return all(self.values.unknowns.affine(key) is not None for _, keys in rows for key in keys)

    @cached_property
    def subscripts(self) -> tuple[Subscripts, ...]:
        """One tuple for each reference."""
        by_index = self.rows is not None and not isinstance(self.place.root, Element)
        found = []
        for position, reference in enumerate(self.references):
            parts = [self.values.unknowns.affine(key) for key in self.rows[position][1]] if self.rows else []
            for subscript, grid in zip(reference.place.subscripts, self.grids, strict=True):
                if grid is None or self._folds_over(grid) or (self.values.unknowns.is_data(subscript) and not by_index):
                    parts += [None] * (len(grid.strides) if grid else 1)
                else:
                    parts += grid.coordinates[position]
            found.append(tuple(parts))
        return tuple(found)

    def _folds_over(self, grid: Grid) -> bool:
        """Its columns surely run into the next row, so its coordinates say nothing about which elements meet."""
        return self.written and len(grid.strides) > 1 and grid.one_to_one() == NO

    def ascending(self) -> Expr:
        return all_of(grid.ascending() for grid in self.grids if grid)

    def survey(self) -> Body:
        """Code that must run before `has_extent` and `extent` are evaluated."""
        return ()

    def has_extent(self) -> Expr:
        """A test under which `extent` can be computed, and is right."""
        return self.ascending()

    def one_to_one(self, other: Layout | None = None) -> Expr:
        """Different subscripts are different elements; with `other`, taking the references of both together."""
        tests = []
        for d, grid in enumerate(self.grids):
            if grid and other and (more := other.grids[d]):
                grid = replace(
                    grid,
                    coordinates=grid.coordinates + more.coordinates,
                    domains=grid.domains + more.domains,
                    varying=grid.varying | more.varying,
                )
            if grid and (other or not self._folds_over(grid)):
                tests.append(grid.one_to_one())
            if grid and d and (length := grid.extent().length) != ONE:
                tests.append(compare(count(length, self._size(d)), "<=", SizeOf(self._array(d), INDEX)))
        return all_of(tests)

    def same_as(self, other: Layout) -> Expr | None:
        """A test that both arrays are one, and that equal subscripts name equal elements."""
        if self.is_indirect or other.is_indirect or self.origin.type != other.origin.type:
            return None
        if any(self.place.shape) or self.place.shape != other.place.shape or not self.grids:
            return None
        tests = [compare(self._start(self.place), "==", self._start(other.place))]
        for d, (mine, theirs) in enumerate(zip(self.grids, other.grids, strict=True)):
            if mine is None or theirs is None or len(mine.strides) != len(theirs.strides):
                return None
            tests += [compare(a, "==", b) for a, b in zip(mine.strides, theirs.strides, strict=True) if a != b]
            tests.append(compare(self._size(d), "==", other._size(d)) if d + 1 < len(self.grids) else YES)
        return all_of([*tests, self.one_to_one(other)])

    # Addresses

    @cached_property
    def extent(self) -> Range | None:
        """The addresses of the first byte used and of the one after the last, if they follow from the parameters."""
        if isinstance(self.place.root, Element):
            return None
        known = []
        for d, grid in enumerate(self.grids):
            if grid is None or any(self.values.unknowns.is_data(r.place.subscripts[d]) for r in self.references):
                break
            known.append(grid.extent())
        if len(known) == len(self.grids):
            return self.addresses(known)
        whole = self._prefix(len(known))
        if whole.steps and isinstance(whole.steps[-1], Polynomial):
            return self._bytes(whole, known, SizeOf(self._array(len(known)), INDEX))
        if self.is_object:
            size = Call("__builtin_object_size", (AddressOf(self.place.root), Const(0, INT)), ADDRESS)
            return self._bytes(Place(self.place.root), [], helper("known_size", size))
        return None

    def addresses(self, subscripts: Sequence[Range]) -> Range:
        """Of the first byte, and of the one after the last, that subscripts in these ranges select."""
        return self._bytes(self.place, subscripts, SizeOf(self.origin, INDEX))

    @cached_property
    def can_inspect(self) -> bool:
        loads = (element for r in self.references for element in find(r.place.spelled(self.values.spell), Element))
        safe = all(
            r.point.certain or not any(map(self.values.unknowns.is_data, r.place.subscripts)) for r in self.references
        )
        return safe and None not in self.grids and self.inspectable.issuperset(loads)

    def inspection(self, function: str, *leading: Expr) -> Body:
        """Loops that call `function(*leading, row, first, end)` for the bytes used in each row."""
        code: list[Body] = []
        for position, reference in enumerate(self.references):
            start = replace(
                reference.place,
                steps=tuple(s if isinstance(s, Field) else self._loaded(s) for s in reference.place.steps),
            )
            keys = [c for c in reference.point.counters if c in names_in(start.spelled(self.values.spell))]
            ranges = [grid.extent_of(position, keys) for grid in self.grids if grid]
            ranges = [
                Range(add(self.values.spell(loaded), r.first), add(self.values.spell(loaded), r.last))
                for loaded, r in zip(start.subscripts, ranges, strict=True)
            ]
            used = self._bytes(reference.place, ranges, SizeOf(self.origin, INDEX))
            row = convert(AddressOf(self.rows[position][0]), ADDRESS) if self.rows else Const(0, ADDRESS)
            call = helper(function, *leading, row, used.first, used.last, result=VOID)
            domain = reference.point.domain.exists(set(reference.point.counters) - set(keys))
            code.append(for_each(domain, keys, (Evaluate(call),)))
        return tuple(statement for loops in dict.fromkeys(code) for statement in loops)

    def cannot_tell(self, other: Layout) -> Refusal:
        reason = f"it cannot be known beforehand what part of {self.name} is used, so it may overlap {other.name}"
        way_out = "if they never overlap, declare both pointers restrict, or list them in distinct(...) on the marker"
        return Refusal(reason, self.references[0].span, way_out)

    def _loaded(self, subscript: Polynomial) -> Polynomial:
        return subscript.part(lambda monomial: self.values.unknowns.is_data(Polynomial(((monomial, 1),))))

    def _regular(self, subscript: Polynomial) -> Polynomial:
        return subscript - self._loaded(subscript)

    def _prefix(self, subscripts: int) -> Place:
        """The place up to, and not including, one of its subscripts."""
        positions = [k for k, step in enumerate(self.place.steps) if isinstance(step, Polynomial)]
        return replace(self.place, steps=self.place.steps[: positions[subscripts]])

    def _array(self, d: int) -> Expr:
        return _blank(self._prefix(d))

    def _size(self, d: int) -> Expr:
        """The bytes from one value of subscript `d` to the next."""
        return SizeOf(Index(self._array(d), ZERO), INDEX)

    @staticmethod
    def _start(place: Place) -> Expr:
        plain = not any(place.shape) and isinstance(place.root.type, Pointer | Array) and (place.through or place.steps)
        return convert(place.root if plain else AddressOf(place.spelled(lambda _: ZERO)), ADDRESS)

    def _bytes(self, place: Place, ranges: Sequence[Range], size: Expr) -> Range:
        first = last = self._start(place)
        for d, used in enumerate(ranges):
            first = first if used.first == ZERO else helper("at", first, used.first, self._size(d), result=ADDRESS)
            last = last if used.last == ZERO else helper("at", last, used.last, self._size(d), result=ADDRESS)
        return Range(first, add(last, size))

    @property
    def is_restricted(self) -> bool:
        return isinstance(self.place.root, Var) and self.place.through and self.place.root.restricted

    @cached_property
    def hint_names(self) -> frozenset[str]:
        """What a hint may call it: the variable or pointer, or a member on the way. A member that is a pointer names
        what it points at, not itself."""
        whole = array_name(self.values.parameters.as_written(self.place.root))
        members = [] if isinstance(self.origin.type, Pointer) else filter(None, self.place.shape)
        return frozenset(accumulate(members, "{}.{}".format, initial=whole) if whole else ())


def _blank(place: Place) -> Expr:
    """The place without its counters, so that its size can be asked for outside the loops."""
    spelled = place.spelled(lambda _: ZERO)
    return substitute(spelled, dict.fromkeys(names_in(spelled), ZERO))
