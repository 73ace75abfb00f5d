"""Following the names of a Fortran region to all that gives them their meaning."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import takewhile
from typing import AbstractSet, Iterable, Iterator

from loopwright.deploy.facts import NAME
from loopwright.deploy.fortran.declarations import Definition
from loopwright.deploy.fortran.modules import Modules
from loopwright.deploy.fortran.scopes import UNITS, Scope
from loopwright.deploy.fortran.statements import Statement
from loopwright.deploy.fortran.syntax import executable_names, kinds, names

_OVERLOADS = (
    "assignment(=)",
    *(f"operator({sign})" for sign in ("+", "-", "*", "/", "**", "==", "/=", "<", "<=", ">", ">=")),
)
_KEYWORD = re.compile(r"(?:end(?:do|if)\w*|else|(?:else)?if|then|continue|cycle|exit|\..*)\Z")


class Reliance:
    """Follows names to their definitions, and on to the names in those.

    The value of one of the `symbols` is left out, unless a kind depends on it.
    """

    def __init__(self, home: Scope, modules: Modules, symbols: AbstractSet[str]) -> None:
        self._home = home
        self.macros: set[str] = set()
        self._modules = modules
        self._symbols = symbols
        self._facts: dict[str, set[tuple[str, ...]]] = defaultdict(set)
        self._waiting: list[tuple[str, Scope, bool, bool]] = []
        self._seen: set[object] = set()
        self._exports: dict[tuple[Scope, str, str, bool], list[Definition]] = {}

    def on_statement(self, statement: Statement, scope: Scope) -> None:
        if not statement.is_marker:
            self.on_names(executable_names(statement.text), scope)
            self.on_names(kinds(statement.text, "::" in statement.text), scope, pinned=True)
            self._on_source(statement, scope)

    def on_names(self, used: Iterable[str], scope: Scope, pinned: bool = False, own: bool = True) -> None:
        """Names that are not the user's `own` follow no implicit rule."""
        self._waiting += [(name, scope, pinned, own) for name in used]

    def on_macros(self, words: Iterable[str], scope: Scope) -> None:
        waiting = list(words)
        while waiting:
            if self._is_new(((word := waiting.pop()), scope)):
                self.macros.add(word)
                for order, line in enumerate(scope.unit.defines.get(word, ())):
                    self._facts[NAME + word].add((str(order), *line.meaning))
                    self.on_names((each.lower() for each in line.words[2:]), scope, pinned=True, own=False)
                    waiting += [*line.words[2:], *_tested(line)]

    def facts(self) -> dict[str, list[str]]:
        while self._waiting:
            if self._is_new(wanted := self._waiting.pop()):
                self._resolve(*wanted)
        return {key: [repr(each) for each in sorted(facts)] for key, facts in sorted(self._facts.items())}

    def _is_new(self, thing: object) -> bool:
        known = thing in self._seen
        self._seen.add(thing)
        return not known

    def _on_source(self, statement: Statement, scope: Scope) -> None:
        self.on_macros([*statement.words, *_tested(statement)], scope)

    def _resolve(self, name: str, scope: Scope, pinned: bool, own: bool) -> None:
        key, pinned = NAME + name, pinned or name not in self._symbols
        found: list[Definition] = []
        searched: list[Scope] = []
        hidden = False
        for each in scope.outwards():
            if each.kind == "file" or not hidden:
                searched.append(each)
                here = self._look_in(each, name, key, pinned)
                found += here
                hidden = hidden or any(d.hides and not any(s.conditions for s in d.sources) for d in here)
        if not any(definition.shaped for definition in found):
            for each in searched:
                for formula in each.formulas.get(name, ()):
                    self._facts[key].add(formula.meaning)
                    self.on_statement(formula, each)
        if own and not any(definition.typed for definition in found) and (found or not _KEYWORD.match(name)):
            self._on_rules(scope)
            if not found and any(name in _variables(host) for host in searched if _is_host(host, scope)):
                self._facts[key].add(("the host's",))

    def _look_in(self, scope: Scope, name: str, key: str, pinned: bool) -> list[Definition]:
        """Note all that `scope` says about `name`, itself or through the modules that it uses."""
        where = f"module {scope.name}" if scope.kind == "module" else f"{scope.kind} "
        found = list(scope.definitions.get(name, ()))
        for definition in found:
            conditions = [condition for source in definition.sources for condition in source.conditions]
            value = definition.value if pinned else ""
            self._facts[key].add((where, definition.text, value, *conditions))
            self.on_names(definition.uses, scope, own=False)
            self.on_names({*definition.kinds, *names(value)}, scope, pinned=True, own=False)
            self._on_macros_of(definition, value, scope)
        if found:
            self._facts[key].update((where, *default.meaning) for default in scope.defaults)
            if scope.kind == "module" and not any(definition.typed for definition in found):
                self._on_rules(scope)
        for member in scope.members.get(name, ()):
            self._on_member(member, key, scope)
            found.append(Definition("", tuple(member.headers), hides=member.kind != "interface", typed=True))
        return found + list(self._look_in_modules(scope, name, key, pinned))

    def _on_macros_of(self, definition: Definition, value: str, scope: Scope) -> None:
        """Only the macros in this name's part of a statement count."""
        text = definition.text + value
        for source in definition.sources:
            self.on_macros([*(word for word in source.words if word.lower() in text), *_tested(source)], scope)

    def _look_in_modules(self, scope: Scope, name: str, key: str, pinned: bool) -> Iterator[Definition]:
        for use in scope.uses:
            if name not in use.listed and (use.only or name in use.listed.values()):
                continue
            remote, modules = use.listed.get(name, name), self._modules.named(use.module)
            inner = [each for m in modules for each in self._exported(m, remote, key, pinned)]
            if inner or name in use.listed:
                self._facts[key].add(("use", use.module, remote, *use.statement.conditions))
                self._facts[key].update(default.meaning for module in modules for default in module.defaults)
                self.on_macros(_tested(use.statement), scope)
                typed, shaped = not inner or any(d.typed for d in inner), not inner or any(d.shaped for d in inner)
                yield Definition("", (use.statement,), hides=name in use.listed, typed=typed, shaped=shaped)
            elif not modules and not _is_declared(scope, name) and not _KEYWORD.match(name):
                self._facts["a `use` of a module with no source"].add((use.module,))

    def _exported(self, module: Scope, name: str, key: str, pinned: bool) -> list[Definition]:
        wanted = (module, name, key, pinned)
        if wanted not in self._exports:
            self._exports[wanted] = []
            self._exports[wanted] = self._look_in(module, name, key, pinned)
        return self._exports[wanted]

    def _on_member(self, member: Scope, key: str, owner: Scope) -> None:
        """A procedure, type, enumeration or generic interface counts whole."""
        body = [each for each in member.statements if not each.is_marker]
        self._facts[key].add((owner.kind, *(text for each in body for text in each.meaning)))
        if not self._is_new(member):
            return
        for statement in body:
            self._on_source(statement, member)
            if member.kind == "procedure":
                self.on_statement(statement, member)
                self.on_names(kinds(statement.text, is_type=statement in member.headers), member, pinned=True)
            elif member.kind != "type" or "procedure" in statement.text or statement in member.headers:
                self.on_names({*names(statement.text), *map(str.lower, statement.words)}, owner, True, own=False)
        for definition in (each for group in member.definitions.values() for each in group if member.kind == "type"):
            self.on_names(definition.uses, owner, own=False)
            self.on_names(definition.kinds, owner, pinned=True, own=False)
        if member.kind == "type":
            self.on_names(_OVERLOADS, self._home, own=False)

    def _on_rules(self, scope: Scope) -> None:
        for each in scope.outwards():
            for rule in each.rules:
                self._facts["an implicit rule"].add((each.kind, *rule.meaning))
                self.on_names(kinds(rule.text, is_type=True), each, pinned=True, own=False)
                self._on_source(rule, each)


def _tested(statement: Statement) -> list[str]:
    return re.findall(r"\w+", " ".join(statement.conditions))


def _is_declared(scope: Scope, name: str) -> bool:
    return name in scope.members or any(each.hides for each in scope.definitions.get(name, ()))


def _is_host(host: Scope, scope: Scope) -> bool:
    units = [each for each in scope.outwards() if each.kind in UNITS]
    return host in units[1:] and host.kind != "module"


def _variables(host: Scope) -> set[str]:
    """The names that the host's own statements use without brackets, and so may declare implicitly."""
    texts = takewhile("contains".__ne__, (each.text for each in host.statements))
    return {name for text in texts for name in executable_names(text) if f"{name}(" not in text}
