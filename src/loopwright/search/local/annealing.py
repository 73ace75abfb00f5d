"""Simulated annealing: take small steps, and accept one that is worse ever more rarely."""

from collections.abc import Iterator
from math import inf
from random import Random
from statistics import median

from loopwright.search.edits import random_edits
from loopwright.search.ledger import REJECTED, Ledger
from loopwright.search.local.restarts import restarting
from loopwright.search.trace import Path, Pick, Trace

# Temperatures are shares of the median rise in cost, so that the unit of costs does not matter.
HOT, COLD = 0.3, 0.01
STEPS_PER_CHOICE, FEWEST_STEPS = 15, 50
REACH = 0.3


def annealing(ledger: Ledger, random: Random) -> Iterator[Pick]:
    return restarting(_cool, ledger, random)


def _cool(origin: Trace, ledger: Ledger, random: Random) -> Iterator[Pick]:
    """A step is judged when its cost comes in, against the point at which the walk then stands."""
    here, cost = origin, inf
    waiting: list[Path | None] = [origin.path]
    rises: list[float] = []
    steps = max(FEWEST_STEPS, STEPS_PER_CHOICE * sum(len(each.offer.permuted) or 1 for each in origin))
    for step in range(steps):
        temperature = HOT * (COLD / HOT) ** (step / steps)
        for outcome in filter(None, map(ledger.outcome, waiting)):
            if outcome is REJECTED:
                continue
            rise = outcome.estimate - cost
            if 0 < rise < inf:
                rises.append(rise)
            if outcome.estimate <= cost or (rise < inf and rise < temperature * median(rises) * random.expovariate(1)):
                here, cost = outcome.trace, outcome.estimate
        waiting = [path for path in waiting if not ledger.outcome(path)]
        # With no cost yet to go by, short steps would stay among the failures.
        (edit,) = random_edits(here, [random.choice((1, 1, 2))], REACH if cost < inf else 1, random)
        if not ledger.tree.has_seen(pick := edit.pick()):
            yield pick
        waiting.append(ledger.tree.path_of(pick))
