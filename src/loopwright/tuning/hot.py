"""What a profile says about the program's loop nests."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from loopwright.ir.errors import Refusal, Span
from loopwright.ir.region import SourceFile
from loopwright.profile.compiled import CompiledLoop
from loopwright.profile.costs import Cost, Profile
from loopwright.profile.remarks import Remark
from loopwright.profile.samples import Address
from loopwright.profile.values import NestValues
from loopwright.tuning.attribution import Attribution, Owner, least_hot
from loopwright.tuning.plan import Plan
from loopwright.tuning.reading import Reading

Key = TypeVar("Key")


@dataclass(frozen=True, slots=True)
class MemoryBound:
    """How many times faster the nest at `line` is with all its arrays in the first cache, and with each one alone."""

    line: int
    gain: float
    by_array: Mapping[str, float]


@dataclass(frozen=True, slots=True)
class HotNest:
    """`share` is of the whole run, and includes what it spends `in_libraries`.

    `estimated`: a timer covers other nests too, and its time was split evenly.
    """

    name: str
    span: Span
    plan: Plan | None
    refusals: tuple[Refusal, ...]
    share: float
    in_libraries: float
    calls: int | None
    estimated: bool
    instructions: Mapping[Address, float] = field(default_factory=dict)
    values: tuple[NestValues, ...] = ()
    compiled: tuple[CompiledLoop, ...] = ()
    remarks: tuple[Remark, ...] = ()
    memory: tuple[MemoryBound, ...] = ()

    @property
    def tunable(self) -> bool:
        return self.plan is not None and self.plan.tunable


@dataclass(frozen=True, slots=True)
class HotCode:
    """A function's time outside the nests. `line` is its hottest; a timer may know no `path`.

    `source` is its file, if that was read.
    """

    function: str
    path: str
    line: int
    share: float
    calls: int | None
    source: SourceFile | None


@dataclass(frozen=True, slots=True)
class HotNests:
    """`readings` have plans only for hot or marked regions. Marked ones need no `profile`, and then have no shares.

    `nests` and `functions` are the hot ones, the hottest first. All shares are of the whole run. `removable` is the
    share of the nests that can be tuned, in the rank where that is largest.
    The run that recorded values took `valued_seconds`.
    """

    readings: list[Reading]
    profile: Profile | None = None
    nests: tuple[HotNest, ...] = ()
    functions: tuple[HotCode, ...] = ()
    removable: float = 0.0
    valued_seconds: float | None = None

    def share(self, plan: Plan) -> float | None:
        return next((nest.share for nest in self.nests if nest.plan is plan), None)

    @property
    def seconds(self) -> float | None:
        return self.profile.seconds if self.profile else None

    @property
    def most_gain(self) -> float | None:
        """How many times faster the run would be if the nests that can be tuned took no time."""
        if self.profile is None:
            return None
        return 1 / (1 - self.removable) if self.removable < 1 else math.inf

    @property
    def libraries(self) -> dict[str, float]:
        """The largest first. What a nest calls counts here too."""
        return _totals((cost.library, cost.share) for cost in self._costs if cost.library)

    @property
    def mpi(self) -> float:
        return _share(cost for cost in self._costs if cost.mpi)

    @property
    def mpi_by_rank(self) -> list[float]:
        """The share of each rank's own time, the smallest first."""
        return sorted(_by_rank(self.profile, lambda cost: cost.mpi)) if self.profile else []

    @property
    def waiting(self) -> float:
        """No thread was seen running."""
        return max(1 - _share(self._costs), 0.0) if self.profile else 0.0

    @property
    def elsewhere(self) -> float:
        """In the user's own code, but in none of the `nests` and `functions`."""
        listed = sum(nest.share - nest.in_libraries for nest in self.nests) + sum(f.share for f in self.functions)
        return max(_share(cost for cost in self._costs if not (cost.library or cost.mpi)) - listed, 0.0)

    @property
    def _costs(self) -> Sequence[Cost]:
        return self.profile.costs if self.profile else ()


def ranked(profile: Profile, attribution: Attribution) -> HotNests:
    owners, least = attribution.owners, least_hot(profile)
    owned = defaultdict[Owner, list[Cost]](list)
    for cost, sharers in owners.items():
        for owner in sharers:
            owned[owner].append(cost)
    nests = [_nest(owner, costs, owners) for owner, costs in owned.items()]
    nests = sorted((nest for nest in nests if nest.share >= least), key=lambda nest: -nest.share)
    outside = [cost for cost, sharers in owners.items() if not (sharers or cost.library)]
    functions = _functions(outside, {reading.source.path: reading.source for reading in attribution.readings})
    return HotNests(
        [_only(nests, reading) for reading in attribution.readings if _holds(reading, nests)],
        profile,
        tuple(nests),
        tuple(sorted((each for each in functions if each.share >= least), key=lambda each: -each.share)),
        _removable(profile, lambda cost: any(each.tunable for each in owners.get(cost, ()))),
    )


def _nest(owner: Owner, costs: Sequence[Cost], owners: Mapping[Cost, Sequence[Owner]]) -> HotNest:
    share = sum(cost.share / len(owners[cost]) for cost in costs)
    in_libraries = _share(cost for cost in costs if cost.library)
    estimated = any(len(owners[cost]) > 1 for cost in costs)
    # Of the timers on a nest, the loop's own lies closest around it.
    starts = {cost.places[0].line for cost in costs}
    start = min(starts, key=lambda line: abs(line - owner.span.line))
    calls = _calls([cost for cost in costs if cost.places[0].line == start])
    name, span, plan, refusals = owner.name, owner.span, owner.plan, owner.refusals
    instructions = _totals(pair for cost in costs for pair in cost.instructions.items())
    return HotNest(name, span, plan, refusals, share, in_libraries, calls, estimated, instructions)


def _functions(costs: Iterable[Cost], sources: Mapping[str, SourceFile]) -> Iterable[HotCode]:
    grouped = defaultdict[tuple[str, str], list[Cost]](list)
    for cost in costs:
        grouped[cost.places[0].function, cost.places[0].path].append(cost)
    for (function, path), own in grouped.items():
        hottest = next(iter(_totals((cost.places[0].line, cost.share) for cost in own)))
        yield HotCode(function, path, hottest, _share(own), _calls(own), sources.get(path))


def _holds(reading: Reading, nests: Sequence[HotNest]) -> bool:
    return any(nest.span.path == reading.source.path for nest in nests)


def _only(nests: Sequence[HotNest], reading: Reading) -> Reading:
    plans = tuple(plan for plan in reading.plans if any(nest.plan is plan for nest in nests))
    refused = tuple(pair for pair in reading.refused if any(pair[1] in nest.refusals for nest in nests))
    return replace(reading, plans=plans, refused=refused)


def _removable(profile: Profile, is_tunable: Callable[[Cost], bool]) -> float:
    """The other ranks wait for the busiest, so what is taken from that one is taken from the run."""
    ranks = _share(cost for cost in profile.costs if cost.process in profile.ranks)
    return max([_share(filter(is_tunable, profile.costs)), *(ranks * own for own in _by_rank(profile, is_tunable))])


def _by_rank(profile: Profile, counts: Callable[[Cost], bool]) -> list[float]:
    whole = _totals((cost.process, cost.share) for cost in profile.costs)
    part = _totals((cost.process, cost.share) for cost in profile.costs if counts(cost))
    return [part.get(rank, 0.0) / whole[rank] for rank in profile.ranks if whole[rank]]


def _share(costs: Iterable[Cost]) -> float:
    return sum(cost.share for cost in costs)


def _calls(costs: Sequence[Cost]) -> int | None:
    counted = [cost.calls for cost in costs if cost.calls is not None]
    return sum(counted) if counted else None


def _totals(pairs: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    totals = defaultdict[Key, float](float)
    for key, share in pairs:
        totals[key] += share
    return dict(sorted(totals.items(), key=lambda pair: -pair[1]))
