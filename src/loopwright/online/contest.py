"""One online search: which values a process tries next, and what their costs decide. It knows no sockets."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from math import inf
from random import Random
from statistics import median
from time import monotonic

from loopwright.measure.confirm import SMALLEST_GAIN
from loopwright.measure.outcome import Cause, Failed
from loopwright.online.pairs import Pair, verdict
from loopwright.online.parameters import Parameter, Values, space_of
from loopwright.search import Point, Search

_CONTENDER_PAIRS, _FINALIST_PAIRS = 3, 7
_FINALISTS = 3
_DEATHS = 2
_FAILURES_OF_THE_DEFAULTS = 3
_ASSUMED_NOISE = 0.05


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """A turn is `warmup` steps whose costs are ignored, and then `steps` that count by their median."""

    strategy: str | None = None
    seed: int | None = None
    trials: int | None = None
    budget: float | None = None
    goal: float | None = None
    steps: int = 3
    warmup: int = 1


class Stage(StrEnum):
    SEARCH = "search"
    RACE = "race"
    CONFIRMATION = "confirmation"
    OVER = "over"


class Stop(StrEnum):
    TRIALS = "trials"
    BUDGET = "budget"
    GOAL = "goal"
    SPACE = "space"
    NO_COST = "no cost"


@dataclass(slots=True, eq=False)
class Trial:
    point: Point[Values]
    wanted: float
    pairs: list[Pair] = field(default_factory=list)
    score: float = inf
    failure: Failed | None = None
    deaths: int = 0

    @property
    def cost(self) -> float:
        return median(pair.new for pair in self.pairs)


@dataclass(frozen=True, slots=True, eq=False)
class Heat:
    """A turn with the defaults and a turn with a trial's values, in a random order, for one process."""

    trial: Trial
    defaults_first: bool


class Contest:
    """`trials` are those that have a result, the defaults' too. `confirmation` holds the `finalist`'s fresh pairs."""

    def __init__(self, name: str, parameters: tuple[Parameter, ...], settings: Settings) -> None:
        self.name, self.parameters, self.settings = name, parameters, settings
        self.defaults: Values = tuple(parameter.default for parameter in parameters)
        self.stage = Stage.SEARCH
        self.stop: Stop | None = None
        self.trials: list[Trial] = []
        self.finalist: Trial | None = None
        self.confirmation: list[Pair] = []
        self.is_confirmed = False
        self.costs_are_seconds = False
        self.processes = 0
        self._search = Search(space_of(parameters), settings.strategy, settings.seed)
        self._random = Random(settings.seed)
        self._deadline = monotonic() + (settings.budget or inf)
        self._open: list[Trial] = []
        self._running: set[Heat] = set()
        self._deviations = deque[float](maxlen=50)
        self._failures_of_the_defaults = 0

    @property
    def leader(self) -> Trial | None:
        """The trial that seems best, if it seems to beat the defaults."""
        if self.stage in (Stage.CONFIRMATION, Stage.OVER):
            return self.finalist if self.stage is Stage.CONFIRMATION or self.is_confirmed else None
        return next(iter(self._promising()), None)

    @property
    def best(self) -> Values:
        return leader.point.value if (leader := self.leader) else self.defaults

    def assign(self, is_idle: bool) -> Heat | None:
        """An idle process gets a heat unless the search is over. If need be it is one that a slower process holds."""
        if self.stage is Stage.SEARCH and monotonic() >= self._deadline:
            self._race(Stop.BUDGET)
        running = Counter(heat.trial for heat in self._running)
        trial = next((each for each in self._open if len(each.pairs) + running[each] < each.wanted), None)
        if not trial and self.stage is Stage.SEARCH:
            trial = self._ask()
            if not self._open:
                self._race(Stop.SPACE if self._search.ended or not self.settings.budget else Stop.BUDGET)
                return self.assign(is_idle)
        if not trial and is_idle:
            trial = min(self._open, key=running.__getitem__, default=None)
        if not trial:
            return None
        heat = Heat(trial, self._random.random() < 0.5)
        self._running.add(heat)
        return heat

    def finish(self, heat: Heat, old: float | None, new: float | None) -> None:
        """The costs of the defaults and of the trial's values. None is a failure."""
        if not self._take_back(heat):
            return
        trial = heat.trial
        if old is None or (new is None and trial.point.value == self.defaults):
            self._failures_of_the_defaults += 1
            if self._failures_of_the_defaults == _FAILURES_OF_THE_DEFAULTS:
                self.stop = Stop.NO_COST
                self._begin(Stage.OVER, [])
            return
        self._failures_of_the_defaults = 0
        if new is None:
            trial.failure = Failed(Cause.WRONG_ANSWER, "the program reported no finite cost, or changed the values")
            self._close(trial)
        elif self.stage is Stage.CONFIRMATION:
            self.confirmation.append(Pair(old, new))
            if (faster := verdict(self.confirmation, not self.costs_are_seconds)) is not None:
                self.is_confirmed = faster
                self._close(trial)
        else:
            self._add(trial, Pair(old, new))

    def abandon(self, heats: Iterable[Heat], fatal: Heat | None) -> None:
        """A process has left these heats to others. It died during the `fatal` one, while using the trial's values."""
        for heat in heats:
            trial = heat.trial
            if self._take_back(heat) and heat is fatal and not trial.pairs and trial.point.value != self.defaults:
                trial.deaths += 1
                if trial.deaths == _DEATHS:
                    trial.failure = Failed(Cause.CRASHED, f"{_DEATHS} processes ended while they used these values")
                    self._close(trial)

    @property
    def _noise(self) -> float:
        return median(self._deviations) if self._deviations else _ASSUMED_NOISE

    def _take_back(self, heat: Heat) -> bool:
        """Whether the heat still matters."""
        is_current = heat in self._running
        self._running.discard(heat)
        return is_current and heat.trial in self._open

    def _ask(self) -> Trial | None:
        if len(self.trials) + len(self._open) == self.settings.trials:
            return None
        for point in self._search.ask(1, self._deadline):
            self._open.append(Trial(point, _CONTENDER_PAIRS if point.value == self.defaults else 1))
            return self._open[-1]
        return None

    def _add(self, trial: Trial, pair: Pair) -> None:
        is_default = trial.point.value == self.defaults
        if is_default or trial.pairs:
            self._deviations.append(abs(pair.score - (1 if is_default else trial.score)))
        trial.pairs.append(pair)
        trial.score = 1.0 if is_default else median(each.score for each in trial.pairs)
        to_beat = leader.score if (leader := self.leader) else 1.0
        if self._noise and trial.score < to_beat + 2 * self._noise:
            trial.wanted = max(trial.wanted, _CONTENDER_PAIRS)
        if len(trial.pairs) >= trial.wanted:
            self._close(trial)

    def _close(self, trial: Trial) -> None:
        self._open.remove(trial)
        if self.stage is Stage.SEARCH:
            self.trials.append(trial)
            self._search.tell(trial.point, None if trial.failure else trial.score)
            if not trial.failure and self.settings.goal is not None and trial.cost <= self.settings.goal:
                self._race(Stop.GOAL)
            elif len(self.trials) == self.settings.trials:
                self._race(Stop.TRIALS)
        elif self.stage is Stage.CONFIRMATION:
            self._begin(Stage.OVER, [])
        elif not self._open:
            self._confirm()

    def _promising(self) -> list[Trial]:
        bar = 1 / SMALLEST_GAIN if self._noise else 1
        return sorted((each for each in self.trials if not each.failure and each.score < bar), key=lambda t: t.score)

    def _race(self, stop: Stop) -> None:
        self.stop = stop
        self.trials += [trial for trial in self._open if trial.pairs]
        finalists = self._promising()[:_FINALISTS]
        if len(finalists) < 2 or not self._noise:
            self._confirm()
            return
        for trial in finalists:
            trial.wanted = _FINALIST_PAIRS
        self._begin(Stage.RACE, finalists)

    def _confirm(self) -> None:
        self.finalist = self.leader
        if self.finalist:
            self.finalist.wanted = inf
            self._begin(Stage.CONFIRMATION, [self.finalist])
        else:
            self._begin(Stage.OVER, [])

    def _begin(self, stage: Stage, trials: list[Trial]) -> None:
        self.stage, self._open = stage, trials
        self._running.clear()
