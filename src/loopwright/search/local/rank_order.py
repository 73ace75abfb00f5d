"""Parallel Rank Order: move all vertices of a simplex at once, about the best one."""

from collections.abc import Iterator
from functools import partial
from random import Random

from loopwright.search.ledger import Ledger
from loopwright.search.local.restarts import restarting
from loopwright.search.local.simplex import Gauge, Measuring, Vertex, descend, scaled, towards
from loopwright.search.trace import Pick


def parallel_rank_order(ledger: Ledger, random: Random) -> Iterator[Pick]:
    return restarting(partial(descend, step), ledger, random)


def step(simplex: list[Vertex], gauge: Gauge) -> Measuring:
    best = simplex[0]
    reflected = yield from scaled(simplex, -1, gauge)
    leader, source = min(zip(reflected, simplex, strict=True))
    if leader.cost >= best.cost:
        return (yield from scaled(simplex, 0.5, gauge))
    first, *others = (towards(best.position, vertex.position, -2) for vertex in (source, *simplex))
    (expanded,) = yield from gauge.measure([first], likely_next=others)
    return (yield from scaled(simplex, -2, gauge)) if expanded.cost < leader.cost else reflected
