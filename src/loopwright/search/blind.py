"""Strategies that take no notice of costs."""

from collections.abc import Generator, Iterator
from random import Random

from loopwright.search.ledger import Ledger
from loopwright.search.trace import Pick, Trace, following

MISSES_BEFORE_A_JUMP = 100


def exhaustive(ledger: Ledger, random: Random) -> Iterator[Pick]:
    """Go in the order of the offers. A long stretch of invalid points is put off, for a valid point found by chance."""
    jumps, landing = Random(0), None
    while True:
        if ledger.misses_in_a_row >= MISSES_BEFORE_A_JUMP:
            landing = following((yield from anywhere(ledger, jumps)).as_dict())
        yield ledger.tree.somewhere_new(lambda count: 0, landing)


def at_random(ledger: Ledger, random: Random) -> Iterator[Pick]:
    while True:
        yield ledger.tree.somewhere_new(random.randrange)


def anywhere(ledger: Ledger, random: Random) -> Generator[Pick, None, Trace]:
    """Yield random picks until one is valid, and return its trace."""
    while True:
        yield ledger.tree.anywhere(random, ledger.misses_in_a_row)
        if ledger.misses_in_a_row == 0 and ledger.latest is not None:
            return ledger.latest
