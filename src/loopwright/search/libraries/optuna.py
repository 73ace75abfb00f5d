"""Optuna's tree-structured Parzen estimator."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from loopwright.search.box import Axis
from loopwright.search.libraries.driver import Cells


class Optimiser:
    def __init__(self, axes: Sequence[Axis], seed: int) -> None:
        self._distributions: dict[str, BaseDistribution] = {
            str(number): IntDistribution(0, axis.size - 1)
            if axis.ordered
            else CategoricalDistribution(range(axis.size))
            for number, axis in enumerate(axes)
        }
        self._running: defaultdict[Cells, list[optuna.Trial]] = defaultdict(list)
        with _quietly():
            self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))

    def ask(self) -> Cells:
        with _quietly():
            trial = self._study.ask(self._distributions)
        params = trial.params
        cells = tuple(params[name] for name in self._distributions)
        self._running[cells].append(trial)
        return cells

    def tell(self, cells: Cells, cost: float) -> None:
        with _quietly():
            if self._running[cells]:
                self._study.tell(self._running[cells].pop(), cost)
            else:
                params = dict(zip(self._distributions, cells, strict=True))
                self._study.add_trial(optuna.create_trial(params=params, distributions=self._distributions, value=cost))

    def close(self) -> None:
        """The study is only in memory."""


@contextmanager
def _quietly() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
