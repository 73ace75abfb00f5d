"""How much of each hot nest's time goes to waiting for memory, from copies of it that stay in the first cache."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count

from loopwright.ir.errors import Refusal
from loopwright.ir.stmt import Body
from loopwright.measure.outcome import Failed
from loopwright.measure.probe import Orders
from loopwright.measure.program import Program
from loopwright.measure.run import Limits
from loopwright.measure.sources import Mode
from loopwright.measure.values import Tally
from loopwright.profile.values import cases_of
from loopwright.transform.lowering.cached import experimenting, experiments, moving_arrays
from loopwright.transform.nest import Nest
from loopwright.tuning.hot import HotNests, MemoryBound
from loopwright.tuning.plan import Plan
from loopwright.tuning.probing import code_around, plans_apart, texts_of

_CALLS = 3


def with_memory_bounds(hot: HotNests, program: Program) -> HotNests | Failed:
    """For the nests whose values were recorded, since those tell how many calls there are."""
    plans, nests, numbers = dict(plans_apart(hot)), list(hot.nests), count()
    probes = {place: {next(numbers): nest for nest in plan.nests} for place, plan in plans.items()}
    orders = {
        probe: Orders(sample_bytes=1, watched_call=max(round(calls / _CALLS), 1))
        for place, own in probes.items()
        for probe, nest in own.items()
        if (calls := _calls(plans[place], nest))
    }
    around = {
        place: [(_before(nest, probe) if probe in orders else (), ()) for probe, nest in own.items()]
        for place, own in probes.items()
    }
    if not any(before for own in around.values() for before, _ in own):
        return hot
    codes = {place: code_around(plans[place], own) for place, own in around.items()}
    if isinstance(binary := program.build(texts_of(plans, codes), Mode.WATCHED), Failed):
        return binary
    with program.run(binary, orders, Limits(), timed=False) as run:
        if run.failure:
            return run.failure
        for place, own in probes.items():
            found = (_bound(nest, run.values(probe).tallies) for probe, nest in own.items())
            nests[place] = replace(nests[place], memory=tuple(filter(None, found)))
    return replace(hot, nests=tuple(nests))


def _calls(plan: Plan, nest: Nest) -> float:
    return sum(calls for _, calls, _ in cases_of(nest.model, plan.recorded)) if plan.recorded else 0


def _before(nest: Nest, probe: int) -> Body:
    with suppress(Refusal):
        return experimenting(nest, probe) if moving_arrays(nest.model) else ()
    return ()


def _bound(nest: Nest, times: Mapping[int, Tally]) -> MemoryBound | None:
    """A copy that crashed in some call says nothing."""
    whole = (number for number in times if 0 in times and times[number].entries == times[0].entries)
    sets = experiments(nest.model) if times else []
    gains = {sets[number]: times[0].trips / max(times[number].trips, 1) for number in whole if number}
    if not gains or sets[1] not in gains:
        return None
    return MemoryBound(
        nest.model.span.line, gains[sets[1]], {own[0]: gain for own, gain in gains.items() if not own[1:]}
    )
