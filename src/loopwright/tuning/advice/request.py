"""`advise`: profile the program, try what that suggests, and put together what is accepted."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from loopwright.ir.errors import LoopwrightError
from loopwright.measure import guided
from loopwright.measure.confirm import Comparison
from loopwright.measure.program import open_program
from loopwright.measure.workload import Workload
from loopwright.recipes.advice import Calls, Place, recipe_text
from loopwright.tuning import values
from loopwright.tuning.advice.proposals import hints, proposals
from loopwright.tuning.advice.results import Advice, AdviceResult, Gain, NestAdvice, is_faster
from loopwright.tuning.advice.screening import Screen
from loopwright.tuning.advice.trying import Advised, region_gain, rewrite_of
from loopwright.tuning.hot import HotNest, HotNests
from loopwright.tuning.plan import as_whole
from loopwright.tuning.probing import plans_apart
from loopwright.tuning.profiling import examined, require_program, sampled
from loopwright.tuning.results import Progress, Step
from loopwright.tuning.runners import Runners
from loopwright.tuning.setup import settle
from loopwright.tuning.site import Site
from loopwright.tuning.values import PathLike

DEFAULT_BUDGET = 300.0
HINTS = "give trip-count and branch hints to the other profiled loops"

Accept = Callable[[NestAdvice | None, str, Gain], bool]
"""Gets a proposal's nest, title and gain. The hints belong to no one nest."""


def advise(
    files: PathLike | Sequence[PathLike] = (),
    arguments: str | Sequence[PathLike | float] = (),
    *,
    build: str | None = None,
    run: str | None = None,
    budget: float | str | None = None,
    pgo: bool = False,
    accept: Accept = lambda nest, title, gain: is_faster(gain),
    threads: int = 1,
    reassociate: bool = False,
    cc: str | None = None,
    cflags: str | Sequence[str] | None = None,
    stdin: int | None = None,
    progress: Progress = lambda event: None,
) -> AdviceResult:
    """Propose steps for each hot nest from its profile, and check and time each.

    `accept` is asked about a nest's proposals, the best first, until it takes one. No proposal for a nest is started
    after the `budget`. `pgo` adds the compiler's own profile-guided build. The rest is as for `tune`.
    """
    paths, seconds = values.paths(files), values.amount("--budget", budget) or DEFAULT_BUDGET
    require_program(paths, build, run)
    workload = Workload(tuple(paths), tuple(values.words("arguments", arguments)), stdin, build, run)
    settings = settle(paths, None, threads=threads, cc=cc, cflags=cflags, build=build, run=run)
    progress(Step("building the program"))
    with open_program(workload, settings.toolchain) as program:
        if pgo and (obstacle := guided.obstacle(program.toolchain)):
            raise LoopwrightError(obstacle, way_out="leave out --pgo")
        settings = settings.as_built(program)
        hot = sampled(program, settings, paths if build else (), progress, reassociate=reassociate)
        hot = examined(replace(hot, nests=tuple(map(_as_for_recipes, hot.nests))), program, progress)
        sites = [Site(plan.source, plan, probe, settings, None) for probe, plan in plans_apart(hot)]
        with closing(Runners.start(program, sites, progress)) as runners:
            deadline = time.monotonic() + seconds
            tried = [_tried(nest, probe, runners, deadline) for probe, nest in enumerate(hot.nests)]
            return _concluded(hot, [_decided(each, accept) for each in tried], runners, accept, pgo)


def _as_for_recipes(hot: HotNest) -> HotNest:
    """A recipe gets a block as one nest, and must find what was advised."""
    if hot.plan and hot.plan.tunable and hot.plan.region.is_block and (whole := as_whole(hot.plan)).modelled:
        return replace(hot, plan=whole)
    return hot


def _tried(nest: HotNest, probe: int, runners: Runners, deadline: float) -> NestAdvice:
    if probe not in runners.sites:
        return NestAdvice(nest, ())
    site, found, seen = runners.sites[probe], [], set[str]()
    with closing(runners.referee(probe)[0]) as referee:
        for proposal in proposals(nest):
            if (rewrite := rewrite_of(site, {proposal.place: proposal.calls})) and rewrite.recipe not in seen:
                seen.add(rewrite.recipe)
                if time.monotonic() > deadline:
                    found.append(Advice(proposal, "the budget was spent"))
                    continue
                runners.progress(Step(f"trying for {nest.name}: {proposal.title}"))
                found.append(Advice(proposal, region_gain(runners, probe, referee, rewrite)))
    found.sort(key=lambda each: -each.gain.gain if isinstance(each.gain, Comparison) else 0)
    return NestAdvice(nest, tuple(found), tuple(dict(runners.baseline.run.counts[probe].events).items()))


def _decided(tried: NestAdvice, accept: Accept) -> NestAdvice:
    """What has not been checked is not offered."""

    def answers() -> Iterator[Advice]:
        settled = set[Place]()
        for each in tried.advice:
            is_open = isinstance(each.gain, Comparison) and each.proposal.place not in settled
            accepted = is_open and accept(tried, each.proposal.title, each.gain)
            settled |= {each.proposal.place} if accepted else set()
            yield replace(each, accepted=accepted)

    return replace(tried, advice=tuple(answers()))


def _concluded(hot: HotNests, nests: Sequence[NestAdvice], runners: Runners, accept: Accept, pgo: bool) -> AdviceResult:
    result, progress = AdviceResult(hot, tuple(nests)), runners.progress
    taken: dict[Place, Calls] = {
        a.proposal.place: a.proposal.calls for each in nests for a in each.advice if a.accepted
    }
    hinted = {
        place: calls
        for probe, site in runners.sites.items()
        for place, calls in hints(hot.nests[probe]).items()
        if place not in taken and Screen(runners, site, hot.nests[probe]).passes(place, "give hints", calls)
    }
    if (with_hints := Advised.of(runners, hinted)).rewrites:
        progress(Step("trying the hints"))
        gain = with_hints.gain()
        result = replace(result, hints=gain, hints_accepted=isinstance(gain, Comparison) and accept(None, HINTS, gain))
        taken |= hinted if result.hints_accepted else {}
    advised = Advised.of(runners, taken)
    if taken:
        progress(Step("checking and timing the whole program with all that was accepted"))
        result = replace(result, together=advised.gain(), recipe=recipe_text(taken))
    if pgo:
        progress(Step("making and timing profile-guided builds"))
        both = advised.guided_gain() if isinstance(result.together, Comparison) else None
        result = replace(result, guided=Advised(runners, {}).guided_gain(), both=both)
    return result
