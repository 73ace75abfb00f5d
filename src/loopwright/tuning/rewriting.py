"""`transform` and `explain`: what can be done with a file without running it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from loopwright import search
from loopwright.deploy import splice
from loopwright.ir.errors import LoopwrightError, Refusal, Span
from loopwright.measure.toolchain import find_toolchain
from loopwright.search import Chooser, Invalid, Offer, Search, Trace
from loopwright.tuning.errors import UsageError
from loopwright.tuning.plan import Plan, Rewrite
from loopwright.tuning.reading import DEFAULT_FLAGS, Reading, read_files
from loopwright.tuning.site import edit_of


@dataclass(frozen=True, slots=True)
class RegionRewrite:
    """`recipe` is None for a region that is left alone."""

    name: str
    span: Span
    recipe: str | None
    trace: Trace
    refusals: tuple[Refusal, ...]


@dataclass(frozen=True, slots=True)
class Transformed:
    """`text` is the new file, decoded as Latin-1. `inputs` are the file and those that it includes."""

    text: str
    regions: tuple[RegionRewrite, ...]
    notes: tuple[str, ...]
    inputs: tuple[str, ...]


def explain(
    file: str,
    *,
    region: str | None = None,
    threads: int = 1,
    reassociate: bool = False,
    cc: str | None = None,
    cflags: Sequence[str] = DEFAULT_FLAGS,
) -> Reading:
    """Analyse the regions of a file."""
    return read_files([file], find_toolchain(cc, cflags, threads), region, reassociate)[0]


def transform(
    file: str,
    *,
    region: str | None = None,
    settings: Mapping[str, str] | None = None,
    sample: int | None = None,
    threads: int = 1,
    reassociate: bool = False,
    cc: str | None = None,
    cflags: Sequence[str] = DEFAULT_FLAGS,
) -> Transformed:
    """Rewrite each region by its first guess, or by the random point that the seed `sample` gives.

    `settings` overrides choices by name, with values written as `spelling` does.
    """
    reading = explain(file, region=region, threads=threads, reassociate=reassociate, cc=cc, cflags=cflags)
    source, settings, random = reading.source, settings or {}, None if sample is None else Random(sample)
    regions = [RegionRewrite(name, r.span or Span(file, 1), None, Trace(), (r,)) for name, r in reading.refused]
    edits, helpers = [], list[str]()
    for plan in reading.plans:
        rewrite, trace = _choose(plan, random, settings) if plan.tunable else (None, Trace())
        recipe = None
        if rewrite and rewrite.changed:
            recipe = rewrite.recipe
            edits.append(edit_of(plan.region, rewrite.code()))
            helpers += rewrite.helpers
        regions.append(RegionRewrite(plan.region.name, plan.region.span, recipe, trace, plan.refusals))
    offers = {choice.name: choice.offer for each in regions for choice in each.trace}
    if unknown := [name for name in settings if name not in offers]:
        listed = "".join(f"\n  {offer.name}: {_listed(offer)}" for offer in offers.values())
        raise UsageError(
            f"no choice is called {unknown[0]!r}; " + (f"on offer are:{listed}" if listed else "there are none")
        )
    text = splice(source.text, edits, helpers) if edits else source.text
    return Transformed(text, tuple(sorted(regions, key=lambda each: each.span.line)), reading.notes, source.inputs)


def spelling(value: Hashable) -> str:
    """A choice's value as the command line writes it: `32`, `true`, `6,8`."""
    if isinstance(value, tuple):
        return ",".join(map(spelling, value))
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)


def _choose(plan: Plan, random: Random | None, settings: Mapping[str, str]) -> tuple[Rewrite | None, Trace]:
    try:
        if random:
            rewrite, trace = search.sample(plan.space, random)
        elif points := Search(plan.space, seed=0).ask():
            rewrite, trace = points[0].value, points[0].trace
        else:
            return None, Trace()
    except Invalid:
        return None, Trace()
    if not settings:
        return rewrite, trace
    drawn = trace.as_dict() if random else {}

    def pick(offer: Offer) -> Hashable:
        if offer.name not in settings:
            return offer.nearest(drawn[offer.name]) if offer.name in drawn else offer.default
        for value in offer.values:
            if settings[offer.name] in (spelling(value), str(value)):
                return value
        raise UsageError(f"{offer.name} cannot be {settings[offer.name]!r} here; on offer are {_listed(offer)}")

    choose = Chooser(pick)
    try:
        return plan.space(choose), choose.trace
    except Invalid as error:
        raise LoopwrightError(f"these choices give no legal rewrite: {error}", plan.region.span) from error


def _listed(offer: Offer) -> str:
    return " | ".join(map(spelling, offer.values))
