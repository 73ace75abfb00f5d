"""`transform` and `explain`: what can be done with a file without running it."""

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from random import Random

from loopwright import search
from loopwright.ir.errors import LoopwrightError, Refusal, Span
from loopwright.measure.cuda import gpu_or_any
from loopwright.recipes.orio import Annotated, is_annotated
from loopwright.search import Chooser, Invalid, Offer, Point, Search, Trace
from loopwright.tuning.annotated import as_programs, own_recipe
from loopwright.tuning.errors import UsageError
from loopwright.tuning.plan import Plan
from loopwright.tuning.reading import UNNAMED, Reading, read_files, require_file
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.setup import RecipeLike, Settings, settle, wants_gpu
from loopwright.tuning.site import edit_of, spliced
from loopwright.tuning.validity import openings


@dataclass(frozen=True, slots=True)
class RegionRewrite:
    """`recipe` is None for a region that is left alone, and `reason` or `refusals` then say why.

    `unproved` names what nothing has checked. `build` is how the point is built, if not as the original is.
    """

    name: str
    span: Span
    recipe: str | None = None
    trace: Trace = field(default_factory=Trace)
    refusals: tuple[Refusal, ...] = ()
    reason: str = ""
    unproved: tuple[str, ...] = ()
    build: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Transformed:
    """`text` is the new file, decoded as Latin-1. `inputs` are the file, those that it includes, and the recipe's."""

    text: str
    regions: tuple[RegionRewrite, ...]
    notes: tuple[str, ...]
    inputs: tuple[str, ...]


def explain(
    file: str | os.PathLike[str],
    *,
    recipe: RecipeLike | None = None,
    region: str | None = None,
    others: Sequence[str | os.PathLike[str]] = (),
    threads: int = 1,
    reassociate: bool = False,
    target: str = "cpu",
    cc: str | None = None,
    cflags: str | Sequence[str] | None = None,
    take_over: bool = True,
) -> Reading:
    """Analyse the regions of a file. `others` are more files of the program, which define its callees.

    Without `take_over`, OpenMP directives stay, as they do under a recipe.
    """
    _, reading = _read(os.fspath(file), recipe, region, others, threads, reassociate, target, cc, cflags, take_over)
    found = openings(reading.plans)
    notes = [str(each) if isinstance(each, Refusal) else each.note for each in found if each]
    notes += [f"{each.span.path}:{each.span.line}: {each.name}: {UNNAMED}" for each in reading.unnamed]
    return replace(reading, source=replace(reading.source, notes=(*reading.source.notes, *filter(None, notes))))


def transform(
    file: str | os.PathLike[str],
    *,
    recipe: RecipeLike | None = None,
    region: str | None = None,
    others: Sequence[str | os.PathLike[str]] = (),
    settings: Mapping[str, str] | None = None,
    sample: int | None = None,
    threads: int = 1,
    reassociate: bool = False,
    target: str = "cpu",
    cc: str | None = None,
    cflags: str | Sequence[str] | None = None,
) -> Transformed:
    """Rewrite each region by its recipe's first point, or by the random point that the seed `sample` gives.

    `settings` overrides choices by name, with values written as `spelling` does. `others` is as for `explain`.
    """
    setup, reading = _read(os.fspath(file), recipe, region, others, threads, reassociate, target, cc, cflags)
    source, settings, random = reading.source, settings or {}, None if sample is None else Random(sample)
    regions = [RegionRewrite(name, r.span or Span(source.path, 1), refusals=(r,)) for name, r in reading.refused]
    regions += [RegionRewrite(each.name, each.span, reason=UNNAMED) for each in reading.unnamed]
    edits, helpers, notes = [], list[str](), list(reading.notes)
    for plan, opening in zip(reading.plans, openings(reading.plans), strict=True):
        result = RegionRewrite(plan.region.name, plan.region.span, refusals=plan.refusals)
        if isinstance(opening, Refusal):
            result = replace(result, reason=opening.reason)
        elif plan.tunable and (point := _start(plan, random, opening.point if opening else None)):
            detour = opening and opening.note
            notes += [detour] if detour and not random else []
            if settings:
                point = _with_settings(plan, point.trace.as_dict() if random or detour else {}, settings)
            rewrite, commands = point.value, setup.other_commands(point.value.setup)
            result = replace(
                result, trace=point.trace, unproved=rewrite.unproved, build=commands.as_dict() if commands else {}
            )
            if rewrite.changed:
                result = replace(result, recipe=rewrite.recipe)
                edits.append(edit_of(plan.region, rewrite.code()))
                helpers += rewrite.helpers
        if not (result.recipe or result.reason or result.refusals):
            result = replace(result, reason="the chosen point is the original")
        regions.append(result)
    offers = {choice.name: choice.offer for each in regions for choice in each.trace}
    if unknown := [name for name in settings if name not in offers]:
        listed = "".join(f"\n  {offer.name}: {_listed(offer)}" for offer in offers.values())
        raise UsageError(
            f"no choice is called {unknown[0]!r}; " + (f"on offer are:{listed}" if listed else "there are none")
        )
    text = spliced(source, edits, helpers) if edits else source.text
    return Transformed(text, tuple(sorted(regions, key=lambda each: each.span.line)), tuple(notes), reading.inputs)


def spelling(value: Hashable) -> str:
    """A choice's value as the command line writes it: `32`, `true`, `6,8`."""
    if isinstance(value, tuple):
        return ",".join(map(spelling, value))
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)


def _read(
    file: str,
    recipe: RecipeLike | None,
    region: str | None,
    others: Sequence[str | os.PathLike[str]],
    threads: int,
    reassociate: bool,
    target: str,
    cc: str | None,
    cflags: str | Sequence[str] | None,
    take_over: bool = True,
) -> tuple[Settings, Reading]:
    paths = tuple(os.fspath(each) for each in others)
    if annotated := Annotated(Path(file)) if is_annotated(file) else None:
        recipe, cc, cflags = own_recipe(annotated, recipe, cc, cflags)
    setup = settle([file], recipe, threads=threads, cc=cc, cflags=cflags)
    for path in paths:
        require_file(path)
    setup = replace(setup, compiled=setup.compiled + paths, gpu=gpu_or_any() if wants_gpu(target) else None)
    read = partial(read_files, [file], setup, region, reassociate, take_over=take_over)
    if not annotated:
        return setup, read()[0]
    errors: list[LoopwrightError] = []
    for text, note in as_programs(annotated):
        try:
            (reading,) = read(texts={file: text()})
        except LoopwrightError as error:
            errors.append(error)
            continue
        notes = (*map(str, errors), *filter(None, [note]), *reading.source.notes)
        return setup, replace(reading, source=replace(reading.source, notes=notes))
    raise LoopwrightError("\nand with code put around it: ".join(map(str, errors)))


def _start(plan: Plan, random: Random | None, opening: Point[Rewrite] | None) -> Point[Rewrite] | None:
    if not random:
        return opening or next(iter(Search(plan.space, seed=0).ask()), None)
    with suppress(Invalid):
        return Point(*search.sample(plan.space, random))
    return opening


def _with_settings(plan: Plan, drawn: Mapping[str, Hashable], settings: Mapping[str, str]) -> Point[Rewrite]:
    def pick(offer: Offer) -> Hashable:
        if offer.name not in settings:
            return offer.nearest(drawn[offer.name]) if offer.name in drawn else offer.default
        for value in _readings(offer, settings[offer.name]):
            if settings[offer.name] in (spelling(value), str(value)):
                return value
        misfits.append(f"{offer.name} cannot be {settings[offer.name]!r} here; on offer are {_listed(offer)}")
        return offer.default

    misfits: list[str] = []
    choose = Chooser(pick)
    try:
        return Point(plan.space(choose), choose.trace)
    except Invalid as error:
        raise LoopwrightError(f"these choices give no legal rewrite: {error}", plan.region.span) from error
    finally:
        # Raised inside a user's recipe, it would be blamed on that.
        if misfits:
            raise UsageError(misfits[0])


def _readings(offer: Offer, text: str) -> Sequence[Hashable]:
    """The values that `text` may spell, without going through a long range or all the orders of some items."""
    if isinstance(offer.values, tuple):
        return offer.values
    if isinstance(offer.values, range):
        return [offer.nearest(int(text))] if re.fullmatch(r"-?\d{1,40}", text) else []
    items = {spelling(item): item for item in offer.permuted}
    return [offer.nearest(tuple(map(items.get, text.split(","))))]


def _listed(offer: Offer) -> str:
    return (" | " if isinstance(offer.values, tuple) else " | ... | ").join(map(spelling, offer.listed))
