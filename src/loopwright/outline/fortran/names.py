"""What a name means, and how another file can get at it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from string import ascii_lowercase

from loopwright.emit.fortran.expressions import type_name
from loopwright.ir.errors import Refusal
from loopwright.ir.types import Scalar
from loopwright.outline.fortran.mentions import Mention, in_expression
from loopwright.source.fortran.files import File
from loopwright.source.fortran.intrinsics import is_elemental
from loopwright.source.fortran.lines import Statement
from loopwright.source.fortran.lookup import Lookup
from loopwright.source.fortran.patterns import GROUP, INSIDE, NAME, parts, split
from loopwright.source.fortran.scopes import Entity, Scope, Use
from loopwright.source.fortran.structure import Node

_OTHER_INTRINSICS = frozenset(
    """achar adjustl adjustr all allocated any associated bit_size char character complex count cshift digits
    dot_product eoshift epsilon findloc huge iachar ichar index integer kind lbound len len_trim matmul maxloc maxval
    minloc minval norm2 null pack present product radix repeat reshape scan selected_int_kind selected_real_kind shape
    size spread sum tiny transfer transpose trim ubound unpack verify""".split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class Meaning:
    """`module` exports the name as `remote`, if any does; only under OpenMP if that is `conditional`.

    Without an `entity`, it may come from one of the `unread` modules, or have no declaration.
    """

    entity: Entity | None = None
    module: str = ""
    remote: str = ""
    conditional: bool = False
    unread: tuple[Use, ...] = ()

    @property
    def is_undeclared(self) -> bool:
        return not (self.entity or self.module or self.unread)

    @property
    def identity(self) -> object:
        return self.entity or (self.module, self.remote)


def is_standard_function(name: str) -> bool:
    """Such a function changes nothing."""
    return is_elemental(name) or name in _OTHER_INTRINSICS


def is_variable(entity: Entity) -> bool:
    """A dummy procedure or a pointer to one is passed like a variable."""
    is_formula = entity.name in entity.scope.formulas and not entity.bounds and not entity.attributes
    if is_formula and not entity.type.startswith("character"):
        return False
    others = "parameter", "enumerator", "type", "generic", "procedure", "intrinsic", "external"
    return entity.has("dummy", "pointer") or not entity.has(*others)


def unused(name: str, taken: set[str]) -> str:
    """A name like this one, which is then taken too."""
    found = next(each for number in count(1) if (each := f"{name[:58]}{number if number > 1 else ''}") not in taken)
    taken.add(found)
    return found


def nodes_of(scope: Scope) -> list[Node]:
    """Those of its body, at any depth."""
    return [node for top in scope.body for node in top.walk()]


def declarations(scope: Scope, pattern: str) -> Iterator[tuple[str, ...]]:
    return (found for node in scope.body if node.sort == "declaration" and (found := parts(pattern, node.text)))


def declaring_node(entity: Entity, statement: Statement, file: File) -> Node:
    """The type definition or interface block that holds one of its statements."""
    at = file.position[statement.first]
    nodes = (node for node in entity.scope.body if node.sort == "declaration")
    return next(node for node in nodes if file.position[node.head.first] <= at <= file.position[node.end.last])


def is_intent_in(entity: Entity) -> bool:
    listed = (split(found[1]) for found in declarations(entity.scope, r"intent\(~~\)(?:::)?(.*)"))
    return any(",intent(in)" in s.text for s in entity.statements) or any(entity.name in names for names in listed)


class Names(Lookup):
    def meaning(self, scope: Scope, name: str) -> Meaning:
        unread: list[Use] = []
        doubt = None
        for level in scope.outwards():
            if level.doubt:
                raise level.doubt
            if not (found := self._within(level, name)):
                continue
            if meaning := self._known(level, name, found):
                if doubt:
                    raise doubt
                self.relied.update(dict.fromkeys(meaning.entity.statements if meaning.entity else ()))
                return meaning
            assert isinstance(found, Refusal)
            doubt = doubt or found
            uses = [use for use in level.uses if not use.only and self._from_module(use, name)]
            if not uses:
                raise found
            unread += uses
        # A library keeps to its own names. Any other module leaves open whether the name is an implicit variable.
        is_open = any(self._from_module(use, " ") for use in unread) and not is_standard_function(name)
        if doubt and is_open and self.implicit_type(scope, name):
            raise doubt
        return Meaning(unread=tuple(unread))

    def _known(self, level: Scope, name: str, found: Entity | Refusal) -> Meaning | None:
        for use in level.uses if name not in level.entities else ():
            remote = use.renames.get(name, name)
            offered = self._from_module(use, remote) if name in use.renames or not use.only else None
            entity = offered if isinstance(offered, Entity) else None
            if offered is found if isinstance(found, Entity) else entity or name in use.renames:
                return Meaning(entity, use.module, remote, use.statement.conditional)
        if isinstance(found, Refusal):
            return None
        is_public = found.scope.sort == "module" and found.scope.exports(found.name)
        return Meaning(found, found.scope.name, found.name) if is_public else Meaning(found)

    def file_of(self, statement: Statement) -> File:
        return next(file for file in self.library.files if statement.first in file.position)

    def statements(self, first: Statement, last: Statement) -> list[Statement]:
        every = self.file_of(first).statements
        start = every.index(first)
        return list(every[start : every.index(last, start) + 1])

    def declared_type(self, entity: Entity) -> str:
        return entity.type or self.implicit_type(entity.scope, entity.name)

    def implicit_rules(self, scope: Scope) -> tuple[str, ...]:
        """The implicit type for each letter."""
        return tuple(self.implicit_type(scope, letter) for letter in ascii_lowercase)

    def numeric_type(self, entity: Entity) -> str:
        """With the number of its kind, where the declaration cannot be repeated."""
        of = self.type(entity)
        return type_name(of) if isinstance(of, Scalar) else f"type({of.name})"

    def interface_head(self, entity: Entity) -> Statement | None:
        """The first statement of the interface body or generic block that declares it, if one does."""
        for statement in entity.statements if entity.has("external", "generic") else ():
            if statement is not entity.scope.head and entity.scope.sort != "type":
                node = declaring_node(entity, statement, self.file_of(statement))
                if node.end is not node.head and not node.text.startswith("type"):
                    return statement
        return None

    def derived(self, entity: Entity) -> Entity | None:
        """The definition of its type, if that is a derived one whose source is known."""
        if entity.has("associate", "selected"):
            assert entity.scope.host
            selector = next(iter(in_expression(entity.value or entity.name)), None)
            path = self.path(entity.scope.host, selector) if selector else []
            return self.derived(path[-1]) if path else None
        found = parts(rf"(?:type|class){INSIDE}", entity.type)
        of = self.meaning(entity.scope, found[1]).entity if found and re.fullmatch(NAME, found[1]) else None
        return of if of and of.has("type") else None

    def lineage(self, of: Entity | None) -> Iterator[Entity]:
        """A type, and those that it extends."""
        seen = set()
        while of and of.inner and of not in seen:
            seen.add(of)
            yield of
            of = self.meaning(of.scope, of.value).entity if of.value else None

    def path(self, scope: Scope, mention: Mention) -> list[Entity]:
        """The entities of a designator's parts, as far as they are known data."""
        root = self.meaning(scope, mention.name).entity
        found = [root] if root else []
        for name in mention.members if root else ():
            types = self.lineage(self.derived(found[-1]))
            member = next((of.inner.entities[name] for of in types if of.inner and name in of.inner.entities), None)
            if not member or member.has("external"):
                break
            self.relied.update(dict.fromkeys(member.statements))
            found.append(member)
        return found

    def operators(self, scope: Scope, seen: frozenset[str] = frozenset()) -> Iterator[tuple[str, str]]:
        """The defined operators, assignments and transfers in a scope, each with the module that exports it, if any."""
        spec = rf"(?:operator|assignment|read|write){GROUP}"
        for found in declarations(scope, rf"interface({spec})"):
            yield found[1], scope.name if scope.sort == "module" and scope.exports(found[1]) else ""
        for use in (use for use in scope.uses if use.module not in seen):
            yield from ((name, use.module) for name in use.renames if parts(spec, name))
            if not use.only and isinstance(module := self.library.module(use.module), Scope):
                offered = (name for name, _ in self.operators(module, seen | {use.module}))
                yield from ((name, use.module) for name in offered if module.exports(name))
