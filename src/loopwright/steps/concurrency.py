"""Steps that run iterations at the same time, in vector lanes or in threads."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from loopwright.analysis.dependences import Dependence
from loopwright.ir.errors import Refusal
from loopwright.ir.types import Scalar, is_integer
from loopwright.ir.walk import names_in
from loopwright.steps.attempts import MAY_REGROUP, first_legal, proved, span_of, when_perfect
from loopwright.steps.naming import LoopRef, chain_of, in_range, name_of, one_of
from loopwright.steps.order import skewed
from loopwright.steps.storage import expanded
from loopwright.steps.tiles import MAX_SKEW
from loopwright.transform import reorder
from loopwright.transform.legality import Violation, counting_loops
from loopwright.transform.marking import marked
from loopwright.transform.marks import Copy, Mark, Parallel, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.regroup import operator_of, regroup
from loopwright.transform.tree import loops

SCHEDULES = ("static", "dynamic", "guided")
LANES = (2, 4, 8, 16, 32, 64)


def vectorize(nest: Nest, loop: LoopRef, lanes: int | None = None) -> Nest:
    """Run `lanes` iterations of any loop at a time; by default, as many as the machine's vectors hold.

    for i: for k: y[i] += a[k][i]   ->   for i by 4: for k: y[i..i + 3] += a[k][i..i + 3]

    A sum along the loop is regrouped if it is of integers, or under `--reassociate`.
    """
    name = name_of(nest, loop)
    lanes = lanes_for(nest, name, lanes)
    nested = (*map(nest.loop, nest.around(name)), *(inner for inner, _ in loops(nest.loop(name).body)))
    if any(other.has(Vectorize) for other in nested):
        reason = f"cannot vectorize({name}): the loop lies in or around vectors already"
        raise Refusal(reason, nest.model.span, "use unroll or unroll_and_jam for more vectors at a time")
    mark, step = Vectorize(lanes), f"vectorize({name})"
    # In passes of one vector, a dependence that reaches further does no harm, and threads can share the passes.
    passes, inner = reorder.in_passes(nest, name, lanes, (Unroll(),))
    whole, in_passes = partial(unordered, nest, name, mark, step), partial(unordered, passes, inner, mark, step)
    return in_passes() if nest.loop(name).has(Parallel) else first_legal([whole, in_passes])


def lanes_for(nest: Nest, name: str, lanes: int | None) -> int:
    if lanes is None:
        types = (element.type for statement in nest.statements_in(name) for element in statement.elements)
        widest = max((of.size for of in types if isinstance(of, Scalar)), default=8)
        lanes = max(2, nest.context.target.vector_bytes // max(widest, 4))
    if not isinstance(lanes, int) or lanes not in LANES:
        raise nest.refusal(f"a vector has 2, 4, 8, 16, 32 or 64 lanes, not {lanes!r}")
    return lanes


def parallelize(nest: Nest, loop: LoopRef, schedule: str = "static", chunk: int | None = None) -> Nest:
    """Share a loop's iterations among OpenMP threads. Each gets its own scalars and scratch arrays.

    for i: S   ->   #pragma omp parallel for schedule(static)  for i: S

    A sum along the loop is regrouped if it is of integers, or under `--reassociate`.
    """
    name = name_of(nest, loop)
    for mark in nest.loop(name).marks:
        if isinstance(mark, Vectorize):
            nest, _ = reorder.in_passes(nest, name, mark.lanes, (Unroll(), mark))
    return unordered(nest, name, _threads(nest, schedule, chunk), f"parallelize({name})")


def wavefront(nest: Nest, outer: LoopRef, inner: LoopRef, schedule: str = "static", chunk: int | None = None) -> Nest:
    """Run two nested loops by diagonals, and share each diagonal among threads.

    for i: for j: S(i, j)   ->   for wave: parallel for i: S(i, wave - i)
    """
    chain = span_of(nest, chain_of(nest, [outer, inner]))
    top, bottom, threads = chain[0], chain[-1], _threads(nest, schedule, chunk)

    def attempt(perfect: Nest, factor: int) -> Nest:
        swapped = reorder.permuted(skewed(perfect, bottom, top, factor), [bottom, *chain[:-1]])
        waves = swapped.replacing(bottom, reorder.renamed(swapped.loop(bottom), {bottom: swapped.fresh("wave")}))
        return proved(marked(waves, top, threads), f"wavefront({top}, {bottom})")

    factors = range(1, MAX_SKEW + 1)
    return when_perfect(nest, chain, lambda perfect: first_legal(partial(attempt, perfect, k) for k in factors))


def _threads(nest: Nest, schedule: str, chunk: int | None) -> Parallel:
    if nest.context.threaded:
        raise Refusal("the program's own OpenMP runs this nest already", nest.model.span, "remove its directive")
    one_of(nest, "schedule", schedule, SCHEDULES)
    return Parallel(schedule if chunk is None else f"{schedule}, {in_range(nest, 'the chunk', chunk)}")


def unordered(nest: Nest, name: str, mark: Mark, step: str) -> Nest:
    """Mark a loop whose iterations must be independent, and remove the dependences that are only by storage."""
    loop = nest.loop(name)
    nest = nest.replacing(name, replace(loop, marks=tuple(m for m in loop.marks if type(m) is not type(mark))))
    while True:
        try:
            return proved(marked(nest, name, mark), step)
        except Violation as violation:
            if (freed := _without(nest, name, violation)) is None:
                raise
            nest = freed


def _without(nest: Nest, name: str, violation: Violation) -> Nest | None:
    array = violation.dependence.elements[0].array
    if (summed := _summed(nest, name, violation.dependence)) is None:
        try:
            return expanded(nest, array)
        except Refusal:
            return None
    if nest.context.reassociate or is_integer(nest.model.arrays[array].type):
        return summed
    violation.way_out = MAY_REGROUP
    return None


def _summed(nest: Nest, name: str, dependence: Dependence) -> Nest | None:
    statement, element = dependence.source, dependence.elements[0]
    step, inner = f"regroup({element.array})", set(counting_loops(nest.loop(name)))
    if (model := regroup(nest.model, element.array)) is not nest.model:
        return nest.remodelled(model).noting(step)
    places = [leaf.here(element) for leaf, _ in nest.leaves_in(name) if leaf.statement is statement]
    mark = Copy(statement, element, registers=True, op=operator_of(statement.body, element) or "")
    if not mark.op or mark in nest.loop(name).marks or not places or names_in(places[0]) & inner:
        return None
    try:
        return proved(marked(nest, name, mark), step)
    except Refusal:
        return None
