"""Storing beside a winner the variants that came close, for the program to pick among."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loopwright.ir.errors import Refusal
from loopwright.ir.stmt import Body
from loopwright.measure.metric import Metric
from loopwright.measure.outcome import Failed
from loopwright.measure.process import GiveUp, never
from loopwright.measure.referee import Referee
from loopwright.transform.lowering.picking import MOST_VERSIONS
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.errors import UsageError
from loopwright.tuning.picking import among
from loopwright.tuning.results import Note, Progress, Step, Winner
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.shelf import Shelf
from loopwright.tuning.site import Site
from loopwright.tuning.verdict import Confirmed, decide

MOST_KEPT = MOST_VERSIONS - 1
_ATTEMPTS_FOR_EACH = 2


def check_count(keep: int | None) -> None:
    if keep is not None and not 0 <= keep <= MOST_KEPT:
        raise UsageError(f"--keep takes 0 to {MOST_KEPT} runners-up, not {keep}")


@dataclass(frozen=True, slots=True)
class RunnersUp:
    """The winner is stored first and by itself, so nothing that goes wrong here can lose it."""

    site: Site
    shelf: Shelf
    referee: Referee
    metric: Metric | None
    progress: Progress
    give_up: GiveUp = never

    def keep(self, count: int, best: Candidate, winner: Winner, ranking: Sequence[Candidate]) -> tuple[Winner, ...]:
        """Give the stored variant, which is `best`, up to `count` of the `ranking`. Returns those that it got."""
        self.shelf.look()
        if not ((stored := self.shelf.in_use) and self.shelf.holds(best)):
            return ()
        try:
            found = self._confirmed(count, best, ranking) if count else []
            rewrite = self._checked([best, *(each.candidate for each in found)], winner) if found else None
        except Refusal as refusal:
            self.progress(Note(f"{self.site.region.name} gets no new runners-up: {refusal.reason}"))
            found, rewrite = [], None
        if not (found or len(stored.runners_up) > count):
            return ()
        kept = tuple(each.winner(self.metric) for each in found)
        if not self.shelf.put(self.shelf.with_runners_up(best.rewrite, winner, rewrite, kept)):
            self.progress(Note("the stored variant has changed in the meantime, so it gets no runners-up"))
            return ()
        self.shelf.save_direct(best.rewrite)
        return kept

    def _confirmed(self, count: int, best: Candidate, ranking: Sequence[Candidate]) -> list[Confirmed]:
        if self.site.region.pure:
            raise Refusal("a pure procedure can neither read a clock nor remember a choice, so it runs the winner")
        if not best.is_plain:
            raise Refusal("its winner has a build of its own, or code that is not proved")
        found: list[Confirmed] = []
        for candidate in list(unlike_first(best, ranking))[: _ATTEMPTS_FOR_EACH * count]:
            if len(found) < count and not self.give_up():
                verdict = decide([candidate], self.site.original(), self.referee, self.progress)
                found += [verdict] if isinstance(verdict, Confirmed) else []
        if not found:
            raise Refusal("it was interrupted" if self.give_up() else "no other variant was shown to beat the original")
        return found

    def _checked(self, candidates: Sequence[Candidate], winner: Winner) -> Rewrite:
        """The code that picks is held to the same promises as any variant."""
        rewrite = among([each.rewrite for each in candidates], winner.speedup or 1)
        version = self.site.version(rewrite)
        assert version
        self.progress(Step("checking the code that picks among them"))
        failed = self.referee.check_strictly(version, candidates[0].variant_call)
        if isinstance(result := failed or self.referee.confirm(self.site.original(), version), Failed):
            raise Refusal(f"the code that picks among them failed here: {result}")
        if not result.comparison.faster:
            raise Refusal("with the cost of picking, this run is no faster than the original (tune on a longer one)")
        return rewrite


def unlike_first(best: Candidate, ranking: Sequence[Candidate]) -> Iterator[Candidate]:
    """The best of each kind of recipe go first: at other sizes they differ more than one kind's tile sizes do."""

    def code(candidate: Candidate) -> tuple[Body, ...]:
        return tuple(piece.variant for piece in candidate.rewrite.pieces)

    def kind(candidate: Candidate) -> str:
        return re.sub(r"\b\d+\b", "", candidate.rewrite.recipe)

    codes, kinds, alike = {code(best)}, {kind(best)}, list[Candidate]()
    for each in ranking:
        is_allowed = each.is_plain and (best.version.regrouped or not each.version.regrouped)
        if is_allowed and not isinstance(each.outcome, Failed) and code(each) not in codes:
            if kind(each) in kinds:
                alike.append(each)
            else:
                yield each
            codes.add(code(each))
            kinds.add(kind(each))
    yield from alike
