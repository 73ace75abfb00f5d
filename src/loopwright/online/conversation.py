"""The tuner's side of one connection: bytes in, lines out."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hmac import compare_digest
from itertools import count
from statistics import median

from loopwright.online import protocol
from loopwright.online.contest import Contest, Heat, Stage
from loopwright.online.parameters import Parameter, Values
from loopwright.online.protocol import Breach

# A process holds this many heats, so that it has work while its results travel and the strategy thinks.
_AHEAD = 3

Joining = Callable[[str, tuple[Parameter, ...]], Contest]
"""Finds or starts the search of a name. Raises `Breach`."""


@dataclass(frozen=True, slots=True)
class _Turn:
    number: int
    heat: Heat
    is_of_defaults: bool


class Conversation:
    """Without a `secret`, whoever can reach the socket is let in."""

    def __init__(self, join: Joining, secret: str | None) -> None:
        self.contest: Contest | None = None
        self._join, self._secret = join, secret
        self._unread = b""
        self._name: str | None = None
        self._declared: dict[str, Parameter] = {}
        self._numbers = count()
        self._turns = deque[_Turn]()
        self._first_cost: float | None = None
        self._told_best: Values | None = None
        self._is_over = False

    def hear(self, data: bytes) -> None:
        """Raises `Breach`."""
        *lines, self._unread = (self._unread + data).split(b"\n")
        if any(len(line) > protocol.LONGEST_LINE for line in (*lines, self._unread)):
            raise Breach("a line is too long")
        for line in lines:
            if not self._is_over:
                self._hear_line(protocol.words_of(line))

    def answer(self) -> Iterator[str]:
        """New turns, and any news of the best values."""
        contest = self.contest
        if not contest or self._is_over:
            return
        while len(self._turns) < 2 * _AHEAD - 1 and (heat := contest.assign(is_idle=not self._turns)):
            for is_of_defaults in (heat.defaults_first, not heat.defaults_first):
                self._turns.append(turn := _Turn(next(self._numbers), heat, is_of_defaults))
                values = contest.defaults if is_of_defaults else heat.trial.point.value
                steps = contest.settings.warmup + contest.settings.steps
                yield protocol.run_line(turn.number, steps, contest.parameters, values)
        if (best := contest.best) != self._told_best:
            self._told_best = best
            yield protocol.best_line(contest.parameters, best)
        if contest.stage is Stage.OVER:
            self.end(has_died=False)
            yield protocol.DONE

    @property
    def on_trial(self) -> Heat | None:
        """The heat whose trial's values the process is using."""
        return self._turns[0].heat if self._turns and not self._turns[0].is_of_defaults else None

    def end(self, has_died: bool) -> None:
        if self.contest:
            self.contest.abandon({turn.heat for turn in self._turns}, self.on_trial if has_died else None)
        self._turns.clear()
        self._is_over = True

    def _hear_line(self, words: list[str]) -> None:
        if self.contest and words[-1:] == ["bye"]:
            self.end(has_died=False)
        elif self.contest:
            self._hear_costs(self.contest, protocol.read_costs(words))
        elif self._name is None:
            self._name, secret = protocol.read_greeting(words)
            if self._secret and not compare_digest(secret, self._secret):
                raise Breach("the secret is wrong")
        elif words == ["start"] and self._declared:
            self.contest = self._join(self._name, tuple(self._declared.values()))
        else:
            parameter = protocol.read_parameter(words)
            if parameter.name in self._declared or len(self._declared) == protocol.MOST_PARAMETERS:
                raise Breach(f"{parameter.name} is one parameter too many")
            self._declared[parameter.name] = parameter

    def _hear_costs(self, contest: Contest, costs: protocol.Costs) -> None:
        settings = contest.settings
        is_whole = costs.steps is None or len(costs.steps) == settings.warmup + settings.steps
        if not (self._turns and self._turns[0].number == costs.turn and is_whole):
            raise Breach("these costs were not asked for")
        turn = self._turns.popleft()
        cost = None if costs.steps is None else median(costs.steps[settings.warmup :])
        contest.costs_are_seconds |= costs.are_seconds
        if turn.is_of_defaults == turn.heat.defaults_first:
            self._first_cost = cost
        elif turn.is_of_defaults:
            contest.finish(turn.heat, cost, self._first_cost)
        else:
            contest.finish(turn.heat, self._first_cost, cost)
