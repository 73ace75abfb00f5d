"""The Nelder-Mead method: move the worst vertex of a simplex through the middle of the others."""

from collections.abc import Iterator
from functools import partial
from random import Random
from statistics import fmean

from loopwright.search.ledger import Ledger
from loopwright.search.local.restarts import restarting
from loopwright.search.local.simplex import Gauge, Measuring, Vertex, descend, scaled, towards
from loopwright.search.trace import Pick


def nelder_mead(ledger: Ledger, random: Random) -> Iterator[Pick]:
    return restarting(partial(descend, step), ledger, random)


def step(simplex: list[Vertex], gauge: Gauge) -> Measuring:
    *kept, worst = simplex
    centre = tuple(map(fmean, zip(*(vertex.position for vertex in kept), strict=True)))
    opposite, beyond, outside, inside = (towards(centre, worst.position, share) for share in (-1, -2, -0.5, 0.5))
    (reflected,) = yield from gauge.measure([opposite], likely_next=[inside, beyond, outside])
    if reflected.cost < kept[0].cost:
        (expanded,) = yield from gauge.measure([beyond])
        return [*kept, expanded if expanded.cost < reflected.cost else reflected]
    if reflected.cost < kept[-1].cost:
        return [*kept, reflected]
    (contracted,) = yield from gauge.measure([outside if reflected.cost < worst.cost else inside])
    if contracted.cost < worst.cost and contracted.cost <= reflected.cost:
        return [*kept, contracted]
    return (yield from scaled(simplex, 0.5, gauge))
