"""Which regions get a search: the marked ones, or else the hot nests. And what is said of the others."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from loopwright.ir.errors import LoopwrightError, Refusal, Span
from loopwright.measure.probe import MOST_REGIONS
from loopwright.measure.program import Program
from loopwright.recipes import RecipeError
from loopwright.tuning.hot import HotNests
from loopwright.tuning.profiling import nests_of, take_profile
from loopwright.tuning.reading import UNNAMED, Reading, read_files, require_file
from loopwright.tuning.results import Note, Progress, RegionResult, Status
from loopwright.tuning.setup import Settings
from loopwright.tuning.site import Site
from loopwright.tuning.validity import openings
from loopwright.tuning.values import PathLike

_MARKER = re.compile(
    rb'(?:pragma[\s("\\]*|^[c*][ \t$]*|![ \t$]*)(?:loopwright|@\s*locus|@\s*ice|scop)\b', re.IGNORECASE | re.MULTILINE
)
_CONDITIONAL = re.compile(rb"^[ \t]*#[ \t]*if(?!ndef\s+(\w+)\s*#\s*define\s+\1\b)", re.MULTILINE)
"""Any but one that gives a macro its default."""


def hot_nests(
    program: Program,
    settings: Settings,
    files: Sequence[str],
    region: str | None,
    reassociate: bool,
    progress: Progress,
    tau: PathLike | None = None,
) -> HotNests:
    """The regions that marks, `region` or the recipe name. If there are none, the hot nests of a profile."""
    sources = list(files or program.compiled)
    for path in files:
        require_file(path)
    marked = [path for path in sources if may_be_marked(path)]
    labels = settings.recipe.labels if settings.recipe else None
    if region is not None or labels is not None:
        named = _naming([region] if region is not None else labels or (), sources)
        return HotNests(read_files(list(dict.fromkeys([*marked, *named])), settings, region, reassociate))
    readings = [each for each in read_files(marked, settings, None, reassociate) if each.source.marked]
    if readings:
        return HotNests(readings)
    return nests_of(take_profile(program, tau, None, progress)[0], settings, files, reassociate, progress)


def may_be_marked(path: str) -> bool:
    return bool(_MARKER.search(Path(path).read_bytes()))


def _naming(names: Iterable[str], sources: Sequence[str]) -> list[str]:
    """An unmarked region's name starts with that of its function."""
    functions = b"|".join(re.escape(os.fsencode(name.partition(".")[0])) for name in names)
    mention = re.compile(rb"\b(?:%s)\b" % functions, re.IGNORECASE)
    return [path for path in sources if mention.search(Path(path).read_bytes())]


def refuse_hopeless_recipe(paths: Sequence[str], settings: Settings, region: str | None, reassociate: bool) -> None:
    """Before a build that may be long, as far as the files can be judged without knowing its flags."""
    for path in paths:
        require_file(path)
    is_flagless = not any(_CONDITIONAL.search(Path(path).read_bytes()) for path in paths)
    if not (settings.recipe and any(map(may_be_marked, paths)) and is_flagless):
        return
    try:
        readings = read_files(paths, settings, region, reassociate)
    except RecipeError:
        raise
    except LoopwrightError:
        return
    plans = [plan for reading in relevant(readings) for plan in reading.plans]
    if not any(plan.refusals for plan in plans):
        openings(plans)


def sites_of(
    readings: Sequence[Reading], settings: Settings, progress: Progress
) -> tuple[list[Site], list[RegionResult]]:
    """The regions to search, and those for which the recipe has no valid point."""
    plans = [(reading.source, plan) for reading in relevant(readings) for plan in reading.plans if plan.tunable]
    if len(plans) > MOST_REGIONS:
        raise LoopwrightError(f"there are more than {MOST_REGIONS} regions", way_out="mark some, or use --region")
    sites, hopeless = list[Site](), []
    for (source, plan), opening in zip(plans, openings([plan for _, plan in plans]), strict=True):
        if isinstance(opening, Refusal):
            region = plan.region
            hopeless.append(RegionResult(region.name, region.span, Status.LEFT_ALONE, opening.reason, plan.refusals))
            continue
        if opening and opening.note:
            progress(Note(opening.note))
        sites.append(Site(source, plan, len(sites), settings, opening.point if opening else None))
    return sites, hopeless


def relevant(readings: Sequence[Reading]) -> Sequence[Reading]:
    """Where some file has marks, the loops of the unmarked files are not candidates, unless a recipe names them."""
    marked = any(each.source.marked and (each.plans or each.refused or each.unnamed) for each in readings)

    def named(reading: Reading) -> bool:
        return any(plan.recipe and plan.recipe.labels is not None for plan in reading.plans)

    return [each for each in readings if not marked or each.source.marked or named(each)]


def refused(readings: Sequence[Reading]) -> Iterator[RegionResult]:
    for reading in relevant(readings):
        for name, refusal in reading.refused:
            span = refusal.span or Span(reading.source.path, 1)
            reason = "it cannot be read" if reading.source.marked else "it cannot be modelled as a whole"
            yield RegionResult(name, span, Status.LEFT_ALONE, reason, (refusal,))
        for region in reading.unnamed:
            yield RegionResult(region.name, region.span, Status.LEFT_ALONE, UNNAMED)
        for plan in reading.plans:
            if not plan.tunable:
                region = plan.region
                yield RegionResult(region.name, region.span, Status.LEFT_ALONE, "no rewrite applies", plan.refusals)
