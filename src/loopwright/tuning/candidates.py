"""The variants that a search has met, in this run or in earlier ones."""

from collections.abc import Sequence
from contextlib import suppress

from loopwright.measure.outcome import Failed, Outcome, Timed
from loopwright.measure.process import GiveUp
from loopwright.search import Invalid, Trace, replay
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.journal import Journal, Memory
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.site import Site


class Candidates:
    """`recalled` counts the variants whose results come from earlier runs. Most of those are never made again."""

    def __init__(self, site: Site, journal: Journal) -> None:
        self._site = site
        self._journal = journal
        self._by_identity: dict[str, Candidate] = {}
        self._past: dict[str, Memory] = {}
        self._all_counted = False
        self.recalled = 0

    def __len__(self) -> int:
        return len(self._by_identity)

    @property
    def known(self) -> list[Candidate]:
        return [candidate for candidate in self._by_identity.values() if candidate.outcome]

    @property
    def past(self) -> list[tuple[Trace, Outcome | None]]:
        """What a strategy should be told of earlier runs."""
        made = self._by_identity
        return [(each.trace, made[key].outcome if key in made else each.outcome) for key, each in self._past.items()]

    def resume(self, leaders: int, give_up: GiveUp) -> list[Candidate]:
        """Take up the earlier trials of this space, and return the best of them.

        If the recipe may have changed unseen, each trace is run through it, to see that it gives the same code.
        """
        count, memories = self._journal.past()
        best = _best(memories, leaders)
        self._all_counted = self._journal.knows_recipe and all(map(self._remade, best))
        if not self._all_counted:
            memories = [each for each in memories if not give_up() and self._remade(each)]
            count, best = len(memories), _best(memories, leaders)
        self._past, self.recalled = {each.identity: each for each in memories}, count
        return [self._by_identity[each.identity] for each in best]

    def of(self, rewrite: Rewrite, trace: Trace, best_cost: float) -> tuple[Candidate | None, bool]:
        """Rewrites with the same text and build share one candidate. None stands for the original.

        The flag tells that its result was recalled just now from a search of another space.
        """
        if (made := self._made(rewrite, trace)) is None:
            return None, False
        if (candidate := self._by_identity.setdefault(made.identity, made)) is not made:
            return candidate, False
        if (memory := self._past.get(made.identity) or self._journal.recall(made.identity)) is None:
            return made, False
        is_foreign = made.identity not in self._past and not (self._all_counted and memory.is_of_this_space)
        # It may have been cut short by a leader that this space does not have.
        reached = memory.outcome.at_least if isinstance(memory.outcome, Failed) else None
        if is_foreign and reached is not None and reached <= best_cost:
            return made, False
        made.outcome, made.recalled = memory.outcome, True
        self.recalled += is_foreign
        return made, is_foreign

    def renew(self, candidate: Candidate) -> None:
        """What was recalled of it has proved untrue, so it counts as a trial of this run."""
        candidate.recalled, self.recalled = False, max(self.recalled - 1, 0)

    def _remade(self, memory: Memory) -> bool:
        with suppress(Invalid):
            made = self._made(*replay(self._site.plan.space, memory.trace))
            if made and (made.trace, made.identity) == (memory.trace, memory.identity):
                made.outcome, made.recalled = memory.outcome, True
                self._by_identity.setdefault(made.identity, made)
                return True
        return False

    def _made(self, rewrite: Rewrite, trace: Trace) -> Candidate | None:
        if (version := self._site.version(rewrite)) is None:
            return None
        return Candidate(rewrite, trace, version, identity=self._journal.identity(rewrite, version))


def _best(memories: Sequence[Memory], count: int) -> list[Memory]:
    timed = [(each.outcome.cost, each) for each in memories if isinstance(each.outcome, Timed)]
    return [each for _, each in sorted(timed, key=lambda pair: pair[0])[:count]]
