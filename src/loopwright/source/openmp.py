"""Reading the user's OpenMP constructs as one thread would run them, so that the rules can share the work anew."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace

from loopwright.ir.errors import Refusal, Span
from loopwright.ir.region import Dialect, Region
from loopwright.ir.stmt import Block, Body

TEAM_CLAUSES = frozenset(
    {"if", "num_threads", "default", "private", "firstprivate", "shared", "copyin", "proc_bind", "reduction"}
)
HARMLESS_SIMD_CLAUSES = frozenset({"simdlen", "safelen", "aligned", "nontemporal", "collapse", "if", "order"})


@dataclass(frozen=True, slots=True)
class Construct:
    """A directive that starts a team, shares a loop, or does both. One that does neither is a barrier.

    `line` is that of the loop. `clauses` pairs each name with what its parentheses hold, without blanks.
    `counters` are private without being listed.
    """

    span: Span
    starts_team: bool
    shares_loop: bool
    clauses: tuple[tuple[str, str], ...] = ()
    line: int = 0
    counters: frozenset[str] = frozenset()

    def listed(self, *clauses: str) -> frozenset[str]:
        lists = (inside.rpartition(":")[2] for name, inside in self.clauses if name in clauses)
        return frozenset(name for names in lists for name in names.split(","))


class Constructs(dict[str, Construct]):
    """Those of one region. In its code, each is a `Block` with the key as its comment."""

    def around(self, code: Body, construct: Construct) -> Body:
        self[str(construct.span)] = construct
        return (Block(code, str(construct.span)),)


@dataclass(frozen=True, slots=True, kw_only=True)
class TakenOver(Region):
    """A region whose directives are left to the rules. Recipes get it `as_written`."""

    as_written: Region


def way_around(directive: str) -> str:
    """What the user can still get of the code under a directive that stays."""
    inside = "loops inside it are still tuned"
    return f"{inside}, and with --threads the whole may be" if "omp parallel" in directive else inside


TakeOver = Callable[[Region, Mapping[str, Construct], Dialect], Region]
"""Makes serial code of the constructs, or raises `Refusal`."""


@dataclass(slots=True)
class Takeovers:
    """The attempts in one file. A team is tried with each loop around it, and the smallest attempt says most."""

    take_over: TakeOver | None
    dialect: Dialect
    _refusals: dict[Span, list[tuple[int, Refusal]]] = field(default_factory=dict)
    _taken: set[Span] = field(default_factory=set)

    def attempt(self, as_written: Region, read: Callable[[Constructs], Region]) -> Region:
        """`read` translates the same text again, with its constructs."""
        if not self.take_over or not re.search(r"(?i)\bomp", as_written.text):
            return as_written
        constructs = Constructs()
        try:
            region = replace(read(constructs), short=as_written.short, distinct=as_written.distinct)
            if not any(each.starts_team for each in constructs.values()):
                return as_written
            region = self.take_over(region, constructs, self.dialect)
        except Refusal as refusal:
            for team in (each for each in constructs.values() if each.starts_team):
                self._refusals.setdefault(team.span, []).append((len(as_written.text), refusal))
            return as_written
        self._taken |= {each.span for each in constructs.values()}
        return TakenOver(**{each.name: getattr(region, each.name) for each in fields(Region)}, as_written=as_written)

    @property
    def notes(self) -> list[str]:
        left = sorted(self._refusals.keys() - self._taken, key=lambda span: span.line)
        causes = {span: min(self._refusals[span], key=lambda attempt: attempt[0])[1] for span in left}
        return [f"{span}: this parallel region keeps its directives: {why.reason}" for span, why in causes.items()]
