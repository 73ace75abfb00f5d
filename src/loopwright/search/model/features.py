"""The ways in which the values of a choice can differ, so that a model can tell how alike two points are."""

from collections.abc import Hashable, Iterator, Sequence
from math import asinh

import numpy as np
from numpy.typing import NDArray

from loopwright.search.model.codebook import Codes
from loopwright.search.trace import is_number

Array = NDArray[np.float64]

MANY = 32


def gaps(values: Sequence[Hashable], known: Codes) -> dict[str, Array]:
    """Return for each way the squared distance, at most 1, from each of `values` to each of those numbered `known`."""
    found = {"identity": (np.arange(len(values))[:, None] != known).astype(float)}
    for label, measures in _scales(values):
        if span := max(measures) - min(measures):
            line = np.array(measures) / span
            found[label] = (line[:, None] - line[known]) ** 2
    return found


def _scales(values: Sequence[Hashable]) -> Iterator[tuple[str, Sequence[float]]]:
    """Yield the ways to place `values` on a line."""
    numbers = [value for value in values if is_number(value)]
    tuples = [value for value in values if isinstance(value, tuple)]
    if len(numbers) == len(values) > 2:
        yield "size", [asinh(number) for number in numbers]
        if len(numbers) > MANY:
            # Most of a long range lies at the very top of a logarithmic scale.
            yield "rank", np.argsort(np.argsort(numbers)).tolist()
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
