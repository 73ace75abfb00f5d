"""Joining passes over the same large array, so that it comes from memory once."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from loopwright.analysis.dependences import dependences_by_pair, later
from loopwright.analysis.formula import some
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.passes.columns import each_pass_apart
from loopwright.recipes.automatic.reuse import best_innermost
from loopwright.recipes.automatic.rows.streams import is_plain
from loopwright.recipes.automatic.shapes import deepest, is_perfect, loop_names
from loopwright.recipes.automatic.trips import is_brief
from loopwright.search import Chooser
from loopwright.transform.legality import Placed, carries, checked, depends, pairs_in_loops, same_iteration
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import permute, renamed
from loopwright.transform.tree import Loop, Node, Path, band, leaves, loops, map_leaves

# More rows than this between a pass and one that reads its results, and they have left the cache.
MAX_DELAY = 8
MAX_STATEMENTS = 24


def with_fused_passes(nest: Nest, choose: Chooser, parent: str | None = None) -> Nest:
    """For the loops that lie side by side in `parent`, or else for the outermost ones."""
    for name in loop_names(_body(nest, parent))[1:]:
        for earlier, array in partners(nest, parent, name):
            with suppress(Refusal):
                joined, loop = _fused_along_rows(nest, earlier, name)
                nest = joined if choose.flag(f"fuse_{name}", *_worth(joined, loop, array)) else nest
                break
    return nest


def _worth(joined: Nest, loop: str, array: str) -> tuple[bool, str]:
    if joined.context.target.threads > 2 and carries(joined, loop):
        return False, "the threads could not share the fused loop"
    return True, f"an earlier loop runs through {array} too, so one trip serves both"


def partners(nest: Nest, parent: str | None, name: str) -> Iterator[tuple[str, str]]:
    """The passes before this one that stream through one of its arrays, the nearest first, each with that array."""
    siblings = loop_names(_body(nest, parent))
    if not nest.context.is_fused and (own := _streamed(nest, name)):
        for earlier in reversed(siblings[: siblings.index(name)]):
            if common := own & _streamed(nest, earlier):
                yield earlier, min(common)[0]


def _body(nest: Nest, parent: str | None) -> tuple[Node, ...]:
    return nest.loop(parent).body if parent else nest.tree


def _streamed(nest: Nest, name: str) -> set[tuple[str, int]]:
    """The arrays of which every innermost iteration uses a new element, with the depth. None unless it is a pass."""
    if any(loop.marks or is_brief(nest, loop.name) for loop, _ in loops([nest.loop(name)])):
        return set()
    working, found = deepest(nest, name), set[tuple[str, int]]()
    for path in dict.fromkeys(path for _, path in working):
        own, together = set(path[path.index(name) :]), [placed for placed in working if placed[1] == path]
        elements = {leaf.here(element) for leaf, _ in together for element in leaf.statement.elements}
        streams = {e.array for e in elements if _visits_once(e, own) and not nest.model.arrays[e.array].temporary}
        if not streams or not _has_no_recurrence(together):
            return set()
        found |= {(array, len(own)) for array in streams}
    return found


def _visits_once(element: Element, own: set[str]) -> bool:
    moving = [subscript.names & own for subscript in element.subscripts if subscript and subscript.names & own]
    return sorted(map(sorted, moving)) == [[name] for name in sorted(own)]


def _has_no_recurrence(together: Sequence[Placed]) -> bool:
    """One iteration passes nothing to the next but sums, which nothing else in the loop reads."""
    inner = together[0][1][-1]
    uses = [(leaf, leaf.here(a.element), a.written) for leaf, _ in together for a in leaf.statement.accesses]
    if not all(leaf.statement.is_exact(element) and not leaf.statement.has_loop for leaf, element, _ in uses):
        return False
    for (writer, target, written), (user, element, _) in product(uses, repeat=2):
        if written and element.array == target.array and not user.statement.keeps_last_value:
            is_shared_sum = inner not in names_in(target) and user is not writer
            if element.subscripts != target.subscripts or is_shared_sum:
                return False
    return True


def _fused_along_rows(nest: Nest, first: str, second: str) -> tuple[Nest, str]:
    if len(nest.statements_in(first) | nest.statements_in(second)) > MAX_STATEMENTS:
        raise nest.refusal(f"{first} and {second} hold too many statements to be fused")
    nest, first = _along_rows(nest, first)
    nest, second = _along_rows(nest, second)
    if not loop_names(nest.loop(first).body):
        if not _run_together(nest, first, second):
            raise nest.refusal(f"{first} and {second} run in different iterations of the loop around them")
        return fused_in_step(nest, first, second), first
    least, most = _distances(nest, first, second)
    if least is None or abs(least) > MAX_DELAY:
        raise nest.refusal(f"{second} needs what {first} computes much later")
    return fused(nest, first, second, delay=-least if least == most else max(0, -least)), first


def _run_together(nest: Nest, first: str, second: str) -> bool:
    runs = (some(leaf.domain for leaf, _ in nest.leaves_in(name)).exists([name]) for name in (first, second))
    one, other = runs
    sizes = (one & other).exists(nest.around(first)) & nest.known
    return (one & sizes).implies(other) and (other & sizes).implies(one)


def _along_rows(nest: Nest, name: str) -> tuple[Nest, str]:
    """A pass that walks down columns is turned, and its new outermost loop named."""
    working = deepest(nest, name)
    best, inner = best_innermost(nest, name, working), working[0][1][-1]
    if best == inner:
        return nest, name
    if not is_perfect(nest.loop(name)):
        nest = each_pass_apart(nest, name)
    order = [*(loop.name for loop in band(nest.loop(name)) if loop.name != best), best]
    return permute(nest, order), order[0]


def _distances(nest: Nest, first: str, second: str) -> tuple[int | None, int | None]:
    """The least and the most by which the second loop's counter is ahead where it depends on the first.

    Loops that do not depend on each other are lined up by the elements that they share.
    """
    known = dependences_by_pair(nest.model.statements)
    pairs = some(
        pairs_in_loops(dependence.pairs, source, sink)
        for source, sink in product(nest.leaves_in(first), nest.leaves_in(second))
        for dependence in known.get((source[0].statement, sink[0].statement), ())
    )
    pairs &= same_iteration(nest.around(first)) & nest.known
    if not pairs.possible:
        return (head_start(nest, first, second),) * 2
    step = Affine.of(later(second)) - first
    return pairs.minimum(step), pairs.maximum(step)


def head_start(nest: Nest, first: str, second: str) -> int:
    """By how much the second loop's counter is ahead where both are at the same element of an array."""

    def places(name: str) -> dict[tuple[str, int, Affine], Affine]:
        inside = nest.leaves_in(name)
        elements = (leaf.here(element) for leaf, _ in inside for element in leaf.statement.elements)
        rests = (
            (e.array, d, s - name) for e in elements for d, s in enumerate(e.subscripts) if s and s.slope(name) == 1
        )
        return {(array, dimension, Affine(rest.terms)): rest for array, dimension, rest in rests}

    one, other = places(first), places(second)
    return next((one[key].constant - other[key].constant for key in one if key in other), 0)


def fused_in_step(nest: Nest, first: str, second: str) -> Nest:
    """Innermost loops are fused only if that cannot cost either of them its vectors."""
    if not is_plain(nest, [*nest.leaves_in(first), *nest.leaves_in(second)]):
        raise nest.refusal(f"{first} or {second} holds a statement without a vector form")
    least, most = _distances(nest, first, second)
    if least is None or least != most or abs(least) > MAX_DELAY:
        raise nest.refusal(f"an iteration of {second} needs several of {first}")
    return fused(nest, first, second, delay=-least)


def fused(nest: Nest, first: str, second: str, delay: int = 0) -> Nest:
    """What lies between the loops goes before them, unless it needs the first."""
    around = nest.around(first)
    body = _body(nest, around[-1] if around else None)
    start, end = (body.index(nest.loop(name)) for name in (first, second))
    before, after = list[Node](), list[Node]()
    for node in body[start + 1 : end]:
        (after if _needs(nest, [node], [body[start], *after], around) else before).append(node)
    [delayed] = map_leaves([body[end]], lambda leaf: leaf.substitute({second: Affine.of(second) - delay}))
    follower = renamed(delayed, {second: first})
    assert isinstance(follower, Loop)
    nodes = (*body[:start], *before, Loop(first, nest.loop(first).body + follower.body), *after, *body[end + 1 :])
    moved = {leaf.statement for leaf, _ in leaves(body[start : end + 1])}
    joined = (
        nest.replacing(around[-1], replace(nest.loop(around[-1]), body=nodes)) if around else replace(nest, tree=nodes)
    )
    return checked(joined, f"fuse({first}, {Affine.of(second) + delay})", moved)


def _needs(nest: Nest, nodes: Sequence[Node], earlier: Sequence[Node], around: Path) -> bool:
    return any(depends(nest, a, b, around) for a, b in product(leaves(earlier, around), leaves(nodes, around)))
