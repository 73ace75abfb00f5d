"""Results as text."""

import math
import shlex
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopwright.deploy.variant import build_text, unproved_text
from loopwright.measure.outcome import Failed
from loopwright.report.deploying import deployment
from loopwright.report.dispatch import dispatch_rows
from loopwright.report.layout import as_text, labelled
from loopwright.report.parameters import command_lines, parameter_rows, sameness, unchecked_rows
from loopwright.report.timing import interval_rows, timing_lines, trade_off_rows
from loopwright.report.units import cost, counted, rounded
from loopwright.tuning.reading import Reading
from loopwright.tuning.results import Application, Basis, RegionResult, Runner, Status, Trial, TuneResult, Winner
from loopwright.tuning.rewriting import Transformed

_RUNNERS = {
    Runner.FORK: ", forked at real calls",
    Runner.RANKS: ", many in each run, on every rank",
    Runner.CAPTURE: ", on the saved calls",
    Runner.RELOAD: ", each loaded into a run",
    Runner.HARNESS: ", on random operands",
}


def summary(result: TuneResult, store: Path | None, tags: Mapping[str, str]) -> str:
    """`store` is None if it is the default one."""
    lines = [line for region in result.regions for line in region_lines(region, result)]
    lines += _application(result.application, result.basis) if result.application else []
    if result.parameters and not result.rewrites_nothing:
        lines += ["parameters", *labelled(parameter_rows(result.parameters))]
    lines += timing_lines(result.timing)
    deploy = deployment(result, store, tags)
    lines += [f"Use it with: {command}" for command in deploy.apply]
    if deploy.apply and result.toolchain.target.threads > 1:
        lines.append(f"Compile the result with {result.toolchain.family.openmp[0]}.")
    if deploy.build:
        lines.append(f"{'Or build it with' if deploy.apply else 'Use it with'}: {deploy.build}")
    lines += [deploy.caveat] if deploy.caveat else []
    lines += command_lines(result.parameters) if result.parameters else []
    if len({build_text(region.winner.build) for region in result.regions if region.winner}) > 1:
        lines.append("The regions won with different builds, and each gain holds only for its own.")
    return as_text(lines)


def rewrite_notes(result: Transformed) -> Iterator[str]:
    yield from result.notes
    for region in result.regions:
        unexplained = region.reason and f": {region.reason}"
        yield f"{region.span.path}:{region.span.line}: {region.name}: {region.recipe or 'left alone' + unexplained}"
        if region.unproved:
            yield f"  not proved, and transform runs nothing, so check it by running: {'; '.join(region.unproved)}"
        if region.build:
            yield f"  {build_text(region.build)}"
        yield from (f"  {refusal}" for refusal in region.refusals)


def unread_text(reading: Reading) -> str:
    return "\n".join(f"region {name} is left alone: {refusal}" for name, refusal in reading.refused)


def tally(trials: Sequence[Trial]) -> dict[str, int]:
    """How many trials ended in each way, most common first."""
    endings = (trial.outcome.cause.value if isinstance(trial.outcome, Failed) else "timed" for trial in trials)
    return dict(Counter(endings).most_common())


def region_lines(region: RegionResult, result: TuneResult) -> Iterator[str]:
    toolchain = result.toolchain.for_file(region.span.path)
    platform = f"{toolchain.title} {shlex.join(toolchain.flags)}, {counted(toolchain.team, 'thread')}"
    if result.rewrites_nothing:
        yield "whole program" + (f"   {platform}" if toolchain.command else "")
    else:
        yield f"{region.span.path}:{region.span.line}  {region.name}   {platform}"
    yield from labelled(_rows(region, result))
    if region.trials:
        endings = ", ".join(f"{count} {ending}" for ending, count in tally(region.trials).items())
        how = _RUNNERS.get(region.runner, "") if region.runner else ""
        how += f", on {region.nodes} nodes" if region.nodes > 1 else ""
        yield f"  {counted(len(region.trials), 'variant')} in {region.seconds:.0f} s{how}: {endings}"
    if region.recalled:
        yield f"  {counted(region.recalled, 'variant')} recalled from earlier runs (--afresh measures all again)"
    if region.refused_points:
        yield f"  {counted(region.refused_points, 'point')} refused; the commonest reason: {region.commonest_refusal}"


def _application(application: Application, basis: Basis) -> Iterator[str]:
    old, new = statistics.median(application.original_costs), statistics.median(application.costs)
    spread = statistics.median(abs(each - new) for each in application.costs)
    if not application.comparison.faster:
        gain = "the gain is within the noise"
    elif basis is Basis.METRIC or not application.speedup:
        gain = "higher" if application.maximize else "lower"
    else:
        gain = f"{rounded(application.speedup)}x faster, {1 - new / old:.0%} less time"
    if application.check:
        agreement = f"it passes {application.check}"
    elif application.compared:
        agreement = sameness(application.compared, application.masked, "the original")
    else:
        agreement = "there is no repeatable output to compare"
    command = f", as {application.run}" if application.run else ""
    yield f"whole program   with {counted(application.winners, 'winner')}{command}"
    yield f"  original   {cost(old, basis)}"
    yield f"  tuned      {cost(new, basis, spread)}    {gain}"
    yield from labelled(interval_rows(application.comparison))
    yield f"  result     with strict arithmetic, {agreement}"
    yield from labelled(unchecked_rows(application.skipped))


def _rows(region: RegionResult, result: TuneResult) -> Iterator[tuple[str, str]]:
    toolchain = result.toolchain.for_file(region.span.path)
    if winner := region.winner:
        yield from _gain_rows(winner)
        yield from () if result.rewrites_nothing else _rewrite_rows(winner)
        for number, each in enumerate(region.runners_up, start=2):
            yield f"version {number}", f"{_gain(each)}: {each.recipe}"
        if region.runners_up:
            yield "picking", "each run picks among these; the last bits may vary with it, unless LOOPWRIGHT_PICK is set"
    elif region.original_cost is not None:
        yield "original", cost(region.original_cost, result.basis)
    yield from parameter_rows(result.parameters) if result.parameters and result.rewrites_nothing else ()
    yield from dispatch_rows(region.dispatch) if region.dispatch else ()
    yield from trade_off_rows(region.trade_offs)
    if region.steady:
        yield "weak check", "this input is a steady state: the region wrote only the values that were there"
    for note in toolchain.notes if region.trials or region.recalled else ():
        yield "compiler", note
    if region.direct_program:
        yield "direct", str(region.direct_program)
    if region.status is Status.KEPT:
        yield "kept", f"the stored variant stays: {region.reason}"
    elif region.status is Status.LEFT_ALONE:
        yield "left alone", f"the original stays: {region.reason}"
    for refusal in region.refusals:
        yield "refused", str(refusal)


def _gain_rows(winner: Winner) -> Iterator[tuple[str, str]]:
    scope = " for the whole program" if winner.basis is Basis.PROGRAM else ""
    spread = statistics.median(abs(each - winner.cost) for each in winner.costs)
    rate = f", {rounded(winner.gflops)} GFLOP/s" if winner.gflops else ""
    yield "original", cost(winner.original_cost, winner.basis) + scope
    yield "tuned", f"{cost(winner.cost, winner.basis, spread)}    {_gain(winner)}{rate}"
    yield from interval_rows(winner.comparison)


def _rewrite_rows(winner: Winner) -> Iterator[tuple[str, str]]:
    yield "result", _agreement(winner)
    if calls := winner.counts.variant_calls + winner.counts.fallback_calls:
        yield "guards", f"passed in {winner.counts.variant_calls} of {counted(calls, 'call')}"
    yield "recipe", winner.recipe
    if winner.build:
        yield "build", build_text(winner.build)


def _gain(winner: Winner) -> str:
    better = "faster" if winner.basis is not Basis.METRIC else "higher" if winner.maximize else "lower"
    return f"{rounded(winner.speedup)}x {better}" if winner.speedup and winner.cost > 0 else better


def _agreement(winner: Winner) -> str:
    if winner.unproved:
        how = "within rounding" if winner.regrouped else "exactly"
        return (
            f"{unproved_text(winner.unproved)}\nwith strict arithmetic it agreed {how} on this input; others may differ"
        )
    what = "sums regrouped" if winner.regrouped else "same operations in the same order"
    if not winner.difference:
        return f"{what}; no difference seen"
    how = "" if winner.regrouped else " through fused multiply-add or the like"
    if math.isinf(winner.difference):
        return f"{what}; some values differ{how}"
    return f"{what}; differs by at most {winner.difference:.0e}{how}"
