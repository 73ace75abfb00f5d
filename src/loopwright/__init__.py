"""An autotuner for the hot loops of numerical programs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from loopwright.search import Chooser, Invalid, minimize

__all__ = ["Chooser", "Invalid", "minimize"]


def __getattr__(name: str) -> object:
    # Imported on first use, because `loopwright.deploy` must start at once, and on an older Python.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import loopwright.search

    return getattr(loopwright.search, name)
