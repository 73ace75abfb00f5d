"""Many steps that each measure and then update every line of a matrix: take them all on one panel in the cache."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from loopwright.analysis.bounds import scan
from loopwright.analysis.formula import at_least, between, less, some
from loopwright.analysis.model import Statement
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element
from loopwright.ir.names import Names
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.passes.columns import each_pass_apart, passes_in
from loopwright.recipes.automatic.passes.fusion import head_start
from loopwright.recipes.automatic.reuse import lanes_in_vector
from loopwright.recipes.automatic.rows.streams import is_plain, promoted, sums_in
from loopwright.recipes.automatic.shapes import loop_names
from loopwright.recipes.automatic.way import Improve
from loopwright.search import Chooser, first_guess
from loopwright.transform.jamming import where
from loopwright.transform.legality import carries, checked
from loopwright.transform.marking import pack, vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import copied, permute
from loopwright.transform.tree import Leaf, Loop, loops, map_leaves


def swept_loop(nest: Nest, name: str) -> str | None:
    """The one loop over independent lines, each of which every step sums along and then updates."""
    deep = [inner for inner in loop_names(nest.loop(name).body) if loop_names(nest.loop(inner).body)]
    if len(deep) != 1 or len(inners := passes_in(nest, deep[0])) != 2 or not sums_in(nest, inners[0]):
        return None
    is_swept = _stores_to_matrix(nest, name, inners[1]) and is_plain(nest, nest.leaves_in(deep[0]))
    return deep[0] if is_swept and not carries(nest, deep[0]) else None


def _stores_to_matrix(nest: Nest, name: str, inner: str) -> list[tuple[Statement, Element]]:
    """They move with the lines and along them, but not with the steps."""
    return [
        (leaf.statement, access.element)
        for leaf, path in nest.leaves_in(inner)
        for access in leaf.statement.accesses
        if access.written and name not in (names := names_in(leaf.here(access.element))) and names >= set(path[-2:])
    ]


def in_panels(nest: Nest, name: str, lines: str, choose: Chooser, improve: Improve) -> Nest:
    """The steps before a panel run on a packed copy of it, one line to a lane. Its own steps are a small part."""
    lanes = lanes_in_vector(nest, nest.leaves_in(lines))
    why = "the sums of two steps then fill half of the registers"
    vectors = choose.one_of("panel_vectors", [1, 2, 4, 8], nest.context.target.vector_registers // 4, why)
    summing, updating = passes_in(nest, lines)
    [matrix, *_] = _stores_to_matrix(nest, name, updating)
    nest, own = _panels_outermost(nest, name, lines, vectors * lanes)
    if own:
        nest = first_guess(partial(improve, nest, own))[0]
    nest = _updating_late(nest, name, lines, summing, updating)
    nest = each_pass_apart(nest, lines)
    for part in loop_names(nest.loop(name).body):
        for inner in loop_names(nest.loop(part).body):
            nest = promoted(vectorize(permute(nest, [inner, part]), part, lanes), inner)
    return pack(nest, name, *matrix)


def _panels_outermost(nest: Nest, name: str, lines: str, width: int) -> tuple[Nest, str | None]:
    """Also gives the loop over the lines in a panel's own steps, if it has any.

    for k: {S; for j > k: T}   ->   for j_panel: {for k before it: for j: T;  for k2 in it: {S; for j2 > k2: T}}

    The rest of a step belongs to the line at which its sweep starts, or to the one before. Panels count from the last
    line, so that the partial one has the fewest steps.
    """
    depth = len(nest.around(lines)) + 1
    values, _ = scan(some(leaf.domain.exists(path[depth:]) for leaf, path in nest.leaves_in(lines)), lines)
    if not isinstance(values.first, Affine) or not isinstance(values.last, Affine) or name in values.last.names:
        raise nest.refusal(f"the loop {lines} does not end at the same line in every step")
    panels, sweeping = nest.fresh(f"{lines}_panel"), nest.statements_in(lines)
    corner = values.last + 1 + Affine.of(panels) * width

    def at(line: Affine) -> tuple[Nest, str | None]:
        def placed(leaf: Leaf) -> Leaf:
            if leaf.statement in sweeping:
                return leaf.substitute({lines: corner + lines}, between(0, lines, width - 1))
            return replace(leaf, domain=leaf.domain & between(corner, line, corner + width - 1))

        steps = map_leaves([nest.loop(name)], placed)
        has_own = len(nest.loop(name).body) > 1 or name in line.names
        before = where(nest, steps, less(line, corner)) if has_own else steps
        own = [copied(n, Names(nest.names | {panels})) for n in where(nest, steps, at_least(line, corner)) if has_own]
        if not before:
            raise nest.refusal(f"no step of {name} comes before a panel")
        tiled = nest.replacing(name, Loop(panels, (*before, *own)))
        tiled = checked(tiled, f"panels({lines}={width})", nest.statements_in(name))
        inner = (loop.name for loop, around in loops(own) if len(around) == 1 and loop_names(loop.body))
        return tiled, next(inner, None)

    with suppress(Refusal):
        return at(values.first - 1)
    return at(values.first)


def _updating_late(nest: Nest, name: str, lines: str, summing: str, updating: str) -> Nest:
    """Each step's update joins the next step's sum, so that the panel is read once for both."""
    loop = nest.loop(lines)
    first, second = (loop.body.index(nest.loop(inner)) for inner in (summing, updating))
    update, *rest = map_leaves(loop.body[second:], lambda leaf: leaf.substitute({name: Affine.of(name) - 1}))
    assert isinstance(update, Loop)
    along = Affine.of(summing) + head_start(nest, summing, updating)
    both = Loop(
        summing, map_leaves(update.body, lambda leaf: leaf.substitute({updating: along})) + nest.loop(summing).body
    )
    body = (*loop.body[:first], both, *rest, *loop.body[first + 1 : second])
    step = f"fuse({summing}, {updating} of the last {name})"
    return checked(nest.replacing(lines, replace(loop, body=body)), step, nest.statements_in(name))
