"""The edits among which the model chooses."""

from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray

from loopwright.search.edits import Edit, neighbours
from loopwright.search.model.codebook import Codebook, Codes
from loopwright.search.precedent import Choices
from loopwright.search.trace import Trace

# How many choices each edit changes.
SIZES_FOR_THE_BEST = (1, 2, 2, 3) * 60
SIZES_FOR_OTHERS = (1, 2) * 30
RANDOM_POINTS_EACH = 40
MOST_FAR_VALUES = 32


class Candidates:
    """Edits of the `leaders`, and a history's `favourites`, as `rows` of the codebook.

    Without guesses to trust, the edits reach further.
    """

    def __init__(
        self, leaders: Sequence[Trace], informed: bool, book: Codebook, random: Random, favourites: Sequence[Choices]
    ) -> None:
        self._book, self._random = book, random
        self._draws = np.random.default_rng(random.getrandbits(64))
        self._bases: list[Trace] = []
        parts = []
        for place, (leader, row) in enumerate(zip(leaders, book.rows(leaders), strict=True)):
            plan = [(size, 0.2 if informed else 0.6) for size in (SIZES_FOR_OTHERS if place else SIZES_FOR_THE_BEST)]
            plan += [] if informed else [(len(book.names), 1.0)] * RANDOM_POINTS_EACH
            sizes, reaches = np.hsplit(np.array(plan), 2)
            parts.append(self._edited(leader, row, sizes, reaches))
            self._bases += [leader] * len(plan)
        if favourites:
            rows = book.nearest_rows(favourites)
            parts.append((rows, np.ones(rows.shape, bool)))
            self._bases += [leaders[0]] * len(rows)
        self.rows, self._changed = map(np.vstack, zip(*parts, strict=True))

    def edit(self, number: int) -> Edit:
        base, names, row = self._bases[number], self._book.names, self.rows[number]
        changes = {names[at]: self._book.values(names[at])[row[at]] for at in np.flatnonzero(self._changed[number])}
        return Edit(base, base.as_dict() | changes, tuple(changes))

    def _edited(
        self, leader: Trace, row: Codes, sizes: NDArray[np.float64], reaches: NDArray[np.float64]
    ) -> tuple[Codes, NDArray[np.bool_]]:
        """A changed choice takes any value with the probability in `reaches`, else a neighbour."""
        free = [choice for choice in leader if len(choice.offer.values) > 1]
        pools = []
        for choice in free:
            offered = choice.offer.values
            far = offered if len(offered) <= MOST_FAR_VALUES else self._random.choices(offered, k=MOST_FAR_VALUES)
            pools += [self._book.codes(choice.name, values) for values in (neighbours(choice), far)]
        lengths = np.array([len(pool) for pool in pools])
        which, how, what = self._draws.random((3, len(sizes), len(free)))
        pool = 2 * np.arange(len(free)) + (how < reaches)
        drawn = np.concatenate(pools)[(lengths.cumsum() - lengths)[pool] + (what * lengths[pool]).astype(int)]
        columns = [self._book.names.index(choice.name) for choice in free]
        rows = np.tile(row, (len(sizes), 1))
        rows[:, columns] = drawn
        changed = np.zeros(rows.shape, bool)
        changed[:, columns] = which.argsort() < sizes
        return np.where(changed, rows, row), changed
