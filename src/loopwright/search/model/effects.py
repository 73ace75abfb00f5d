"""Costs as a sum of the effects of single choices and of pairs, fitted to any number of trials at once."""

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from loopwright.search.model.codebook import Codes
from loopwright.search.model.features import Array
from loopwright.search.precedent import Choices

PASSES = 4
# A cell counts as if it also had this many trials with no effect.
SHRINKAGE = 3.0
MOST_CELLS = 1 << 20

Key = tuple[int, ...]
"""The places of one or two choices in `numberings`."""


class Effects:
    """`rows` has a line for each choice with the code of its value in each point. Code 0 has no effect.

    A choice that a point did not make has the value None there. `left` is what the effects do not explain.
    """

    def __init__(self, points: Sequence[Choices], targets: Array, weights: Array, in_pairs: int = 0) -> None:
        """So many of the strongest choices are also taken `in_pairs`."""
        self.numberings: dict[str, dict[Hashable, int]] = {name: {} for point in points for name in point}
        codes = [[own.setdefault(p.get(name), len(own) + 1) for p in points] for name, own in self.numberings.items()]
        self.rows, self.left = np.array(codes, np.intp).reshape(len(codes), len(points)), targets
        self._sizes = [len(own) + 1 for own in self.numberings.values()]
        self._tables: dict[Key, Array] = {}
        self._fit([(place,) for place in range(len(self._sizes))], weights)
        strongest = sorted(self._tables, key=lambda key: -self._effect(key, self.rows).var())[:in_pairs]
        self._fit([one + other for one, other in combinations(strongest, 2)], weights)

    def at(self, rows: Codes) -> Array:
        return sum((self._effect(key, rows) for key in self._tables), np.zeros(rows.shape[1]))

    def alone(self, name: str) -> tuple[float, dict[Hashable, float]]:
        """The variance of a choice's effect over the points, and that effect for each value."""
        key = (list(self.numberings).index(name),)
        by_value = {value: float(self._tables[key][code]) for value, code in self.numberings[name].items()}
        return float(self._effect(key, self.rows).var()), by_value

    def _fit(self, keys: Sequence[Key], weights: Array) -> None:
        sizes = {key: int(np.prod([self._sizes[place] for place in key])) for key in keys}
        cells = {key: self._cells(key, self.rows) for key in keys if not key[1:] or sizes[key] < MOST_CELLS}
        for key in list(cells) * PASSES:
            left = self.left + self._tables.get(key, np.zeros(sizes[key]))[cells[key]]
            sums, counts = (np.bincount(cells[key], each, sizes[key]) for each in (weights * left, weights))
            self._tables[key] = sums / (counts + SHRINKAGE)
            self.left = left - self._tables[key][cells[key]]

    def _cells(self, key: Key, rows: Codes) -> Codes:
        return np.asarray(np.ravel_multi_index(tuple(rows[list(key)]), [self._sizes[place] for place in key]))

    def _effect(self, key: Key, rows: Codes) -> Array:
        return self._tables[key][self._cells(key, rows)]
