"""How a search is run and where its results go, whatever it is that gets tuned."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from loopwright.measure.metric import Metric
from loopwright.tuning import values
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.interrupt import Interrupt
from loopwright.tuning.logbook import Logbook
from loopwright.tuning.results import Progress
from loopwright.tuning.runners import Runners
from loopwright.tuning.searching import Searcher
from loopwright.tuning.values import PathLike


@dataclass(frozen=True)
class Job:
    """Files are named by their way from `anchor`, which is the `store` unless a capture was made beside another."""

    asked: Allowance
    goal: float | str | None
    strategy: str | None
    seed: int | None
    keep: int | None
    tags: Mapping[str, str]
    store: Path
    anchor: Path
    history: PathLike | None
    afresh: bool
    progress: Progress

    @cached_property
    def log(self) -> Logbook:
        return Logbook(self.store, self.anchor, self.history, self.afresh, self.progress)

    def open_history(self) -> None:
        """So that one that cannot be used is reported before any time is spent."""
        _ = self.log

    def allowance(self, metric: Metric | None) -> Allowance:
        goal = values.amount("--goal", self.goal, signed=metric is not None)
        return replace(self.asked, goal=-math.inf if goal is None else metric.turned(goal) if metric else goal)

    def searcher(self, runners: Runners, interrupt: Interrupt) -> Searcher:
        return Searcher(runners, self.strategy, self.seed, interrupt, self.progress, self.log)
