"""Everything outside a region that it names, itself or through the procedures that are copied along with it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from string import ascii_lowercase

from loopwright.ir.errors import Refusal
from loopwright.outline.fortran import macros
from loopwright.outline.fortran.mentions import (
    Mention,
    Role,
    directives_of,
    in_directive,
    in_expression,
    in_head,
    in_type,
)
from loopwright.outline.fortran.names import Meaning, Names, declarations, is_standard_function, is_variable, nodes_of
from loopwright.outline.fortran.place import Place
from loopwright.source.fortran.lines import Statement
from loopwright.source.fortran.patterns import INSIDE, NAME, parts, split
from loopwright.source.fortran.scopes import Entity, Scope, Use
from loopwright.source.fortran.structure import Node

MAX_HELPER_DEPTH = 32
_DEFINED_OPERATOR = re.compile(r"\.(?!(?:and|or|not|eqv|neqv|xor|eq|ne|lt|le|gt|ge|true|false)\.)[a-z]+\.")
_OPERATOR = re.compile(r"\.[a-z]+\.")


@dataclass(slots=True)
class Needs:
    """`named` must keep their meanings, and `reserved` must get none. `changed` holds what may be written of each name.

    `formulas` and `helpers` are copied. `is_opaque`: code runs that is not among them. `functions` are called.
    `opened` are the scopes of the types whose private components are named. `whole` are types used as whole values.
    """

    named: dict[str, Meaning] = field(default_factory=dict)
    reserved: set[str] = field(default_factory=set)
    changed: dict[tuple[str, str], Role] = field(default_factory=dict)
    functions: set[str] = field(default_factory=set)
    unread: dict[Statement, Use] = field(default_factory=dict)
    operators: dict[tuple[str, str], None] = field(default_factory=dict)
    formulas: dict[Statement, list[str]] = field(default_factory=dict)
    helpers: dict[Scope, list[str]] = field(default_factory=dict)
    opened: set[Scope] = field(default_factory=set)
    whole: set[Entity] = field(default_factory=set)
    is_opaque: bool = False

    def copy(self) -> Needs:
        parts = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(self, **{name: part.copy() for name, part in parts.items() if not isinstance(part, bool)})

    def roles(self, name: str) -> set[Role]:
        return {role for (root, _), role in self.changed.items() if root == name}


def needs_of(place: Place, names: Names) -> Needs:
    search = _Search(place, names, Needs())
    search.code(place.site.nodes, place.home)
    search.procedures(0)
    return search.needs


@dataclass(slots=True)
class _Search:
    place: Place
    names: Names
    needs: Needs
    pending: list[tuple[str, Meaning]] = field(default_factory=list)

    def code(self, nodes: Sequence[Node], outer: Scope) -> None:
        """`outer` is the scope around the nodes, whose names they are to keep."""
        whole = len(self.needs.whole)
        for node in nodes:
            try:
                self._node(node, outer)
            except Refusal as refusal:
                refusal.span = refusal.span or node.head.span
                raise
        operators = (op for node in nodes if node.sort != "declaration" for op in _OPERATOR.findall(node.text))
        is_defined = any(map(_DEFINED_OPERATOR.match, operators)) or len(self.needs.whole) > whole
        for spec, module in (pair for scope in outer.outwards() for pair in self.names.operators(scope)):
            if is_defined and not module:
                raise Refusal(f"the region may use {spec}, which no module exports", way_out="make it public")
            if module and (is_defined or self.needs.is_opaque):
                self.needs.operators[spec, module] = None
                self.needs.is_opaque = True

    def _node(self, node: Node, outer: Scope) -> None:
        self._all(node.inner if node.sort in ("do", "forall") else node.scope, in_head(node), outer)
        for directive in directives_of(node):
            for mention in in_directive(directive):
                if self.names.meaning(node.scope, mention.name).entity:
                    self._mention(node.scope, mention, outer)
        if node.inner is not node.scope:
            self._declared(node.inner, outer)
        if node.sort == "declaration" and node.text.startswith(("interface", "abstractinterface", "common")):
            self.needs.is_opaque = True

    def _declared(self, scope: Scope, outer: Scope) -> None:
        for entity in scope.entities.values():
            if entity.has("index") and not entity.type and scope.host:
                self._all(scope.host, in_expression(entity.name), outer)
            elif not entity.has("associate", "selected"):
                values = in_expression(",".join((*entity.bounds, entity.value)))
                self._all(scope, [*in_type(entity.type), *values], outer)
            if entity.has("type") and entity.inner:
                self._declared(entity.inner, outer)

    def _all(self, scope: Scope, mentions: Iterable[Mention], outer: Scope) -> None:
        for mention in mentions:
            self._mention(scope, mention, outer)

    def _mention(self, scope: Scope, mention: Mention, outer: Scope) -> None:
        needs, name = self.needs, mention.name
        if re.fullmatch(r"ieee_[gs]et_\w+", name):
            raise Refusal("the floating-point flags and modes are saved and restored around a procedure")
        is_formula = self._formula(scope, mention, outer)
        is_call = not is_formula and self._is_call(scope, mention)
        self._note_types(scope, mention, is_call)
        meaning = self.names.meaning(scope, name)
        entity = meaning.entity
        is_inner = meaning != self.names.meaning(outer, name)
        is_copied = bool(entity and entity.has("procedure") and not entity.has("generic") and not is_inner)
        needs.is_opaque |= is_call and not is_copied and not self._is_standard(scope, mention)
        if is_inner or is_formula:
            return
        if meaning.is_undeclared:
            if is_call or not self._is_implicit_variable(scope, name, outer):
                return self._reserve(name)
            meaning = Meaning(entity := self.names.variable(scope, name))
        if not entity and not is_call and self.place.is_privatised(name, None):
            raise Refusal(f"'{name}' is private to a thread, and its module has no source", way_out="name it with -I")
        if not (entity or meaning.module):
            needs.unread |= {use.statement: use for use in meaning.unread}
            return self._reserve(name)
        if name not in needs.named and is_copied:
            self.pending.append((name, meaning))
        self._claim(name, meaning)
        if entity and is_call and not mention.members:
            needs.functions.add(name)
        elif entity and is_variable(entity):
            self._variable(scope, mention, entity, outer, is_call)

    def _variable(self, scope: Scope, mention: Mention, entity: Entity, outer: Scope, is_call: bool) -> None:
        role, callee = mention.role, mention.given_to
        if is_call or (callee and self._is_call(scope, callee) and not self._is_harmless(scope, callee)):
            role = Role.HANDED
        if role is not Role.READ and self.needs.changed.get((mention.name, mention.text)) is not Role.ASSIGNED:
            self.needs.changed[mention.name, mention.text] = Role.HANDED if role is Role.HANDED else Role.ASSIGNED
        if scope.unit is not self.place.unit or outer is not self.place.home:
            meaning = self.needs.named[mention.name]
            if not meaning.module and self.names.variable(self.place.home, mention.name) is not entity:
                raise Refusal(f"a procedure that the region calls uses '{mention.name}', which is hidden at the region")
            is_statement_function = scope.sort == "construct" and not scope.end
            if not is_statement_function and self.place.is_privatised(mention.name, entity):
                raise Refusal(f"a procedure uses '{mention.name}', which OpenMP may make private here", None, "pass it")
            if not meaning.module and self.place.lists_variables:
                raise Refusal(f"a procedure uses '{mention.name}', which OpenMP's default clause may hide here")

    def _is_implicit_variable(self, scope: Scope, name: str, outer: Scope) -> bool:
        """Of the procedure that the region is in, or of a host; and not a helper's own."""
        if any(
            name in split(found[1], "/")[1::2] for s in scope.outwards() for found in declarations(s, "namelist(.*)")
        ):
            raise Refusal(f"the namelist '{name}' cannot be passed", way_out="move its transfer out of the region")
        if outer.unit is scope.unit:
            if not self.names.implicit_type(scope, name):
                raise Refusal(f"no declaration of '{name}' is found")
            return True
        return any(mention.name == name for node in nodes_of(outer) for mention in in_head(node))

    def _is_call(self, scope: Scope, mention: Mention) -> bool:
        path = self.names.path(scope, mention)
        if mention.members:
            is_known = len(path) > len(mention.members) or mention.members[-1] in ("re", "im", "len", "kind")
            return mention.role is Role.CALLED or not is_known
        if not path or mention.role is Role.CALLED or not mention.is_applied:
            return mention.is_applied
        is_substring = path[0].type.startswith("character") and parts(rf"{NAME}{INSIDE}", mention.text)
        if is_substring and len(split(is_substring[1], ":")) > 1:
            return False
        return not path[0].bounds and not path[0].has("associate", "selected", "type")

    def _is_standard(self, scope: Scope, call: Mention) -> bool:
        entity = self.names.meaning(scope, call.name).entity
        is_free = not entity or not entity.attributes - {"intrinsic"}
        return is_free and not call.members and call.role is not Role.CALLED and is_standard_function(call.name)

    def _is_harmless(self, scope: Scope, call: Mention) -> bool:
        """A function that leaves its arguments alone."""
        entity = self.names.meaning(scope, call.name).entity
        body = entity.inner if entity and entity.has("procedure") else None
        is_pure = bool(body and body.sort == "function" and body.prefixes and "impure" not in body.prefixes)
        return is_pure or self._is_standard(scope, call)

    def _note_types(self, scope: Scope, mention: Mention, is_call: bool) -> None:
        path = self.names.path(scope, mention)
        self.needs.opened |= {member.scope for member in path[1:] if not member.scope.exports(member.name)}
        if not path or not (of := self.names.derived(path[-1])):
            return
        callee = mention.given_to
        if callee and not is_call:
            called = self.names.meaning(scope, callee.name)
            is_inquiry = callee.name in ("size", "lbound", "ubound", "allocated", "associated", "present")
            is_function = called.entity and called.entity.inner and called.entity.inner.sort == "function"
            if is_inquiry or is_function or (called.entity and called.entity.has("procedure") and not called.module):
                return
        self.needs.whole.add(of)

    def _reserve(self, name: str) -> None:
        self.needs.reserved.add(name)
        self._require_one_meaning(name, name not in self.needs.named)

    def _claim(self, name: str, meaning: Meaning) -> None:
        is_same = self.needs.named.setdefault(name, meaning).identity == meaning.identity
        self._require_one_meaning(name, is_same and name not in self.needs.reserved)

    def _require_one_meaning(self, name: str, holds: bool) -> None:
        if not holds:
            raise Refusal(f"'{name}' means another thing in a procedure that the region calls", way_out="rename one")

    # What is copied

    def _formula(self, scope: Scope, mention: Mention, outer: Scope) -> bool:
        """Whether this calls a statement function."""
        name = mention.name
        owner = next((level for level in scope.outwards() if name in level.formulas), None)
        if not owner or not mention.is_applied or mention.members:
            return False
        meaning, definition = self.names.meaning(scope, name), owner.formulas[name]
        entity = meaning.entity
        if not meaning.is_undeclared and (not entity or entity.scope is not owner or is_variable(entity)):
            return False
        if definition in self.needs.formulas or owner not in outer.outwards():
            return True
        self._claim(name, Meaning(entity or self.names.variable(owner, name)))
        self.needs.formulas[definition] = self._lines(definition, definition)
        found = parts(rf"{NAME}{INSIDE}=(.*)", definition.text)
        assert found
        inner = Scope("construct", "", owner, definition)
        self._all(owner, in_expression(found[1]), owner)
        for dummy in split(found[1]):
            inner.declare(dummy, definition, "index")
        self._all(inner, in_expression(found[2]), owner)
        return True

    def _lines(self, first: Statement, last: Statement) -> list[str]:
        code, site = self.names.statements(first, last), self.place.site
        lines = macros.moved(self.names.file_of(first), code, self.names.library.main, (site.first, site.last))
        self.names.relied.update(dict.fromkeys(code))
        return lines

    def procedures(self, depth: int) -> None:
        """Copy those that cannot be used from a module, and the plain functions, which a compiler may inline."""
        for name, meaning in self.pending:
            assert meaning.entity and meaning.entity.inner
            body = meaning.entity.inner
            if not meaning.module:
                self.needs = self._with_helper(name, body, depth)
            elif body.sort == "function" and not any(map(_is_call_statement, nodes_of(body))):
                try:
                    self.needs = self._with_helper(name, body, depth)
                except Refusal:
                    self._keep_visible(body)
            self.needs.is_opaque |= body not in self.needs.helpers

    def _keep_visible(self, function: Scope) -> None:
        """Generated code inlines it all the same, and then names what it shares with the region's scope."""
        home = self.place.home
        for node in nodes_of(function):
            for mention in in_head(node):
                with suppress(Refusal):
                    entity = self.names.meaning(node.scope, mention.name).entity
                    if entity and entity is self.names.meaning(home, mention.name).entity:
                        self._mention(home, replace(mention, given_to=None), home)

    def _with_helper(self, name: str, body: Scope, depth: int) -> Needs:
        assert body.host and body.end
        if reason := self._why_not_copied(name, body, depth):
            way_out = "make it a public procedure of a module"
            raise Refusal(f"'{name}' would have to be copied, but {reason}", body.head.span, way_out)
        search = _Search(self.place, self.names, self.needs.copy())
        search.needs.helpers[body] = self._lines(body.head, body.end)
        search._declared(body, body.host)
        search.code(nodes_of(body), body.host)
        search.procedures(depth + 1)
        return search.needs

    def _why_not_copied(self, name: str, body: Scope, depth: int) -> str:
        assert body.host
        rules, ours = (self.names.implicit_rules(scope) for scope in (body.host, self.place.unit))
        scopes = {body, *(node.inner for node in nodes_of(body))}
        entities = [entity for scope in scopes for entity in scope.entities.values()]
        if body.saves_all or any(e.has("save", "static") and not e.has("parameter") for e in entities):
            return "it has saved variables"
        if body.contained or body.doubt or "bind(" in body.head.text or body.head.text.startswith("module"):
            return "it cannot be an internal procedure"
        if name != body.name:
            return "it is renamed"
        if any(rules) and rules != ours and not body.implicit.keys() >= set(ascii_lowercase):
            return "its implicit types are not those of the region"
        return f"calls are nested more than {MAX_HELPER_DEPTH} deep" if depth > MAX_HELPER_DEPTH else ""


def _is_call_statement(node: Node) -> bool:
    return any(mention.role is Role.CALLED for mention in in_head(node))
