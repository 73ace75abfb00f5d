"""Searching a space that is written as a function of recorded choices. Knows nothing of loops."""

from loopwright.search.engine import Point, Search
from loopwright.search.objective import Result, minimize
from loopwright.search.precedent import Precedent
from loopwright.search.space import Chooser, Invalid, Space, first_guess, replay, sample
from loopwright.search.strategies import LIBRARIES, STRATEGIES, strategy_named
from loopwright.search.trace import Choice, Offer, Trace, Trial, following

__all__ = [
    "LIBRARIES",
    "STRATEGIES",
    "Choice",
    "Chooser",
    "Invalid",
    "Offer",
    "Point",
    "Precedent",
    "Result",
    "Search",
    "Space",
    "Trace",
    "Trial",
    "first_guess",
    "following",
    "minimize",
    "replay",
    "sample",
    "strategy_named",
]
