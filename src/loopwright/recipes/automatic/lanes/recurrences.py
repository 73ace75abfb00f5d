"""Finding inner loops that wait for their own last result, and outer loops that run many of them independently."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

from loopwright.analysis.bounds import as_test
from loopwright.analysis.dependences import dependences_by_pair, later
from loopwright.analysis.formula import every, less
from loopwright.analysis.model import Model
from loopwright.analysis.parameters import fall_back_unless
from loopwright.ir.expr import COMPARISONS, Binary, Element
from loopwright.ir.stmt import Assign, Body
from loopwright.ir.walk import find, names_in
from loopwright.recipes.automatic.shapes import code_of, working
from loopwright.recipes.automatic.trips import runs_of, trips_within
from loopwright.transform.legality import carries, pairs_in_loops, same_iteration
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.privatize import privatize
from loopwright.transform.rewrites.regroup import operator_of
from loopwright.transform.tree import Loop, Node, loops

# A loop with no more iterations than this is part of one step, and is written out.
FEW_TRIPS = 8


def lane_loops(nest: Nest, name: str) -> list[str]:
    """The loops from `name` inwards whose iterations are independent, alike, and hold all its recurrences."""
    found = sweeps(nest, nest.loop(name).body)
    common = [
        loop
        for loop in (nest.around(found[0]) if found else ())
        if name in (*nest.around(loop), loop) and all(loop in nest.around(sweep) for sweep in found)
    ]
    if not common or not any(_is_recurrence(nest, sweep) for sweep in found):
        return []
    alike = (loop for loop in common if trips(nest, loop) != 1 and _are_alike(nest, loop))
    return [loop for loop in alike if not carries(nest, loop)]


@lru_cache(maxsize=64)
def with_scratch_of_recurrences(model: Model) -> tuple[Model, frozenset[str]]:
    """The arrays of which each iteration of a loop that suits lanes can have a copy.

    The model gains a guard that no loop is empty, if the last element of a scratch array is only then sure to be set.
    """
    nest = Nest.of(model)
    if not any(nest.around(sweep) and _is_recurrence(nest, sweep) for sweep in sweeps(nest, nest.tree)):
        return model, frozenset()
    scratch = _scratch(model)
    deepest = max(len(statement.counters) for statement in model.statements)
    runs = every(s.domain.exists(s.counters) for s in model.statements if len(s.counters) == deepest).hull()
    if not (runs & model.assumed).possible or model.assumed.implies(runs):
        return model, scratch
    guard = fall_back_unless(as_test(runs.given(model.assumed)), "the loops are not empty")
    guarded = replace(model, assumed=model.assumed & runs, late=(*model.late, *guard))
    return (guarded, more) if (more := _scratch(guarded)) > scratch else (model, scratch)


def _scratch(model: Model) -> frozenset[str]:
    written = dict.fromkeys(a.element.array for s in model.statements for a in s.accesses if a.written)
    copies: dict[str, set[str]] = {}
    for array in written:
        before, model = model, privatize(model, array)
        copies[array] = model.arrays.keys() - before.arrays.keys()
    nest = Nest.of(model)
    suitable = {loop.name for loop, _ in loops(nest.tree) if loop.name in lane_loops(nest, loop.name)}

    def lives_in_lane(copy: str) -> bool:
        return bool(suitable.intersection(*(s.counters for s in model.statements if copy in s.arrays)))

    return frozenset(array for array, own in copies.items() if own and all(map(lives_in_lane, own)))


def sweeps(nest: Nest, nodes: Sequence[Node]) -> list[str]:
    """The innermost loops that have more than a few iterations, apart from those that only keep last values."""

    def visit(body: Sequence[Node]) -> Iterator[str]:
        for loop in (node for node in body if isinstance(node, Loop) and working(nest, node.name)):
            inner = list(visit(loop.body))
            yield from inner if inner or has_few_trips(nest, loop.name) else [loop.name]

    return list(visit(nodes))


def has_few_trips(nest: Nest, name: str) -> bool:
    return (trips(nest, name) or FEW_TRIPS + 1) <= FEW_TRIPS


def trips(nest: Nest, name: str) -> int | None:
    """Unlike `most_trips`, it takes no notice of what the guards assume."""
    return trips_within(nest, name, runs_of(nest, name))


def _is_recurrence(nest: Nest, name: str) -> bool:
    """It computes with what an earlier iteration has stored, other than to gather a sum or a maximum."""
    inside, around = working(nest, name), nest.around(name)
    body = code_of(inside)
    by_pair, onwards = dependences_by_pair(nest.model.statements), same_iteration(around) & less(name, later(name))
    return any(
        dependence.kind == "flow"
        and has_vector_form(dependence.elements[0].type)
        and source[0].statement.is_exact(dependence.elements[0])
        and not _is_gathered(body, source[0].here(dependence.elements[0]), sink[0].here(dependence.elements[1]), name)
        and (pairs_in_loops(dependence.pairs, source, sink) & onwards & nest.known).possible
        for source, sink in product(inside, repeat=2)
        for dependence in by_pair.get((source[0].statement, sink[0].statement), ())
    )


def _is_gathered(body: Body, element: Element, read: Element, loop: str) -> bool:
    if read != element or loop in names_in(element):
        return False
    readers = [assignment for assignment in find(body, Assign) if element in find(assignment.value, Element)]
    arithmetic = (node for node in find(tuple(readers), Binary) if node.op not in COMPARISONS)
    is_only_compared = not any(element in find(node, Element) for node in arithmetic)
    return bool(operator_of(body, element)) or (is_only_compared and all(a.target == element for a in readers))


def _are_alike(nest: Nest, name: str) -> bool:
    """All iterations have inner loops of the same lengths."""
    for leaf, path in working(nest, name):
        inner = path[path.index(name) + 1 :]
        if not (leaf.domain.exists([name]) & leaf.domain.exists(inner)).implies(leaf.domain):
            return False
    return True
