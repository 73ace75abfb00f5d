"""Trials on many nodes at once. Each node builds and times one variant at a time, and times the original for itself."""

from __future__ import annotations

import math
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from loopwright.measure.metric import ratio, worsened
from loopwright.measure.outcome import Abandoned, Cause, Failed, Outcome, Timed, TrialFailed
from loopwright.measure.process import GiveUp
from loopwright.measure.referee import Referee
from loopwright.measure.remote.nodes import Lost, Node, Nodes
from loopwright.tuning.candidate import Candidate

_LOOK_EVERY = 0.05
_TRIALS_FOR_A_RETIMING = 40
_AHEAD = 0.25
_MOST_LOSSES = 3


class Farm:
    """Outcomes are in the terms of the node on which the original took `original_cost`. `best` is the least so far.

    Only the thread that made it calls its methods.
    """

    def __init__(
        self, nodes: Nodes, referee: Referee, original_cost: float, best: Callable[[], float], give_up: GiveUp
    ) -> None:
        self._nodes, self._referee, self._original_cost = nodes, referee, original_cost
        self._best, self._closing = best, threading.Event()
        self._give_up: GiveUp = lambda: self._closing.is_set() or give_up()
        self._waiting: queue.SimpleQueue[tuple[Candidate, int]] = queue.SimpleQueue()
        self._ended: queue.SimpleQueue[tuple[Candidate, Outcome] | BaseException] = queue.SimpleQueue()
        self._hands: dict[Node, threading.Thread] = {}
        self.pending = 0
        self.used = set[Node]()

    @property
    def room(self) -> int:
        """A few wait beside those that run, so that no node waits for the strategy."""
        for node in self._nodes.live():
            if node not in self._hands:
                self._hands[node] = threading.Thread(target=self._work, args=(node,), daemon=True)
                self._hands[node].start()
        return math.ceil((1 + _AHEAD) * sum(not each.is_lost for each in self._hands)) - self.pending

    def submit(self, candidate: Candidate) -> None:
        self.pending += 1
        self._waiting.put((candidate, 0))

    def ended(self, wait: bool) -> Iterator[tuple[Candidate, Outcome]]:
        """Raises `Abandoned`, and `Lost` if no node is left."""
        with suppress(queue.Empty):
            while True:
                if isinstance(item := self._ended.get(wait, _LOOK_EVERY), BaseException):
                    raise item
                self.pending, wait = self.pending - 1, False
                yield item
        if self._give_up():
            raise Abandoned
        if all(each.is_lost for each in self._hands):
            self._nodes.current.connection()

    def close(self) -> None:
        self._closing.set()
        for hand in self._hands.values():
            hand.join()

    def _work(self, node: Node) -> None:
        try:
            self._nodes.admit(node)
            with self._nodes.using(node):
                self._take_trials(node)
        except Lost as lost:
            self._nodes.note(lost.reason)
        except TrialFailed as error:
            node.close()
            self._nodes.note(f"{node.name} is left out, since there the original {error.failed}")
        except Abandoned:
            pass
        except BaseException as error:
            self._ended.put(error)

    def _take_trials(self, node: Node) -> None:
        pace, count = 1.0, 0
        while not self._give_up():
            try:
                candidate, losses = self._waiting.get(timeout=_LOOK_EVERY)
            except queue.Empty:
                continue
            try:
                pace = pace if count % _TRIALS_FOR_A_RETIMING else self._pace()
                self._ended.put((candidate, self._outcome(candidate, pace)))
            except (Lost, TrialFailed):
                # A variant may be what brings nodes down, as by using up their memory.
                if losses + 1 < _MOST_LOSSES:
                    self._waiting.put((candidate, losses + 1))
                else:
                    self._ended.put((candidate, Failed(Cause.CRASHED, "its nodes were temporarily unavailable")))
                raise
            self.used.add(node)
            count += 1

    def _pace(self) -> float:
        """How many times slower this node is."""
        costs, started = list[float](), time.monotonic()
        while not costs or (len(costs) < 3 and time.monotonic() - started < 0.5):
            if isinstance(outcome := self._referee.time_original(self._give_up), Failed):
                raise TrialFailed(outcome)
            costs.append(outcome.cost)
        return pace if 0 < (pace := ratio(min(costs), self._original_cost)) < math.inf else 1.0

    def _outcome(self, candidate: Candidate, pace: float) -> Outcome:
        (binary,) = self._referee.build([candidate.version], self._give_up)
        if isinstance(binary, Failed):
            return binary
        try:
            outcome = self._referee.judge(candidate.version, binary, worsened(self._best(), pace), self._give_up)
        finally:
            binary.discard()
        if isinstance(outcome, Timed):
            return replace(outcome, cost=worsened(outcome.cost, 1 / pace))
        return outcome if outcome.at_least is None else replace(outcome, at_least=worsened(outcome.at_least, 1 / pace))
