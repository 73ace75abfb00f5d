"""Points as vectors, so that a model can tell how alike two of them are."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from math import asinh

import numpy as np
from numpy.typing import NDArray

from loopwright.search.trace import Offer, is_number

Array = NDArray[np.float64]
Aspect = tuple[str, str]
"""A choice's name and one way in which its values can differ."""


def embed(points: Sequence[Mapping[str, Hashable]], known: int, offers: Mapping[str, Offer]) -> dict[Aspect, Array]:
    """Return for each aspect a block of columns with a row for each point. Two rows of a block are at most 1 apart.

    Only the values of the first `known` points get columns of their own. A missing choice counts as its default.
    """
    blocks = {}
    defaults = {name: offer.default for name, offer in offers.items()}
    table = [(defaults | dict(point)).values() for point in points]
    for name, values in zip(defaults, zip(*table, strict=False), strict=False):
        numbering = {value: number for number, value in enumerate(dict.fromkeys(values))}
        if len(numbering) == 1:
            continue
        rows = np.fromiter(map(numbering.__getitem__, values), int)
        columns = int(rows[:known].max()) + 2
        blocks[name, "identity"] = np.eye(columns)[np.minimum(rows, columns - 1)] / np.sqrt(2)
        for label, measures in _scales(list(numbering)):
            if span := max(measures) - min(measures):
                blocks[name, label] = (np.array(measures)[rows, None] - min(measures)) / span
    return blocks


def _scales(values: Sequence[Hashable]) -> Iterator[tuple[str, Sequence[float]]]:
    """Yield the ways to place `values` on a line."""
    numbers = [value for value in values if is_number(value)]
    tuples = [value for value in values if isinstance(value, tuple)]
    if len(numbers) == len(values) > 2:
        yield "size", [asinh(number) for number in numbers]
        if all(isinstance(number, int) and number > 0 for number in numbers):
            # Hardware favours powers of two, or punishes them.
            yield "power of two", [float(int(number).bit_count() == 1) for number in numbers]
    elif len(tuples) == len(values) and len(set(map(len, tuples))) == 1:
        if len(set(map(frozenset, tuples))) == 1:
            for part in tuples[0]:
                yield f"place of {part}", [order.index(part) for order in tuples]
        else:
            for place, parts in enumerate(zip(*tuples, strict=True)):
                if all(map(is_number, parts)):
                    yield f"size {place}", [asinh(part) for part in parts]
