"""Making up points by editing traces, without running the space."""

from bisect import bisect_left
from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from random import Random

from loopwright.search.blind import anywhere
from loopwright.search.ledger import Ledger
from loopwright.search.orders import Orders, rearrangements
from loopwright.search.trace import Choice, Pick, Trace, distance, following, is_number


@dataclass(frozen=True, slots=True)
class Edit:
    """`values` is what the edited point is expected to be. `changed` names the choices that the edit sets."""

    base: Trace
    values: dict[str, Hashable]
    changed: tuple[str, ...]

    def pick(self) -> Pick:
        """A choice that stood at the space's guess goes on following it, since the guess may depend on the edit."""
        guessed = {c.name for c in self.base if c.offer.first is not None and c.value == c.offer.default}
        guessed.difference_update(self.changed)
        return following({name: value for name, value in self.values.items() if name not in guessed})


def neighbours(choice: Choice) -> list[Hashable]:
    """Return the numbers on either side, the orders one move away, the closest few tuples, or every other category."""
    value, offer = choice.value, choice.offer
    if is_number(value):
        return [*_beside(value, offer.numbers), *offer.categories]
    if isinstance(value, tuple) and offer.permuted:
        offered = offer.values if isinstance(offer.values, Orders) else set(offer.values)
        if moved := [order for order in rearrangements(value) if order in offered]:
            return [*moved]
    others = [other for other in offer.listed if other != value]
    return nsmallest(4, others, key=lambda other: distance(other, value)) if isinstance(value, tuple) else others


def _beside(number: float, numbers: Sequence[float]) -> list[float]:
    """Among many numbers there are also strides of 4, 16 and so on, up to an eighth of them."""
    place, strides = bisect_left(numbers, number), [1]
    while 32 * strides[-1] <= len(numbers):
        strides.append(4 * strides[-1])
    return [numbers[at] for stride in strides for at in (place - stride, place + stride) if 0 <= at < len(numbers)]


def random_edits(base: Trace, sizes: Sequence[int], reach: float, random: Random) -> Iterator[Edit]:
    """Yield one edit of each size. A changed choice takes any value with probability `reach`, else a neighbour."""
    free = [(c.name, neighbours(c), c.offer.values) for c in base if len(c.offer.values) > 1]
    values = base.as_dict()
    for size in sizes:
        changes = {
            name: random.choice(offered if random.random() < reach else near)
            for name, near, offered in random.sample(free, min(size, len(free)))
        }
        yield Edit(base, values | changes, tuple(changes))


def near_the_best(ledger: Ledger, random: Random) -> Generator[Pick, None, None]:
    """Yield new picks until one is valid: small edits of the best point, and when those fail any point."""
    for base in ledger.leaders(1) or ledger.pending[:1]:
        for edit in random_edits(base, [1] * 8 + [2] * 8 + [3] * 4, 0.2, random):
            if not ledger.tree.has_seen(pick := edit.pick()):
                yield pick
                if ledger.misses_in_a_row == 0:
                    return
    yield from anywhere(ledger, random)
