"""What Nelder-Mead and Parallel Rank Order share: making a simplex, measuring it, and seeing that it has collapsed."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from math import hypot, isclose, sqrt
from operator import mul
from random import Random
from typing import NamedTuple

from loopwright.search.box import Axis, Box, Position
from loopwright.search.edits import near_the_best
from loopwright.search.ledger import Ledger
from loopwright.search.trace import Pick, Trace

RADIUS = 0.25
# A simplex is also at rest when it is this small and its costs agree this closely.
SMALL, FLAT = 0.005, 1e-4
MAX_STEPS_PER_AXIS = 100


class Vertex(NamedTuple):
    cost: float
    position: Position


Measuring = Generator[Pick, None, list[Vertex]]


@dataclass(frozen=True, slots=True)
class Gauge:
    box: Box
    ledger: Ledger
    random: Random

    def measure(self, positions: Sequence[Position], likely_next: Sequence[Position] = ()) -> Measuring:
        """Hand out the positions that are new, and return all with their costs.

        Whoever asks for more before the costs are in gets those in `likely_next`, and then points near the best.
        """
        tree, paths = self.ledger.tree, []
        for pick in map(self.box.pick, positions):
            if (path := tree.path_of(pick)) is None:
                yield pick
                path = tree.path_of(pick)
            paths.append(path)
        spare = (pick for pick in map(self.box.pick, likely_next) if not tree.has_seen(pick))
        while len(outcomes := list(filter(None, map(self.ledger.outcome, paths)))) < len(paths):
            ahead = next(spare, None)
            yield from [ahead] if ahead else near_the_best(self.ledger, self.random)
        return [Vertex(outcome.estimate, position) for outcome, position in zip(outcomes, positions, strict=True)]


Step = Callable[[list[Vertex], Gauge], Measuring]
"""Takes a simplex, best vertex first, and returns the next."""


def descend(step: Step, origin: Trace, ledger: Ledger, random: Random) -> Iterator[Pick]:
    box = Box(ledger.offers.values())
    gauge, centre = Gauge(box, ledger, random), box.locate(origin)
    simplex = yield from gauge.measure([centre, *_around(centre, box.axes, random)])
    simplex.remove(max(simplex))
    for _ in range(MAX_STEPS_PER_AXIS * len(box.axes)):
        # Among equals the older vertex stays ahead.
        simplex.sort(key=lambda vertex: vertex.cost)
        if _is_at_rest(simplex, box.axes):
            return
        simplex = yield from step(simplex, gauge)


def towards(start: Position, end: Position, share: float) -> Position:
    """Go this share of the way, but no further than the walls of the box. A negative share leads away from `end`."""
    return tuple(min(max(a + share * (b - a), 0.0), 1.0) for a, b in zip(start, end, strict=True))


def scaled(simplex: Sequence[Vertex], factor: float, gauge: Gauge) -> Measuring:
    """Scale the simplex about its first vertex. A negative factor reflects it."""
    pivot, *others = simplex
    moved = yield from gauge.measure([towards(pivot.position, vertex.position, factor) for vertex in others])
    return [pivot, *moved]


def _around(centre: Position, axes: Sequence[Axis], random: Random) -> list[Position]:
    """A regular simplex, randomly turned, stretched to take in two values of every axis, and moved inside the box."""
    rows = []
    for share, axis, direction in zip(centre, axes, _directions(len(axes), random), strict=True):
        low, high = min(direction), max(direction)
        scale = max(RADIUS * sqrt(1 + 1 / len(axes)), 1.5 / axis.size / (high - low))
        inside = min(max(share, -low * scale), 1 - high * scale)
        rows.append([max(inside + scale * part, 0.0) for part in direction])
    return list(zip(*rows, strict=True))


def _directions(count: int, random: Random) -> list[list[float]]:
    """Random orthonormal rows that each sum to 0. Their columns are the vertices of a regular simplex."""
    rows = [[1 / sqrt(count + 1)] * (count + 1)]
    for _ in range(count):
        row = [random.gauss() for _ in range(count + 1)]
        for other in rows:
            overlap = sum(map(mul, row, other))
            row = [a - overlap * b for a, b in zip(row, other, strict=True)]
        length = hypot(*row)
        rows.append([part / length for part in row])
    return rows[1:]


def _is_at_rest(simplex: Sequence[Vertex], axes: Sequence[Axis]) -> bool:
    widths = [max(shares) - min(shares) for shares in zip(*(vertex.position for vertex in simplex), strict=True)]
    is_flat = max(widths) < SMALL and isclose(simplex[0].cost, simplex[-1].cost, rel_tol=FLAT)
    return is_flat or all(width * axis.size < 0.5 for width, axis in zip(widths, axes, strict=True))
