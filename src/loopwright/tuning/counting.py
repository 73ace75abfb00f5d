"""How often each hot nest runs, from a run with a probe in front of each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from loopwright.deploy import Edit
from loopwright.ir.build import YES
from loopwright.measure.outcome import Failed
from loopwright.measure.probe import Orders
from loopwright.measure.program import Program
from loopwright.measure.run import Limits
from loopwright.measure.sources import Mode, Texts
from loopwright.transform.lowering.probes import timers
from loopwright.tuning.hot import HotNests
from loopwright.tuning.plan import Plan
from loopwright.tuning.site import spliced


def with_calls(hot: HotNests, program: Program) -> HotNests | Failed:
    plans = {probe: nest.plan for probe, nest in enumerate(hot.nests) if nest.plan}
    binary = program.build(_counting(plans), Mode.TIME_ONLY)
    if isinstance(binary, Failed):
        return binary
    with program.run(binary, dict.fromkeys(plans, Orders()), Limits(), timed=False) as run:
        if run.failure:
            return run.failure
        calls = {probe: run.counts[probe].calls or None for probe in plans}
    return replace(hot, nests=tuple(replace(nest, calls=calls.get(probe)) for probe, nest in enumerate(hot.nests)))


def _counting(plans: Mapping[int, Plan]) -> Texts:
    """The nests' own text stays, so one may lie in another, and may be left by a jump."""
    edits = defaultdict[str, list[Edit]](list)
    for probe, plan in plans.items():
        edits[plan.source.path] += _around(plan, probe)
    return {plan.source.path: spliced(plan.source, edits[plan.source.path], ()) for plan in plans.values()}


def _around(plan: Plan, probe: int) -> Sequence[Edit]:
    region, (begin, end) = plan.region, timers(probe, YES)
    alone = len(region.passages) == 1 and not region.is_block
    before, after = plan.printer.between((*begin, *end), "\0", (), alone).split("\0")
    return Edit(region.span.start, region.span.start, before), Edit(region.span.end, region.span.end, after)
