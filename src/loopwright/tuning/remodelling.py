"""Taking other nests where the original's run shows that a flag is on which a model took to be off."""

from collections.abc import Sequence
from dataclasses import replace

from loopwright.analysis.nests import with_flags_on
from loopwright.measure.program import Program
from loopwright.tuning.results import Note, Progress
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site


def start_runners(program: Program, sites: Sequence[Site], progress: Progress) -> Runners:
    """The original runs a second time if any region's nests change."""
    runners = Runners.start(program, sites, progress)
    counts = runners.baseline.run.counts
    changed = {site: other for site in sites if counts[site.probe].fallback_calls and (other := _inner_nests(site))}
    if not changed:
        return runners
    runners.close()
    for site in changed:
        reason = "code that cannot be modelled runs under a flag, so the loops beside it are tuned by themselves"
        progress(Note(f"{site.region.span}: {site.region.name}: {reason}"))
    return Runners.start(program, [changed.get(site, site) for site in sites], progress)


def _inner_nests(site: Site) -> Site | None:
    """A user's recipe keeps the loops that it was checked against."""
    plan = site.plan
    if plan.recipe:
        return None
    excerpts = tuple(part for each in plan.excerpts for part in with_flags_on(each, plan.dialect, plan.region.distinct))
    return None if excerpts == plan.excerpts else replace(site, plan=replace(plan, excerpts=excerpts))
