"""Which of a file's MAQAO directives are for which region."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopwright.recipes.maqao import loop_of, recipe_of
from loopwright.source.maqao import Request
from loopwright.tuning.plan import Plan


def directed(plan: Plan, requests: Sequence[Request]) -> Plan:
    """With its directives as its recipe, if it has any."""
    own = [each for each in requests if _is_for(plan, each)]
    return replace(plan, recipe=recipe_of(own)) if own else plan


def unused(plans: Sequence[Plan], requests: Sequence[Request]) -> Iterator[str]:
    for each in requests:
        if not any(_is_for(plan, each) for plan in plans):
            what = "this loop is not one" if each.heading is None else "this function has no nest"
            yield f"{each.span}: {each.keyword} is not applied, since {what} that is modelled; `explain` says why"


def _is_for(plan: Plan, request: Request) -> bool:
    if request.heading is None:
        # A caller's nest has the same loop inlined.
        is_own = 0 <= request.line - plan.region.span.line <= len(re.findall("\r\n?|\n", plan.region.text))
        return is_own and any(loop_of(request, excerpt.model) for excerpt in plan.excerpts)
    case = re.IGNORECASE if plan.dialect.fortran else re.NOFLAG
    named = re.compile(rf"[^({{;]*\b{re.escape(plan.region.function)}\b", case)
    heading = re.sub(r"(__attribute__\s*\(\(.*?\)\)|\b(real|integer|complex|logical)\s*\([^)]*\))", "", request.heading)
    return plan.tunable and plan.region.span.line > request.span.line and bool(named.match(heading))
