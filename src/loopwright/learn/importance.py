"""Which choices made a difference to a region's trials, and which of their values were good."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from loopwright.search.model.effects import Effects
from loopwright.store.records import TrialRecord

FEWEST_TRIALS = 6


@dataclass(frozen=True, slots=True)
class Influence:
    """`share` is of the variance that single choices explain. With each value, trials were `gains` times the usual.

    None stands for the trials that did not make the choice.
    """

    choice: str
    share: float
    gains: Mapping[Hashable, float]


def influences(trials: Sequence[TrialRecord]) -> list[Influence]:
    """The strongest first. A trial that was cut short counts with the cost that it had reached."""
    costs = [(each.choices, math.log(relative)) for each in trials if 0 < (relative := each.relative or 0) < math.inf]
    if len(costs) < FEWEST_TRIALS:
        return []
    logs = np.array([cost for _, cost in costs])
    effects = Effects([choices for choices, _ in costs], logs - logs.mean(), np.ones(len(logs)))
    found = {name: effects.alone(name) for name, own in effects.numberings.items() if len(own.keys() - {None}) > 1}
    total = sum(variance for variance, _ in found.values())
    return [
        Influence(name, variance / total, {value: math.exp(-effect) for value, effect in by_value.items()})
        for name, (variance, by_value) in sorted(found.items(), key=lambda pair: -pair[1][0])
        if variance
    ]
