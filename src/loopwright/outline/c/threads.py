"""What the OpenMP directives in and around a region do with variables."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from loopwright.outline.c.region import Region
from loopwright.source.c.function import assigned_in
from loopwright.source.c.layout import Statement, is_loop, pragmas_between
from loopwright.source.c.libclang import Node
from loopwright.source.c.pragmas import Pragma, Role

_PRIVATE = ("private",)
_COPYING = (*_PRIVATE, "firstprivate", "lastprivate", "linear", "reduction", "in_reduction", "copyprivate")
_TEAMS = {"parallel", "task", "taskloop"}


class Threads:
    def __init__(self, region: Region) -> None:
        self.region = region
        self._inner = [inner for top in region.stretch.statements for inner in top.walk() if inner.attached]
        self._outer = [statement for statement in region.stretch.around if statement.attached]

    @cached_property
    def words(self) -> set[str]:
        """The names that the region's directives may read."""
        pragmas = pragmas_between(self.region.source.unit, self.region.start, self.region.end)
        return self._named(word for pragma in pragmas if pragma.role is not Role.MARKER for word in operands(pragma))

    @cached_property
    def copied_around(self) -> set[str]:
        """The variables of which the region sees a thread's own copy."""
        return {name for statement in self._outer for name in self._listed(statement, _COPYING)}

    def is_contended(self, variable: Node) -> bool:
        """Whether another thread may use the variable while the region runs, and one of them may change it."""
        for statement in reversed(self._outer):
            if variable.start.offset >= statement.start or variable.name in self._listed(statement, _COPYING):
                return False
            if _makes_team(statement):
                return any(variable in assigned_in(team.node) for team in self._outer if _makes_team(team))
        return False

    def is_private(self, variable: Node) -> bool:
        """Whether the region only ever uses new copies of the variable."""
        copying = [statement for statement in self._inner if variable.name in self._listed(statement, _PRIVATE)]
        uses = (node for node in self.region.nodes if node.kind == "DECL_REF_EXPR" and node.referenced == variable)
        covered = all(any(each.start <= use.start.offset < each.end for each in copying) for use in uses)
        return covered and bool(copying) and not self.is_copied(variable, _COPYING[1:])

    def is_copied(self, variable: Node, clauses: tuple[str, ...] = _COPYING) -> bool:
        return any(variable.name in self._listed(statement, clauses) for statement in self._inner)

    def must_be_shared(self, variable: Node) -> bool:
        """Whether a directive that shares out work for a team outside the region copies the variable in or out."""
        loose = (each for each in self._inner if not self._is_in_own_team(each))
        shares_work = (each for each in loose if any(not pragma.is_simd for pragma in _directives(each)))
        return any(variable.name in self._listed(statement, _COPYING[1:]) for statement in shares_work)

    def _is_in_own_team(self, statement: Statement) -> bool:
        teams = (each for each in self._inner if any(p.words[1:2] == ("parallel",) for p in _directives(each)))
        return any(team.start <= statement.start < team.end for team in teams)

    @property
    def is_one_team(self) -> bool:
        """Whether the region is one parallel construct, which no other thread of the program runs beside."""
        first, *others = self.region.stretch.statements
        return not others and not self._outer and _makes_team(first)

    def _named(self, words: Iterable[str]) -> set[str]:
        return self.region.source.unit.macros.reach_in_any_build(words)

    def _listed(self, statement: Statement, clauses: tuple[str, ...]) -> set[str]:
        """The counters of a loop that is shared out are private."""
        names = set()
        for pragma in _directives(statement):
            names |= self._named(word for clause, inside in pragma.clauses if clause in clauses for word in inside)
            if "private" in clauses and is_loop(statement.node) and not pragma.takes_any_statement:
                loops = islice((inner.node for inner in statement.walk() if is_loop(inner.node)), pragma.loops)
                names |= {each.name for loop in loops for each in assigned_in(loop.children[0])}
        return names

    def require_detachable(self) -> None:
        region = self.region
        bound = 0
        for statement in region.stretch.around:
            for pragma in statement.attached:
                if pragma.role is Role.OFFLOAD:
                    raise region.refusal("the region runs on a device", None, "mark the directive with it")
                bound = max(bound, pragma.loops * is_loop(statement.node))
            bound -= bool(bound) and is_loop(statement.node)
        if bound and any(is_loop(node) for node in region.nodes):
            raise region.refusal("this loop belongs to a directive above the region", None, "mark the whole nest")
        for statement in self._inner:
            kinds = {pragma.words[1] for pragma in _directives(statement) if pragma.words[1:]}
            is_loose = "section" in kinds and statement in region.stretch.statements
            if is_loose or (kinds & {"task", "taskloop"} and not self._is_in_own_team(statement)):
                reason = "a task or a section cannot be taken away from the directive around it"
                raise region.refusal(reason, statement.node, "mark the code inside it")


def _directives(statement: Statement) -> list[Pragma]:
    return [pragma for pragma in statement.attached if pragma.words[:1] == ("omp",)]


def _makes_team(statement: Statement) -> bool:
    return any(clause in _TEAMS for pragma in _directives(statement) for clause, _ in pragma.clauses)


def operands(pragma: Pragma) -> list[str]:
    """The words in its clauses whose values it may read."""
    return [word for clause, inside in pragma.clauses if clause != "private" for word in inside]
