"""From the files that the user names to a plan for each region."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from loopwright.ir.errors import LoopwrightError, Refusal, Span
from loopwright.ir.region import Region, SourceFile
from loopwright.recipes import RecipeError
from loopwright.source import read
from loopwright.tuning.errors import UsageError
from loopwright.tuning.plan import Plan, plan
from loopwright.tuning.setup import Settings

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

    @property
    def notes(self) -> tuple[str, ...]:
        source = self.source
        if source.regions or source.refused:
            return (*source.notes, *(note for each in self.plans for note in each.notes))
        lack = "no valid marker, so no loop was read" if source.marked else "no marked region and no loop"
        return (*source.notes, f"{source.path}: {lack}")


def read_files(files: Sequence[str], settings: Settings, region: str | None, reassociate: bool) -> list[Reading]:
    """Plan every region, or only those named `region`."""
    for path in files:
        _require_file(path)
    if len({os.path.realpath(path) for path in files}) < len(files):
        raise UsageError("a file is named twice")
    toolchain, recipe = settings.toolchain, settings.recipe
    sources = [read(Path(path), toolchain.flags, toolchain.command[-1]) for path in files]
    names = [
        *dict.fromkeys(name for each in sources for name in (*(r.name for r in each.regions), *dict(each.refused)))
    ]
    if region is not None and region not in names:
        found = f"the regions are {', '.join(names)}" if names else "there are no regions"
        raise UsageError(f"no region is called {region!r}; {found}")
    labels = recipe.labels if recipe else None
    # With one region picked, the other labels may well belong to other files.
    if labels and region not in labels:
        for label, span in labels.items():
            _require_region(label, span, names)

    def reading(source: SourceFile) -> Reading:
        def reread(text: str) -> SourceFile:
            return read(Path(source.path), toolchain.flags, toolchain.command[-1], text)

        wanted = [each for each in source.regions if region in (None, each.name)]
        unnamed = tuple(each for each in wanted if labels is not None and each.name not in labels)
        plans = tuple(
            plan(source, each, toolchain.target, reassociate=reassociate, recipe=recipe, reread=reread)
            for each in wanted
            if labels is None or each.name in labels
        )
        return Reading(source, plans, tuple(pair for pair in source.refused if region in (None, pair[0])), unnamed)

    return list(map(reading, sources))


def _require_file(path: str) -> None:
    if not os.path.isfile(path):
        raise LoopwrightError(f"{path}: {'not a plain file' if os.path.exists(path) else 'no such file'}")
    if not os.access(path, os.R_OK):
        raise LoopwrightError(f"{path}: permission to read it is denied")


def _require_region(label: str, span: Span, names: Sequence[str]) -> None:
    if label not in names:
        nearest = get_close_matches(label, names, _MOST_NAMES_SHOWN, cutoff=0)
        way_out = f"the nearest names: {', '.join(nearest)}" if nearest else "there are no regions"
        raise RecipeError(f"the label {label} matches no region", span, way_out)
