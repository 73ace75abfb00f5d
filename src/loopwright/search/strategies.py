"""The strategies by name: ours, those of libraries that we drive, and those that other packages add."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib import import_module
from importlib.metadata import entry_points
from random import Random

from loopwright.search.blind import at_random, exhaustive
from loopwright.search.ledger import Ledger
from loopwright.search.libraries.driver import driven
from loopwright.search.local.annealing import annealing
from loopwright.search.local.nelder_mead import nelder_mead
from loopwright.search.local.rank_order import parallel_rank_order
from loopwright.search.model.guided import model_guided
from loopwright.search.trace import Pick

Strategy = Callable[[Ledger, Random], Iterator[Pick]]
"""Yields one pick for each run of the space. The ledger is up to date whenever it resumes."""

# Where one point in a hundred is valid, this many misses in a row happen once in 500 million tries.
MAX_MISSES = 2000


def _giving_up(strategy: Strategy) -> Strategy:
    def picks(ledger: Ledger, random: Random) -> Iterator[Pick]:
        for pick in strategy(ledger, random):
            if ledger.misses_in_a_row >= MAX_MISSES:
                return
            yield pick

    return picks


STRATEGIES: Mapping[str, Strategy] = {
    "model": _giving_up(model_guided),
    "random": _giving_up(at_random),
    "exhaustive": exhaustive,
    "simplex": _giving_up(nelder_mead),
    "annealing": _giving_up(annealing),
    "pro": _giving_up(parallel_rank_order),
}
LIBRARIES = ("opentuner", "hyperopt", "optuna")
"""Each is the name of a strategy, of the package that it needs, and of the extra that installs that."""

_GROUP = "loopwright.strategies"


def strategy_named(name: str | None) -> Strategy:
    """None is the default. Raises `ValueError` for an unknown name, or a library or plug-in that does not load."""
    name = "model" if name is None else name
    if name in STRATEGIES:
        return STRATEGIES[name]
    return _giving_up(_library(name) if name in LIBRARIES else _plug_in(name))


def _library(name: str) -> Strategy:
    try:
        return partial(driven, import_module(f"loopwright.search.libraries.{name}").Optimiser)
    except ImportError as error:
        way_out = f"install it with: pip install 'loopwright[{name}]'"
        raise ValueError(f"the strategy {name!r} needs the package {name} ({error}); {way_out}") from error


def _plug_in(name: str) -> Strategy:
    added = entry_points(group=_GROUP)
    if name not in added.names:
        names = ", ".join(dict.fromkeys([*STRATEGIES, *LIBRARIES, *sorted(added.names)]))
        raise ValueError(f"no strategy is called {name!r}; choose from {names}")
    try:
        strategy = added[name].load()
    except Exception as error:
        raise ValueError(f"the strategy {name!r} cannot be loaded from {added[name].value}: {error}") from error
    return lambda ledger, random: map(_on_offer, strategy(ledger, random))


def _on_offer(pick: Pick) -> Pick:
    return lambda offer: offer.nearest(pick(offer))
