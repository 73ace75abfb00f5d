"""The trip counts of a nest's counted loops, worked out from the values that its parameters had."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from loopwright.analysis.formula import Formula, equal, every, some
from loopwright.analysis.model import Model, Statement
from loopwright.ir.affine import Affine
from loopwright.measure.values import Tally, shares

_POINTS = 60
"""About how many iterations of the loops around are looked at, over all cases."""

Case = tuple[Mapping[str, int], float]
"""Values of the parameters, and the number of calls with them."""


def counted_trips(model: Model, cases: Sequence[Case]) -> dict[str, Tally]:
    """By counter. Loops whose length varies with those around them are looked at in evenly spaced iterations."""
    paths = {s.counters[: depth + 1] for s in model.statements for depth in range(len(s.counters))}
    found = {}
    for path in sorted(paths, key=lambda path: (model.loops[path[-1]].start, len(path))):
        inside = (s for s in model.statements if s.counters[: len(path)] == path)
        domain = some(s.domain.exists(s.counters[len(path) :]) for s in inside)
        parameters, calls = sorted(domain.names - {*path}), defaultdict[tuple[int, ...], float](float)
        if any(name not in values for values, _ in cases for name in parameters):
            continue
        for values, count in cases:
            calls[tuple(values[name] for name in parameters)] += count
        entries, points = defaultdict[int, float](float), max(3, _POINTS // len(calls or [0]))
        for numbers, count in calls.items():
            fixed = domain & every(map(equal, parameters, numbers))
            for trips, times in _entries(fixed.exists(parameters), path, points):
                entries[trips] += count * times
        if total := sum(entries.values()):
            work = {trips: trips * times for trips, times in entries.items()}
            found[path[-1]] = Tally(total, sum(work.values()), min(entries), max(entries), shares(work))
    return found


def instances(statement: Statement, values: Mapping[str, int]) -> float:
    """How often it runs in one call. Raises `KeyError` if a value is missing."""
    parameters = sorted(statement.domain.names - {*statement.counters})
    domain = (statement.domain & every(equal(name, values[name]) for name in parameters)).exists(parameters)
    if not (statement.counters and domain.possible):
        return float(domain.possible)
    return sum(trips * times for trips, times in _entries(domain, statement.counters, _POINTS))


def _entries(domain: Formula, path: Sequence[str], points: int) -> Iterator[tuple[int, float]]:
    """Trip counts of the last loop, each with how often it is entered so."""
    counter, *inner = path
    first, last = domain.minimum(Affine.of(counter)), domain.maximum(Affine.of(counter))
    if first is None or last is None:
        return
    length = last - first + 1
    if not inner:
        yield length, 1
        return
    matters = any(counter in c.value.names and len(c.value.names) > 1 for piece in domain.pieces for c in piece)
    steps = min(length, points) if matters else 1
    for step in range(steps):
        at = domain & equal(counter, first + (length - 1) * step // max(steps - 1, 1))
        for trips, times in _entries(at.exists([counter]), inner, max(3, points // steps)):
            yield trips, times * length / steps
