"""HyperOpt's tree-structured Parzen estimator."""

from collections.abc import Sequence
from random import Random

from hyperopt import JOB_STATE_DONE, STATUS_OK, Domain, Trials, hp, tpe

from loopwright.search.box import Axis
from loopwright.search.libraries.driver import Cells


class Optimiser:
    def __init__(self, axes: Sequence[Axis], seed: int) -> None:
        self._axes = {str(number): axis for number, axis in enumerate(axes)}
        parameters = [
            hp.quniform(label, -0.5, axis.size - 0.5, 1) if axis.ordered else hp.randint(label, axis.size)
            for label, axis in self._axes.items()
        ]
        self._domain, self._trials, self._random = Domain(None, parameters), Trials(), Random(seed)

    def ask(self) -> Cells:
        seed = self._random.getrandbits(31)
        (trial,) = tpe.suggest(self._trials.new_trial_ids(1), self._domain, self._trials, seed, verbose=False)
        values = trial["misc"]["vals"]
        return tuple(min(int(values[label][0]), axis.size - 1) for label, axis in self._axes.items())

    def tell(self, cells: Cells, cost: float) -> None:
        """A failure is told as a loss, since the estimator takes no notice of failed trials."""
        (number,) = self._trials.new_trial_ids(1)
        misc = {
            "tid": number,
            "cmd": self._domain.cmd,
            "idxs": {label: [number] for label in self._axes},
            "vals": {label: [cell] for label, cell in zip(self._axes, cells, strict=True)},
        }
        (trial,) = self._trials.new_trial_docs([number], [None], [{"status": STATUS_OK, "loss": cost}], [misc])
        self._trials.insert_trial_doc(trial | {"state": JOB_STATE_DONE})
        self._trials.refresh()

    def close(self) -> None:
        """The trials are only in memory."""
