"""Building the program with code of ours around its hot nests, for the further runs of a profile."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from loopwright.ir.stmt import Body
from loopwright.measure.sources import Texts
from loopwright.tuning.hot import HotNests
from loopwright.tuning.plan import Plan
from loopwright.tuning.site import edit_of, spliced

Around = Sequence[tuple[Body, Body]]
"""For each nest of a region, the code that goes before it and after it."""


def plans_apart(hot: HotNests, tunable: bool = True) -> Iterator[tuple[int, Plan]]:
    """Those that can be tuned or else the others, by their places among the hot nests.

    Of regions that lie in one another, it is the hottest that can be tuned.
    """
    taken: list[Plan] = []
    for number, nest in sorted(enumerate(hot.nests), key=lambda pair: not pair[1].tunable):
        if plan := nest.plan:
            others = (each.region.span for each in taken if each.source.path == plan.source.path)
            if not any(other.start < plan.region.span.end and plan.region.span.start < other.end for other in others):
                taken.append(plan)
                if plan.tunable == tunable:
                    yield number, plan


def texts_of(plans: Mapping[int, Plan], codes: Mapping[int, str]) -> Texts:
    texts = {}
    for path, source in {plan.source.path: plan.source for plan in plans.values()}.items():
        own = [(plan, codes[number]) for number, plan in plans.items() if plan.source.path == path]
        helpers = [helper for plan, code in own for helper in plan.helpers(code)]
        texts[path] = spliced(source, [edit_of(plan.region, code) for plan, code in own], helpers)
    return texts


def code_around(plan: Plan, around: Around) -> str:
    rewrite = plan.rewrite(plan.nests)
    pieces = (
        replace(p, variant=before, closing=after) for p, (before, after) in zip(rewrite.pieces, around, strict=True)
    )
    return replace(rewrite, pieces=tuple(pieces)).code()
