"""With several metrics: the variants that no other beats in all of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import le

from loopwright.measure.metric import Metric
from loopwright.search import Trace


@dataclass(frozen=True, slots=True)
class TradeOff:
    """`values` are by the names of the metrics, as one trial showed them. The original has no `trace`."""

    recipe: str
    trace: Trace | None
    values: Mapping[str, float]


def pareto_front(options: Iterable[TradeOff], metrics: Sequence[Metric]) -> tuple[TradeOff, ...]:
    """Best first by the first metric. Of equal ones the earliest stays, and one that lacks a value is left out."""

    def costs(option: TradeOff) -> list[float]:
        return [metric.turned(option.values[metric.name]) for metric in metrics]

    front: list[TradeOff] = []
    for option in sorted((each for each in options if all(m.name in each.values for m in metrics)), key=costs):
        if not any(all(map(le, costs(better), costs(option))) for better in front):
            front.append(option)
    return tuple(
        TradeOff(each.recipe, each.trace, {metric.name: each.values[metric.name] for metric in metrics})
        for each in front
    )
