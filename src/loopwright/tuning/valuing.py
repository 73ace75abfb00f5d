"""The values in the hot nests, from a run in which a sample of their calls is timed and counted."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from loopwright.ir.errors import Refusal
from loopwright.ir.stmt import Body
from loopwright.measure.outcome import Failed
from loopwright.measure.probe import Orders
from loopwright.measure.program import Program
from loopwright.measure.run import Limits
from loopwright.measure.sources import Mode
from loopwright.measure.values import MOST_TALLIES
from loopwright.profile.values import nest_values
from loopwright.transform.lowering.tallies import profiled, tallies_needed
from loopwright.transform.nest import Nest
from loopwright.tuning.hot import HotNests
from loopwright.tuning.plan import Plan
from loopwright.tuning.probing import code_around, plans_apart, texts_of
from loopwright.tuning.unmodelled import counted_values, counting_code


def with_values(hot: HotNests, program: Program) -> HotNests | Failed:
    """Each plan also learns them, for its rules."""
    plans, nests = dict([*plans_apart(hot), *plans_apart(hot, tunable=False)]), list(hot.nests)
    codes = {probe: _code(plan, probe) for probe, plan in plans.items()}
    if isinstance(binary := program.build(texts_of(plans, codes), Mode.WATCHED), Failed):
        return binary
    with program.run(binary, dict.fromkeys(plans, Orders(sample_bytes=1)), Limits(), timed=False) as run:
        if run.failure:
            return run.failure
        for probe, plan in plans.items():
            recorded = run.values(probe)
            found = tuple(filter(None, (nest_values(nest.model, recorded, own) for nest, own in _tallies(plan))))
            found = found if plan.tunable else counted_values(plan, recorded)
            nests[probe] = replace(nests[probe], plan=replace(plan, recorded=recorded), values=found)
    return replace(hot, nests=tuple(nests), valued_seconds=run.ending.seconds)


def _code(plan: Plan, probe: int) -> str:
    if not plan.tunable:
        return counting_code(plan, probe)
    return code_around(plan, [_around(nest, probe, own) for nest, own in _tallies(plan)])


def _tallies(plan: Plan) -> list[tuple[Nest, Sequence[int]]]:
    free = iter(range(MOST_TALLIES))
    return [(nest, list(islice(free, tallies_needed(nest.model)))) for nest in plan.nests]


def _around(nest: Nest, probe: int, tallies: Sequence[int]) -> tuple[Body, Body]:
    with suppress(Refusal):
        return profiled(nest, probe, tallies)
    return profiled(nest, probe, ())
