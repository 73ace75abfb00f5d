"""Dispatch as a part of `tune`: when it is tried, and the checks that a tree must pass to lead the ranking."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopwright.learn.tree import Tree, compacted
from loopwright.measure.build import Binary
from loopwright.measure.outcome import Abandoned, Cause, Failed, Timed, TrialFailed
from loopwright.measure.probe import Orders
from loopwright.measure.referee import Referee
from loopwright.measure.run import Limits
from loopwright.measure.sources import Mode
from loopwright.search import Trace
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.dispatch import features
from loopwright.tuning.dispatch.code import Dispatched, Fork, Leaf
from loopwright.tuning.dispatch.learning import Learner
from loopwright.tuning.dispatch.mix import DOMINANT, Mix, hottest_nest, survey
from loopwright.tuning.dispatch.stopwatch import Stopwatch
from loopwright.tuning.errors import UsageError
from loopwright.tuning.results import Dispatch, Note, Step
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.runners import Runners
from loopwright.tuning.runners_up import unlike_first
from loopwright.tuning.searching import Searched, Searcher
from loopwright.tuning.site import Site
from loopwright.tuning.verdict import promising

SHARE = 0.6
"""Of a region's budget."""
_RUNS_NEEDED = 16
_TRIALS_NEEDED = 20
_LEADERS = 2


@dataclass(frozen=True, slots=True)
class Dispatching:
    """Unless it is `wanted` or not, it is tried where a run has mixed sizes and the budget has room."""

    wanted: bool | None = False
    expressions: Sequence[str] = ()

    @staticmethod
    def asked(wanted: bool | None, expressions: Sequence[str], workloads: int, obstacle: str | None) -> "Dispatching":
        """`obstacle` is a flag that rules it out."""
        for text in expressions:
            features.check(text)
        if expressions and wanted is False:
            raise UsageError("--feature is for a decision tree, which --no-dispatch rules out")
        if obstacle and (wanted or expressions):
            raise UsageError(f"a decision tree cannot be learnt with {obstacle}")
        if obstacle:
            wanted = False
        elif wanted is None and (expressions or workloads > 1):
            wanted = True
        return Dispatching(wanted, tuple(expressions))

    def mix(self, site: Site, runners: Runners, allowance: Allowance) -> Mix | None:
        is_open = self.wanted or (self.wanted is None and not site.plan.recipe)
        if not (is_open and runners.is_watched(site.probe) and runners.program.workload.metric is None):
            return None
        if (number := hottest_nest(site, runners, 1 if self.wanted else DOMINANT)) is None:
            return None
        name, baseline = site.region.name, runners.baseline
        needed = _RUNS_NEEDED * (baseline.build_seconds + baseline.run.ending.seconds) / SHARE
        if not self.wanted and (needed > allowance.seconds or allowance.trials < _TRIALS_NEEDED):
            if allowance.trials == math.inf:
                runners.progress(Note(f"{name} runs at mixed sizes; with {needed:.0f} s it would get a decision tree"))
            return None
        runners.progress(Step(f"running the program again, to see the sizes of {name}"))
        try:
            mix = survey(site, number, runners, self.expressions)
        except TrialFailed as error:
            runners.progress(Note(f"{name} gets no decision tree: with probes in it, the program {error.failed}"))
            return None
        if not mix.identifying:
            runners.progress(Note(f"{name} gets no decision tree: all its calls have the same sizes"))
        return mix if mix.identifying else None


def dispatched(
    searcher: Searcher, searched: Searched, ranking: Sequence[Candidate], mix: Mix, allowance: Allowance
) -> tuple[Dispatch, Candidate | None]:
    """The candidate is a tree that has beaten the best single variant."""
    runners, site, started = searcher.runners, searched.site, time.monotonic()
    faster = promising(ranking, searched.trials.original_cost, searched.referee)
    if faster and not faster[0].is_plain:
        return Dispatch(reason="the best variant has a build of its own, or code that is not proved"), None
    leaders = [faster[0], *unlike_first(faster[0], ranking)][:_LEADERS] if faster else []
    base = leaders[0].rewrite if leaders else mix.fork.unchanged
    watch = Stopwatch(runners, site, mix, base, lambda: searcher.interrupt.requested)
    learner, found = Learner(searcher, searched, leaders, watch), Dispatch()
    try:
        grown, leaves = learner.learn(allowance)
        tree, leaves = compacted(grown.tree, leaves)
        titles, seconds = tuple(leaf.title for leaf in leaves), time.monotonic() - started
        found = Dispatch(tree, titles, len(mix.cases), learner.trials, seconds, grown.held_out)
        if isinstance(tree, int) and (leaves[0].given is None or not leaves[0].piece.variant):
            return replace(found, reason="one variant is the best at every size"), None
        candidate = checked(runners, site, mix.fork, base, tree, leaves)
        assert isinstance(candidate.rewrite, Dispatched)
        found = replace(found, versions=tuple(each["recipe"] for each in candidate.rewrite.record["versions"]))
        searcher.progress(Step("racing the decision tree against the best single variant"))
        rival = leaders[0].version if leaders else site.original()
        if isinstance(race := searched.referee.confirm(rival, candidate.version), Failed):
            raise TrialFailed(race)
    except TrialFailed as error:
        return replace(found, reason=f"it failed: {error.failed}"), None
    except Abandoned:
        return replace(found, reason="the search was interrupted"), None
    found = replace(found, comparison=race.comparison)
    if not race.comparison.faster:
        return replace(found, reason="it did not beat the best single variant"), None
    assert isinstance(candidate.outcome, Timed)
    cost = (leaders[0].cost if leaders else searched.trials.original_cost) / race.comparison.gain
    candidate.outcome = replace(candidate.outcome, cost=cost)
    candidate.trace = leaders[0].trace if leaders else candidate.trace
    return found, candidate


def checked(runners: Runners, site: Site, fork: Fork, base: Rewrite, tree: Tree, leaves: Sequence[Leaf]) -> Candidate:
    """Each leaf has passed the strict check in a call that leads to it, and the whole a trial. Raises `TrialFailed`.

    A leaf that no call leads to cannot be checked, and gives way to the original.
    """
    program, probe, plain = runners.program, site.probe, replace(site, functions=())
    referee = Referee(program, runners.baseline, plain.original(), probe, runners.is_threaded(probe))
    leaves = list(leaves)
    for at, leaf in ((at, each) for at, each in enumerate(leaves) if each.piece.variant):
        runners.progress(Step(f"checking {referee.final_check}: {leaf.title}"))
        alone = [each if each is leaf else fork.original for each in leaves]
        version = plain.version(fork.rewrite(fork.unchanged, tree, alone))
        assert version
        binary = _sound(program.build(version.probed, Mode.TIME_ONLY))
        with program.run(binary, {probe: Orders()}, Limits(runners.baseline.wall_limit()), timed=False) as run:
            failure, call = run.failure, run.counts[probe].first_variant_call
        binary.discard()
        if not (failure or call):
            runners.progress(Note(f"no call of this run leads to {leaf.title}, so the original takes its place"))
            leaves[at] = fork.original
        elif failed := failure or referee.check_strictly(version, call):
            raise TrialFailed(failed)
    if not any(each.piece.variant for each in leaves):
        raise TrialFailed(Failed(Cause.GUARDS_NEVER_PASSED, "no call ran a version of the decision tree"))
    rewrite = fork.rewrite(base, tree, leaves)
    version = plain.version(rewrite)
    assert version
    binary = _sound(referee.build([version])[0])
    outcome = referee.judge(version, binary, math.inf)
    binary.discard()
    if isinstance(outcome, Failed):
        raise TrialFailed(outcome)
    return Candidate(rewrite, Trace(), version, outcome)


def _sound(binary: Binary | Failed) -> Binary:
    if isinstance(binary, Failed):
        raise TrialFailed(binary)
    return binary
