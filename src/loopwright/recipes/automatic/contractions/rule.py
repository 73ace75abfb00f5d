"""The rule for contractions.

A block of results stays in vector registers while the sum runs. Lanes and rows of the block are different results,
so each sum keeps its order. The operands are packed in the order of use, in tiles that fit the caches.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from loopwright.analysis.bounds import range_of
from loopwright.analysis.formula import Formula, at_least
from loopwright.analysis.model import Statement
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Call
from loopwright.ir.names import Names
from loopwright.ir.types import is_integer
from loopwright.ir.walk import find, names_in
from loopwright.recipes.automatic.contractions.finding import Roles, is_contraction, roles_of
from loopwright.recipes.automatic.contractions.isolation import isolated
from loopwright.recipes.automatic.contractions.sizes import block_of, is_tiny
from loopwright.recipes.automatic.contractions.tiles import Strips, along_columns, for_caches, packed
from loopwright.recipes.automatic.reuse import Stride, stride, widest
from loopwright.recipes.automatic.rows.streams import calls_the_library
from loopwright.recipes.automatic.shapes import deepest, is_chain, temporaries
from loopwright.recipes.automatic.trips import is_short, leaf_trips
from loopwright.recipes.automatic.way import Improve, Opening, Way
from loopwright.search import Chooser
from loopwright.steps.versions import pinned
from loopwright.transform.legality import Placed, checked
from loopwright.transform.marking import marked, prefetch, promote, vectorize
from loopwright.transform.marks import EveryLength, Unroll, UnrollHint, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import copied, distributed, permuted, recounted, sink
from loopwright.transform.rewrites.pairs import in_pairs, narrow_products
from loopwright.transform.tree import Loop, map_leaves

# Rows of results up to this length have code of their own in a batch.
NARROW = 16


def _opening(nest: Nest, name: str) -> Opening | None:
    inside = nest.leaves_in(name)
    for placed in inside:
        for roles in roles_of(nest, name, placed)[:1]:
            if _suits_lanes_along_sum(nest, placed, roles):
                return Opening(False, "compilers have special instructions for such a sum of integers along rows")
            if name not in roles.others:
                return Opening(True, "each result is updated many times, and each operand serves many results")
            # The loops inside can do without this one, which is not worth a larger temporary.
            apart = (other for other in inside if other[1] != placed[1][: len(other[1])])
            if name in names_in(roles.result) and not any(temporaries(nest, other) for other in apart):
                return Opening(True, "it holds sums that update each result many times, from reused operands")
    return None


def _suits_lanes_along_sum(nest: Nest, placed: Placed, roles: Roles) -> bool:
    """A block would count bits lane by lane, and widen bytes before it takes their absolute differences."""
    leaf, path = placed
    if not is_integer(roles.result.type) or path[-1] not in roles.sums or roles.windows or is_short(nest, path[-1]):
        return False
    streams = roles.operands_along(path[-1])
    has_bytes = all(nest.model.arrays[element.array].type.size == 1 for element in streams)
    is_special = calls_the_library(nest, [placed]) or (has_bytes and any(find(leaf.statement.body, Call)))
    return is_special and all(stride(element, path[-1]) is Stride.UNIT for element in streams)


def _take(nest: Nest, name: str, choose: Chooser, improve: Improve) -> Nest:
    nest, parts = isolated(nest, name)
    products = {part: main for part in parts if (main := _main(nest, part))}
    if not products:
        raise nest.refusal(f"dependences tie the sums in {name} to its other statements")
    for part in parts:
        if part in products:
            own = choose if part == next(iter(products)) else choose.within(part)
            nest = in_blocks(nest, part, products[part][0].statement, own)
        else:
            nest = improve(nest, part, choose)
    return nest


def _main(nest: Nest, name: str) -> Placed | None:
    main = deepest(nest, name)
    return main[0] if len(main) == 1 and is_chain(nest.loop(name)) and is_contraction(nest, name, main[0]) else None


def in_blocks(nest: Nest, name: str, statement: Statement, choose: Chooser) -> Nest:
    """For a chain of loops around one leaf of the statement. Raises `Refusal` if they cannot be tiled."""
    nest, statement = _paired(nest, name, statement, choose)
    placed = _placed(nest, name, statement)
    ways = {",".join(roles.block): roles for roles in roles_of(nest, name, placed)}
    if not ways:
        raise nest.refusal(f"{name} holds no sum with reused operands")
    why = "lanes run along the rows of the result, and the other loop reuses what they load"
    roles = ways[choose.one_of("block_loops", list(ways)[:6], first=next(iter(ways)), why=why)]
    lengths = {loop: leaf_trips(nest, placed[0], loop) for loop in (*roles.block, *roles.sums)}
    block = block_of(placed[0], roles, lengths, widest([placed]), nest.context.target, choose)
    tiny = is_tiny(roles, lengths)
    nest = pinned(nest, placed[0].domain.names) if tiny else nest
    wide = _wide_sizes(nest, name, placed, roles.column) if roles.row and roles.batch else None
    if wide and choose.flag("narrow_rows", why="the matrices of a batch are often so small that tiles cost too much"):
        nest = _with_narrow_copy(nest, name, statement, roles, wide, block.lanes)

    nest = sink(nest, name)
    for loop in (*roles.block, *roles.sums):
        nest = _from_zero(nest, loop, nest.around(name))
    strips = for_caches(nest, roles, block, lengths, choose) if roles.row else along_columns(nest, roles, block)
    is_window = roles.sums[-1] in roles.windows
    why = "a window is probably short" if is_window else "it shares the loop's own work among several terms"
    unrolling = choose.one_of("unroll_sum", [1, 2, 4, 8], first=1 if is_window else 4, why=why)
    nest = marked(_arranged(strips, statement, roles, block.lanes), roles.sums[-1], UnrollHint(unrolling))
    nest = marked(nest, roles.row, EveryLength()) if tiny and roles.row else nest
    nest = packed(
        nest, _placed(nest, roles.column, statement)[0], roles, strips.scopes, tiny or wide is not None, choose
    )
    nest = _held(nest, strips.sums[0], statement)
    nest = nest.noting(f"registers({block.rows} x {block.columns})").noting(f"vectorize({roles.column})")
    why = "the next block of results lies in many rows, which hardware does not foresee"
    if roles.row and not tiny and not nest.context.portable and choose.flag("prefetch", why=why):
        nest = prefetch(nest, strips.sums[0], roles.result.array, block.columns + block.lanes - 1)
    return nest


def _paired(nest: Nest, name: str, statement: Statement, choose: Chooser) -> tuple[Nest, Statement]:
    """Only packed operands can hold pairs, and a filter has none."""
    leaf, path = _placed(nest, name, statement)
    has_rows = any(roles.row and not roles.batch for roles in roles_of(nest, name, (leaf, path)))
    products = narrow_products(nest, leaf, path[-1]) if has_rows and not nest.context.portable else None
    if products and choose.flag("pair_terms", why="one instruction multiplies and adds two pairs of short integers"):
        return in_pairs(nest, statement, path[-1], products)
    return nest, statement


def _placed(nest: Nest, name: str, statement: Statement) -> Placed:
    return max((placed for placed in nest.leaves_in(name) if placed[0].statement is statement), key=lambda p: len(p[1]))


def _from_zero(nest: Nest, loop: str, around: Sequence[str]) -> Nest:
    """Blocks then start where the loop does, also if that depends on the loops `around` the contraction."""
    inside = nest.leaves_in(loop)
    varying = {name for _, path in inside for name in path} - set(around)
    first = range_of(((Affine.of(loop), leaf.domain) for leaf, _ in inside), varying).first
    if not isinstance(first, Affine) or not all(isinstance(atom, str) for atom, _ in first.terms):
        return nest
    return nest if first.names.isdisjoint(around) else recounted(nest, loop, first + loop)


def _arranged(strips: Strips, statement: Statement, roles: Roles, lanes: int) -> Nest:
    """The statements before and after the sum, such as its start at 0, get their own copies of the block's loops."""
    nest, holder = permuted(strips.nest, [*strips.outside, *strips.sums, *roles.block]), strips.sums[0]
    inside = nest.leaves_in(holder)
    position = next(k for k, (leaf, _) in enumerate(inside) if leaf.statement is statement)
    nest = distributed(nest, holder, [k for k in (position, position + 1) if 0 < k < len(inside)])
    nest = marked(marked(nest, roles.row, Unroll()) if roles.row else nest, roles.column, Vectorize(lanes))
    nest = checked(nest, strips.step, nest.statements_in(strips.outside[0]))
    for column in dict.fromkeys(path[-1] for _, path in nest.leaves_in(strips.outside[-1]) if path[-1] != roles.column):
        with suppress(Refusal):
            nest = replace(vectorize(nest, column, lanes), steps=nest.steps)
    return nest


def _held(nest: Nest, holder: str, statement: Statement) -> Nest:
    result = next(access.element for access in statement.accesses if access.written)
    return replace(promote(nest, holder, statement, result), steps=nest.steps)


def _wide_sizes(nest: Nest, name: str, placed: Placed, column: str) -> Formula | None:
    """The sizes at which rows of results are not narrow, if only a run can tell, and all rows are alike."""
    leaf, path = placed
    own = path[path.index(name) :]
    bounds = [c for piece in leaf.domain.pieces for c in piece if column in c.value.names]
    first = leaf.domain.minimum(Affine.of(column))
    if first is None or leaf_trips(nest, leaf, column) or any(len(c.value.names & set(path)) > 1 for c in bounds):
        return None
    return (leaf.domain & at_least(column, first + NARROW)).exists(own).given(leaf.domain.exists(own))


def _with_narrow_copy(nest: Nest, name: str, statement: Statement, roles: Roles, wide: Formula, lanes: int) -> Nest:
    """For the sizes that are not `wide`, a copy of the loop holds one whole row of results at a time."""

    def only(sizes: Formula) -> Loop:
        [loop] = map_leaves([nest.loop(name)], lambda leaf: replace(leaf, domain=(leaf.domain & sizes).simplified()))
        assert isinstance(loop, Loop)
        return loop

    copy = copied(only(~wide), Names(nest.names))
    assert isinstance(copy, Loop)
    both = nest.replacing(name, copy, only(wide))
    new = dict(zip(_placed(both, name, statement)[1], _placed(both, copy.name, statement)[1], strict=True))
    outside, sums = (tuple(new[loop] for loop in loops) for loops in ((*roles.others, *roles.block[:-1]), roles.sums))
    strips = Strips(sink(both, copy.name), outside, sums, f"narrow_rows({roles.column} < {NARROW + 1})")
    both = _arranged(strips, statement, replace(roles, row=None, column=new[roles.column]), lanes)
    return marked(_held(both, sums[0], statement), outside[0], EveryLength())


BLOCKS = Way("register_blocks", _opening, _take)
