"""Points as rows of integers, so that hundreds can be made and scored at once."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from loopwright.search.trace import Offer, Trace

Codes = NDArray[np.intp]


class Codebook:
    """Has a column for each choice, and numbers its values as they come. A missing choice counts as its default."""

    def __init__(self, offers: Mapping[str, Offer]) -> None:
        self._offers = offers
        self.names = [name for name, offer in offers.items() if len(offer.values) > 1]
        self._numberings = {name: {offers[name].default: 0} for name in self.names}

    def codes(self, name: str, values: Iterable[Hashable]) -> list[int]:
        numbering = self._numberings[name]
        return [numbering.setdefault(value, len(numbering)) for value in values]

    def rows(self, traces: Sequence[Trace]) -> Codes:
        points = [trace.as_dict() for trace in traces]
        columns = [
            self.codes(name, [point.get(name, default) for point in points])
            for name, (default, *_) in self._numberings.items()
        ]
        return np.array(columns, np.intp).T

    def nearest_rows(self, points: Sequence[Mapping[str, Hashable]]) -> Codes:
        """For points of another space."""
        columns = []
        for name in self.names:
            wanted, offer = [point.get(name) for point in points], self._offers[name]
            nearest = {value: offer.nearest(value) for value in set(wanted)}
            columns.append(self.codes(name, map(nearest.__getitem__, wanted)))
        return np.array(columns, np.intp).T

    def values(self, name: str) -> list[Hashable]:
        """The value of each code."""
        return list(self._numberings[name])
