"""Counting the trips of loops that cannot be modelled, by calls in their own text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from loopwright.deploy import Edit
from loopwright.ir.expr import Call, Const
from loopwright.ir.region import Passage
from loopwright.ir.stmt import Body, Escape, Evaluate, Exit, Leave, While
from loopwright.ir.types import INT
from loopwright.ir.walk import find
from loopwright.measure.values import MOST_TALLIES, Recorded
from loopwright.profile.values import LoopValues, NestValues
from loopwright.tuning.plan import Plan
from loopwright.tuning.text import with_edits


def counting_code(plan: Plan, probe: int) -> str:
    """What replaces the region."""
    edits = list[Edit]()
    for number, places in enumerate(_counted(plan)):
        for is_trip, (passage, alone) in enumerate(places):
            call = Evaluate(Call("loopwright_turn", tuple(Const(each, INT) for each in (probe, number, is_trip)), INT))
            before, after = plan.printer.between((call,), "\0", (), alone).split("\0")
            span = passage.span
            edits += Edit(span.start, span.start, before), Edit(span.end, span.end, after if alone else "")
    return with_edits(plan.region.text, edits)


def counted_values(plan: Plan, recorded: Recorded) -> tuple[NestValues, ...]:
    tallies = ((loop, recorded.tallies.get(number)) for number, ((loop, _), _) in enumerate(_counted(plan)))
    loops = tuple(LoopValues(None, loop.span, tally) for loop, tally in tallies if tally)
    return (NestValues(plan.region.span, (), {}, loops, (), {}),) if loops else ()


_Place = tuple[Passage, bool]
"""A statement, and whether it is the only one of its body."""


def _counted(plan: Plan) -> Iterable[tuple[_Place, _Place]]:
    """An entry that overlaps another, by recursion, or that skips the loop's start would be miscounted."""
    region, is_fortran = plan.region, plan.dialect.fortran
    recursion = re.compile(rf"\b{re.escape(region.function)}\b", re.IGNORECASE if is_fortran else 0)

    def is_plain(loop: Passage) -> bool:
        text = region.text[loop.span.start : loop.span.end]
        return not recursion.search(text) and bool(is_fortran or not _may_be_jumped_into(text, plan.source.text))

    return islice((places for places in _loops(region.passages) if is_plain(places[0][0])), MOST_TALLIES)


def _may_be_jumped_into(text: str, file: str) -> bool:
    jumps = (re.compile(rf"\bgoto\s+{label}\b") for label in re.findall(r"(\w+)\s*:(?!:)", text))
    is_target = any(len(jump.findall(file)) > len(jump.findall(text)) for jump in jumps)
    return is_target or bool(re.search(r"\b(case|default)\b", text.partition("switch")[0]))


def _loops(run: Sequence[Passage]) -> Iterator[tuple[_Place, _Place]]:
    """Each with a statement that all its iterations reach."""
    for passage in run:
        is_open = len(passage.inner) == 1 and not (passage.fixed or passage.threaded)
        if is_open and (first := _first_free(body := passage.inner[0])) and _is_loop(passage, passage.code):
            yield (passage, len(run) == 1), (first, len(body) == 1)
        for inner in passage.inner:
            yield from _loops(inner)


def _first_free(body: Sequence[Passage]) -> Passage | None:
    for passage in body:
        if not (passage.fixed or passage.threaded):
            return passage
        if passage.inner or any(find(passage.code, Leave)) or any(find(passage.code, Exit)):
            return None
    return None


def _is_loop(passage: Passage, code: Body) -> bool:
    """A block or a callee may hold one too, but on a later line or elsewhere."""
    head, body = passage.span, passage.inner[0][0]
    if any(isinstance(each, Escape) and _is_loop(passage, each.body) for each in code):
        return True
    own = (each.span for each in code if isinstance(each, While) and each.span and each.span.path == head.path)
    return any((head.line, head.column) <= (at.line, at.column) < (body.span.line, body.span.column) for at in own)
