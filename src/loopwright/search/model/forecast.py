"""What earlier searches predict for each point."""

from collections.abc import Hashable, Iterator, Sequence
from random import Random

import numpy as np

from loopwright.search.model.codebook import Codebook, Codes
from loopwright.search.model.effects import Effects
from loopwright.search.model.features import Array
from loopwright.search.precedent import Choices, Precedent
from loopwright.search.trace import Offer, is_number

CHOICES_IN_PAIRS = 10
FAVOURITES = 200
# How much is believed of what the effects do not explain of a known point.
OWN_SHARE = 0.5
# Ranks above this share of all are told apart less and less.
SHARPNESS = 0.02
# The share of the points that each further opening trial may be drawn from.
POOL = 0.006


class Forecast:
    """Its figures are standardised, and lower is better."""

    def __init__(self, precedents: Sequence[Precedent]) -> None:
        self._trust = max(each.weight for each in precedents)
        self._points = [choices for each in precedents for choices, _ in each.trials]
        weights = np.concatenate([np.full(len(each.trials), each.weight) for each in precedents])
        self._effects = Effects(
            self._points, np.concatenate(list(map(_targets, precedents))), weights, CHOICES_IN_PAIRS
        )
        self._rows, own = self._effects.rows, OWN_SHARE * weights * self._effects.left
        self._own = dict(zip(map(tuple, self._rows.T.tolist()), own.tolist(), strict=True))
        self._order = np.argsort(self._predicted(self._rows), kind="stable")

    def at(self, book: Codebook, rows: Codes) -> Array:
        """A choice that is not in the `book` is as in the best point."""
        columns = [
            np.array([self._code(name, value) for value in book.values(name)])[rows[:, book.names.index(name)]]
            if name in book.names
            else np.full(len(rows), self._rows[place, self._order[0]])
            for place, name in enumerate(self._effects.numberings)
        ]
        return self._trust * self._predicted(np.array(columns, np.intp).reshape(len(columns), len(rows)))

    @property
    def favourites(self) -> list[Choices]:
        return [self._points[number] for number in self._order[:FAVOURITES]]

    @property
    def ideal(self) -> Choices:
        """The value of each choice that is the best by itself, though no trial may have had them together."""
        effects = {name: self._effects.alone(name)[1] for name in self._effects.numberings}
        best = {name: min(own, key=own.__getitem__) for name, own in effects.items()}
        return {name: value for name, value in best.items() if value is not None}

    def spread(self, random: Random) -> Iterator[Choices]:
        """The ideal, and then good points that differ from each other, from ever further down the order."""
        yield self.ideal
        nearest = np.full(len(self._order), len(self._rows))
        for turn in range(len(self._order)):
            pool = self._order[: max(turn + 1, int(POOL * turn * len(self._order)))]
            chosen = random.choice(pool[nearest[pool] == nearest[pool].max()].tolist())
            nearest = np.minimum(nearest, (self._rows != self._rows[:, [chosen]]).sum(0))
            yield self._points[chosen]

    def _code(self, name: str, value: Hashable) -> int:
        own = self._effects.numberings[name]
        if value not in own and is_number(value) and (numbers := tuple(filter(is_number, own))):
            value = Offer(name, numbers).nearest(value)
        return own.get(value, 0)

    def _predicted(self, rows: Codes) -> Array:
        own = [self._own.get(tuple(row), 0.0) for row in rows.T.tolist()]
        return np.asarray(self._effects.at(rows) + own)


def _targets(precedent: Precedent) -> Array:
    """By rank, with the best drawn apart, since only the order carries over to another setting."""
    costs = np.array([cost for _, cost in precedent.trials])
    ranks = (np.searchsorted(costs, costs) + np.searchsorted(costs, costs, "right")) / (2 * len(costs))
    scores = np.log(ranks + SHARPNESS)
    return np.asarray((scores - scores.mean()) / (scores.std() or 1))
