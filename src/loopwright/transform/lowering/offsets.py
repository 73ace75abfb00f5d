"""Naming the sums of counters, such as the start of a block, that a loop's body repeats."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from loopwright.ir.affine import Affine
from loopwright.ir.expr import Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Body, Declare, For
from loopwright.ir.types import INDEX
from loopwright.ir.walk import Node, find, rewrite


def with_offsets(body: Body, names: Names) -> Body:
    return _shortened(body, {}, frozenset(), names)


def _shortened(body: Body, short: Mapping[Affine, Affine], counters: frozenset[str], names: Names) -> Body:
    def rule(node: Node) -> Node | None:
        if isinstance(node, For):
            return replace(rewrite(replace(node, body=()), head), body=_loop_body(node, short, counters, names))
        return head(node)

    def head(node: Node) -> Affine | None:
        return short.get(node, node) if isinstance(node, Affine) else None

    return rewrite(body, rule)


def _loop_body(loop: For, short: Mapping[Affine, Affine], counters: frozenset[str], names: Names) -> Body:
    known = counters | {loop.counter}
    uses = Counter(value for value in find(loop.body, Affine) if value.coefficient(loop.counter))
    starts = {value: _start(short.get(value, value), known) for value in uses}
    totals: Counter[Affine] = Counter()
    for value, start in starts.items():
        totals[start] += uses[value]
    stem, _, kind = loop.counter.rpartition("_")
    label = f"{stem}_start" if kind in ("tile", "block") else "offset"
    named = {start: names.new(label) for start, total in totals.items() if len(start.terms) > 1 and total > 2}
    shorter = dict(short)
    for value, start in starts.items():
        if start in named:
            current = short.get(value, value)
            sign = 1 if start.terms[0] in current.terms else -1
            shorter[value] = current + (Affine.of(named[start]) - start) * sign
    declarations = (Declare(Var(name, INDEX), start) for start, name in named.items())
    return (*declarations, *_shortened(loop.body, shorter, known | set(named.values()), names))


def _start(value: Affine, counters: frozenset[str]) -> Affine:
    part = Affine(tuple(term for term in value.terms if term[0] in counters))
    return -part if part.terms and part.terms[0][1] < 0 else part
