"""Which accesses of a wavefront can go through a buffer in which each wave is a row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from loopwright.analysis.formula import Formula, equal, every, some
from loopwright.analysis.model import Access
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element
from loopwright.ir.types import Kind, Scalar
from loopwright.ir.walk import names_in, substitute
from loopwright.transform.marks import Diagonals
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Path, leaves

WAVE, LANE = "_wave", "_place"


@dataclass(frozen=True, slots=True)
class Use:
    """`element` is the access in terms of the loops, and `cell` says which wave and lane of the buffer it is."""

    leaf: Leaf
    path: Path
    access: Access
    element: Element
    cell: tuple[Affine, Affine]

    @property
    def cells(self) -> Formula:
        """Those that it uses while the loops outside its path stand still."""
        return (self.leaf.domain & equal(WAVE, self.cell[0]) & equal(LANE, self.cell[1])).exists(self.path)


@dataclass(frozen=True, slots=True)
class Plane:
    """The uses of a part of an array that lie at fixed distances from each other. `home` is the element of a cell.

    `touched` holds the cells whose elements the original is sure to use at some time.
    """

    uses: tuple[Use, ...]
    home: Element
    touched: Formula


def planes(nest: Nest, name: str, mark: Diagonals) -> list[Plane]:
    """An array that the loop writes is among them with all of its accesses, or with none."""
    found = [
        (leaf, path, access, leaf.here(access.element))
        for leaf, path in leaves([nest.loop(name)])
        for access in leaf.statement.accesses
        if not nest.model.arrays[access.element.array].temporary
    ]
    result: list[Plane] = []
    for _, same in groupby(sorted(found, key=lambda each: each[3].array), key=lambda each: each[3].array):
        uses, own = sorted(same, key=lambda each: not each[2].written), list[Plane]()
        is_written = any(access.written for _, _, access, _ in uses)
        while uses and (home := _home(uses[0][3], uses[0][1], mark)):
            cells = [_cell(element, path, home, mark) for _, path, _, element in uses]
            members = tuple(Use(*use, cell) for use, cell in zip(uses, cells, strict=True) if cell)
            if not members or not all(use.leaf.statement.is_exact(use.access.element) for use in members):
                break
            own.append(Plane(members, home, _touched(members, home)))
            uses = [use for use, cell in zip(uses, cells, strict=True) if not cell]
        sure = [plane for plane in own if all(use.access.certain or _may_guess(use, plane) for use in plane.uses)]
        if not is_written or (not uses and sure == own and _are_apart(own)):
            result += sure
    return result


def _home(element: Element, path: Path, mark: Diagonals) -> Element | None:
    """None if the lanes are neighbours in memory already, or have no simple layout."""
    of = element.type
    if not isinstance(of, Scalar) or of.kind in (Kind.BOOL, Kind.COMPLEX) or None in element.subscripts:
        return None
    if not {mark.waves, mark.lanes} <= names_in(element):
        return None
    values = {name: Affine() for name in path} | {mark.waves: Affine.of(WAVE), mark.lanes: Affine.of(LANE)}
    home = substitute(element, values)
    return home if len(_moving(home)) == 2 else substitute(home, {WAVE: Affine()})


def _moving(home: Element) -> list[int]:
    return [d for d, subscript in enumerate(home.subscripts) if subscript and subscript.names & {WAVE, LANE}]


def _cell(element: Element, path: Path, home: Element, mark: Diagonals) -> tuple[Affine, Affine] | None:
    """The wave and lane at which `home` is the element, if they are the loops' own but for a shift."""
    if None in element.subscripts:
        return None
    pairs = [(mine, its) for mine, its in zip(element.subscripts, home.subscripts, strict=True) if mine and its]
    values = {WAVE: Affine(), LANE: Affine()}
    for unknown in (LANE, WAVE):
        for mine, its in pairs:
            if (sign := its.slope(unknown)) in (1, -1) and (unknown == WAVE or WAVE not in its.names):
                values[unknown] = (mine - its.substitute(values)) * (sign or 0)
                break
    cell = values[WAVE], values[LANE]
    is_same = all(mine == its.substitute(values) for mine, its in pairs)
    is_local = all(isinstance(atom, str) and atom in path for value in cell for atom, _ in value.terms)
    return cell if is_same and is_local and (cell[0].slope(mark.lanes), cell[1].slope(mark.lanes)) == (0, 1) else None


def _touched(uses: Sequence[Use], home: Element) -> Formula:
    marks = [f"_subscript{d}" for d in range(len(home.subscripts))]
    elements = some(
        (
            use.leaf.statement.domain
            & every(equal(mark, s) for mark, s in zip(marks, use.access.element.subscripts, strict=True) if s)
        ).exists(use.leaf.statement.counters)
        for use in uses
        if use.access.certain or use.access.element in use.leaf.statement.surely_written
    )
    return elements.simplified().substitute({mark: s for mark, s in zip(marks, home.subscripts, strict=True) if s})


def _may_guess(use: Use, plane: Plane) -> bool:
    """It happens only if the data says so, but its element is used anyway."""
    if use.access.written:
        return use.access.element in use.leaf.statement.surely_written
    return use.cells.implies(plane.touched)


def _are_apart(own: Sequence[Plane]) -> bool:
    def are_apart(one: Element, other: Element) -> bool:
        fixed = set(range(len(one.subscripts))) - {*_moving(one), *_moving(other)}
        pairs = ((one.subscripts[d], other.subscripts[d]) for d in fixed)
        gaps = (mine - its for mine, its in pairs if mine and its)
        return any(gap.constant and not gap.terms for gap in gaps)

    return all(are_apart(one.home, other.home) for k, one in enumerate(own) for other in own[:k])
