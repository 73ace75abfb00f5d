"""What `tune` takes from a profile without being asked: proposals to try beside the automatic recipe."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopwright.measure.outcome import Failed
from loopwright.recipes.advice import Calls, Offers, Place, RulesCall
from loopwright.tuning.advice.proposals import hints, is_steered, proposals, tile_could_help
from loopwright.tuning.advice.screening import Screen
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.caching import with_memory_bounds
from loopwright.tuning.hot import HotNest, HotNests
from loopwright.tuning.results import Step
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site
from loopwright.tuning.valuing import with_values

_SHARE = 0.1
"""Of the budget, at most."""
_LEAST_HOT = 0.03
_TRIALS_FOR_VALUES, _TRIALS_FOR_MEMORY = 2, 4
_MEMORY_SECONDS = 2.0


def add_offers(runners: Runners, allowance: Allowance) -> float:
    """Give them to the plans of the hot regions that have no recipe. Returns the seconds that this took."""
    started, sites = time.monotonic(), _hot_sites(runners)
    trial = runners.baseline.build_seconds + runners.baseline.run.ending.seconds

    def affords(trials: int, seconds: float = 0) -> bool:
        return trials <= _SHARE * allowance.trials and trials * trial + seconds <= _SHARE * allowance.seconds

    if not (sites and affords(_TRIALS_FOR_VALUES)):
        return 0.0
    runners.progress(Step("running the program again, to record values"))
    nests = tuple(HotNest(s.region.name, s.region.span, s.plan, (), 0.0, 0.0, None, False) for s in sites)
    if not isinstance(hot := with_values(HotNests([], nests=nests), runners.program), Failed):
        if any(map(tile_could_help, hot.nests)) and affords(_TRIALS_FOR_VALUES + _TRIALS_FOR_MEMORY, _MEMORY_SECONDS):
            runners.progress(Step("running the program again, to test the memory"))
            hot = hot if isinstance(tested := with_memory_bounds(hot, runners.program), Failed) else tested
        for site, nest in zip(sites, hot.nests, strict=True):
            offers = _offers(nest, Screen(runners, site, nest))
            runners.sites[site.probe] = replace(site, plan=replace(site.plan, offers=offers))
    return time.monotonic() - started


def _hot_sites(runners: Runners) -> Sequence[Site]:
    seconds = {site: runners.baseline.run.counts[probe].seconds for probe, site in runners.sites.items()}
    least = _LEAST_HOT * sum(seconds.values())
    return [site for site, own in seconds.items() if own > least and not site.plan.recipe]


def _offers(nest: HotNest, screen: Screen) -> Offers:
    found: dict[Place, dict[str, Calls]] = {}
    for place, title, calls in _beyond_the_rules(nest):
        if screen.passes(place, title, calls):
            found.setdefault(place, {})[title] = calls
    return found


def _beyond_the_rules(nest: HotNest) -> Iterator[tuple[Place, str, Calls]]:
    """The rules make versions for usual values themselves, and know the counted loops' lengths better than a hint."""
    for each in proposals(nest):
        kinds = {"rules" if isinstance(call, RulesCall) else call.step for call in each.calls}
        if "rules" not in kinds and kinds != {"specialize_for", "otherwise"}:
            yield each.place, each.title, each.calls
    yield from ((place, "give hints", calls) for place, calls in hints(nest).items() if is_steered(nest, place))
