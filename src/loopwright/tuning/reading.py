"""From the files that the user names to a plan for each region."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from loopwright.analysis.nests import Excerpt, as_largest_nest
from loopwright.ir.errors import LoopwrightError, Refusal, Span
from loopwright.ir.region import Dialect, Region, SourceFile
from loopwright.recipes import Recipe, RecipeError
from loopwright.source import read
from loopwright.source.maqao import requests_in
from loopwright.source.project import Project
from loopwright.source.unmarked import Fit, Selection
from loopwright.tuning.directives import directed, unused
from loopwright.tuning.errors import UsageError
from loopwright.tuning.plan import Plan, plan
from loopwright.tuning.setup import Settings
from loopwright.tuning.takeover import taken_over

UNNAMED = "the recipe does not name it"
_MOST_NAMES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Reading:
    """`refused` holds the name of each region that could not be read, with the reason.

    `unnamed` are the regions that the recipe is not written for.
    """

    source: SourceFile
    plans: tuple[Plan, ...]
    refused: tuple[tuple[str, Refusal], ...]
    unnamed: tuple[Region, ...]
    recipe: Recipe | None

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*self.source.inputs, *(self.recipe.inputs if self.recipe else ()))

    @property
    def notes(self) -> tuple[str, ...]:
        source = self.source
        if source.regions or source.refused:
            return (*source.notes, *(note for each in self.plans for note in each.notes))
        lack = "no valid marker, so no loop was read" if source.marked else "no marked region and no loop"
        return (*source.notes, f"{source.path}: {lack}")


def read_files(
    files: Sequence[str],
    settings: Settings,
    region: str | None,
    reassociate: bool,
    lines: Mapping[str, Collection[int]] | None = None,
    take_over: bool = True,
    texts: Mapping[str, str] | None = None,
) -> list[Reading]:
    """Plan every region, or only those named `region`. Of a file in `lines`, only regions that hold one count.

    Without `take_over`, the OpenMP directives stay, as they do under a recipe. `texts` stand in for their files.
    """
    for path in files:
        require_file(path)
    if len({os.path.realpath(path) for path in files}) < len(files):
        raise UsageError("a file is named twice")
    recipe = settings.recipe
    labels = recipe.labels if recipe else None

    modelled: dict[Span, Excerpt] = {}

    def build_of(path: str) -> tuple[Sequence[str], str]:
        toolchain = settings.toolchain.for_file(path)
        return (*toolchain.flags, *toolchain.generated), toolchain.command[-1]

    def judge(candidate: Region, dialect: Dialect) -> Fit | Refusal:
        found = as_largest_nest(candidate.passages, dialect)
        if isinstance(found, Refusal):
            return found
        modelled[candidate.span] = found
        return Fit(found.depth, frozenset() if found.model.kept else found.arrays)

    project = Project(settings.compiled, build_of)

    def selection(path: str) -> Selection:
        shares_anew = take_over and recipe is None and settings.toolchain.for_file(path).target.threads > 1
        wanted = frozenset(lines[path]) if lines and path in lines else None
        return Selection(judge, wanted, taken_over if shares_anew else None, tuple(labels or ()))

    selections = {path: selection(path) for path in files}

    def read_file(path: str, text: str | None = None) -> SourceFile:
        source = read(Path(path), *build_of(path), text, selection=selections[path], project=project)
        return replace(source, notes=(*settings.toolchain.for_file(path).notes, *source.notes))

    sources = [read_file(path, (texts or {}).get(path)) for path in files]
    names = [
        *dict.fromkeys(name for each in sources for name in (*(r.name for r in each.regions), *dict(each.refused)))
    ]
    if region is not None and region not in names:
        found = f"the regions are {', '.join(names)}" if names else "there are no regions"
        raise UsageError(f"no region is called {region!r}; {found}")
    # With one region picked, the other labels may well belong to other files.
    if labels and region not in labels:
        for label, span in labels.items():
            _require_region(label, span, names)

    def reading(path: str, source: SourceFile) -> Reading:
        reread, target = partial(read_file, path), replace(settings.toolchain.for_file(path).target, gpu=settings.gpu)
        wanted = [
            each
            for each in source.regions
            if region in (None, each.name) and selections[path].wants(*_lines(source, each))
        ]
        unnamed = tuple(each for each in wanted if labels is not None and each.name not in labels)
        plans = tuple(
            plan(
                source,
                each,
                target,
                reassociate=reassociate,
                recipe=recipe,
                reread=reread,
                modelled=modelled.get(each.span),
                parameters=settings.parameters,
            )
            for each in wanted
            if labels is None or each.name in labels
        )
        if not recipe and (requests := requests_in(source)):
            plans = tuple(directed(each, requests) for each in plans)
            is_whole = region is None and selections[path].lines is None
            source = replace(source, notes=(*source.notes, *(unused(plans, requests) if is_whole else ())))
        refused = tuple(pair for pair in source.refused if region in (None, pair[0]))
        return Reading(source, plans, refused, unnamed, recipe)

    return list(map(reading, files, sources))


def _lines(source: SourceFile, region: Region) -> tuple[int, int]:
    first = source.text.count("\n", 0, region.span.start) + 1
    return first, first + source.text.count("\n", region.span.start, region.span.end)


def require_file(path: str) -> None:
    if not os.path.isfile(path):
        raise LoopwrightError(f"{path}: {'not a plain file' if os.path.exists(path) else 'no such file'}")
    if not os.access(path, os.R_OK):
        raise LoopwrightError(f"{path}: permission to read it is denied")


def _require_region(label: str, span: Span, names: Sequence[str]) -> None:
    if label not in names:
        nearest = get_close_matches(label, names, _MOST_NAMES_SHOWN, cutoff=0)
        way_out = f"the nearest names: {', '.join(nearest)}" if nearest else "there are no regions"
        raise RecipeError(f"the label {label} matches no region", span, way_out)
