"""A winner takes the place of a stored variant only after beating it in the same run."""

from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.deploy import Variant
from loopwright.measure.baseline import Version
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.referee import Confirmation, Referee
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.given import Given, helpers_of
from loopwright.tuning.picking import fixed_at
from loopwright.tuning.plan import as_whole
from loopwright.tuning.results import Note, Progress, Step, Winner
from loopwright.tuning.shelf import Shelf
from loopwright.tuning.site import Site

UNBEATEN = "no variant beat the stored one"


def protection(stored: Variant | None, by_hand: bool = False) -> str | None:
    """Why a new variant, which may be one tuned `by_hand`, cannot replace the stored one however fast it is."""
    if stored and stored.pinned:
        return f"the stored variant is pinned (`loopwright store prefer --unpin {stored.key.id}` frees it)"
    if stored and stored.by_hand and not by_hand:
        return f"the stored variant was tuned by hand (tune with a --tag, or `loopwright store remove {stored.key.id}`)"
    return None


@dataclass(frozen=True, slots=True)
class Succession:
    """`incumbent` is the stored variant as one of this run's candidates, and `beaten_by` has won against that."""

    site: Site
    shelf: Shelf
    referee: Referee
    progress: Progress
    incumbent: Candidate | None = None
    beaten_by: Candidate | None = None

    def install(self, candidate: Candidate, winner: Winner, *, renewing: Variant | None = None) -> Path | str:
        """Return the new file, or why the stored variant stays. One that `renewing` replaces passes its pin on."""
        shelf, variant = self.shelf, self.shelf.variant(candidate.rewrite, winner)
        variant = replace(variant, pinned=bool(renewing and renewing.pinned))
        while True:
            if shelf.holds(candidate):
                return UNBEATEN
            if shelf.stored != renewing and (reason := protection(shelf.stored, variant.by_hand)):
                return reason
            if shelf.in_use and (reason := self._defence(shelf.in_use, candidate)):
                return reason
            if path := shelf.put(variant):
                return path
            self.progress(Note("the stored variant has changed in the meantime"))
            shelf.look()

    def _defence(self, stored: Variant, candidate: Candidate) -> str | None:
        incumbent = self.incumbent if self.incumbent and self.shelf.holds(self.incumbent) else None
        outcome = incumbent.outcome if incumbent else None
        if incumbent and (candidate is self.beaten_by or (isinstance(outcome, Failed) and outcome.lies_in_the_variant)):
            return None
        if stored.reassociated and not self.site.plan.reassociate:
            self.progress(Note("the stored variant regroups sums, which is not allowed now, so it is replaced"))
            return None
        if stored.build and not incumbent:
            way_out = f"tune with its recipe, or `loopwright store remove {stored.key.id}`"
            return f"the stored variant has a build of its own, which is not run, so it cannot be beaten ({way_out})"
        self.progress(Step("racing the winner against the stored variant"))
        result = (
            self.referee.confirm(incumbent.version, candidate.version) if incumbent else self._race(stored, candidate)
        )
        if isinstance(result, Confirmation):
            return None if result.comparison.faster else UNBEATEN
        if result.cause is Cause.UNCHECKED:
            return UNBEATEN
        if not result.lies_in_the_variant:
            return f"the stored variant stays, since the race against it could not be run: {result}"
        self.progress(Note(f"the stored variant is replaced, since it failed here: {result}"))
        return None

    def _race(self, stored: Variant, candidate: Candidate) -> Confirmation | Failed:
        """Both get the same probes, around the whole region. Where those do not fit, whole programs are timed."""
        site, code = replace(self.site, plan=as_whole(self.site.plan), functions=()), candidate.rewrite.code()

        def version(code: str, helpers: tuple[str, ...]) -> Version:
            found = site.version(Given.of(site.plan, code, helpers, "as stored"))
            assert found
            return found

        old = version(stored.code, stored.helpers)
        new = replace(version(code, helpers_of(candidate.rewrite, code)), commands=candidate.version.commands)
        with fixed_at(1):  # Trying its runners-up would slow the stored variant.
            result = self.referee.confirm(old, new)
            return result if isinstance(result, Confirmation) else self.referee.confirm(old, new, whole=True)
