"""Finding out whether a region runs at several sizes, and which of those matter."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from loopwright.analysis.model import Model
from loopwright.measure.outcome import Failed, TrialFailed
from loopwright.measure.probe import Orders
from loopwright.measure.run import Limits
from loopwright.measure.sources import Mode
from loopwright.measure.values import MOST_VALUES
from loopwright.profile.values import cases_of
from loopwright.tuning.dispatch.code import Features, Fork
from loopwright.tuning.dispatch.features import named_parameters, names_in, vocabulary
from loopwright.tuning.results import Note
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site

DOMINANT = 0.8
_MOST_CASES = 48


@dataclass(frozen=True, slots=True)
class Case:
    """It stands for these `seconds` of the original's time, its own and those of rare cases that were passed over."""

    features: Features
    seconds: float


@dataclass(frozen=True, slots=True)
class Mix:
    """The `identifying` features tell the cases apart, and the others follow from them.

    `constant` has the parameters that never change.
    """

    fork: Fork
    cases: Sequence[Case]
    identifying: Sequence[str]
    constant: Features

    def share(self, number: int) -> float:
        return self.cases[number].seconds / (sum(each.seconds for each in self.cases) or 1)

    def parameters(self, number: int) -> dict[str, int]:
        own, features = named_parameters(self.fork.plan.nests[self.fork.number].model), self.cases[number].features
        values = {**self.constant, **features}
        labels = Counter(each.label for each in own.values())
        known = ((each.label, values[name]) for name, each in own.items() if name in values)
        return {label: value for label, value in known if label and labels[label] == 1}


def hottest_nest(site: Site, runners: Runners, dominant: float) -> int | None:
    """Of those in which no case has this share of the time."""
    recorded, seconds = runners.baseline.run.values(site.probe), {}
    for number, nest in enumerate(site.plan.nests):
        times, offsets = defaultdict[tuple[int, ...], float](float), _offsets(nest.model)
        for values, _, time in cases_of(nest.model, recorded):
            times[tuple(value for name, value in values.items() if name not in offsets)] += time
        if times and max(times.values()) <= dominant * sum(times.values()):
            seconds[number] = sum(times.values())
    return max(seconds, key=seconds.__getitem__, default=None)


def _offsets(model: Model) -> set[str]:
    """Those that only say where in its arrays the nest works, as the counter of a loop around it does."""
    subscripts = (each for statement in model.statements for e in statement.elements for each in e.subscripts if each)
    bounding = {name for statement in model.statements for name in statement.domain.names}
    return {name for each in subscripts for name in each.names} - bounding


def survey(site: Site, number: int, runners: Runners, expressions: Sequence[str]) -> Mix:
    """One run, in which the nest reports its features. Raises `TrialFailed`."""
    fork, program = Fork(site.plan, number), runners.program
    model, known = site.plan.nests[number].model, vocabulary(site.plan, number)
    cases = [values for values, _, _ in cases_of(model, runners.baseline.run.values(site.probe))]
    seen = {name: [values[each.name] for values in cases] for name, each in named_parameters(model).items()}
    labelled = {name: seen[name] for name, each in named_parameters(model).items() if each.label}
    # Analysis has parameters of its own that mostly repeat the source's.
    distinct = {name: values for name, values in seen.items() if name in labelled or values not in labelled.values()}
    varying = [name for name, values in distinct.items() if len(set(values)) > 1]
    sizes = [name for name in varying if min(seen[name]) > 0]
    usable = [text for text in expressions if _is_known(text, known, site, runners)]
    derived = [*usable, "*".join(sizes[:4])] if len(sizes) > 1 else usable
    machine = [name for name in known if name not in seen and name not in model.sizes]
    features = list(dict.fromkeys([*varying, *derived, *machine]))[: MOST_VALUES - 1]

    code = fork.surveying(features)
    if isinstance(binary := program.build(site.with_code(code, site.helpers(code)), Mode.WATCHED), Failed):
        raise TrialFailed(binary)
    with program.run(binary, {0: Orders(sample_bytes=1)}, Limits(runners.baseline.wall_limit()), timed=False) as run:
        failure, seconds = run.failure, Counter(run.values(0).seconds)
    binary.discard()
    if failure:
        raise TrialFailed(failure)
    rows = [(dict(zip(features, case[1:], strict=False)), time) for case, time in seconds.most_common()]
    kept = [name for name in features if len({values[name] for values, _ in rows}) > 1]
    found = [Case({name: values[name] for name in kept}, time) for values, time in _thinned(rows)]
    constant = {name: min(values) for name, values in seen.items() if len(set(values)) == 1}
    return Mix(fork, found, [name for name in kept if name in known], constant)


def _is_known(text: str, known: Collection[str], site: Site, runners: Runners) -> bool:
    if strangers := [name for name in names_in(text) if name not in known]:
        runners.progress(
            Note(f"{site.region.name} has no {strangers[0]} for --feature {text}; it has {', '.join(known)}")
        )
    return not strangers


def _thinned(rows: Sequence[tuple[Features, float]]) -> list[tuple[Features, float]]:
    """Of the light ones, a few spread evenly stand for the rest."""
    heavy, light = rows[: _MOST_CASES // 2], sorted(rows[_MOST_CASES // 2 :], key=lambda row: list(row[0].values()))
    step = math.ceil(len(light) / (_MOST_CASES // 2)) or 1
    runs = (light[start : start + step] for start in range(0, len(light), step))
    return [*heavy, *((run[0][0], sum(time for _, time in run)) for run in runs)]
