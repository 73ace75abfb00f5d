"""Which local scalars carry a value into a region, and out of it. Names are compared, which errs on the safe side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from loopwright.outline.fortran.jumps import targets
from loopwright.outline.fortran.mentions import Role, directives_of, in_directive, in_expression, in_head, in_statement
from loopwright.outline.fortran.names import declarations, nodes_of
from loopwright.outline.fortran.place import Place
from loopwright.source.fortran.files import File
from loopwright.source.fortran.patterns import ASSIGNMENT, NAME, names_in, parts
from loopwright.source.fortran.scopes import Scope
from loopwright.source.fortran.structure import COUNTED, Node


@dataclass(frozen=True, slots=True)
class Liveness:
    """The region may read the values that `before` have on entry. What follows it may read `after`."""

    before: frozenset[str]
    after: frozenset[str]


def liveness(place: Place, file: File) -> Liveness:
    unit = place.unit
    flow = _Flow(frozenset(label for node in (*place.outside, *place.site.nodes) for label in targets(node)))
    always = {*_read_out_of_sight(unit, file), unit.result}
    # From the top too, for a jump backwards and for the next call where the flags save all variables.
    after = flow.run(unit.body)[0]
    for level in place.levels:
        after |= flow.run(level.nodes[level.end :])[0]
    for node in place.around:
        after |= flow.node(node)[0] if node.sort == "do" else set()
    return Liveness(frozenset(flow.run(place.nodes)[0] | always), frozenset(after | always))


def used_by_contained(unit: Scope) -> set[str]:
    found: set[str] = set()
    for inner in unit.contained:
        nodes = nodes_of(inner)
        words = {word for node in nodes if node.sort == "declaration" for word in names_in(node.text)}
        found |= (words | {mention.name for node in nodes for mention in in_head(node)}) - inner.entities.keys()
    return found


def _read_out_of_sight(unit: Scope, file: File) -> Iterator[str]:
    """By contained procedures, statement functions, namelists, OpenMP, and the code of other builds."""
    yield from used_by_contained(unit)
    for name, statement in unit.formulas.items():
        entity = next((scope.entities[name] for scope in unit.outwards() if name in scope.entities), None)
        yield from () if entity and entity.bounds else (mention.name for mention in in_statement(statement.text))
    for found in declarations(unit, "namelist(.*)"):
        yield from names_in(found[1])
    nodes = nodes_of(unit)
    for directive in (directive for node in nodes for directive in directives_of(node)):
        unread = {*directive.listed("private"), *directive.listed("shared")}
        yield from (mention.name for mention in in_directive(directive) if mention.name not in unread)
    assert unit.end
    start, end = file.position[unit.head.first], file.position[unit.end.last]
    if any(start < file.position[c.line] < end and c.word.startswith("if") for c in file.preprocessed.commands):
        yield from (*unit.entities, *(mention.name for node in nodes for mention in in_head(node)))


@dataclass(frozen=True, slots=True)
class _Flow:
    """Its methods give the names that may be read before they are assigned, and those that are surely assigned."""

    labels: frozenset[int]

    def run(self, nodes: Sequence[Node]) -> tuple[set[str], set[str]]:
        read: set[str] = set()
        assigned: set[str] = set()
        for node in nodes:
            if node.sort == "directive" or node.head.label in self.labels:
                assigned = set()
            own_read, own_assigned = self.node(node)
            read |= own_read - assigned
            is_landing = any(inner.label in self.labels for n in node.walk() for inner in n.own_statements[1:])
            if is_landing and node.arms:
                read |= own_read
                assigned = set()
            elif not node.above and not node.head.conditional:
                assigned |= own_assigned
        return read, assigned

    def node(self, node: Node) -> tuple[set[str], set[str]]:
        mentions = in_head(node)
        read = {m.name for m in mentions if m.role not in (Role.ASSIGNED, Role.COUNTS) or m.text != m.name}
        found = parts(ASSIGNMENT, node.text) if node.sort == "action" else None
        assigned = {found[1]} if found and parts(NAME, found[1]) else set()
        if node.sort == "do" and (found := parts(COUNTED, node.text)) and not node.head.conditional:
            assigned = {found[2]}
        if node.sort == "block":
            texts = (text for entity in node.inner.entities.values() for text in (entity.type, *entity.bounds))
            read |= {mention.name for text in texts for mention in in_expression(text)}
        arms = [self.run(arm.body) for arm in node.arms]
        read |= {name for arm_read, _ in arms for name in arm_read - assigned}
        if node.sort == "if" and node.arms[-1].head.text == "else" and not node.name:
            assigned = set.intersection(*(arm_assigned for _, arm_assigned in arms))
        return read, assigned
