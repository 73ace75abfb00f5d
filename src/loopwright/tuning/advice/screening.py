"""Dropping a proposal that the compiler makes worse code of, before any run is spent on it."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.deploy import Edit
from loopwright.deploy.languages import is_source
from loopwright.measure.outcome import Failed
from loopwright.measure.sources import Mode
from loopwright.profile.assembly import Instruction, innermost_loops
from loopwright.profile.compiled import worsening
from loopwright.recipes.advice import Calls, Place
from loopwright.tuning.advice.proposals import has_long_loops
from loopwright.tuning.advice.trying import rewrite_of
from loopwright.tuning.hot import HotNest
from loopwright.tuning.results import Note
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site
from loopwright.tuning.text import with_edits


@dataclass(frozen=True, slots=True)
class Screen:
    """Short loops are left to the clock: their vector code may never run."""

    runners: Runners
    site: Site
    nest: HotNest
    _loops: dict[str, list[Sequence[Instruction]]] = field(default_factory=dict)

    def passes(self, place: Place, title: str, calls: Calls) -> bool:
        if not (rewrite := rewrite_of(self.site, {place: calls})):
            return False
        if not (is_source(self.site.source.path) and has_long_loops(self.nest, place)):
            return True
        alone = _with_no_fallback(rewrite, self.site.nothing)
        if harm := worsening(self._compiled(self.site.region.text), self._compiled(alone)):
            self.runners.progress(Note(f"{self.site.region.span}: dropped '{title}': the compiled loop {harm}"))
        return not harm

    def _compiled(self, code: str) -> list[Sequence[Instruction]]:
        """The loops of the whole file, with this code for the region."""
        if code not in self._loops:
            ((path, text),) = self.site.with_code(code, self.site.helpers(code)).items()
            built = self.runners.program.library(
                path, {Path(path).name: text}, Mode.BARE, host=self.runners.baseline.binary
            )
            self._loops[code] = [] if isinstance(built, Failed) else list(innermost_loops(str(built)))
            if not isinstance(built, Failed):
                shutil.rmtree(built.parent)
        return self._loops[code]


def _with_no_fallback(rewrite: Rewrite, nothing: str) -> str:
    """It is only compiled. The original's loops would hide what the variant's have lost."""
    printer, region = rewrite.printer, rewrite.region
    edits = (
        Edit(each.original.span.start, each.original.span.end, printer.wrap(nothing, "", each.variant, (), region))
        for each in rewrite.pieces
        if each.variant
    )
    return with_edits(region.text, edits)
