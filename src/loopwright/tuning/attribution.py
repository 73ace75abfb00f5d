"""Which loop nest each cost of a profile belongs to. A file is read only when enough time leads into it."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from loopwright.deploy.languages import is_header
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal, Span
from loopwright.profile.costs import Cost, Place, Profile
from loopwright.transform.lowering.variant import instances
from loopwright.tuning.plan import Plan
from loopwright.tuning.reading import Reading

_HOT_SHARE = 0.01
_SURELY_HOT_SHARE = 0.05
_LEAST_SECONDS = 0.01
_SMALL_NEST = 64
_NEARBY_LINES = 25
_LONGEST_TIMER = 100_000

Read = Callable[[str, Collection[int] | None, float], Reading | None]
"""The regions of a file that hold one of these lines, or all of them, given the share of the run that is at stake."""


@dataclass(frozen=True, eq=False)
class Owner:
    """A loop nest and the lines that it covers. One that is no region has no `plan`, and its lines may be unknown."""

    name: str
    function: str
    span: Span
    lines: range
    plan: Plan | None
    refusals: tuple[Refusal, ...]

    @property
    def tunable(self) -> bool:
        return self.plan is not None and self.plan.tunable

    @cached_property
    def is_helper(self) -> bool:
        """It is better tuned as part of a caller's nest: it has a few iterations, or only a caller knows its types."""
        if self.plan is None:
            return is_header(self.span.path)
        counts = [instances(statement) for excerpt in self.plan.excerpts for statement in excerpt.model.statements]
        return bool(counts) and all(isinstance(n, Affine) and not n.terms and n.constant <= _SMALL_NEST for n in counts)

    def is_in(self, function: str) -> bool:
        """Compilers and timers spell a name with its scope, its arguments, or a suffix of their own."""
        name = re.escape(self.function)
        return bool(name and re.search(rf"(\b|_MOD_|_Q\w*P){name}_?\b", function, re.IGNORECASE))


_Known = Mapping[str, Sequence[Owner]]


@dataclass(frozen=True, slots=True)
class Attribution:
    """A timer that covers several nests has them all as its `owners`."""

    readings: Sequence[Reading]
    owners: Mapping[Cost, Sequence[Owner]]


def least_hot(profile: Profile) -> float:
    """The smallest share that counts: a part of the running time outside MPI, and more than a stray sample or two."""
    noise = min(_LEAST_SECONDS / profile.seconds, _SURELY_HOT_SHARE) if profile.samples and profile.seconds else 0
    return max(_HOT_SHARE, noise) * sum(cost.share for cost in profile.costs if not cost.mpi)


def attribute(profile: Profile, read: Read) -> Attribution:
    """A cost goes to the innermost nest among its places, so the time of a helper goes to the nest that calls it."""
    costs, least = [cost for cost in profile.costs if cost.places and not cost.mpi], least_hot(profile)
    readings, tried, known = list[Reading](), set[str](), dict[str, list[Owner]]()
    while True:
        open_places = {cost: [place for place in _up_to_nest(cost, known) if place.path not in tried] for cost in costs}
        passing, nearest = defaultdict[str, float](float), defaultdict[str, float](float)
        for cost, places in open_places.items():
            for distance, path in enumerate(dict.fromkeys(place.path for place in places)):
                passing[path] += cost.share
                nearest[path] += 0 if distance else cost.share
        if not (hot := [path for path, share in passing.items() if share >= least]):
            return Attribution(readings, {cost: _owners(cost, known) for cost in costs})
        tried.add(path := max(hot, key=nearest.__getitem__))
        own = [(place, cost.share) for cost, places in open_places.items() for place in places if place.path == path]
        if reading := read(path, _lines(own, least), nearest[path]):
            readings.append(reading)
            known[path] = list(_nests_in(reading))


def _up_to_nest(cost: Cost, known: _Known) -> Iterator[Place]:
    """The places that may still decide its owner."""
    for place in cost.places:
        if any(not each.is_helper for each in _holding(place, known)):
            return
        yield place


def _owners(cost: Cost, known: _Known) -> list[Owner]:
    """A nest that can be tuned holds the code of its callees. Another gets only what is surely in no other loop."""
    helper, sure = list[Owner](), True
    for depth, place in enumerate(cost.places):
        found = _holding(place, known)
        if found and all(each.is_helper for each in found):
            helper = found
        elif found:
            is_own = sure and not helper and not (cost.library and depth)
            return found if is_own or all(each.tunable for each in found) else helper
        sure &= place.path in known
    return helper


def _holding(place: Place, known: _Known) -> list[Owner]:
    """The innermost nest around a line. For a timer, the nests inside it, or else the one around it."""
    nests = known.get(place.path, ())
    if place.last is None:
        inside = [each for each in nests if each.lines.stop > place.line and each.is_in(place.function)]
    else:
        inside = [each for each in nests if each.lines and place.line <= each.lines[0] and each.lines[-1] <= place.last]
    inside = inside or [each for each in nests if place.line in each.lines]
    innermost = [each for each in inside if not any(_lies_in(other, each) for other in inside)]
    return innermost or [each for each in nests if not each.lines and each.is_in(place.function)][:1]


def _lies_in(inner: Owner, outer: Owner) -> bool:
    return inner.lines != outer.lines and inner.lines.start in outer.lines and inner.lines.stop - 1 in outer.lines


def _lines(shares: Sequence[tuple[Place, float]], least: float) -> set[int] | None:
    """Those with enough time near them, since analysing a nest is costly and one line is enough to choose it."""
    by_start = defaultdict[int, float](float)
    for place, share in shares:
        by_start[place.line] += share

    def is_warm(line: int) -> bool:
        return sum(by_start.get(line + step, 0) for step in range(-_NEARBY_LINES, _NEARBY_LINES + 1)) >= least / 2

    warm = [place for place in {place for place, _ in shares} if is_warm(place.line)]
    if any(place.last is None for place in warm):
        return None
    return {n for place in warm for n in range(place.line, (place.last or 0) + 1)[:_LONGEST_TIMER]}


def _nests_in(reading: Reading) -> Iterator[Owner]:
    source = reading.source

    def lines(span: Span) -> range:
        first = source.text.count("\n", 0, span.start) + 1
        return range(first, first + source.text.count("\n", span.start, span.end - 1) + 1)

    for plan in reading.plans:
        region = plan.region
        yield Owner(region.name, region.function, region.span, lines(region.span), plan, plan.refusals)
    for name, refusal in reading.refused:
        span = refusal.span if refusal.span and refusal.span.path == source.path else Span(source.path, 1)
        extent = lines(span) if "\n" in source.text[span.start : span.end] else range(0)
        yield Owner(name, name.partition(".")[0], span, extent, None, (refusal,))
