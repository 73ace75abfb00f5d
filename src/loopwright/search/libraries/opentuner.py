"""OpenTuner's default: a bandit that shares the trials among several techniques.

OpenTuner expects to own the process. It replaces `logging.Formatter` when imported, sets up the root logger with a file
in the current folder, and draws on the global random numbers. Here it leaves all that as it was.
"""

import logging
import random
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from unittest.mock import patch

from loopwright.search.box import Axis
from loopwright.search.libraries.driver import Cells

with patch.object(logging, "Formatter", logging.Formatter), warnings.catch_warnings(action="ignore"):
    opentuner = import_module("opentuner")
    api = import_module("opentuner.api")
logging.getLogger("opentuner").addHandler(logging.NullHandler())

# A search may be asked, and dropped, on any thread.
_ARGUMENTS = ("--database", "sqlite://?check_same_thread=false", "--parallelism", "1", "--quiet", "--no-dups")


class Optimiser:
    def __init__(self, axes: Sequence[Axis], seed: int) -> None:
        self._names = [str(number) for number in range(len(axes))]
        self._state = random.Random(seed).getstate()
        self._requests: dict[Cells, Any] = {}
        with self._contained(), patch.object(opentuner.tuningrunmain, "init_logging"):
            manipulator = opentuner.ConfigurationManipulator(list(map(_parameter, self._names, axes)))
            arguments = opentuner.default_argparser().parse_args(_ARGUMENTS)
            interface = opentuner.measurement.interface.DefaultMeasurementInterface(
                args=arguments, manipulator=manipulator, project_name="loopwright", program_name="search"
            )
            self._run = _Run(interface, arguments)

    def ask(self) -> Cells | None:
        with self._contained():
            if (request := self._run.get_next_desired_result()) is None:
                return None
            cells = tuple(request.configuration.data[name] for name in self._names)
        self._requests[cells] = request
        return cells

    def tell(self, cells: Cells, cost: float) -> None:
        with self._contained():
            request = self._requests.pop(cells, None) or self._unasked(cells)
            self._run.report_result(request, opentuner.Result(time=cost))

    def close(self) -> None:
        self._run.session.close()
        self._run.engine.dispose()

    def _unasked(self, cells: Cells) -> Any:
        driver = self._run.search_driver
        configuration = driver.get_configuration(dict(zip(self._names, cells, strict=True)))
        request = opentuner.DesiredResult(configuration=configuration, requestor="seed", tuning_run=driver.tuning_run)
        self._run.session.add(request)
        return request

    @contextmanager
    def _contained(self) -> Iterator[None]:
        outside = random.getstate()
        random.setstate(self._state)
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        finally:
            self._state = random.getstate()
            random.setstate(outside)


class _Run(api.TuningRunManager):  # type: ignore[name-defined, misc]
    def commit(self, force: bool = False) -> None:
        """A commit would give up the connection, and another thread's new one would have an empty database."""
        self.session.flush()


def _parameter(name: str, axis: Axis) -> Any:
    if axis.ordered:
        return opentuner.IntegerParameter(name, 0, axis.size - 1)
    return opentuner.EnumParameter(name, range(axis.size))
