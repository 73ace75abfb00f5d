"""The OpenMP directives of Fortran that the rules may take over."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.patterns import parts
from loopwright.source.fortran.structure import COUNTED, Arm, Node
from loopwright.source.openmp import Construct

_TAKEN = (("parallel",), ("parallel", "do"), ("do",), ("barrier",))


def construct_of(directive: Directive, node: Node) -> Construct | None:
    """In a team, the counters of all loops are private."""
    words = directive.words
    if directive.family != "omp" or words not in _TAKEN or directive.statement.expanded:
        return None
    if node.sort == "directive" and words != ("barrier",):
        return None
    clauses = tuple((name, inside.lower()) for name, inside in directive.clauses)
    headers = (parts(COUNTED, each.text) for each in (node.walk() if "parallel" in words else [node]))
    counters = frozenset(header[2] for header in headers if header)
    return Construct(
        directive.statement.span, "parallel" in words, "do" in words, clauses, node.head.span.line, counters
    )


def by_teams(nodes: Sequence[Node]) -> Iterator[slice]:
    """Each node alone, or all from an `!$omp parallel` to its end."""
    start = 0
    while start < len(nodes):
        depth = 0
        for last in range(start, len(nodes)):
            depth += _is(nodes[last], "parallel") - _is(nodes[last], "end", "parallel")
            if depth <= 0:
                break
        stop = start + 1 if depth else last + 1
        yield slice(start, stop)
        start = stop


def as_one(nodes: Sequence[Node]) -> Node:
    """A slice of `by_teams` as a node. A team, here or further in, becomes a construct of the sort `team`."""
    first = nodes[0]
    if len(nodes) > 1:
        first = replace(first, sort="team", end=nodes[-1].head, arms=[Arm(first.head, list(nodes[1:-1]))])
    arms = [Arm(arm.head, [as_one(arm.body[part]) for part in by_teams(arm.body)]) for arm in first.arms]
    return replace(first, arms=arms) if arms else first


def _is(node: Node, *words: str) -> bool:
    return node.sort == "directive" and (directive := Directive(node.head)).family == "omp" and directive.words == words
