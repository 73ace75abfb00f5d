"""Making up points by editing traces, without running the space."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from heapq import nsmallest
from random import Random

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
    """Return the next number on either side, the closest few tuples, or every other category."""
    value = choice.value
    others = [other for other in choice.offer.values if other != value]
    if isinstance(value, tuple):
        return nsmallest(4, others, key=lambda other: distance(other, value))
    if not is_number(value):
        return others
    numbers = sorted([value, *filter(is_number, others)])
    place = numbers.index(value)
    beside = [*numbers[max(place - 1, 0) : place], *numbers[place + 1 : place + 2]]
    return [*beside, *(other for other in others if not is_number(other))]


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
