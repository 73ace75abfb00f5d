"""Turning a descent, which ends, into a strategy, which does not."""

from collections.abc import Callable, Iterator
from random import Random

from loopwright.search.blind import anywhere
from loopwright.search.edits import near_the_best
from loopwright.search.ledger import Ledger
from loopwright.search.trace import Pick, Trace

Descent = Callable[[Trace, Ledger, Random], Iterator[Pick]]

MISSES_BEFORE_A_RESTART = 50


def restarting(descend: Descent, ledger: Ledger, random: Random) -> Iterator[Pick]:
    """Descend from the start, then from the best point for as long as that improves, and else from a random point."""
    if ledger.latest is None:
        yield from anywhere(ledger, random)
    origin = (ledger.leaders(1) or ledger.handed_out())[0]
    while True:
        best = ledger.leaders(1) or [origin]
        for pick in descend(origin, ledger, random):
            yield pick
            if ledger.misses_in_a_row >= MISSES_BEFORE_A_RESTART:
                break
        if ledger.leaders(1) in ([], best):
            origin = yield from anywhere(ledger, random)
        else:
            yield from near_the_best(ledger, random)
            (origin,) = ledger.leaders(1)
