"""The rule for nests that update in place what they read: most of their work is a contraction."""

from dataclasses import replace

from loopwright.analysis.commuting import commuting_update
from loopwright.analysis.grid import Grid, grid_of, own_operands, summed_along
from loopwright.analysis.model import Statement
from loopwright.ir.affine import Affine
from loopwright.recipes.automatic.pieces.closures import around_pivots
from loopwright.recipes.automatic.pieces.eliminations import in_tiles_of_steps
from loopwright.recipes.automatic.pieces.intervals import in_tiles_of_results
from loopwright.recipes.automatic.pieces.solves import in_strips, side_by_side
from loopwright.recipes.automatic.reuse import Stride, stride
from loopwright.recipes.automatic.shapes import deepest
from loopwright.recipes.automatic.trips import is_short
from loopwright.recipes.automatic.way import Improve, Opening, Way
from loopwright.search import Chooser
from loopwright.transform.lowering.tree import constant_range
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.inlining import forwarded
from loopwright.transform.rewrites.regrid import is_untouched, regridded, without_last_values
from loopwright.transform.rewrites.snapshots import Cross, cross_of
from loopwright.transform.tree import Leaf, Path, map_leaves

MAX_STATEMENTS = 12
# Loops of a constant length below this have no piece worth a block of registers.
LEAST_TRIPS = 24


def _fit(nest: Nest, name: str) -> tuple[Nest, Grid | Cross] | None:
    """The nest with each update as one statement, and its shape."""
    depth, path = len(nest.around(name)), deepest(nest, name)[0][1]
    if len(path) - depth not in (2, 3) or len(nest.leaves_in(name)) > MAX_STATEMENTS or not is_untouched(nest, name):
        return None
    nest = _with_whole_updates(nest, name, path)
    statements = tuple(leaf.statement for leaf, _ in nest.leaves_in(name))
    updates = (leaf.statement for leaf, _ in deepest(nest, name) if own_operands(leaf.statement, statements, depth))
    if not (main := next(updates, None)) or not _repays(nest, main, depth):
        return None
    temporaries = frozenset(array for array, storage in nest.model.arrays.items() if storage.temporary)
    if _is_triangular(main, depth) and (grid := grid_of(statements, depth, temporaries, nest.known)):
        has_pieces = grid.steps or (len(grid.places) == 2 and (all(grid.ties) or any(grid.free)))
        return (nest, grid) if has_pieces else None
    if len(path) - depth != 3 or sum(not statement.keeps_last_value for statement in statements) > 2:
        return None
    own = temporaries.difference(*(s.arrays for s in nest.model.statements if s not in statements))
    nest = without_last_values(nest, name)
    cross = cross_of(tuple(leaf.statement for leaf, _ in nest.leaves_in(name)), own, nest.known)
    return (nest, cross) if cross else None


def _repays(nest: Nest, main: Statement, depth: int) -> bool:
    """Its loops are long. If there are three, each operand is reused along one, which a batch of solves does not."""
    counters = main.counters[depth:]
    trips = (constant_range(Affine.of(counter), main.domain & nest.known) for counter in counters)
    if any(is_short(nest, loop) for loop in counters) or any(each and len(each) < LEAST_TRIPS for each in trips):
        return False
    moving = ([s for s in element.subscripts if s and s.names & set(counters)] for element in main.elements)
    return all(len(subscripts) < 3 for subscripts in moving)


def _is_triangular(main: Statement, depth: int) -> bool:
    """The length of a sum depends on its result's place, unlike that of a recursive filter's."""
    step, counters = summed_along(main, depth), set(main.counters[depth:])
    bounds = (constraint.value.names for piece in main.domain.pieces for constraint in piece)
    return any(step in names and len(names & counters) > 1 for names in bounds)


def _with_whole_updates(nest: Nest, name: str, path: Path) -> Nest:
    model = forwarded(nest.model, path)
    if model is nest.model:
        return nest
    named = {statement.name: statement for statement in model.statements}

    def updated(leaf: Leaf) -> Leaf | None:
        return replace(leaf, statement=named[leaf.statement.name]) if leaf.statement.name in named else None

    return replace(nest, model=model).replacing(name, *map_leaves([nest.loop(name)], updated))


def _streams(main: Statement) -> bool:
    """As written, its innermost loop runs along a row of results, which a compiler vectorises."""
    return any(a.written and stride(a.element, main.counters[-1]) is Stride.UNIT for a in main.accesses)


def _opening(nest: Nest, name: str) -> Opening | None:
    if not _fit(nest, name):
        return None
    return Opening(True, "its sums read its own results, but most of their terms read only finished ones")


def _take(nest: Nest, name: str, choose: Chooser, improve: Improve) -> Nest:
    if not (fit := _fit(nest, name)):
        raise nest.refusal(f"the terms of the sums in {name} must keep an order that leaves no rectangular piece")
    nest, shape = fit
    if isinstance(shape, Cross):
        return around_pivots(nest, shape, choose)
    nest, axes = regridded(nest, name, shape)
    if shape.steps and len(axes.places) == 1:
        return in_strips(nest, axes, choose)
    if shape.steps:
        return in_tiles_of_steps(nest, axes, _streams(shape.main), choose)
    if axes.free:
        return side_by_side(nest, axes, choose)
    if commuting_update(shape.main):
        return in_tiles_of_results(nest, axes, choose)
    # The terms must keep their order, but each row of results may still be a triangular solve.
    return _take(nest, axes.places[-1], choose, improve)


PIECES = Way("rectangular_pieces", _opening, _take)
