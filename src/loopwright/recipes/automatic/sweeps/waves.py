"""The rule for sweeps in place: points on a diagonal do not wait for each other."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from loopwright.analysis.dependences import dependences_between, later
from loopwright.analysis.formula import Formula, less
from loopwright.analysis.model import Statement
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Call, Element, Select
from loopwright.ir.names import Names
from loopwright.ir.stmt import If
from loopwright.ir.types import is_integer
from loopwright.ir.walk import walk
from loopwright.recipes.automatic.parts import apart, useful_cuts
from loopwright.recipes.automatic.shapes import deepest, is_chain, is_perfect
from loopwright.recipes.automatic.sweeps.grids import advances, grid_of, lanes_for, waits
from loopwright.recipes.automatic.way import Improve, Opening, Way, for_work_from
from loopwright.search import Chooser
from loopwright.transform.diagonals import planes
from loopwright.transform.jamming import jam_rows
from loopwright.transform.legality import checked, pairs_in_loops, same_iteration
from loopwright.transform.lowering.tree import constant_range
from loopwright.transform.marking import marked
from loopwright.transform.marks import Diagonals, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import copied, permuted, recounted, strip_mined
from loopwright.transform.skewing import in_leaning_tiles, lean_of
from loopwright.transform.tree import Leaf, map_leaves

SHORT = 8
# Instances below which the copies cost more than the vectors gain.
LEAST_WORK = 5_000


def _opening(nest: Nest, name: str) -> Opening | None:
    leaf, path = deepest(nest, name)[0]
    inner = path[path.index(name) :]
    fits = is_perfect if len(inner) > 2 else is_chain
    if len(inner) < 2 or not fits(nest.loop(name)) or not _is_sweep(nest, *inner[-2:]):
        return None
    if any((trips := constant_range(Affine.of(loop), leaf.domain)) and len(trips) < SHORT for loop in inner[-2:]):
        return Opening(False, "its diagonals are short")
    return Opening(True, "the two inner loops wait for their last iterations, but the points on a diagonal do not")


def _results(nest: Nest, name: str) -> list[tuple[Leaf, Element]]:
    return [
        (leaf, leaf.here(access.element))
        for leaf, _ in nest.leaves_in(name)
        for access in leaf.statement.accesses
        if access.written and not nest.model.arrays[access.element.array].temporary
    ]


def _is_real(nest: Nest, name: str) -> bool:
    return any(not is_integer(element.type) for _, element in _results(nest, name))


def _fills_table(nest: Nest, rows: str, columns: str) -> bool:
    return all(advances(leaf, element, loop) for leaf, element in _results(nest, columns) for loop in (rows, columns))


def _is_sweep(nest: Nest, rows: str, columns: str) -> bool:
    """It writes along rows, reads its results at fixed distances, and waits for them in both directions."""
    used = [leaf.here(element) for leaf, _ in nest.leaves_in(columns) for element in leaf.statement.elements]
    gaps = [
        mine - its if mine else Affine.of(columns)
        for (_, result), other in product(_results(nest, columns), used)
        if other.array == result.array
        for mine, its in zip(other.subscripts, result.subscripts, strict=True)
        if its and columns in its.names
    ]
    is_uniform = any(gap.constant for gap in gaps) and not any(gap.terms for gap in gaps)
    return is_uniform and waits(nest, columns) and waits(nest, rows)


def _take(nest: Nest, name: str, choose: Chooser, _: Improve) -> Nest:
    if useful_cuts(nest, name):
        nest = apart(nest, name)[0]
    path = deepest(nest, name)[0][1]
    *outer, rows, columns = path[path.index(name) :]
    time = [loop for loop in outer[-1:] if grid_of(nest, loop)]
    slope = _slope(nest, rows, columns)
    can_copy = is_perfect(nest.loop(name)) and _fills_table(nest, rows, columns)
    if can_copy and choose.flag("vectors", *_copies_pay(nest, columns, bool(time))):
        with suppress(Refusal):
            return _in_buffers(nest, time, rows, columns, slope, choose)
    why = "this many chains keep the processor busy while each waits for its last result"
    factor = choose.one_of("jam", (2, 3, 4, 6, 8, 12), 8 if _is_real(nest, name) else 3, why)
    return jam_rows(_skewed(nest, rows, columns, slope), rows, factor, [columns])


def _copies_pay(nest: Nest, name: str, is_repeated: bool) -> tuple[bool, str]:
    if is_repeated:
        return True, "waves that are copied to the rows of a buffer fill vectors, and one copy serves many steps"
    body = tuple(statement for each in nest.statements_in(name) for statement in each.body)
    chooses = any(isinstance(node, If | Select | Call) for node in walk(body))
    if not _is_real(nest, name) or (chooses and not nest.context.portable):
        return True, "waves that are copied to the rows of a buffer fill vectors, which choose without branching"
    return False, "a single sweep of plain arithmetic does not repay its copies"


def _slope(nest: Nest, rows: str, columns: str) -> int:
    """By how many points a row must trail the one before it, for the two to be independent."""
    onwards = same_iteration(nest.around(rows)) & less(rows, later(rows)) & nest.known
    slope = 1
    for source, target in product(nest.leaves_in(columns), repeat=2):
        for dependence in dependences_between(source[0].statement, target[0].statement, None):
            if (pairs := pairs_in_loops(dependence.pairs, source, target) & onwards).possible:
                if (reach := pairs.maximum(Affine.of(columns) - later(columns))) is None:
                    raise nest.refusal(f"an iteration of {rows} needs points from all along the one before it")
                slope = max(slope, reach + 1)
    return slope


def _skewed(nest: Nest, rows: str, columns: str, slope: int) -> Nest:
    skewed = recounted(nest, columns, Affine.of(columns) - Affine.of(rows) * slope)
    return skewed.noting(f"skew({columns} by {slope}*{rows})")


def _in_buffers(nest: Nest, time: Sequence[str], rows: str, columns: str, slope: int, choose: Chooser) -> Nest:
    moved, lanes = nest.statements_in(rows), lanes_for(nest, rows, choose)
    if not time and any(map(_reads_on_condition, moved)):
        nest = _without_first_edges(nest, rows, columns)
    why = "a wave is long enough that its results have reached the cache when the next one loads them"
    height = choose.one_of("tile_rows", (16, 32, 64, 128, 256), 128 if time else 4 * lanes, why)
    width = choose.one_of("tile_waves", (32, 64, 128, 256, 512), 256, "the buffers fit the second cache")
    nest = _skewed(nest, rows, columns, slope)
    sizes = {rows: height, columns: width}
    if time:
        steps = choose.one_of("steps", (4, 8, 16, 24, 32, 48, 64), 32, "one copy to the buffers serves many steps")
        nest, sizes = _in_time_tiles(nest, time[0], steps, sizes), {time[0]: steps, **sizes}
    else:
        nest, strips = strip_mined(nest, rows, height)
        nest, pieces = strip_mined(nest, columns, width)
        nest = permuted(nest, [strips, pieces, rows])
    holder, mark = time[0] if time else columns, Diagonals(columns, rows)
    nest = marked(permuted(nest, [columns, rows]), rows, Vectorize(lanes))
    nest = checked(marked(nest, holder, mark), f"tile({', '.join(f'{k}={v}' for k, v in sizes.items())})", moved)
    buffered = {plane.home.array for plane in planes(nest, holder, mark)}
    written = {a.element.array for s in moved for a in s.accesses if a.written}
    if missing := sorted(array for array in written - buffered if not nest.model.arrays[array].temporary):
        raise nest.refusal(f"the diagonals of {missing[0]} cannot be copied to a buffer")
    # A second name for an array would not find its buffer.
    model = replace(nest.model, reshaped=nest.model.reshaped | buffered)
    nest = for_work_from(replace(nest, model=model), LEAST_WORK)
    return nest.noting(f"diagonals({', '.join(sorted(buffered))})").noting(f"vectorize({rows})")


def _reads_on_condition(statement: Statement) -> bool:
    sure = {access.element for access in statement.accesses if access.certain}
    return any(len(element.subscripts) > 1 for element in statement.incoming - sure)


def _without_first_edges(nest: Nest, rows: str, columns: str) -> Nest:
    """The first row and column run beforehand. What the rest reads under a condition is then in the table for sure."""

    def past_first(domain: Formula, name: str) -> Formula:
        return domain & domain.substitute({name: Affine.of(name) - 1})

    common = deepest(nest, rows)[0][0].domain
    lower = past_first(common, rows)
    inside = past_first(lower, columns)
    top, left, rest = (
        map_leaves([nest.loop(rows)], lambda leaf: replace(leaf, domain=(leaf.domain & where).simplified()))  # noqa: B023
        for where in (~lower, lower - inside, inside)
    )
    names = Names(nest.names)
    edges = (copied(node, names) for node in (*top, *left))
    return nest.replacing(rows, *edges, *rest).noting(f"peel({rows}, {columns})")


def _in_time_tiles(nest: Nest, time: str, steps: int, sizes: dict[str, int]) -> Nest:
    """Each loop then counts from the corner of its tile."""
    inside, cuts = [leaf for leaf, _ in nest.leaves_in(time)], {}
    for name, size in sizes.items():
        if not (lean := lean_of(nest, time, dict.fromkeys(inside, Affine.of(name)))):
            raise nest.refusal(f"a step of {time} needs points from all along the grid")
        cuts[name] = nest.fresh(f"{name}_tile"), size, lean
    nest, step = in_leaning_tiles(nest, time, steps, list(cuts.values()))
    for name, (tiles, size, lean) in cuts.items():
        nest = recounted(nest, name, Affine.of(tiles) * size - lean.lag(inside[0], step) + name)
    return nest


WAVES = Way("wavefronts", _opening, _take)
