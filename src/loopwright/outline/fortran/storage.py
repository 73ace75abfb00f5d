"""Variables that COMMON and EQUIVALENCE lay out in memory."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from loopwright.ir.errors import Refusal
from loopwright.outline.fortran.names import declarations
from loopwright.outline.fortran.specification import Specification
from loopwright.source.fortran.patterns import split
from loopwright.source.fortran.scopes import Entity, Scope


def block_of(entity: Entity) -> str:
    """Its common block, between slashes, if it is in one."""
    return next((word for word in entity.attributes if word.startswith("/")), "")


def _equivalences(scope: Scope) -> Iterator[tuple[str, list[Entity]]]:
    for found in declarations(scope, "equivalence(.*)"):
        for group in split(found[1]):
            yield group, [scope.entities[item.partition("(")[0]] for item in split(group[1:-1])]


def _blocks(scope: Scope) -> dict[str, list[Entity]]:
    found: dict[str, list[Entity]] = {}
    for statement in declarations(scope, "common(.*)"):
        pieces = ["", *split(statement[1], "/")]
        for block, items in zip(pieces[::2], pieces[1::2], strict=False):
            members = (scope.entities[item.partition("(")[0]] for item in split(items.strip(",")))
            found.setdefault(f"/{block}/", []).extend(members)
    return found


def laid_out_with(entity: Entity) -> list[Entity]:
    """All the variables of its scope whose places in memory are tied to its own, and itself."""
    groups = [*(members for _, members in _equivalences(entity.scope)), *_blocks(entity.scope).values()]
    found = [entity]
    for each in found:
        tied = dict.fromkeys(other for group in groups if each in group for other in group)
        found += [other for other in tied if other not in found]
    return found


def repeat(specification: Specification, members: Mapping[Entity, str]) -> None:
    """Lay variables out again, under these names."""
    for scope in dict.fromkeys(entity.scope for entity in members):
        for block, own in _blocks(scope).items():
            if own and own[0] in members:
                if any(block in found[0] for found in declarations(scope, r"bind\(.*")):
                    raise Refusal(f"the common block {block} is bound to C", own[0].statements[0].span)
                specification.add(f"common {block} {', '.join(members[entity] for entity in own)}")
                if own[0].has("threadprivate"):
                    specification.add(f"!$omp threadprivate({block})")
        for text, own in _equivalences(scope):
            if own[0] in members:
                specification.add(f"equivalence {specification.expression(scope, text)}")
