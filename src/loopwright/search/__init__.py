"""Searching a space that is written as a function of recorded choices. Knows nothing of loops."""

from loopwright.search.engine import STRATEGIES, Point, Search
from loopwright.search.objective import Result, Trial, minimize
from loopwright.search.space import Chooser, Invalid, Space, first_guess, replay, sample
from loopwright.search.trace import Choice, Offer, Trace

__all__ = [
    "STRATEGIES",
    "Choice",
    "Chooser",
    "Invalid",
    "Offer",
    "Point",
    "Result",
    "Search",
    "Space",
    "Trace",
    "Trial",
    "first_guess",
    "minimize",
    "replay",
    "sample",
]
