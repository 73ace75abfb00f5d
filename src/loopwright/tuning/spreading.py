"""A search whose trials run on many nodes. Its finalists then meet on one."""

import time
from contextlib import closing, suppress
from typing import Any

from loopwright.measure.build import Binary
from loopwright.measure.outcome import Abandoned
from loopwright.measure.remote.nodes import Nodes
from loopwright.search import Point, Search
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.farm import Farm
from loopwright.tuning.journal import Stage
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.trials import Trials, told

_DRAWING_SECONDS = 0.2


class SpreadTrials(Trials):
    """The strategy is asked for a point whenever a node is about to be free, and told of each as it ends."""

    def __init__(self, nodes: Nodes, *others: Any) -> None:
        super().__init__(*others)
        self._nodes, self._best = nodes, self.original_cost
        self._points: dict[Candidate, list[Point[Rewrite]]] = {}
        self._is_spent = False

    def _explore(self, search: Search[Rewrite]) -> None:
        self._best = self.best_cost
        farm = Farm(self._nodes, self._referee, self.original_cost, lambda: self._best, self._is_over)
        with suppress(Abandoned), closing(farm):
            while self._fill(farm, search) or farm.pending:
                for candidate, outcome in farm.ended(wait=farm.room <= 0 or self._is_spent):
                    candidate.outcome = outcome
                    self._journal.note(candidate, Stage.TRIAL, outcome)
                    self._record(candidate)
                    candidate.fastest, self._best = candidate.cost, min(self._best, candidate.cost)
                    for point in self._points.pop(candidate):
                        search.tell(point, *told(outcome))
        self.nodes_used = len(farm.used)
        if len(leaders := self._leading(self._measured)) > 1:
            missing = [each for each in leaders if not each.binary]
            binaries = self._referee.build([each.version for each in missing], self._give_up)
            for candidate, binary in zip(missing, binaries, strict=True):
                candidate.binary = binary if isinstance(binary, Binary) else None

    def _fill(self, farm: Farm, search: Search[Rewrite]) -> bool:
        """Whether there may be more points to come."""
        started, self._is_spent = time.monotonic(), False
        while farm.room > 0 and time.monotonic() - started < _DRAWING_SECONDS:
            is_open = self.count + farm.pending < self._allowance.trials
            if not (drawn := list(self._draw(search, 1)) if is_open else []):
                self._is_spent = True
                break
            ((point, candidate),) = drawn
            if candidate not in self._points:
                farm.submit(candidate)
            self._points.setdefault(candidate, []).append(point)
        return not (self._is_spent or self._done())

    def _is_over(self) -> bool:
        return self._give_up() or self._best <= self._allowance.goal

    def _has_race(self) -> bool:
        return len(self._leading(self._measured)) > 1
