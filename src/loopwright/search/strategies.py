"""The strategies by name: ours, and those that other packages add."""

from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import entry_points
from random import Random

from loopwright.search.blind import MAX_MISSES, at_random, exhaustive
from loopwright.search.guided import model_guided
from loopwright.search.ledger import Ledger
from loopwright.search.trace import Pick

Strategy = Callable[[Ledger, Random], Iterator[Pick]]
"""Yields one pick for each run of the space. The ledger is up to date whenever it resumes."""

STRATEGIES: Mapping[str, Strategy] = {"model": model_guided, "random": at_random, "exhaustive": exhaustive}
_GROUP = "loopwright.strategies"


def strategy_named(name: str | None) -> Strategy:
    """None is the default. Raises `ValueError` for an unknown name, or a plug-in that does not load."""
    name = "model" if name is None else name
    if name in STRATEGIES:
        return STRATEGIES[name]
    added = entry_points(group=_GROUP)
    if name not in added.names:
        names = ", ".join(dict.fromkeys([*STRATEGIES, *sorted(added.names)]))
        raise ValueError(f"no strategy is called {name!r}; choose from {names}")
    try:
        return _guarded(added[name].load())
    except Exception as error:
        raise ValueError(f"the strategy {name!r} cannot be loaded from {added[name].value}: {error}") from error


def _guarded(strategy: Strategy) -> Strategy:
    """A plug-in picks only what is on offer, and ends when it finds nothing new."""

    def offered(pick: Pick) -> Pick:
        return lambda offer: offer.nearest(pick(offer))

    def picks(ledger: Ledger, random: Random) -> Iterator[Pick]:
        for pick in strategy(ledger, random):
            if ledger.misses_in_a_row >= MAX_MISSES:
                return
            yield offered(pick)

    return picks
