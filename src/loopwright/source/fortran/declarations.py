"""Entering specification statements in a scope."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile
from string import ascii_lowercase

from loopwright.ir.errors import Refusal
from loopwright.source.fortran.lines import Statement
from loopwright.source.fortran.patterns import GROUP, INSIDE, NAME, TYPE, names_in, parts, split
from loopwright.source.fortran.scopes import Scope, Use

_ATTRIBUTES = (
    "allocatable|asynchronous|codimension|contiguous|dimension|external|intrinsic|optional|pointer|protected|save"
    "|target|value|volatile|automatic|static|enumerator"
)
_ENTITY = rf"({NAME})(?:\*\d+(?=\())?(?:{INSIDE})?(\[~*\])?(\*\d+|\*{GROUP})?(?:=>?(.+)|(/.*))?"
_IGNORED = rf"(import|namelist|format\(|sequence|bind{GROUP}|intent{GROUP}|enum,|endenum).*"


def declare(scope: Scope, statement: Statement) -> bool:
    """Whether this is a specification statement. It must not be an assignment."""
    text = statement.text
    if found := parts(rf"use(?:,(?:non_)?intrinsic)?(?:::)?({NAME})(,only:)?,?(.*)", text):
        pairs = (item.partition("=>") for item in split(found[3]))
        renames = {local: remote or local for local, _, remote in pairs}
        scope.uses.append(Use(found[1], bool(found[2]), renames, statement))
    elif text.startswith("implicit"):
        _implicit(scope, statement)
    elif found := parts(rf"({TYPE}|procedure{GROUP})(?:,(.*?)::|::|,)?(.+)", text):
        _typed(scope, statement, found[1], split(found[2]), found[3])
    elif found := parts(rf"parameter{INSIDE}", text):
        _entities(scope, statement, found[1], "parameter")
    elif found := parts(r"(public|private)(?:::)?(.*)", text):
        scope.access.update(dict.fromkeys(split(found[2]) or [""], found[1] == "public"))
    elif text == "save":
        scope.saves_all = True
    elif text.startswith("pointer("):
        for pair in split(text.removeprefix("pointer")):
            _entities(scope, statement, pair[1:-1], "cray")
    elif found := parts(rf"({_ATTRIBUTES})(?:::)?(.+)", text):
        items = (item for item in split(found[2]) if not item.startswith("/"))
        _entities(scope, statement, ",".join(items), found[1])
    elif text.startswith("common"):
        _common(scope, statement)
    elif text.startswith("equivalence"):
        for group in split(text.removeprefix("equivalence")):
            for item in split(group[1:-1]):
                scope.declare(item.partition("(")[0], statement, "equivalence")
    elif text.startswith("data"):
        for objects in split(text.removeprefix("data"), "/")[::2]:
            for name in _initialised(objects):
                scope.declare(name, statement, "save")
    elif text.startswith(("entry", "include'", "structure", "record/")):
        scope.doubt = Refusal(_why_doubted(statement), statement.span)
    else:
        return bool(parts(_IGNORED, text))
    return True


def _initialised(objects: str) -> Iterator[str]:
    """The variables in a list of a DATA statement, without the counters of its implied loops."""
    for item in takewhile(lambda item: not parts(".*=.*", item), split(objects)):
        yield from _initialised(item[1:-1]) if item.startswith("(") else re.findall(f"^{NAME}", item)


def _why_doubted(statement: Statement) -> str:
    if statement.text.startswith("include"):
        return "this included file is not found, and may declare anything; name its folder with -I"
    return "a procedure with ENTRY, STRUCTURE or RECORD statements is not modelled"


def _implicit(scope: Scope, statement: Statement) -> None:
    for item in split(statement.text.removeprefix("implicit")):
        if item.startswith("none"):
            if item != "none(external)":
                scope.implicit.update(dict.fromkeys(ascii_lowercase, ("", statement)))
        elif found := parts(rf"({TYPE}){INSIDE}", item):
            for letters in filter(None, split(found[2])):
                chosen = (letter for letter in ascii_lowercase if letters[0] <= letter <= letters[-1])
                scope.implicit.update(dict.fromkeys(chosen, (found[1], statement)))
        else:
            _not_understood(scope, statement)


def _typed(scope: Scope, statement: Statement, of: str, attributes: list[str], items: str) -> None:
    words = [attribute.partition("(")[0].partition("[")[0] for attribute in attributes]
    words += ["external"] if of.startswith("procedure") else []
    shape = next((split(word[len("dimension(") : -1]) for word in attributes if word.startswith("dimension(")), [])
    for item in split(
        re.sub("/[^/]*/", "//", items) if "::" not in statement.text and parts(".*/.*", items) else items
    ):
        if not (found := parts(_ENTITY, item)):
            return _not_understood(scope, statement)
        _, name, bounds, cobounds, length, value, data = found
        entity = scope.declare(name, statement, *words)
        length = length or "".join(re.findall(rf"^{NAME}(\*\d+)", item))
        entity.type = names_in(of)[0] + length if length else of
        entity.bounds = tuple(split(bounds) or shape) or entity.bounds
        entity.value = value or entity.value
        if cobounds:
            entity.attributes.add("codimension")
        if value or data:
            entity.attributes.add("save")
        for word in {"public", "private"}.intersection(words):
            scope.access[name] = word == "public"


def _entities(scope: Scope, statement: Statement, items: str, attribute: str) -> None:
    for item in split(items):
        if not (found := parts(_ENTITY, item)):
            return _not_understood(scope, statement)
        entity = scope.declare(found[1], statement, attribute)
        entity.bounds = tuple(split(found[2])) or entity.bounds
        entity.value = found[5] or entity.value


def _common(scope: Scope, statement: Statement) -> None:
    pieces = ["", *split(statement.text.removeprefix("common"), "/")]
    for block, items in zip(pieces[::2], pieces[1::2], strict=False):
        _entities(scope, statement, items.strip(","), "common")
        for item in split(items.strip(",")):
            scope.declare(item.partition("(")[0], statement, f"/{block}/")


def declare_per_thread(scope: Scope, directive: Statement) -> None:
    if found := parts(rf"\$ompthreadprivate{INSIDE}", directive.text):
        listed = split(found[1])
        for entity in scope.entities.values():
            if entity.name in listed or entity.has(*(name for name in listed if "/" in name)):
                entity.attributes.add("threadprivate")


def _not_understood(scope: Scope, statement: Statement) -> None:
    scope.doubt = Refusal("this declaration is not understood, so no name here is certain", statement.span)
