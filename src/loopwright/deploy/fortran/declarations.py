"""What a statement says about each name that it declares."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Container, Iterator

from loopwright.deploy.fortran.statements import Statement
from loopwright.deploy.fortran.syntax import NAME, is_assignment, items, kinds, names, outline

TYPE = (
    r"(?:(?:integer|real|double(?:precision|complex)|complex|logical|character|byte)(?:\*[0-9]+|\*?\( *\))?"
    r"|(?:type|class|procedure)\( *\)|record/\w+/)"
)

_ATTRIBUTE = (
    r"(?:(?:co)?dimension|allocatable|pointer|target|optional|value|save|external|intrinsic|contiguous|protected"
    r"|volatile|asynchronous|public|private|automatic|static|enumerator|(?:intent|bind)\( *\))"
)
_LEAD = re.compile(rf"([^=]*?)::|({TYPE}|{_ATTRIBUTE}),?")
_ENTITY = re.compile(rf"({NAME}|/{NAME}/)((?:[(*\[][^=/]*)?)([=/].*)?")
_GROUP = re.compile(r"/([^/]*)/|([^/,]+)")
_EXECUTABLE = re.compile(
    rf"(?:{NAME}:)?(?:do|if\(|else|end|call|go|continue|cycle|exit|return|stop|errorstop|pause|print|select|case|rank"
    r"|where\(|forall\(|(?:de)?allocate\(|nullify\(|read|write\(|open\(|close\(|inquire\(|rewind|backspace|flush"
    r"|wait\(|format\(|namelist/|sync|critical|(?:un)?lock\(|assign[0-9]|import|sequence$|include['\"])"
)
_HOST_STAYS_VISIBLE = ("volatile", "asynchronous", "public", "private")
_SECOND_KEYWORDS = ("precision", "complex")


@dataclass(frozen=True)
class Definition:
    """One thing that is said about a name. `text` leaves out `value`, which only a named constant has.

    `hides`: a name of the host is out of sight. `typed`: no implicit rule applies. `shaped`: it may be an array.
    """

    text: str
    sources: tuple[Statement, ...]
    uses: frozenset[str] = frozenset()
    kinds: frozenset[str] = frozenset()
    value: str = ""
    hides: bool = True
    typed: bool = False
    shaped: bool = False


def definitions(statement: Statement, macros: Container[str]) -> Iterator[tuple[str, Definition]]:
    """A statement that cannot be made out may say anything about each of its words."""
    text, sources = statement.text, (statement,)
    if is_assignment(text):
        return
    expands = any(word in macros for word in statement.words[:1])
    found = None if expands else _parsed(statement)
    if found is None and _EXECUTABLE.match(text) and not expands:
        return
    yield from found or ()
    # Without `::`, a type that -D defines may have stuck to the first name.
    words = {word.lower() for word in statement.words[1:]}
    unclear = words if found is None else set() if "::" in text else words - _known(text, found)
    anything = Definition(text, sources, frozenset(words), frozenset(words), hides=False)
    yield from ((word, anything) for word in unclear)


def _known(text: str, found: list[tuple[str, Definition]]) -> set[str]:
    return {*names(text), *_SECOND_KEYWORDS, *(name for name, _ in found), *re.findall(NAME, text)}


def _parsed(statement: Statement) -> list[tuple[str, Definition]] | None:
    text, sources = statement.text, (statement,)
    if text.startswith("parameter("):
        return _entities("parameter", text[len("parameter(") : -1], statement)
    if text.startswith(("equivalence(", "pointer(", "!$ompthreadprivate(")):
        whole = Definition(text, sources, frozenset(names(text)), frozenset(names(text)), hides=text[0] != "!")
        return [(name, whole) for name in (*whole.uses, *re.findall(rf"/{NAME}/", text))]
    if text.startswith("common"):
        return list(_common(text[len("common") :], statement))
    if text.startswith("data"):
        saved = Definition("data", sources, hides=False)
        return [(name, saved) for name in re.findall(NAME, re.sub("/[^/]*/", ",", outline(text[len("data") :])))]
    if lead := _LEAD.match(outline(text)):
        return _entities(text[: lead.end(lead.lastindex or 0)], text[lead.end() :], statement)
    return None


def _common(text: str, statement: Statement) -> Iterator[tuple[str, Definition]]:
    block = "//"
    for match in _GROUP.finditer(outline(text)):
        if match[2]:
            yield from _entities(f"common{block}", text[slice(*match.span())], statement, block) or ()
        else:
            block = match.group()


def _entities(lead: str, text: str, statement: Statement, block: str = "") -> list[tuple[str, Definition]] | None:
    attributes = items(lead)
    constant, typed = "parameter" in attributes, re.match(TYPE, outline(lead)) is not None
    selectors = "".join(attribute[attribute.find("(") :] for attribute in attributes if "(" in attribute)
    found = []
    for item in items(text):
        if not (entity := _ENTITY.fullmatch(outline(item))):
            return None
        shape, start = item[slice(*entity.span(2))], entity.end(2)
        value = item[start + 1 :] if constant else ""
        used = names(re.sub(r"^\((?:in|out|inout)\)|(?<=\))\((?:in|out|inout)\)", "", selectors) + shape)
        definition = Definition(
            f"{lead} {entity[1]}{shape}{item[start : start + 1]}",
            (statement,),
            frozenset(used | {block} - {""}),
            frozenset([*kinds(lead, is_type=True), *kinds(shape)]),
            value,
            hides=lead not in _HOST_STAYS_VISIBLE,
            typed=typed,
            shaped=bool(shape) or "dimension" in lead or lead.startswith("character"),
        )
        found.append((entity[1], definition))
    return found
