"""An autotuner for the hot loops of numerical programs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loopwright.ir.errors import LoopwrightError, Refusal
    from loopwright.measure.timing import TimingOptions
    from loopwright.recipes.recipe import Setup
    from loopwright.search import Chooser, Invalid, minimize
    from loopwright.store.history import History
    from loopwright.transform.nest import Nest
    from loopwright.tuning.request import tune
    from loopwright.tuning.results import TuneResult

__all__ = [
    "Chooser",
    "History",
    "Invalid",
    "LoopwrightError",
    "Nest",
    "Refusal",
    "Setup",
    "TimingOptions",
    "TuneResult",
    "minimize",
    "tune",
]

_HOMES = {
    "Chooser": "search",
    "History": "store.history",
    "Invalid": "search",
    "LoopwrightError": "ir.errors",
    "Nest": "transform.nest",
    "Refusal": "ir.errors",
    "Setup": "recipes.recipe",
    "TimingOptions": "measure.timing",
    "TuneResult": "tuning.results",
    "minimize": "search",
    "tune": "tuning.request",
}


def __getattr__(name: str) -> object:
    # Imported on first use, because `loopwright.deploy` must start at once, and on an older Python.
    if name in ("rules", "steps"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
