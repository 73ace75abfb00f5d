"""The ways to get perfect nests out of an imperfect one: distributing it, or sinking its outer statements."""

from loopwright.recipes.automatic.contractions.finding import is_contraction
from loopwright.recipes.automatic.reuse import best_innermost
from loopwright.recipes.automatic.rows.rule import in_rows
from loopwright.recipes.automatic.shapes import deepest, is_chain, is_perfect, temporaries
from loopwright.recipes.automatic.way import Improve, Opening, Way
from loopwright.search import Chooser
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import cuts, distribute, sink
from loopwright.transform.tree import leaves, loops


def apart(nest: Nest, name: str) -> tuple[Nest, list[str]]:
    """The loop distributed at its useful cuts, and the loops that take its place."""
    before, around = nest.names - {name}, nest.around(name)
    split = distribute(nest, name, useful_cuts(nest, name))
    return split, [loop.name for loop, outer in loops(split.tree) if outer == around and loop.name not in before]


def useful_cuts(nest: Nest, name: str) -> list[int]:
    """Cuts between statements in different loops that need no temporary to grow."""
    inside = list(leaves([nest.loop(name)]))
    used = [temporaries(nest, placed) for placed in inside]

    def is_free(position: int) -> bool:
        passed_on = set().union(*used[:position]) & set().union(*used[position:])
        return inside[position - 1][1] != inside[position][1] and not passed_on

    free = [position for position in range(1, len(inside)) if is_free(position)]
    return [position for position in cuts(nest, name) if position in free] if free else []


def _wants_another_order(nest: Nest, name: str) -> bool:
    return any(
        is_contraction(nest, name, p) or best_innermost(nest, name, [p]) != p[1][-1] for p in nest.leaves_in(name)
    )


def _may_distribute(nest: Nest, name: str) -> Opening | None:
    if not useful_cuts(nest, name):
        return None
    if _wants_another_order(nest, name):
        return Opening(True, "a part wants its loops in another order, which needs a nest of its own")
    return Opening(False, "every part walks along rows already, and together they share cache lines")


def _distributed(nest: Nest, name: str, choose: Chooser, improve: Improve) -> Nest:
    nest, parts = apart(nest, name)
    for part in parts:
        nest = improve(nest, part, choose)
    return nest


def _may_sink(nest: Nest, name: str) -> Opening | None:
    if is_perfect(nest.loop(name)) or not is_chain(nest.loop(name)) or not _wants_another_order(nest, name):
        return None
    return Opening(True, "another loop should be innermost, and the statements between the loops are in its way")


def _sunk(nest: Nest, name: str, choose: Chooser, _: Improve) -> Nest:
    leaf, path = deepest(nest, name)[0]
    sunk = in_rows(sink(nest, name), name, choose)
    if sunk.path_of(leaf.statement)[-1] == path[-1]:
        raise nest.refusal(f"sinking into {path[-1]} lets no other loop move inside")
    return sunk


DISTRIBUTE = Way("distribute", _may_distribute, _distributed)
SINK = Way("sink", _may_sink, _sunk)
