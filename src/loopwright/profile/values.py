"""What a run showed of one nest: its parameters' values, its loops' trip counts and its branches' odds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from loopwright.analysis.computed import computed, label_of
from loopwright.analysis.model import Model
from loopwright.ir.errors import Span
from loopwright.ir.stmt import While
from loopwright.measure.values import Recorded, Tally, shares
from loopwright.profile.trips import counted_trips
from loopwright.transform.lowering.tallies import mark_of, reported, steered
from loopwright.transform.nest import Seen


@dataclass(frozen=True, slots=True)
class LoopValues:
    """`name` is the counter's, if the loop has one that analysis follows."""

    name: str | None
    span: Span
    trips: Tally


@dataclass(frozen=True, slots=True)
class BranchValues:
    """`taken` is the share of its tests that held."""

    span: Span
    taken: float


@dataclass(frozen=True, slots=True)
class NestValues:
    """`together` has the share of the nest's time for each combination of the `parameters`, the largest first.

    `computed` has the commonest values of the integers that the nest loads or computes, by their share of the tests.
    """

    span: Span
    parameters: tuple[str, ...]
    together: Mapping[tuple[int, ...], float]
    loops: tuple[LoopValues, ...]
    branches: tuple[BranchValues, ...]
    computed: Mapping[str, Mapping[int, float]]

    def alone(self, parameter: str) -> dict[int, float]:
        place, weights = self.parameters.index(parameter), defaultdict[int, float](float)
        for values, share in self.together.items():
            weights[values[place]] += share
        return shares(weights)


def cases_of(model: Model, recorded: Recorded) -> list[tuple[dict[str, int], float, float]]:
    """The values of its parameters by their names in formulas, each with their calls and seconds."""
    names = [each.name for each in reported(model)]
    own = (case for case in recorded.calls if case[0] == mark_of(model))
    return [(dict(zip(names, case[1:], strict=False)), recorded.calls[case], recorded.seconds[case]) for case in own]


def seen_in(model: Model, recorded: Recorded) -> Seen:
    keys = {each.name: each.key for each in reported(model)}
    seconds = defaultdict[tuple[tuple[str, int], ...], float](float)
    for values, _, time in cases_of(model, recorded):
        seconds[tuple((keys[name], value) for name, value in values.items())] += time
    return tuple(shares(seconds).items())


def nest_values(model: Model, recorded: Recorded, numbers: Sequence[int]) -> NestValues | None:
    """`numbers` are those of its tallies. None if no call of it was seen."""
    if not (cases := cases_of(model, recorded)):
        return None
    named = {each.name: each.label for each in reported(model) if each.label}
    seconds = defaultdict[tuple[int, ...], float](float)
    for values, _, time in cases:
        seconds[tuple(values[name] for name in named)] += time
    counted = counted_trips(model, [(values, calls) for values, calls, _ in cases])
    loops = [LoopValues(model.counted_by.get(name), model.loops[name], trips) for name, trips in counted.items()]
    branches = []
    for number, (node, span) in zip(numbers, steered(model), strict=False):
        if (tally := recorded.tallies.get(number)) and isinstance(node, While):
            loops.append(LoopValues(None, span, tally))
        elif tally:
            branches.append(BranchValues(span, tally.mean))
    loops.sort(key=lambda each: (each.span.path != model.span.path, each.span.line))
    tallies = zip(computed(model), map(recorded.tallies.get, numbers[len(steered(model)) :]), strict=False)
    inside = {label_of(model, name): tally.weights for name, tally in tallies if tally}
    return NestValues(model.span, tuple(named.values()), shares(seconds), tuple(loops), tuple(branches), inside)
