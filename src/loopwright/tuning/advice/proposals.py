"""The steps that the facts about a nest suggest."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from loopwright import steps
from loopwright.ir.errors import Refusal
from loopwright.ir.stmt import If, While
from loopwright.measure.values import Tally
from loopwright.profile.values import NestValues
from loopwright.recipes.advice import RULES, Calls, Place, RulesCall, StepCall, place_of
from loopwright.recipes.automatic.versions.measured import usual_cases
from loopwright.steps.storage import with_private_scalars
from loopwright.steps.values import MOST_TRIPS
from loopwright.transform.lowering.tallies import steered
from loopwright.transform.nest import Nest
from loopwright.tuning.hot import HotNest

_LONGEST_SHORT = 16
_DOMINANT = 0.5
_WORTH_TILING = 1.3
_TILE = 32


@dataclass(frozen=True, slots=True)
class Proposal:
    """Those for one nest exclude each other."""

    place: Place
    line: int
    title: str
    evidence: str
    calls: Calls


@dataclass(frozen=True, slots=True)
class _Shaping:
    title: str
    evidence: str
    calls: Calls


def proposals(hot: HotNest) -> Iterator[Proposal]:
    for nest, values in _profiled(hot):
        gain = next((bound.gain for bound in hot.memory if bound.line == values.span.line), 1.0)
        for each in (
            *_specialised(nest, values, gain),
            *_inside(nest, values),
            *_shapings(nest, values, gain, "general"),
        ):
            yield Proposal(place_of(nest), values.span.line, each.title, each.evidence, each.calls)


def hints(hot: HotNest) -> dict[Place, Calls]:
    """For each of its nests."""
    found: dict[Place, Calls] = {}
    for nest, values in _profiled(hot):
        means = {loop.span: float(f"{loop.trips.mean:.3g}") for loop in values.loops}
        shares = {branch.span: round(branch.taken, 4) for branch in values.branches}
        counted = {name: means[span] for name, span in nest.model.loops.items() if span in means}
        arguments = (
            {name: counted[name] for name in steps.loops(nest) if name in counted},
            [means.get(span) for node, span in steered(nest.model) if isinstance(node, While)],
            [shares.get(span) for node, span in steered(nest.model) if isinstance(node, If)],
        )
        found[place_of(nest)] = [StepCall("hint", arguments)]
    return found


def is_steered(hot: HotNest, place: Place) -> bool:
    return any(steered(nest.model) for nest, _ in _profiled(hot) if place_of(nest) == place)


def has_long_loops(hot: HotNest, place: Place) -> bool:
    """Some innermost loop does most of its work in entries of many trips."""
    for nest, values in (pair for pair in _profiled(hot) if place_of(pair[0]) == place):
        inner = [span for node, span in steered(nest.model) if isinstance(node, While)]
        inner = inner or [nest.model.loops[name] for name in steps.inner_loops(nest)]
        for weights in (loop.trips.weights for loop in values.loops if loop.span in inner):
            if sum(share for trips, share in weights.items() if trips > _LONGEST_SHORT) >= _DOMINANT:
                return True
    return False


def tile_could_help(hot: HotNest) -> bool:
    return any(_tiled_band(nest, values) for nest, values in _profiled(hot))


def _profiled(hot: HotNest) -> Iterator[tuple[Nest, NestValues]]:
    """Each nest as a recipe gets it."""
    for nest in hot.plan.nests if hot.plan else ():
        yield from ((with_private_scalars(nest), each) for each in hot.values if each.span == nest.model.span)


def _specialised(nest: Nest, values: NestValues, memory_gain: float) -> Iterator[_Shaping]:
    """By itself, and then with each shaping that suits the commonest case."""
    labels, cases = {each.key: each.label for each in nest.model.parameters}, usual_cases(nest)
    starts, shapings = list[StepCall](), list[dict[str, _Shaping]]()
    for case in cases:
        given = {str(labels[key]): value for key, value in case.values}
        try:
            version = steps.specialize_for(nest, given)
        except Refusal:
            return
        starts.append(StepCall("specialize_for", (given,)))
        shapings.append({each.title: each for each in _shapings(version, values, memory_gain, case.title)})
    if not cases:
        return
    title = f"specialise for {' and for '.join(case.title for case in cases)}"
    evidence, nothing = f"{sum(case.share for case in cases):.0%} of its time", _Shaping("", "", ())
    for then in (nothing, *shapings[0].values()):
        versions = zip(starts, (own.get(then.title, nothing) for own in shapings), strict=True)
        calls = [call for start, own in versions for call in (start, *own.calls, StepCall("otherwise"))]
        reasons = "; ".join(filter(None, (evidence, then.evidence)))
        yield _Shaping(", then ".join(filter(None, (title, then.title))), reasons, calls)


def _inside(nest: Nest, values: NestValues) -> Iterator[_Shaping]:
    for name, shares in values.computed.items():
        for value, share in shares.items():
            if share >= _DOMINANT:
                call = StepCall("specialize_inside", (name, value))
                yield _Shaping(f"specialise for {name}={value} inside the nest", f"{share:.0%} of its values", [call])
    weights = {loop.span: loop.trips.weights for loop in values.loops}
    spans = [span for node, span in steered(nest.model) if isinstance(node, While)]
    for number, span in enumerate(spans):
        for trips, share in weights.get(span, {}).items():
            if share >= _DOMINANT and 0 < trips <= MOST_TRIPS:
                call = StepCall("specialize_trips", ([*[None] * number, trips],))
                title = f"write out steered loop {number + 1} for {trips} trips"
                yield _Shaping(title, f"{share:.0%} of the work at line {span.line}", [call])


def _shapings(nest: Nest, values: NestValues, memory_gain: float, scope: str) -> Iterator[_Shaping]:
    trips = {loop.span: loop.trips for loop in values.loops}
    inner = {name: trips.get(nest.model.loops[name]) for name in steps.inner_loops(nest)}
    short = {name: tally for name, tally in inner.items() if tally and _is_short(nest, name, tally)}
    if short:
        evidence = f"at most {max(tally.most for tally in short.values())} trips"
        calls = [StepCall("vectorize_short", (name,)) for name in short]
        yield _Shaping(f"vectorise {', '.join(short)} with no peel or tail loop", evidence, calls)
    if memory_gain >= _WORTH_TILING and (band := _tiled_band(nest, values)):
        call = StepCall("tile", (band, [_TILE] * len(band)))
        yield _Shaping(f"tile {', '.join(band)}", f"{memory_gain:.1f}x in the first cache", [call])
    yield _Shaping(RULES, "", [RulesCall(scope)])


def _tiled_band(nest: Nest, values: NestValues) -> list[str]:
    long = {loop.span for loop in values.loops if loop.trips.most > _TILE}
    deepest = max((steps.band(nest, outer) for outer in steps.outer_loops(nest)), key=len, default=())
    band = [name for name in deepest if nest.model.loops[name] in long]
    return band if len(band) > 1 else []


def _is_short(nest: Nest, name: str, tally: Tally) -> bool:
    with suppress(Refusal):
        return 1 < tally.most <= _LONGEST_SHORT and bool(steps.vectorize_short(nest, name))
    return False
