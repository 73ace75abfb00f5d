"""How each variable of a region reaches the subroutine: from its module, in COMMON, as an argument, or not at all."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace

from loopwright.emit.fortran.expressions import type_name
from loopwright.ir.errors import Refusal
from loopwright.ir.types import Scalar
from loopwright.outline.fortran.liveness import Liveness, used_by_contained
from loopwright.outline.fortran.mentions import Mention, Role, in_expression, in_head, in_type
from loopwright.outline.fortran.names import Meaning, Names, is_intent_in, is_variable, unused
from loopwright.outline.fortran.needs import Needs
from loopwright.outline.fortran.place import Place, counters
from loopwright.outline.fortran.records import Records
from loopwright.outline.fortran.specification import Declaration
from loopwright.outline.fortran.storage import block_of, laid_out_with
from loopwright.source.fortran import designators
from loopwright.source.fortran.frame import Frame, Translation
from loopwright.source.fortran.patterns import INSIDE, NAME, parts, split
from loopwright.source.fortran.scopes import Entity, Scope
from loopwright.source.fortran.variables import inquiry

_KEPT = ("allocatable", "pointer", "contiguous", "optional", "target", "volatile", "asynchronous")
_NOT_PLAIN = (*_KEPT, "save", "static", "common", "equivalence", "bind", "associate", "index", "external")
_UNPASSABLE = {
    "codimension": "is a coarray",
    "cray": "belongs to a Cray pointer",
    "selected": "gets its type or rank from a select construct outside the region",
}


@dataclass(frozen=True, slots=True)
class Argument:
    """`if_present` is an optional argument of the caller, without which `actual` cannot be evaluated."""

    dummy: Declaration
    actual: str
    if_present: str = ""


@dataclass(frozen=True, slots=True)
class Copy:
    """A local variable that starts as `dummy` if it has one, and is written back to that if `returns`."""

    local: Declaration
    dummy: str = ""
    returns: bool = False


@dataclass(slots=True)
class Passing:
    """`stored` are laid out as in the caller. `restored` are scalars that a rehearsal changes and must put back."""

    arguments: list[Argument] = field(default_factory=list)
    copies: list[Copy] = field(default_factory=list)
    stored: dict[Entity, Declaration] = field(default_factory=dict)
    restored: dict[str, Declaration] = field(default_factory=dict)
    declared: dict[str, Entity] = field(default_factory=dict)


def passing(place: Place, names: Names, needs: Needs, records: Records, live: Liveness, taken: set[str]) -> Passing:
    planner = _Planner(place, names, needs, records, live, taken)
    for name, meaning in needs.named.items():
        if meaning.entity and is_variable(meaning.entity) and not planner.is_used_from_module(name, meaning):
            planner.result.declared[name] = meaning.entity
    for name, entity in planner.result.declared.items():
        planner.plan(name, entity)
    return planner.result


@dataclass(slots=True)
class _Planner:
    place: Place
    names: Names
    needs: Needs
    records: Records
    live: Liveness
    taken: set[str]
    result: Passing = field(default_factory=Passing)
    bounds: dict[tuple[object, str, str], str] = field(default_factory=dict)

    def is_used_from_module(self, name: str, meaning: Meaning) -> bool:
        entity, place = meaning.entity, self.place
        assert entity
        if not meaning.module or self.names.meaning(place.home, name).entity is not entity:
            return bool(meaning.module)
        of, is_changed = self.names.derived(entity), bool(self.needs.roles(name))
        is_barred = is_changed and (entity.has("protected") and entity.scope in place.home.outwards())
        is_barred |= is_changed and place.is_pure and not place.in_pure_unit
        is_private = place.is_privatised(name, entity) and not entity.has("threadprivate")
        return not (is_barred or is_private or self._is_selector(name) or (of and self.records.is_opened(of)))

    def plan(self, name: str, entity: Entity) -> None:
        if reason := next((reason for word, reason in _UNPASSABLE.items() if entity.has(word)), None):
            raise Refusal(f"'{name}' {reason}, so it cannot be passed", way_out="mark code that does not use it")
        if entity.has("external") or name in self.needs.functions:
            self._procedure(name, entity)
        elif entity.has("common", "equivalence") and self._store(name, entity):
            pass
        elif self._is_dead(name, entity):
            self.result.copies.append(Copy(self._declaration(name, entity)))
        elif entity.scope.sort != "construct" and any(statement.conditional for statement in entity.statements):
            raise Refusal(f"only a build with OpenMP declares '{name}'", entity.statements[0].span)
        elif self._can_copy(name, entity) and Role.ASSIGNED in self.needs.roles(name):
            self._copy(name, self._declaration(name, entity), returns=name in self.live.after)
        else:
            self._pass(name, entity)

    def _procedure(self, name: str, entity: Entity) -> None:
        words = tuple(word for word in ("pointer", "optional") if entity.has(word))
        if self.names.interface_head(entity):
            declaration = Declaration(name, entity.scope, "", words, interface=entity)
        else:
            is_function = any(m.name == name and m.role is not Role.CALLED and m.is_applied for m in self._mentions())
            of = self.names.declared_type(entity) if is_function else entity.type
            words += () if of.startswith("procedure") or not entity.has("external", "dummy") else ("external",)
            declaration = Declaration(name, entity.scope, of, words)
        if entity.has("dummy", "pointer"):
            self.result.arguments.append(Argument(declaration, name))
        else:
            self.result.stored[entity] = declaration

    # Local copies

    def _is_local(self, entity: Entity) -> bool:
        """It belongs to this call of the procedure, and no pointer can reach it."""
        is_dummy = entity.has("dummy") and not entity.has("value")
        is_own = entity.scope.unit is self.place.unit and not entity.scope.saves_all
        return is_own and not is_dummy and not entity.has(*_NOT_PLAIN) and not entity.bounds

    def _is_number(self, entity: Entity) -> bool:
        return not entity.bounds and not self.names.declared_type(entity).startswith(("character", "type", "class"))

    def _can_copy(self, name: str, entity: Entity) -> bool:
        is_plain = self._is_local(entity) and self._is_number(entity) and name not in counters(self.place.around)
        is_reached = self._is_reached(name, entity) or self._is_selector(name)
        return is_plain and not is_reached and not self.place.is_shared(entity)

    def _is_dead(self, name: str, entity: Entity) -> bool:
        is_live = name in self.live.before or (name in self.live.after and bool(self.needs.roles(name)))
        return self._can_copy(name, entity) and not is_live

    def _copy(self, name: str, local: Declaration, *, returns: bool) -> None:
        dummy = replace(local, name=unused(f"{name}_arg", self.taken))
        dummy = replace(dummy, attributes=(f"intent({'inout' if returns else 'in'})",))
        self.result.arguments.append(Argument(dummy, name))
        self.result.copies.append(Copy(local, dummy.name, returns))

    # Other ways to the same memory

    def _mentions(self) -> list[Mention]:
        return [mention for node in (*self.place.outside, *self.place.site.nodes) for mention in in_head(node)]

    def _is_reached(self, name: str, entity: Entity) -> bool:
        """Code that the region calls may use the variable too, or go on with a transfer that was begun elsewhere."""
        if not self.needs.is_opaque or entity.has("associate", "index"):
            return False
        is_lasting = entity.has("save", "static", "common") or entity.scope.saves_all
        if is_lasting or entity.scope.unit is not self.place.unit or name in used_by_contained(self.place.unit):
            return True
        calls = (mention.given_to for mention in self._mentions() if mention.name == name)
        return not entity.bounds and any(call and call.role is Role.CALLED for call in calls)

    def _selectors(self) -> dict[str, list[tuple[str, ...]]]:
        """For each associate name around the region, the names along its selector; and so on, up to a variable."""
        found: dict[str, list[tuple[str, ...]]] = {}
        for scope in reversed(list(self.place.home.outwards())):
            own = {}
            for entity in (entity for entity in scope.entities.values() if entity.has("associate", "selected")):
                for first in in_expression(entity.value or entity.name)[:1]:
                    paths = [(first.name,), *found.get(first.name, ())]
                    own[entity.name] = [(*path, *first.members) for path in paths]
            found |= own
        return found

    def _is_selector(self, name: str) -> bool:
        return any(path[0] == name for paths in self._selectors().values() for path in paths)

    def _is_aliased(self, name: str, entity: Entity) -> bool:
        """Another name that is used in the region may stand for the same memory."""
        others = {other: meaning.entity for other, meaning in self.needs.named.items() if other != name}
        if block := block_of(entity):
            return any(each and each.scope is not entity.scope and block_of(each) == block for each in others.values())
        selectors = self._selectors()
        if name not in selectors and not self._is_selector(name):
            return False

        def paths(root: str) -> set[tuple[str, ...]]:
            members = {
                mention.members for node in self.place.site.nodes for mention in in_head(node) if mention.name == root
            }
            return {(*start, *rest) for start in [(root,), *selectors.get(root, ())] for rest in members or [()]}

        pairs = ((own, theirs) for own in paths(name) for other in others for theirs in paths(other))
        return any(own[: len(theirs)] == theirs[: len(own)] for own, theirs in pairs)

    def _store(self, name: str, entity: Entity) -> bool:
        """Lay it out again with its neighbours, if an argument would hide that its memory is reached in other ways."""
        members = laid_out_with(entity)
        used = {meaning.entity: local for local, meaning in self.needs.named.items() if meaning.entity in members}
        overlaps = len(used) > 1 and any(each and each.has("equivalence") for each in used)
        is_common = any(map(block_of, members))
        is_apart = self.place.is_pure or any(self.place.is_privatised(each.name, each) for each in used if each)
        if not overlaps and not (is_common and self.needs.is_opaque and not is_apart):
            return False
        is_imported = any(local not in self.result.declared for local in used.values())
        is_twice = any(
            block_of(each) and block_of(each) == block_of(other) and each.scope is not other.scope
            for each in members
            for other in self.result.stored
        )
        is_busy = self.needs.is_opaque or self.place.context.threaded
        if is_apart or is_imported or is_twice or (is_busy and not is_common):
            reason = f"'{name}' shares memory with other variables in a way that cannot be repeated in a subroutine"
            raise Refusal(reason, entity.statements[0].span, "put them in one common block")
        for member in members:
            if member not in self.result.stored:
                local = used.get(member) or unused(f"{member.name}_unused", self.taken)
                declaration = Declaration(local, member.scope, self.names.declared_type(member), (), member.bounds)
                self.result.stored[member] = declaration
        if not is_common:
            self._copy(name, self.result.stored[entity], returns=bool(self.needs.roles(name)))
        return True

    # Arguments

    def _pass(self, name: str, entity: Entity) -> None:
        declaration = self._declaration(name, entity)
        words = [word for word in _KEPT if entity.has(word)]
        if (self._is_reached(name, entity) or self._is_aliased(name, entity)) and not entity.has("pointer", "target"):
            words.append("target")
        if declaration.type.startswith("class(") and (of := self.names.derived(entity)):
            declaration = self._without_dynamic_type(declaration, entity, of)
        words += declaration.attributes if "target" not in words else ()
        self.result.arguments.append(
            Argument(replace(declaration, attributes=(*words, *self._intent(name, words))), name)
        )
        self._note_restored(name, entity)

    def _without_dynamic_type(self, declaration: Declaration, entity: Entity, of: Entity) -> Declaration:
        written = declaration.type.removeprefix("class(")[:-1]
        if not self.records.is_repeated(self.names.meaning(declaration.scope, written)):
            return declaration
        if entity.bounds or entity.has("allocatable", "pointer"):
            reason = f"'{entity.name}' is polymorphic, and its type {of.name} is private or has private components"
            raise Refusal(reason, way_out="make them public")
        return replace(declaration, type=f"type({written})")

    def _intent(self, name: str, words: list[str]) -> list[str]:
        entity, place, roles = self.result.declared[name], self.place, self.needs.roles(name)
        is_outer = entity.scope.unit is not place.unit or entity.has("common")
        is_fixed = is_intent_in(entity) or entity.has("index") or name in counters(place.around)
        if place.is_pure:
            return ["intent(in)" if not roles or is_fixed or (is_outer and place.in_pure_unit) else "intent(inout)"]
        if not {"target", "volatile", "asynchronous"}.isdisjoint(words):
            return []
        if not roles or is_fixed:
            return ["intent(in)"]
        return ["intent(inout)"] if Role.ASSIGNED in roles and not entity.has("pointer") else []

    def _note_restored(self, name: str, entity: Entity) -> None:
        """The probe saves what a pointer could reach. Other scalars are left to the subroutine."""
        for (root, text), role in self.needs.changed.items() if self._is_local(entity) else ():
            if root == name and role is Role.ASSIGNED and "(" not in text:
                path = self.names.path(self.place.home, in_expression(text)[0]) or [entity]
                is_plain = not any(each.bounds or each.has("pointer", "allocatable") for each in path)
                if is_plain and len(path) == text.count("%") + 1 and self._is_number(path[-1]):
                    local = unused(f"{path[-1].name}_before", self.taken)
                    scope = path[-1].scope if len(path) == 1 else path[-1].scope.host
                    assert scope
                    self.result.restored[text] = Declaration(local, scope, self.names.declared_type(path[-1]))

    def _declaration(self, name: str, entity: Entity) -> Declaration:
        if entity.has("associate"):
            return self._associate_name(name, entity)
        if entity.has("index") and not entity.type:
            assert entity.scope.host
            return self._declaration(name, self.names.variable(entity.scope.host, name))
        if entity.has("optional") and entity.has("value"):
            raise Refusal(f"'{name}' is optional and has the value attribute, which gfortran cannot pass on")
        of = self.names.declared_type(entity)
        if of.startswith("character"):
            of = _any_length(of)
        elif not self._is_constant(entity.scope, in_type(of)):
            of = self.names.numeric_type(entity)
        bounds = tuple(self._bound(name, entity, number, text) for number, text in enumerate(entity.bounds, 1))
        return Declaration(name, entity.scope, of, (), bounds)

    def _associate_name(self, name: str, entity: Entity) -> Declaration:
        view = designators.named(self._frame(), name)
        assert entity.scope.host
        selector = in_expression(entity.value)[:1]
        path = self.names.path(entity.scope.host, selector[0]) if selector else []
        if isinstance(view.of, Scalar):
            scope, of = entity.scope.host, type_name(view.of)
        elif path[-1].has("associate"):
            scope, of = view.of.scope, f"type({view.of.name})"
        else:
            scope, of = path[-1].scope, path[-1].type
        bounds = tuple(f"{self._inquire(name, entity, 'lbound', number + 1, '')}:" for number in range(len(view.axes)))
        is_whole = path and "(" not in entity.value and path[-1].bounds and not path[-1].has("associate", "pointer")
        is_contiguous = is_whole and (path[-1].has("allocatable") or not path[-1].bounds[0].endswith(":"))
        return Declaration(name, scope, of, ("contiguous",) if is_contiguous else (), bounds)

    def _frame(self) -> Frame:
        home = self.place.home
        return Frame(Translation(self.names), home, home, self.place.site.span, frozenset(), False)

    def _is_constant(self, scope: Scope, mentions: list[Mention]) -> bool:
        def is_constant(mention: Mention) -> bool:
            meaning = self.names.meaning(scope, mention.name)
            if meaning.entity:
                return meaning.entity.has("parameter", "type", "intrinsic")
            return mention.is_applied == meaning.is_undeclared

        return all(map(is_constant, mentions))

    def _bound(self, name: str, entity: Entity, number: int, text: str) -> str:
        """Bounds that are not constant are asked of the array, since the variables in them may have changed."""

        def is_constant(part: str) -> bool:
            mentions = in_expression(part)
            is_known = all(self.names.meaning(entity.scope, m.name).entity or m.is_applied for m in mentions)
            return is_known and self._is_constant(entity.scope, mentions)

        if is_constant(text):
            return text
        *lower, upper = split(text, ":")
        # An empty dimension has the bounds 1 and 0, whatever its declaration says.
        first = [self._inquire(name, entity, "lbound", number, text)] if lower not in ([], ["1"]) else lower
        return ":".join([*first, upper if upper in ("", "*") else self._inquire(name, entity, "ubound", number, text)])

    def _inquire(self, name: str, entity: Entity, function: str, number: int, text: str) -> str:
        """Arrays that are declared alike share their bounds, so that the compiler sees their strides to be the same."""
        is_alone = entity.has("optional", "associate") or text.endswith(":")
        key = (entity, function, str(number)) if is_alone else (entity.scope, function, text)
        if key not in self.bounds:
            dummy = self.bounds[key] = unused(
                f"{name}_{'first' if function == 'lbound' else 'last'}{number}", self.taken
            )
            declaration = Declaration(dummy, entity.scope, "integer(8)", ("intent(in)",))
            actual = inquiry(self._frame(), function, f"{name}, {number}, 8")
            self.result.arguments.append(Argument(declaration, actual, name if entity.has("optional") else ""))
        return self.bounds[key]


def _any_length(of: str) -> str:
    found = parts(rf"character\*?{INSIDE}", of)
    items = split(found[1]) if found else []
    kinds = [item for at, item in enumerate(items) if item.startswith("kind=") or (at and "=" not in item)]
    length = ":" if any(re.fullmatch(rf"({NAME}=)?:", item) for item in items) else "*"
    return f"character(len={length}{''.join(',kind=' + kind.removeprefix('kind=') for kind in kinds)})"
