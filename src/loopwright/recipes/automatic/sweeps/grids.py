"""The grid that a time loop sweeps over: its dimensions, and where in it each statement works."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from loopwright.analysis.bounds import range_of
from loopwright.analysis.dependences import dependences_between, later
from loopwright.analysis.formula import less
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, constant
from loopwright.ir.expr import Const, Element, Index, Symbol
from loopwright.ir.types import Array
from loopwright.ir.walk import find
from loopwright.recipes.automatic.reuse import widest
from loopwright.recipes.automatic.shapes import deepest
from loopwright.search import Chooser
from loopwright.transform.legality import Placed, pairs_in_loops, same_iteration
from loopwright.transform.nest import Nest
from loopwright.transform.skewing import Axis
from loopwright.transform.tree import Leaf, Path

USUAL_POINTS = 4_000_000
LONGEST = 1 << 20


@dataclass(frozen=True)
class Grid:
    """`fields` gives, for each array that the loop `time` writes all over, the subscripts that say where."""

    nest: Nest
    time: str
    fields: Mapping[str, tuple[int, ...]]
    main: Placed

    @property
    def rank(self) -> int:
        return len(self.inner(self.main[1]))

    def inner(self, path: Path) -> Path:
        return path[path.index(self.time) + 1 :]

    def point(self, element: Element) -> list[Affine]:
        return [element.subscripts[d] or ZERO for d in self.fields[element.array]]

    def axes(self) -> list[Axis]:
        inside = self.nest.leaves_in(self.time)
        return [{placed[0]: self._position(placed, inside, d) for placed in inside} for d in range(self.rank)]

    def loop_along(self, placed: Placed, axis: Axis) -> str | None:
        """The loop that takes a leaf along an axis, one point at a time."""
        moving = [name for name in self.inner(placed[1]) if name in axis[placed[0]].names]
        return moving[0] if len(moving) == 1 and axis[placed[0]].slope(moving[0]) == 1 else None

    def length(self, d: int) -> int:
        """The points along a dimension in this build, as far as the sizes or the type tell; else a guess."""
        leaf, _ = self.main
        target = next(e for e in _elements(leaf, written=True) if e.array in self.fields)
        sizes = {name: Affine.of(size.value) for name, size in self.nest.model.sizes.items() if size.value is not None}
        if (last := leaf.domain.substitute(sizes).maximum(self.point(target)[d])) and last < LONGEST:
            return last + 1
        rows = [index.base.type for index in find(target.place, Index)]
        row = rows[self.rank - 1 - d] if len(rows) >= self.rank else None
        declared = row.length if isinstance(row, Array) else None
        value = declared.value if isinstance(declared, Const | Symbol) else declared and constant(declared)
        return int(value or USUAL_POINTS ** (1 / self.rank))

    @property
    def bytes_per_point(self) -> int:
        """Of all arrays that are as large as the grid, each plane of alternating buffers counting as one."""
        planes = {}
        for leaf, path in deepest(self.nest, self.time):
            inner = set(self.inner(path))
            for element in map(leaf.here, leaf.statement.elements):
                storage = self.nest.model.arrays[element.array]
                if not storage.temporary and inner <= {name for s in element.subscripts if s for name in s.names}:
                    fixed = tuple(s for s in element.subscripts if s and inner.isdisjoint(s.names))
                    planes[element.array, fixed] = storage.type.size
        return sum(planes.values()) or 8

    def _position(self, placed: Placed, inside: Sequence[Placed], d: int) -> Affine:
        """Where it writes; else where the next statement in its loops does; else where it reads; else at the start."""
        leaf, path = placed
        inner, start = self.inner(path), inside.index(placed)
        others = [o for o, its in (*inside[start:], *inside[:start]) if inner and its[: len(path)] == path]
        written = (e for each in (leaf, *others) for e in _elements(each, written=True))
        loops = {name for _, its in inside for name in self.inner(its)}
        hidden = {name for each, _ in inside for name in each.statement.hidden}
        for element in (*written, *_elements(leaf, written=False)):
            if element.array in self.fields and element.subscripts[self.fields[element.array][d]]:
                at = self.point(element)[d]
                if at.names & loops <= set(inner) and at.names.isdisjoint(hidden):
                    return Affine(at.terms) if at.names & loops else at
        main, around = self.main
        at = next(self.point(e)[d] for e in _elements(main, written=True) if e.array in self.fields)
        first = range_of([(at, main.domain)], (self.time, *self.inner(around))).first
        return first if isinstance(first, Affine) and first.names.isdisjoint(hidden) else ZERO


def grid_of(nest: Nest, time: str) -> Grid | None:
    """None unless each step writes the same grids, and uses of them only points at fixed distances, some neighbours."""
    sweeps, fields = deepest(nest, time), dict[str, tuple[int, ...]]()
    main = None
    for leaf, path in sweeps:
        inner = set(path[path.index(time) + 1 :])
        for element in _elements(leaf, written=True):
            moved = tuple(d for d, s in enumerate(element.subscripts) if s and s.names & inner)
            is_fresh = advances(leaf, element, time)
            if inner and len(moved) == len(inner) and not is_fresh and not nest.model.arrays[element.array].temporary:
                fields.setdefault(element.array, moved)
                main = main or (leaf, path)
    if not main:
        return None
    grid, by_sweep = Grid(nest, time, fields, main), dict[Path, list[Element]]()
    for leaf, path in sweeps:
        used = [leaf.here(element) for element in leaf.statement.elements if element.array in fields]
        if any(None in element.subscripts for element in used) or any(gap.terms for gap in _gaps(grid, used)):
            return None
        by_sweep.setdefault(path, []).extend(used)
    # Neighbours may be loaded into variables, each by a statement of its own.
    gaps = (gap for used in by_sweep.values() for gap in _gaps(grid, used))
    return grid if any(gap.constant and not gap.terms for gap in gaps) else None


def _gaps(grid: Grid, elements: Sequence[Element]) -> set[Affine]:
    points = {tuple(grid.point(element)) for element in elements}
    return {a - b for one, other in product(points, repeat=2) for a, b in zip(one, other, strict=True)}


def advances(leaf: Leaf, element: Element, name: str) -> bool:
    """Each iteration of the loop uses another element, rather than the same one or a few in turn."""
    return any(s and s.slope(name) and s.names.isdisjoint(leaf.statement.hidden) for s in element.subscripts)


def waits(nest: Nest, name: str) -> bool:
    """An iteration of the loop reads what an earlier one has written."""
    onwards = same_iteration(nest.around(name)) & less(name, later(name)) & nest.known
    return any(
        dependence.kind == "flow" and (pairs_in_loops(dependence.pairs, source, sink) & onwards).possible
        for source, sink in product(nest.leaves_in(name), repeat=2)
        for dependence in dependences_between(source[0].statement, sink[0].statement, None)
    )


def lanes_for(nest: Nest, name: str, choose: Chooser) -> int:
    """Half of the widest vectors are on offer too, since fewer of them straddle two cache lines."""
    size = nest.context.target.vector_bytes
    if size >= nest.context.target.cache_line and not nest.context.portable:
        size = choose.one_of("vector_bytes", (size // 2, size), size, "the widest vectors need the fewest instructions")
    return max(2, size // widest(deepest(nest, name)))


def _elements(leaf: Leaf, written: bool) -> list[Element]:
    return [leaf.here(access.element) for access in leaf.statement.accesses if access.written == written]
