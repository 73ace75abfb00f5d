"""The declarations of the subroutine, and of its interface in the caller."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from string import ascii_lowercase

from loopwright.emit.fortran.lines import indented
from loopwright.ir.errors import Refusal
from loopwright.outline.fortran.mentions import Mention, in_expression, in_type
from loopwright.outline.fortran.names import Meaning, Names, declaring_node, is_variable, unused
from loopwright.outline.fortran.records import Records
from loopwright.outline.fortran.text import listed, spaced, with_strings
from loopwright.source.fortran.declarations import declare
from loopwright.source.fortran.lines import Sort
from loopwright.source.fortran.patterns import names_in, parts
from loopwright.source.fortran.scopes import Entity, Scope, Use
from loopwright.source.fortran.structure import program_units


@dataclass(frozen=True, slots=True)
class Declaration:
    """`type` and `bounds` are to be read in `scope`. With `interface`, it is a procedure that this block declares."""

    name: str
    scope: Scope
    type: str
    attributes: tuple[str, ...] = ()
    bounds: tuple[str, ...] = ()
    interface: Entity | None = None


@dataclass(slots=True)
class Specification:
    """`local` has the name of each thing in the subroutine, and `taken` those that nothing else may get.

    An interface has a `host`, from which it imports what it can. `repeated` are the types that are defined again.
    """

    names: Names
    records: Records
    taken: set[str]
    local: dict[object, str]
    host: Scope | None = None
    repeated: list[Entity] = field(default_factory=list)
    _uses: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    _imports: list[str] = field(default_factory=list)
    _implicit: list[str] = field(default_factory=list)
    _lines: list[str] = field(default_factory=list)
    _provided: set[object] = field(default_factory=set)
    _declared: set[str] = field(default_factory=set)
    _models: dict[Entity, str] = field(default_factory=dict)

    def lines(self, extra_uses: Iterable[str] = ()) -> Iterator[str]:
        for (sentinel, module), items in self._uses.items():
            if sentinel:
                yield from (f"!$ use {module}, {item}".rstrip(", ") for item in items or [""])
            else:
                comma = ", " if items and ":" not in module else ""
                yield f"use {module}{comma}{', '.join(items)}"
        yield from extra_uses
        yield from [f"import :: {', '.join(self._imports)}"] if self._imports else []
        yield from self._implicit
        yield from self._lines

    def add(self, *lines: str) -> None:
        self._lines += lines

    def imply(self, scope: Scope) -> None:
        """Take over a scope's implicit types."""
        rules = self.names.implicit_rules(scope)
        if not any(rules):
            self._implicit.append("implicit none")
            return
        for of, group in groupby(zip(ascii_lowercase, rules, strict=True), lambda pair: pair[1]):
            letters = [letter for letter, _ in group]
            if any(of != ("integer" if "i" <= letter <= "n" else "real") for letter in letters):
                # Constants that are not from a module are declared after this statement.
                is_early = all(self.names.meaning(scope, mention.name).module for mention in in_type(of))
                text = self.type(scope, of) if is_early else self.names.numeric_type(Entity(letters[0], scope))
                self._implicit.append(f"implicit {text} ({letters[0]}-{letters[-1]})")

    def use(self, module: str, item: str, *, conditional: bool = False) -> None:
        key, item = (("!$", module), f"only: {item}") if conditional else (("", f"{module}, only: "), item)
        if item not in self._uses.setdefault(key, []):
            self._uses[key].append(item)

    def use_all(self, use: Use) -> None:
        line = use.statement.first
        if line.via and line.via.path == line.path:
            header = f"include '{'mpif' if use.module == 'mpi' else use.module}.h'"
            self._lines[:0] = [header] if header not in self._lines else []
        else:
            renames = [f"{local} => {remote}" for local, remote in use.renames.items()]
            self._uses["!$" if use.statement.conditional else "", use.module] = renames

    def variables(self, declarations: Sequence[Declaration]) -> None:
        """Scalars come first, since bounds may need them."""
        groups: dict[tuple[str, bool], list[str]] = {}
        for each in sorted(declarations, key=lambda each: bool(each.bounds)):
            if each.interface:
                self._interface(each.interface)
                self.add(*(f"{word} :: {each.name}" for word in each.attributes))
                continue
            head = ", ".join(filter(None, (each.type and self.type(each.scope, each.type), *each.attributes)))
            key = head, bool(each.bounds)
            groups.setdefault(key, []).append(self._shaped(each.scope, each.name, each.bounds))
        self.add(*(f"{head} :: {', '.join(items)}" for (head, _), items in groups.items()))
        self._declared |= {each.name for each in declarations}

    def _shaped(self, scope: Scope, name: str, bounds: Sequence[str]) -> str:
        return listed(name, [self.expression(scope, bound) for bound in bounds])

    def expression(self, scope: Scope, text: str) -> str:
        return self._respelled(scope, text, in_expression(text), 0)

    def type(self, scope: Scope, text: str) -> str:
        return self._respelled(scope, text, in_type(text), text.find("(") + 1)

    def _respelled(self, scope: Scope, text: str, mentions: Sequence[Mention], offset: int) -> str:
        pieces, done = [], 0
        for mention in sorted(mentions, key=lambda mention: mention.at):
            pieces += [text[done : offset + mention.at], self._refer(scope, mention.name)]
            done = offset + mention.at + len(mention.name)
        return spaced("".join([*pieces, text[done:]]))

    def _refer(self, scope: Scope, name: str) -> str:
        meaning = self.names.meaning(scope, name)
        if not meaning.entity and not meaning.module:
            for use in meaning.unread:
                self.use_all(use)
            return name
        if meaning.entity and is_variable(meaning.entity) and self._is_pending(meaning):
            return self._model(meaning.entity)
        if meaning.identity not in self.local:
            is_free = name not in self.local.values() and not self._is_other_here(name, meaning)
            self.local[meaning.identity] = name if is_free else unused(name, self.taken)
        self.provide(self.local[meaning.identity], meaning)
        return self.local[meaning.identity]

    def _is_pending(self, variable: Meaning) -> bool:
        """Whether it is neither declared here yet, nor to be had from a module."""
        if variable.identity in self.local:
            return self.local[variable.identity] not in self._declared
        return not variable.module

    def _model(self, variable: Entity) -> str:
        """A variable like this one, for constants such as `kind(x)` and `[(i, i = 1, 3)]`, which must follow it."""
        if variable not in self._models:
            scope, of = variable.scope, self.names.declared_type(variable)
            if variable.has("associate") or of.startswith("class") or not self._is_fixed(scope, of.partition("(")[2]):
                reason = f"the variable '{variable.name}' is needed for a constant, and cannot be repeated"
                raise Refusal(reason, variable.statements[0].span, "write the constant without it")
            name = self._models[variable] = unused(f"{variable.name}_like", self.taken)
            bounds = [bound if self._is_fixed(scope, bound) else "1" for bound in variable.bounds]
            self.add(f"{self.type(scope, of)} :: {self._shaped(scope, name, bounds)}")
        return self._models[variable]

    def _is_fixed(self, scope: Scope, text: str) -> bool:
        entities = (self.names.meaning(scope, name).entity for name in names_in(text))
        return not text.rstrip(")").endswith(("*", ":")) and not any(each and is_variable(each) for each in entities)

    def _is_other_here(self, name: str, meaning: Meaning) -> bool:
        return bool(self.host and self.names.meaning(self.host, name).identity not in (meaning.identity, ("", "")))

    def stands_for(self, entity: Entity, name: str) -> None:
        """The name is declared by `variables`, or is that of a copy."""
        self.local[entity] = name
        self._provided.add((name, entity))

    def provide(self, name: str, meaning: Meaning) -> None:
        """Give a name its meaning, which is not that of a variable to be passed."""
        if (name, meaning.identity) in self._provided:
            return
        self._provided.add((name, meaning.identity))
        entity = meaning.entity
        is_own = bool(self.host and any(scope.name == meaning.module for scope in self.host.outwards()))
        if self.host and self.names.meaning(self.host, name).identity == meaning.identity:
            self._imports.append(name)
        elif meaning.module and not is_own and (self.host or not self.records.is_repeated(meaning)):
            item = name if name == meaning.remote else f"{name} => {meaning.remote}"
            self.use(meaning.module, item, conditional=meaning.conditional)
        else:
            assert entity
            self._define(name, entity)

    def _define(self, name: str, entity: Entity) -> None:
        scope = entity.scope
        if entity.has("parameter"):
            of = self.type(scope, self.names.declared_type(entity))
            shaped, value = self._shaped(scope, name, entity.bounds), self._value(entity)
            self.add(f"{of}, parameter :: {shaped} = {value}")
        elif entity.has("type") and not entity.has("generic") and not self.host:
            self._record(name, entity)
        elif self.names.interface_head(entity) and name == entity.name:
            self._interface(entity)
        elif entity.has("intrinsic"):
            self.add(f"intrinsic :: {name}")
        elif entity.has("external") and name == entity.name:
            words = [self.type(scope, entity.type)] if entity.type else []
            if not entity.type.startswith("procedure"):
                words.append("external")
            self.add(f"{', '.join(words)} :: {name}")
        else:
            what = "the variable" if is_variable(entity) else "the name"
            reason = f"{what} '{entity.name}' is needed for the subroutine's declarations, and cannot be repeated there"
            raise Refusal(reason, entity.statements[0].span, "make it a public name of a module")

    def _value(self, entity: Entity) -> str:
        value = entity.value
        if "'" in value:
            scratch = Scope("construct", "", None, entity.scope.head)
            for statement in entity.statements:
                declare(scratch, with_strings(statement, self.names.file_of(statement)))
            value = scratch.entities[entity.name].value
        return self.expression(entity.scope, value)

    def _record(self, name: str, of: Entity) -> None:
        members, records = of.inner, self.records
        assert members
        if members.doubt:
            raise members.doubt
        self.repeated.append(of)
        head = ["type", "bind(c)"] if records.is_bound_to_c(of) else ["type"]
        for parent in list(self.names.lineage(of))[1:2]:
            assert parent.inner
            if "abstract" in parent.inner.head.text and not records.is_repeated(self.names.meaning(of.scope, of.value)):
                self._record(base := unused(f"{parent.name}_part", self.taken), parent)
            else:
                base = self._refer(of.scope, of.value)
            head.append(f"extends({base})")
        if of.value and len(head) == 1:
            head.append(f"extends({self._refer(of.scope, of.value)})")
        lines = ["sequence"] if records.is_sequence(of) else []
        lines += map(self._component, members.entities.values())
        if not records.is_same_type(of):
            self.add(f"! Laid out like the caller's {of.name}, whose components are not within reach otherwise.")
        self.add(f"{', '.join(head)} :: {name}", *indented(lines), "end type")

    def _component(self, member: Entity) -> str:
        if member.has("external"):
            return f"procedure(), pointer, nopass :: {member.name}"
        if member.has("codimension"):
            raise Refusal("a type with a coarray cannot be defined again", member.statements[0].span)
        assert member.scope.host
        outside = member.scope.host
        words = [word for word in ("allocatable", "pointer", "contiguous") if member.has(word)]
        initial = Entity(member.name, outside, value=member.value, statements=member.statements)
        sign = "=>" if member.has("pointer") else "="
        value = f" {sign} {self._value(initial)}" if member.value else ""
        head = ", ".join([self.type(outside, member.type), *words])
        return f"{head} :: {self._shaped(outside, member.name, member.bounds)}{value}"

    def _interface(self, entity: Entity) -> None:
        """Repeat the body that declares a procedure, or the block that declares a generic name."""
        head = self.names.interface_head(entity)
        assert head
        file = self.names.file_of(head)
        block = declaring_node(entity, head, file)
        code = [each for each in self.names.statements(block.head, block.end) if each.sort is Sort.CODE]
        if any(parts(r"module.*|procedure(::)?[\w,]+", each.text) for each in code):
            raise Refusal(f"'{entity.name}' is private to its module", head.span, "make it public")
        bodies = program_units(code[1:-1])
        if entity.has("generic"):
            self._provided |= {(body.name, entity.scope.entities[body.name]) for body in bodies}
        else:
            body = next(body for body in bodies if body.head is head)
            assert body.end
            code = [code[0], *code[code.index(head) : code.index(body.end) + 1], code[-1]]
        texts = [with_strings(each, file) for each in code]
        if any(each.text.startswith("import") for each in code):
            for word in dict.fromkeys(word for each in code for word in names_in(each.written.lower())):
                meaning = self.names.meaning(entity.scope, word)
                if (
                    meaning.entity
                    and meaning.entity.has("parameter", "type")
                    and self._refer(entity.scope, word) != word
                ):
                    raise Refusal(f"'{word}' means another thing in the interface of '{entity.name}'", head.span)
        opening = "interface" if code[0].text.startswith("interface") and not entity.has("generic") else code[0].written
        self.add(opening, *indented(each.expanded or each.written for each in texts[1:-1]), "end interface")
