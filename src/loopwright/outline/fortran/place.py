"""Where a region lies in its procedure, and what the constructs and directives around it mean for a call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from loopwright.ir.errors import Refusal
from loopwright.outline.fortran.mentions import Role, directives_of, in_directive, in_head
from loopwright.outline.fortran.names import nodes_of
from loopwright.source.fortran.conditions import branch_of
from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.files import File
from loopwright.source.fortran.patterns import parts
from loopwright.source.fortran.scopes import Entity, Scope
from loopwright.source.fortran.sites import Site
from loopwright.source.fortran.structure import CONCURRENT, Node
from loopwright.source.fortran.surroundings import Context

_PRIVATISING = ("private", "firstprivate", "lastprivate", "reduction", "linear")
_NEW_TEAM = frozenset({"parallel", "teams", "task", "taskloop"})


@dataclass(frozen=True, slots=True)
class Level:
    """A run of statements. Those from `start` to `end` are the region, or hold it."""

    nodes: Sequence[Node]
    start: int
    end: int


def privatised_by(directive: Directive) -> set[str]:
    return {name for clause in _PRIVATISING for name in directive.listed(clause)}


def counters(nodes: Sequence[Node]) -> set[str]:
    return {mention.name for node in nodes for mention in in_head(node) if mention.role is Role.COUNTS}


@dataclass(frozen=True)
class Place:
    site: Site

    @cached_property
    def nodes(self) -> list[Node]:
        return [node for node, _ in self.site.runs[0]]

    @property
    def context(self) -> Context:
        return self.site.runs[0][0][1]

    @property
    def home(self) -> Scope:
        return self.nodes[0].scope

    @property
    def unit(self) -> Scope:
        return self.home.unit

    @cached_property
    def levels(self) -> list[Level]:
        """From the procedure's body inwards."""

        def within(nodes: Sequence[Node]) -> list[Level]:
            for at, node in enumerate(nodes):
                if node is self.nodes[0]:
                    return [Level(nodes, at, at + len(self.nodes))]
                if inner := next(filter(None, (within(arm.body) for arm in node.arms)), None):
                    return [Level(nodes, at, at + 1), *inner]
            return []

        return within(self.unit.body)

    @property
    def around(self) -> list[Node]:
        return [level.nodes[level.start] for level in self.levels[:-1]]

    @cached_property
    def outside(self) -> list[Node]:
        """The other nodes of its procedure."""
        own = set(self.site.nodes)
        return [node for node in nodes_of(self.unit) if node not in own]

    @property
    def in_pure_unit(self) -> bool:
        return any(scope.prefixes and "impure" not in scope.prefixes for scope in self.unit.outwards())

    @property
    def is_pure(self) -> bool:
        """Only a pure procedure may be called here."""
        return self.in_pure_unit or any(parts(CONCURRENT, node.text) for node in self.around)

    @cached_property
    def directives(self) -> list[Directive]:
        """The OpenMP constructs around it, outermost first."""
        found: list[Directive] = []
        for level in self.levels:
            found += _still_open(level.nodes[: level.start])
            found += level.nodes[level.start].above if level is not self.levels[-1] else []
        return [directive for directive in found if directive.family == "omp"]

    @cached_property
    def counters(self) -> set[str]:
        return counters(self.site.nodes)

    @property
    def is_in_team(self) -> bool:
        return any(not _NEW_TEAM.isdisjoint(directive.words) for directive in self.directives)

    def is_privatised(self, name: str, entity: Entity | None) -> bool:
        """OpenMP may make the name stand for a thread's own copy here, which is out of a procedure's reach."""
        names = {name, *(entity.attributes if entity else ())}
        is_counter = self.is_in_team and name in counters([*self.outside, *self.site.nodes])
        return is_counter or any(names & privatised_by(each) or _hides(each) for each in self.directives)

    @property
    def lists_variables(self) -> bool:
        """A name that the region does not use may be illegal or undefined here."""
        return any(set(directive.listed("default")) - {"shared"} for directive in self.directives)

    def is_shared(self, entity: Entity) -> bool:
        """Whether other threads may use this local variable while the region runs."""
        name, shared = entity.name, False
        for directive in self.directives:
            is_older = entity.scope is self.unit or entity.scope.head.first.number < directive.statement.first.number
            if not _NEW_TEAM.isdisjoint(directive.words):
                shared = is_older and (name in directive.listed("shared") or not _hides(directive))
                shared &= name not in self.counters or name in directive.listed("shared")
            shared &= name not in privatised_by(directive)
        return shared and not self._is_only_used_privately(name)

    def _is_only_used_privately(self, name: str) -> bool:
        def mentions(node: Node) -> bool:
            listed = (mention for inner in node.walk() for d in directives_of(inner) for mention in in_directive(d))
            return any(each.name == name for each in (*listed, *(m for n in node.walk() for m in in_head(n))))

        return all(
            any(name in directive.listed("private") for directive in node.above)
            and all(mention.name != name for mention in in_head(node))
            for node in self.nodes
            if mentions(node)
        )

    def require_callable(self, file: File) -> None:
        if refusal := next(self._obstacles(file), None):
            raise refusal

    def _obstacles(self, file: File) -> Iterator[Refusal]:
        site, first, last = self.site, self.nodes[0], self.nodes[-1]
        lines = range(site.first.number, site.last.number + 1)
        if len(site.runs) > 1 or (self.unit.end and self.unit.end.last.number in lines and not last.end.is_followed):
            yield Refusal("the region holds whole procedures", site.span, "mark statements of one of them")
        if first.head.follows or last.end.is_followed:
            yield Refusal("the region shares a line with another statement", site.span, "give it lines of its own")
        if branch_of(file, site.first) != branch_of(file, site.last):
            yield Refusal("an #if begins or ends in the middle of the region", site.span)
        if self.context.bound and self.context.binder:
            yield Refusal(f"the region belongs to '{self.context.binder.title}'", site.span, "mark the whole nest")
        for node in self.nodes:
            if node.sort == "declaration" and not node.text.startswith("format("):
                yield Refusal("the region holds a declaration", node.head.span, "begin it after the declarations")
        for node in site.nodes:
            if node.sort == "declaration" and node.scope is self.home and not node.text.startswith("format("):
                yield Refusal("a DATA statement stands in the region", node.head.span, "move it to the declarations")
            if any(statement.first.via for statement in node.own_statements):
                yield Refusal("the region holds code from an included file", site.span, "put that text in this file")
        yield from self._split_constructs()

    def _split_constructs(self) -> Iterator[Refusal]:
        own = [Directive(node.head) for node in self.nodes if node.sort == "directive"]
        strays = [d for at, d in enumerate(own) if d.is_end and not any(map(d.closes, own[:at]))]
        every = [directive for node in self.site.nodes for directive in directives_of(node)]
        words = {word for directive in every for word in directive.words}
        needs = {"section": "sections", "task": "parallel", "cancel": "parallel"}
        bound = [d for d in every if d.words and needs.get(d.words[0], d.words[0]) not in words]
        for directive in (*_still_open(self.nodes), *strays, *bound):
            reason = f"'{directive.title}' belongs to a construct that is not all in the region"
            yield Refusal(reason, directive.statement.span, "mark the whole construct")


def _hides(directive: Directive) -> bool:
    return not {"private", "firstprivate"}.isdisjoint(directive.listed("default"))


def _still_open(nodes: Sequence[Node]) -> list[Directive]:
    opened: list[Directive] = []
    for directive in (Directive(node.head) for node in nodes if node.sort == "directive"):
        if directive.opens_block:
            opened.append(directive)
        elif opened and directive.closes(opened[-1]):
            opened.pop()
    return opened
