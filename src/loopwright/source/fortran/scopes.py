"""What declarations say about names. Kinds and bounds stay text until a region needs them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from loopwright.ir.errors import Refusal
from loopwright.source.fortran.lines import Statement

if TYPE_CHECKING:
    from loopwright.source.fortran.structure import Node

_BARE_NAME = re.compile(r"%\s*\w+|[(,]\s*\w+\s*=(?!=)|\b(\w+)\b(?!\s*\()")


@dataclass(eq=False)
class Entity:
    """`value` is a constant's expression or an associate name's selector. `inner` is a type's or procedure's scope."""

    name: str
    scope: Scope
    type: str = ""
    bounds: tuple[str, ...] = ()
    attributes: set[str] = field(default_factory=set)
    value: str = ""
    inner: Scope | None = None
    statements: list[Statement] = field(default_factory=list)

    def has(self, *attributes: str) -> bool:
        return not self.attributes.isdisjoint(attributes)


@dataclass(frozen=True, slots=True)
class Use:
    """`renames` maps local names to the module's. With `only`, no other name is taken."""

    module: str
    only: bool
    renames: dict[str, str]
    statement: Statement


@dataclass(eq=False)
class Scope:
    """A program unit, a derived type, or a construct with names of its own.

    `access` says which names are public; the empty name holds the default. `doubt` says why no name can be trusted.
    `formulas` are the assignments that define statement functions, unless their names turn out to be arrays.
    """

    sort: str
    name: str
    host: Scope | None
    head: Statement
    end: Statement | None = None
    prefixes: frozenset[str] = frozenset()
    dummies: tuple[str, ...] = ()
    result: str = ""
    entities: dict[str, Entity] = field(default_factory=dict)
    uses: list[Use] = field(default_factory=list)
    implicit: dict[str, tuple[str, Statement]] = field(default_factory=dict)
    access: dict[str, bool] = field(default_factory=dict)
    formulas: dict[str, Statement] = field(default_factory=dict)
    saves_all: bool = False
    doubt: Refusal | None = None
    body: list[Node] = field(default_factory=list)
    contained: list[Scope] = field(default_factory=list)

    def declare(self, name: str, statement: Statement, *attributes: str) -> Entity:
        entity = self.entities.setdefault(name, Entity(name, self))
        entity.attributes.update(attributes)
        entity.statements.append(statement)
        return entity

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.host

    def with_contained(self) -> Iterator[Scope]:
        yield self
        for procedure in self.contained:
            yield from procedure.with_contained()

    @property
    def unit(self) -> Scope:
        return next(scope for scope in self.outwards() if scope.sort != "construct")

    @cached_property
    def bare_names(self) -> frozenset[str]:
        """The words of its finished body that are not called, subscripted, components or keywords of arguments."""
        texts = (own.written.lower() for top in self.body for node in top.walk() for own in node.own_statements)
        return frozenset(name for text in texts for name in _BARE_NAME.findall(text))

    def exports(self, name: str) -> bool:
        return self.access.get(name, self.access.get("", True))
