"""Telling from tokens alone what the namespaces and classes of C++ declare. A class counts as one declaration."""

from __future__ import annotations

from pathlib import PurePath
from typing import Iterator

from loopwright.deploy.declarations import Declaration, declaration, enumerations
from loopwright.deploy.languages import Language, language_of
from loopwright.deploy.macros import is_name
from loopwright.deploy.tokens import tokenize
from loopwright.deploy.unit import Unit

# Stands for all that code can use without naming it: operators, and what `using namespace` lets in.
UNNAMED = "operator"

_CLASS_KEYS = {"class", "struct", "union", "enum"}
_AFTER_NAME = {"(", "[", "=", ",", ";", "{", ":", "final", "__attribute__"}
_NOT_NAMES = {"const", "noexcept", "decltype", "override", "final", "requires", "alignas", "__attribute__", "throw"}


def is_cpp(path: str | PurePath, text: str) -> bool:
    """A `.h` file is C++ if it holds what C cannot."""
    if PurePath(path).suffix != ".h":
        return language_of(path) is Language.CPP
    words = [token.text for token in tokenize(text)]
    return any(
        (word, following) == ("template", "<")
        or (word in ("class", "namespace") and is_name(following))
        or (word, following) == ("std", "::")
        for word, following in zip(words, words[1:])
    )


def namespace_scope(unit: Unit, places: range, around: tuple[str, ...] = ()) -> Iterator[Declaration]:
    """Yield the declarations of a file or namespace, and of the namespaces in it."""
    head: list[int] = []
    for place in unit.outermost(places):
        word, words = unit.word(place), [unit.word(each) for each in head]
        if word in ("}", "namespace", "extern") and words[-1:] == ["{"]:
            yield _declared(unit, head, around)
            head, words = [], []
        if word == "}" or (word == "{" and words[-2:] == ["extern", '"C"']):
            head = []
        elif word == "{" and ("namespace" in words or words[-2:] == ["extern", '"C++"']):
            yield from namespace_scope(unit, unit.inside(place), (*around, *words))
            head = []
        elif word == ";" or (word == "{" and _ends_function(unit, words, place)):
            yield _declared(unit, [*head, place], around)
            head = []
        else:
            head.append(place)
    if head:
        yield _declared(unit, head, around)


def _ends_function(unit: Unit, head: list[str], opener: int) -> bool:
    """The declaration goes on after a class, an initialiser, a member's `{...}` and a list of requirements.

    In doubt it goes on, since two declarations that are taken for one only make more variants stale.
    """
    closer = unit.after(opener) - 1
    following = unit.beside(closer, 1)
    has_declarator = following in ("*", "&") or unit.word(closer + 2) in (";", ",", "[", "=", "{", "(")
    if "typedef" in head or (has_declarator and _CLASS_KEYS & set(head)):
        return False
    before = head[:-1] if head[-1:] == ["("] else head
    if before[-1:] == ["requires"] and before[-2:-1] in (["requires"], ["&&"], ["||"]):
        return False
    return "(" in head and following not in (";", ",", "{", "catch", "(", ")")


def _depths(words: list[str]) -> list[int]:
    """How deep in angle brackets each word leaves off. If one of them compares, nothing counts as inside."""
    depths = [0]
    for previous, word in zip(["", *words], words):
        opens = is_name(previous) and previous != "operator"
        depths.append(max(0, depths[-1] + {"<": opens, ">": -1, ">>": -2}.get(word, 0)))
    return [0] * len(words) if depths[-1] else depths[1:]


def _declared(unit: Unit, outer: list[int], around: tuple[str, ...]) -> Declaration:
    places = range(outer[0], unit.after(outer[-1]))
    words = [unit.word(place) for place in outer]
    found = declaration(unit, places) if any(word in unit.macros for word in words) else None
    names = set(found.names if found else ())
    candidate = ""
    for previous, word, following, depth in zip(["", *words], words, [*words[1:], ""], _depths(words)):
        if word == "operator" or (previous, word) == ("using", "namespace"):
            names.add(UNNAMED)
        if depth == 0 and is_name(word) and word not in _NOT_NAMES:
            candidate = word
            names.update([word] if previous in _CLASS_KEYS else [])
        if depth == 0 and following in _AFTER_NAME and (word == candidate or word in (">", ">>")):
            names.add(candidate)
        if word == ":" and previous in (")", "(", "noexcept") and "?" not in words:
            break
    if "(" not in words or _CLASS_KEYS & set(words[:2]):
        names.update(unit.word(member.start) for members in enumerations(unit, places) for member in members)
        names.update(_friends(unit, places))
    if "typedef" in words or "(" in words:
        names.update(unit.word(at + 2) for at in outer if unit.word(at) == "(" and unit.word(at + 1) in ("*", "&"))
    return Declaration(places, frozenset(names - _CLASS_KEYS), found.pieces if found else frozenset(), around)


def _friends(unit: Unit, places: range) -> Iterator[str]:
    """A friend that a class defines is found without naming the class."""
    for place in places:
        if unit.word(place) == "friend":
            rest = unit.outermost(range(place, places.stop))
            end = next((each for each in rest if unit.word(each) in ("(", ";", "operator")), place)
            yield UNNAMED if unit.word(end) == "operator" else unit.word(end - 1)
