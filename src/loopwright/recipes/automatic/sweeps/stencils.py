"""The rule for repeated sweeps over grids: several steps at once, while the rows are in the cache."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import isqrt

from loopwright.analysis.formula import some
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Call, Element, Select
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign
from loopwright.ir.walk import find, walk
from loopwright.recipes.automatic.parts import apart, useful_cuts
from loopwright.recipes.automatic.reuse import Stride, stride
from loopwright.recipes.automatic.shapes import code_of, deepest, is_perfect, loop_names
from loopwright.recipes.automatic.sweeps.grids import Grid, grid_of, lanes_for, waits
from loopwright.recipes.automatic.way import Improve, Opening, Way
from loopwright.search import Chooser
from loopwright.transform.legality import carries, checked
from loopwright.transform.lowering.tree import constant_range
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.marking import marked
from loopwright.transform.marks import Copy, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import copied, permute, permuted, recounted
from loopwright.transform.skewing import Lean, in_leaning_tiles, lean_of
from loopwright.transform.tree import Leaf, Loop, band, loops, map_leaves

STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
# The rows of a plane that the cache should hold, so that a tile gets through several steps.
WINDOW_ROWS = 32
NODES_WRITTEN_OUT = 600
MAX_PHASES = 4


@dataclass(frozen=True, slots=True)
class _Tiles:
    """`sizes` gives the tiles' extents by dimension, outermost loop first. `rows` of the first dimension are jammed."""

    sizes: Mapping[int, int]
    steps: int
    rows: int = 1


def _opening(nest: Nest, name: str) -> Opening | None:
    nest = _in_phases(nest, name)
    if not grid_of(nest, name) or any(waits(nest, inner) for inner in {path[-1] for _, path in deepest(nest, name)}):
        return None
    if is_perfect(nest.loop(name)) and _reads_fresh_data(nest, name):
        return Opening(False, "its one sweep reads new data in every step, as a product with a matrix does")
    return Opening(True, "every step sweeps the same grids, and a point needs only its neighbours")


def _reads_fresh_data(nest: Nest, name: str) -> bool:
    accesses = (access for leaf, _ in nest.leaves_in(name) for access in leaf.statement.accesses)
    written = {access.element.array for access in accesses if access.written}
    return any(
        element.array not in written and all(stride(element, loop) is not Stride.NONE for loop in (name, path[-1]))
        for leaf, path in deepest(nest, name)
        for element in find(code_of([(leaf, path)]), Element)
    )


def _take(nest: Nest, name: str, choose: Chooser, improve: Improve) -> Nest:
    nest = _in_plain_sweeps(_in_phases(nest, name), name)
    grid = grid_of(nest, name)
    axes = {d: axis for d, axis in enumerate(grid.axes()[:2]) if axis[grid.main[0]].terms} if grid else {}
    leans = {d: lean for d, axis in axes.items() if (lean := lean_of(nest, name, axis))}
    if not grid or 0 not in leans:
        raise nest.refusal(f"a step of {name} needs points from all along the grid")
    tiles = _tiles(grid, leans, choose)
    along = {d: grid.loop_along(grid.main, leans[d].axis) or "part" for d in tiles.sizes}
    cuts = {d: (nest.fresh(f"{along[d]}_tile"), size, leans[d]) for d, size in tiles.sizes.items()}
    tiled, step = in_leaning_tiles(nest, name, tiles.steps, list(cuts.values()))
    sizes = "".join(f", {along[d]}={size}" for d, size in sorted(tiles.sizes.items()))
    tiled = checked(tiled, f"time_tile({name}={tiles.steps}{sizes})", nest.statements_in(name))
    sweeps = [path for path in dict.fromkeys(path for _, path in deepest(nest, name)) if not carries(nest, path[-1])]
    plain = [grid.inner(path) for path in sweeps if _is_plain(nest, path[-1])]
    for sweep in loop_names(nest.loop(name).body):
        if any(sweep in path for path in sweeps) and not any(sweep in path for path in plain):
            tiled = improve(tiled, sweep, choose)
    if not plain:
        return tiled
    lanes, held = lanes_for(nest, name, choose), []
    for path in plain:
        tiled = marked(tiled, path[-1], Vectorize(lanes, overlapping=True))
        if tiles.rows > 1 and _can_jam(grid, path, leans[0]):
            start = Affine.of(cuts[0][0]) * tiles.rows - leans[0].lag(nest.leaves_in(path[0])[0][0], step)
            tiled = marked(recounted(tiled, path[0], start + path[0]), path[0], Unroll())
            tiled = permuted(tiled, [*path[1:], path[0]])
            held.append(path[0])
    tiled = tiled.noting(f"jam({along[0]}={tiles.rows})") if held else tiled
    story = f"vectorize({', '.join(path[-1] for path in plain)})"
    with suppress(Refusal):
        return checked(_storing_last(tiled, held), story, nest.statements_in(name))
    return checked(tiled, story, nest.statements_in(name))


def _in_phases(nest: Nest, name: str) -> Nest:
    """A loop over the two colours of a chequerboard becomes two sweeps."""
    match nest.loop(name).body:
        case (Loop(name=colour, body=body),) if not grid_of(nest, name) and grid_of(nest, colour):
            values = constant_range(Affine.of(colour), some(leaf.domain for leaf, _ in nest.leaves_in(colour)))
            if values and len(values) <= MAX_PHASES:
                names = Names(nest.names)
                phases = (map_leaves(body, partial(Leaf.substitute, values={colour: Affine.of(v)})) for v in values)
                sweeps = (copied(node, names) if k else node for k, phase in enumerate(phases) for node in phase)
                return nest.replacing(colour, *sweeps).noting(f"unroll({colour})")
    return nest


def _in_plain_sweeps(nest: Nest, name: str) -> Nest:
    """Boundary statements get loops of their own, and each sweep walks along its rows."""
    for sweep in loop_names(nest.loop(name).body):
        if useful_cuts(nest, sweep):
            nest, _ = apart(nest, sweep)
    grid = grid_of(nest, name)
    axes = grid.axes() if grid else []
    for sweep in loop_names(nest.loop(name).body):
        if grid and is_perfect(nest.loop(sweep)):
            order = [loop for axis in axes if (loop := grid.loop_along(nest.leaves_in(sweep)[0], axis))]
            if len(order) > 1:
                with suppress(Refusal):
                    nest = permute(nest, order)
    return nest


def _tiles(grid: Grid, leans: Mapping[int, Lean], choose: Chooser) -> _Tiles:
    target = grid.nest.context.target
    near, far = (*target.caches, 0)[:2]
    points = max(near, far) // grid.bytes_per_point
    if grid.rank == 1:
        why = "a tile of all the arrays fills the nearest cache"
        width = choose.one_of("width", (256, 512, 1024, 2048, 4096, 8192), near // grid.bytes_per_point, why)
        return _Tiles({0: width}, choose.one_of("steps", STEPS[3:], 48, "a tile is loaded once for many steps"))
    nodes = max(sum(1 for _ in walk(leaf.statement.body)) for leaf, _ in deepest(grid.nest, grid.time))
    factors = [factor for factor in (1, 2, 3, 4, 6, 8) if factor == 1 or factor * nodes <= NODES_WRITTEN_OUT]
    why = "jammed rows share their loads, and still fit the registers and the nearest cache"
    rows = choose.one_of("rows", factors, 2 if grid.rank > 2 else 6 if target.vector_registers > 16 else 4, why)
    widths: tuple[int, ...]
    if grid.rank == 2:
        widths, width, across = (256, 512, 768, 1024, 1536, 2048, 4096), points // WINDOW_ROWS, 1
        shape, room = "long rows stream best", "the second cache"
    else:
        # The edges of a smaller tile cost more than the part of this one that spills to the next cache.
        points, across = 2 * points, grid.length(2) ** (grid.rank - 2)
        widths, width = (4, 8, 12, 16, 24, 32, 48, 64, 128), isqrt(points // across)
        shape, room = "square tiles have the least edge", "twice the second cache"
    if 1 in leans:
        width = choose.one_of("width", widths, width, f"{shape}, and several steps of them fit {room}")
    length = min(width, grid.length(1)) if 1 in leans else grid.length(1)
    depth = (points // (across * (length + 2)) - rows - 2) // max(1, leans[0].skew)
    steps = choose.one_of("steps", STEPS, max(depth, 2), f"the rows that these steps are working on fit {room}")
    return _Tiles({1: width, 0: rows} if 1 in leans else {0: rows}, steps, rows)


def _is_plain(nest: Nest, inner: str) -> bool:
    """Arithmetic on whole words along rows. Other rules, or the compiler, know better what to do with the rest."""
    body, arrays = code_of(nest.leaves_in(inner)), nest.model.arrays
    return (
        all(isinstance(statement, Assign) and has_vector_form(statement.target.type) for statement in body)
        and not any(isinstance(node, Call | Select) for node in walk(body))
        and all(
            stride(element, inner) in (Stride.NONE, Stride.UNIT) and arrays[element.array].type.size > 2
            for element in find(body, Element)
            if not arrays[element.array].temporary
        )
    )


def _can_jam(grid: Grid, path: tuple[str, ...], lean: Lean) -> bool:
    nest = grid.nest
    inside = nest.leaves_in(path[0])
    return (
        len(band(nest.loop(path[0]))) == len(path)
        and all(lean.axis[leaf] == Affine.of(path[0]) for leaf, _ in inside)
        and all(leaf.domain == inside[0][0].domain for leaf, _ in inside)
        and not any(carries(nest, loop.name) for loop, _ in loops([nest.loop(path[0])]))
    )


def _storing_last(nest: Nest, jammed: list[str]) -> Nest:
    """A C compiler shares the loads of jammed rows only if no store comes between them."""
    for name in () if nest.context.portable else jammed:
        for leaf, _ in nest.leaves_in(name):
            for access in leaf.statement.accesses:
                if access.written and not nest.model.arrays[access.element.array].temporary:
                    nest = marked(nest, name, Copy(leaf.statement, access.element, registers=True))
    return nest


TIME_TILES = Way("time_tiles", _opening, _take)
