"""Carrying out an innermost loop: vectors for the statements that can have them, registers, and prefetches."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, groupby, pairwise, product

from loopwright.analysis.model import Statement
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Call, Element
from loopwright.ir.stmt import Assign, If
from loopwright.ir.types import Kind, Scalar, is_integer
from loopwright.ir.walk import find, names_in
from loopwright.recipes.automatic.reuse import Stride, lanes_in_vector, memory_accesses, stride
from loopwright.recipes.automatic.shapes import busiest, code_of
from loopwright.search import Chooser
from loopwright.transform.jamming import in_whole_strips
from loopwright.transform.legality import Placed, checked, depends
from loopwright.transform.lowering.vectors.functions import exact_function, has_vector_form
from loopwright.transform.marking import marked, promote, vectorize
from loopwright.transform.marks import Copy, Hoist, KeepScalar, Prefetch, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import cuts, distributed
from loopwright.transform.rewrites.regroup import operator_of
from loopwright.transform.tree import Loop, loops

CHEAP_OPERATIONS = 4


def sums_in(nest: Nest, inner: str) -> dict[Element, Copy]:
    """What the loop updates over and over, each with the mark that would regroup it. That has no `op` if none may."""
    found = {}
    for leaf, _ in nest.leaves_in(inner):
        for element in (access.element for access in leaf.statement.accesses if access.written):
            if inner not in names_in(leaf.here(element)) and element in leaf.statement.incoming:
                is_free = nest.context.reassociate or is_integer(element.type)
                op = operator_of(leaf.statement.body, element) if is_free else None
                found[leaf.here(element)] = Copy(leaf.statement, element, registers=True, op=op or "")
    return found


def stores_along(nest: Nest, inner: str) -> bool:
    return any(written and inner in names_in(e) for e, written in memory_accesses(nest, nest.leaves_in(inner)))


def calls_the_library(nest: Nest, inside: Sequence[Placed]) -> bool:
    """It uses a function that vectors cannot compute exactly."""
    calls = (call for leaf, _ in inside for call in find(leaf.statement.body, Call))
    return not all(exact_function(call, nest.context.portable) for call in calls)


def is_plain(nest: Nest, inside: Sequence[Placed]) -> bool:
    """Assignments that all have a vector form."""
    body = (statement for leaf, _ in inside for statement in leaf.statement.body)
    is_straight = all(isinstance(statement, Assign) and has_vector_form(statement.target.type) for statement in body)
    return is_straight and not calls_the_library(nest, inside)


def _suits_vectors(nest: Nest, inner: str, inside: Sequence[Placed]) -> bool:
    return is_plain(nest, inside) and any(stride(e, inner) is Stride.UNIT for e, _ in memory_accesses(nest, inside))


def in_vectors(nest: Nest, inner: str) -> tuple[Nest, str] | None:
    """As much of the loop as can be, and the loop that then runs along the row. None if no statement can."""
    inside = nest.leaves_in(inner)
    lanes = lanes_in_vector(nest, inside)
    with suppress(Refusal):
        if _suits_vectors(nest, inner, inside):
            return vectorize(_regrouped(nest, inner), inner, lanes), inner
    with suppress(Refusal):
        return _partly_in_vectors(nest, inner, lanes)
    return None


def _regrouped(nest: Nest, inner: str) -> Nest:
    for element, mark in sums_in(nest, inner).items():
        if mark.op:
            nest = marked(nest, inner, mark).noting(f"regroup({element.array})")
    return nest


def _partly_in_vectors(nest: Nest, inner: str, lanes: int) -> tuple[Nest, str]:
    """Within each strip, the statements that wait for their last iteration get a scalar loop of their own."""
    inside, around = nest.leaves_in(inner), nest.around(inner)
    ends = [0, *cuts(nest, inner), len(inside)]

    def is_free(part: Sequence[Placed]) -> bool:
        is_serial = any(depends(nest, a, b, around, inner) for a, b in product(part, repeat=2))
        stores = any(written for _, written in memory_accesses(nest, part))
        return not is_serial and _suits_vectors(nest, inner, part) and (stores or _is_costly(part))

    parts = [inside[start:end] for start, end in pairwise(ends)]
    free = {leaf.statement for part in parts if len(parts) > 1 and is_free(part) for leaf, _ in part}
    if not free:
        raise nest.refusal(f"no statement in {inner} can run in vectors")
    moved = nest.statements_in(inner)
    nest, strips = in_whole_strips(nest, inner, lanes)
    runs = [len(list(run)) for _, run in groupby(leaf.statement in free for leaf, _ in nest.leaves_in(inner))]
    nest = distributed(nest, inner, list(accumulate(runs[:-1])))
    for loop, _ in loops(nest.loop(strips).body):
        if nest.around(loop.name)[-1] == strips and nest.statements_in(loop.name) <= free:
            nest = marked(nest, loop.name, Vectorize(lanes))
    return checked(nest, f"vectorize(part of {inner})", moved), strips


def with_scalar_sums(nest: Nest, inner: str) -> Nest:
    """Given jammed sums along rows, gcc gathers their terms into vectors, which repays only costly terms."""
    for loop, _ in loops([nest.loop(inner)]):
        if _is_innermost(loop) and not loop.has(Unroll, Vectorize):
            inside = nest.leaves_in(loop.name)
            is_ordered = any(not is_integer(element.type) for element in sums_in(nest, loop.name))
            streams = (e for e, _ in memory_accesses(nest, inside) if loop.name in names_in(e))
            side_by_side = any(stride(e, row.name) is Stride.UNIT for e in streams for row, _ in loops(loop.body))
            if is_ordered and not side_by_side and not _is_costly(inside):
                nest = marked(nest, loop.name, KeepScalar())
    return nest


def _is_costly(inside: Sequence[Placed]) -> bool:
    body = tuple(statement for leaf, _ in inside for statement in leaf.statement.body)
    operators = [
        node.op for node in find(body, Binary) if isinstance(node.type, Scalar) and node.type.kind is Kind.REAL
    ]
    return "/" in operators or any(find(body, Call)) or len(operators) > CHEAP_OPERATIONS * len(body)


def promoted(nest: Nest, inner: str) -> Nest:
    """Hold in registers what the loop does not move, and what its jammed copies all use."""
    inside = nest.leaves_in(inner)
    seen = {leaf.here(element) for leaf, _ in inside for element in _steering(leaf.statement)}
    summed = {(mark.statement, mark.element) for mark in nest.loop(inner).marks if isinstance(mark, Copy)}
    for leaf, path in (placed for placed in inside if placed[0] in busiest(inside)):
        own = path[path.index(inner) :]
        rolled = [inner, *(name for name in own if not nest.loop(name).has(Unroll, Vectorize))]
        jammed = [name for name in own[1:] if nest.loop(name).has(Unroll)]
        for original in leaf.statement.elements:
            element = leaf.here(original)
            if element in seen or not has_vector_form(element.type):
                continue
            seen.add(element)
            names = names_in(element)
            holders = [inner] if names.isdisjoint(rolled) else [name for name in jammed if name not in names]
            if holders and (leaf.statement, original) not in summed:
                with suppress(Refusal):
                    nest = promote(nest, holders[0], leaf.statement, original)
    return nest


def _steering(statement: Statement) -> set[Element]:
    """The indices that it updates under an `if`. Held, they lose the branch, and each load waits for the last test."""
    updated = {a.target for branch in find(statement.body, If) for a in find(branch, Assign)}
    return {index for element in statement.elements for index in find(element.place, Element) if index in updated}


def with_edge_sums_held(nest: Nest, before: Nest) -> Nest:
    """In the plain loops that were made since `before`, a store to another array would send each sum through memory."""
    for loop, _ in loops(nest.tree):
        if loop.name not in before.names and not loop.marks and _is_innermost(loop) and stores_along(nest, loop.name):
            for mark in sums_in(nest, loop.name).values():
                with suppress(Refusal):
                    nest = replace(promote(nest, loop.name, mark.statement, mark.element), steps=nest.steps)
    return nest


def _is_innermost(loop: Loop) -> bool:
    return all(inner.has(Unroll) for inner, _ in loops(loop.body))


def with_calls_hoisted(nest: Nest, inner: str) -> Nest:
    """A compiler repeats a call that may set errno, and then has no vectors for the loop."""
    body = code_of(nest.leaves_in(inner))
    changing = {a.target.array for a in find(body, Assign) if isinstance(a.target, Element)}
    fixed = (call for call in find(body, Call) if inner not in names_in(call))
    if any(changing.isdisjoint(element.array for element in find(call, Element)) for call in fixed):
        return checked(marked(nest, inner, Hoist(branches=False)), f"hoist({inner})", nest.statements_in(inner))
    return nest


def prefetched(nest: Nest, inner: str, choose: Chooser) -> Nest:
    """Ask once for each line of the rows that the loop reads."""
    marked_loops = [loop for loop, _ in loops([nest.loop(inner)]) if loop.marks]
    asking = next((loop.name for loop in marked_loops if loop.has(Vectorize)), inner)
    accesses = memory_accesses(nest, nest.leaves_in(asking))
    arrays = dict.fromkeys(e.array for e, written in accesses if not written and stride(e, asking) is Stride.UNIT)
    if not arrays or not marked_loops or nest.context.portable:
        return nest
    first, why = 0, "hardware usually fetches along a row by itself"
    if any(loop.has(KeepScalar) for loop in marked_loops):
        first, why = 4, "scalar sums run too little ahead of their loads for hardware to follow so many rows"
    lines = choose.one_of("prefetch_lines", [0, 4, 16], first, why)
    for array in arrays if lines else ():
        per_line = max(1, nest.context.target.cache_line // nest.model.arrays[array].type.size)
        mark = Prefetch(array, lines * per_line, every=min(per_line, 8))
        nest = marked(nest, asking, mark).noting(f"prefetch({array})")
    return nest
