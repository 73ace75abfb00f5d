"""All the code of a variant: its guards, its buffers, its loops and the last values of the user's variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

from loopwright.analysis.bounds import as_test, range_of
from loopwright.analysis.model import FALL_BACK, Guard, Model, Overlap, Statement
from loopwright.analysis.parameters import fall_back_unless
from loopwright.analysis.ragged import bare
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, all_of, any_of, compare, greatest, helper, volume
from loopwright.ir.expr import Cast, Expr, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Block, Body, Declare, Escape, Evaluate, If
from loopwright.ir.types import VOID
from loopwright.ir.walk import Node, rewrite
from loopwright.transform.grid import is_on_gpu
from loopwright.transform.legality import is_legal
from loopwright.transform.lowering.device.offload import offloaded
from loopwright.transform.lowering.finishing import finished
from loopwright.transform.lowering.hoisting import hoisted
from loopwright.transform.lowering.last_values import with_last_values_after
from loopwright.transform.lowering.loops import Generator, Position
from loopwright.transform.lowering.memory.buffers import Memory
from loopwright.transform.lowering.memory.diagonals import with_diagonals
from loopwright.transform.lowering.memory.payoff import repays_copies
from loopwright.transform.lowering.memory.temporaries import place_temporary
from loopwright.transform.lowering.sums import with_partial_sums
from loopwright.transform.lowering.tidy import folded, tidied, without_unused
from loopwright.transform.lowering.tree import Part, instantiate, repeats, short_loops, units
from loopwright.transform.marks import Vectorize
from loopwright.transform.nest import Nest

MAX_COPIES = 2048


def lower(nest: Nest, build_tests: Sequence[Expr], finish: Body) -> Body:
    """Code that runs one version of the nest and then `finish`, or else changes nothing."""
    model, memory = nest.model, Memory(Names(nest.names))
    meanings: dict[Node, Expr] = {premise.value: premise.meaning for premise in nest.premises}
    code = offloaded(nest, memory.names) if is_on_gpu(nest) else _loops(nest, memory)
    code = rewrite(code, lambda node: meanings.get(node) if isinstance(node, Var) else None)
    sums = tuple(Declare(accumulator.variable, accumulator.start) for accumulator in model.accumulators)
    work: Body = (Block((*sums, *code, *model.finals, *finish)),)
    if memory.blocks:
        pointers = [pointer for pointer, _ in memory.blocks]
        work = (
            *memory.sizes,
            *(Declare(pointer, Cast(helper("allocate", size), pointer.type)) for pointer, size in memory.blocks),
            If(all_of(pointers), work),
            *(Evaluate(helper("release", pointer, result=VOID)) for pointer in pointers),
        )
    return guarded((*_build_guards(build_tests), *guards(nest)), tidied(work, memory.names))


def guarded(tests: Sequence[Guard], code: Body) -> Body:
    distinct = {(guard.code if guard.purpose else position): guard for position, guard in enumerate(tests)}.values()
    steps = (Block((guard.code,), f"needs: {guard.purpose}") if guard.purpose else guard.code for guard in distinct)
    return without_unused(folded((Escape(FALL_BACK.label, (*steps, *code)),)))


def once_parameters_are_known(model: Model, build_tests: Sequence[Expr], code: Body) -> Body:
    return guarded((*_build_guards(build_tests), *parameter_guards(model)), code)


def _build_guards(tests: Sequence[Expr]) -> tuple[Guard, ...]:
    return fall_back_unless(all_of(tests), "the macros are what they were")


def parameter_guards(model: Model) -> Iterator[Guard]:
    yield from model.early
    if model.checks:
        look_ahead = Nest.of(replace(model, statements=model.checks))
        for statement in _loops(look_ahead, Memory(Names(model.names))):
            yield Guard(statement, "the nest will not be left early")
    yield from model.late


def guards(nest: Nest) -> Iterator[Guard]:
    model = nest.model
    yield from parameter_guards(model)
    yield from fall_back_unless(as_test(nest.assumed.given(model.assumed)), "the sizes suit the steps")
    for premise in nest.premises:
        yield from fall_back_unless(premise.test, premise.purpose)
    if nest.least_work:
        counts = dict.fromkeys(map(instances, model.deepest))
        enough = any_of([compare(count, ">=", Affine.of(nest.least_work)) for count in counts])
        yield from fall_back_unless(enough, "there is enough work to repay the set-up")
        yield from fall_back_unless(repays_copies(nest), "what is packed is used often enough to repay the copy")
    if nest.keeps_every_store and model.in_order is not None:
        yield from model.in_order
        return
    if nest.keeps_every_store and not model.moved:
        return
    yield from model.memory
    for overlap in model.overlaps:
        if nest.keeps_every_store and model.moved.isdisjoint(overlap.arrays):
            continue
        in_place = _works_in_place(nest, overlap)
        test = any_of([overlap.apart, overlap.same]) if in_place and overlap.same else overlap.apart
        yield from fall_back_unless(
            test, "{} and {} are apart".format(*overlap.arrays) + (", or the same" if in_place else "")
        )


def instances(statement: Statement) -> Expr:
    """The size of the box around a statement's domain."""
    return volume(lengths(statement))


def lengths(statement: Statement) -> tuple[Expr, ...]:
    ranges = (range_of([(Affine.of(counter), statement.domain)], statement.counters) for counter in statement.counters)
    return tuple(greatest([values.length, ZERO]) for values in ranges)


def _works_in_place(nest: Nest, overlap: Overlap) -> bool:
    """The same array passed twice is a case of its own, with more dependences to keep."""
    return (
        overlap.same is not None and nest.model.reshaped.isdisjoint(overlap.arrays) and is_legal(nest, overlap.arrays)
    )


def _loops(nest: Nest, memory: Memory) -> Body:
    parts, sums = with_partial_sums(tuple(map(instantiate, nest.tree)), memory.names)
    _refuse_past_limit(nest, parts)
    parts = hoisted(with_diagonals(nest, parts, memory), memory.names)
    for name, storage in nest.model.arrays.items():
        if storage.temporary:
            parts = place_temporary(parts, name, memory)
    generator = Generator(memory, (*nest.model.accumulators, *sums), nest.context.portable)
    code = finished(generator.parts(parts, Position(nest.known.hull())), nest, memory.names)
    keeping = (each.assignment for each in nest.model.statements if each.keeps_last_value)
    return with_last_values_after(code, {bare(each.target) for each in keeping if each}, memory.names)


def _refuse_past_limit(nest: Nest, parts: Sequence[Part]) -> None:
    lanes = {loop.name: mark.lanes for loop in repeats(parts) for mark in loop.marks if isinstance(mark, Vectorize)}
    copies = lanes | {name: len(values) for name, values in short_loops(parts).items()}
    if any(prod(copies.get(name, 1) for name in path) > MAX_COPIES for _, path in units(parts)):
        raise nest.refusal(f"unrolling and vectors would write a statement out more than {MAX_COPIES} times")
