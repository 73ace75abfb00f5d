"""Strategies that take no notice of costs."""

from collections.abc import Iterator
from operator import itemgetter
from random import Random

from loopwright.search.ledger import Ledger
from loopwright.search.trace import Pick

# Where one point in a hundred is valid, this many misses in a row happen once in 500 million tries.
MAX_MISSES = 2000


def exhaustive(ledger: Ledger, random: Random) -> Iterator[Pick]:
    while True:
        yield ledger.tree.somewhere_new(itemgetter(0))


def at_random(ledger: Ledger, random: Random) -> Iterator[Pick]:
    while ledger.misses_in_a_row < MAX_MISSES:
        yield ledger.tree.somewhere_new(random.choice)
