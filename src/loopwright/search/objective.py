"""Searching a space for the least value of a Python function."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from time import monotonic
from typing import Generic, TypeVar

from loopwright.search.engine import Search
from loopwright.search.precedent import Earlier, Precedent
from loopwright.search.space import Space
from loopwright.search.trace import Trace, Trial, finite

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Result(Generic[T]):
    """The best trial's value, cost and trace (None if no trial succeeded), and all trials in order."""

    value: T | None
    cost: float | None
    trace: Trace | None
    trials: tuple[Trial[T], ...]


def minimize(
    space: Space[T],
    objective: Callable[[T], float | None],
    trials: int | None = None,
    seed: int | None = None,
    strategy: str | None = None,
    budget: float | None = None,
    goal: float | None = None,
    start: Trace | Mapping[str, Hashable] | None = None,
    earlier: Iterable[Earlier] | None = None,
) -> Result[T]:
    """Find the point of `space` where `objective` is least. None, NaN and infinity count as failures.

    Stops after `trials` calls of the objective, after `budget` seconds, at a cost of `goal` or less, or when the
    space is exhausted, whichever comes first. `start` names the choices of the first point.
    `earlier` are the trials of a like search, or pairs of choices and a cost. They guide this one, and are not results.
    """
    deadline = None if budget is None else monotonic() + budget
    done: list[Trial[T]] = []
    with closing(Search(space, strategy, seed, start, [Precedent.of(earlier or ())])) as search:
        while (trials is None or len(done) < trials) and (points := search.ask(1, deadline)):
            (point,) = points
            cost = finite(objective(point.value))
            search.tell(point, cost)
            done.append(Trial(point.value, cost, point.trace))
            if cost is not None and goal is not None and cost <= goal:
                break
    succeeded = [(trial.cost, number) for number, trial in enumerate(done) if trial.cost is not None]
    if not succeeded:
        return Result(None, None, None, tuple(done))
    best = done[min(succeeded)[1]]
    return Result(best.value, best.cost, best.trace, tuple(done))
