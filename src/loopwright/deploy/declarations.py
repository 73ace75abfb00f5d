"""Telling from tokens alone where statements end and which names they may declare. In doubt, they declare it."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from loopwright.deploy.macros import can_be_pasted, is_name
from loopwright.deploy.unit import Unit

_AGGREGATES = {"struct", "union", "enum"}
_ATTRIBUTES = {"__attribute__", "__attribute", "__declspec", "_Alignas", "alignas", "asm", "__asm", "__asm__"}
_TYPE_OPERATORS = {"typeof", "__typeof", "__typeof__", "typeof_unqual", "_Atomic", "_BitInt"}
_SPECIFIERS = {
    *("void", "char", "short", "int", "long", "float", "double", "signed", "unsigned", "bool", "_Bool", "_Complex"),
    *("const", "volatile", "restrict", "__restrict", "__restrict__", "constexpr", "inline", "__extension__"),
    *("typedef", "static", "extern", "auto", "register", "_Thread_local", "thread_local", "__thread"),
    *_AGGREGATES,
    *_ATTRIBUTES,
    *_TYPE_OPERATORS,
}
_CONTROL = {"if", "else", "for", "while", "do", "switch", "case", "default", "return", "goto", "break", "continue"}
_KEYWORDS = _SPECIFIERS | _CONTROL | {"sizeof", "_Static_assert", "static_assert"}
_AFTER_DECLARATOR = {"(", "[", "=", ",", ";", ")", *_ATTRIBUTES}


class Declaration(NamedTuple):
    """`pieces`: a macro in it uses `##`, so it may also declare any name that these words make.

    `around` holds the words that open the namespaces around it.
    """

    places: range
    names: frozenset[str]
    pieces: frozenset[str]
    around: tuple[str, ...] = ()

    def declares(self, name: str) -> bool:
        return name in self.names or (bool(self.pieces) and can_be_pasted(name, self.pieces))


def statements(unit: Unit, places: range) -> Iterator[range]:
    """Split one level of a block or file. A statement ends with `;` or with a block, unless `else` follows."""
    start = None
    head: list[str] = []
    for place in unit.outermost(places):
        start = place if start is None else start
        word = unit.word(place)
        if (word, head) in (("{", ["extern", '"C"']), ("}", [])):
            start, head = None, []
        elif word == ";" or (word == "{" and place in unit.closers and _opens_block(head)):
            head = []
            if unit.beside(unit.after(place) - 1, 1) != "else":
                yield range(start, unit.after(place))
                start = None
        elif word == "(" and head and head[-1] in _ATTRIBUTES:
            head.pop()
        else:
            head.append(word)
    if start is not None:
        yield range(start, places.stop)


def _opens_block(head: list[str]) -> bool:
    return "=" not in head and (_AGGREGATES.isdisjoint(head) or head[-1] == "(")


def file_scope(unit: Unit) -> list[Declaration]:
    items: list[range] = []
    for item in statements(unit, range(len(unit.tokens))):
        # The parameters of an old-style function are declared between its header and its body.
        while items and (unit.word(item.start) == "{" or _lacks_header(unit, item)):
            item = range(items.pop().start, item.stop)
        items.append(item)
    return [declaration(unit, item) for item in items]


def _lacks_header(unit: Unit, item: range) -> bool:
    outer = list(unit.outermost(item))
    if [unit.word(place) for place in outer[-2:]] != [";", "{"]:
        return False
    return not any(unit.word(place) == "(" and is_name(unit.word(unit.after(place))) for place in outer)


def in_scope(unit: Unit, block: range, place: int) -> Iterator[Declaration]:
    """Yield the declarations inside `block` that are in scope at `place`."""
    while True:
        for statement in statements(unit, block):
            if statement.stop > place:
                break
            yield from _if_declaration(unit, statement)
        else:
            return
        head = list(unit.outermost(range(statement.start, place)))
        opener = head.pop() if head and unit.after(head[-1]) > place else None
        for outer in head:
            if unit.word(outer) == "for":
                for initialiser in list(statements(unit, unit.inside(outer + 1)))[:1]:
                    yield from _if_declaration(unit, initialiser)
            elif unit.word(outer) in unit.macros:
                yield declaration(unit, range(outer, unit.after(outer + 1) if outer + 1 in head else outer + 1))
        if opener is None:
            return
        block = unit.inside(opener)


def _if_declaration(unit: Unit, statement: range) -> Iterator[Declaration]:
    outer = list(unit.outermost(statement))
    words = [unit.word(place) for place in outer]
    while ":" in words and (words[0] == "case" or words[1:2] == [":"]):
        label = words.index(":") + 1
        outer, words = outer[label:], words[label:]
    first, second, third = [*words, "", "", ""][:3]
    if first in _CONTROL:
        return
    pointer_in_parentheses = second == "(" and unit.word(outer[1] + 1) == "*" and third in ("(", "[", "=")
    named_type = is_name(first) and (is_name(second) or second == "*" or pointer_in_parentheses)
    if first in _SPECIFIERS or first == "[" or first in unit.macros or named_type:
        yield declaration(unit, range(outer[0], statement.stop))


def declaration(unit: Unit, places: range) -> Declaration:
    is_function = unit.word(places.stop - 1) == "}"
    names: set[str] = set() if is_function else set(_tags_and_enumerators(unit, places))
    pieces: set[str] = set()
    for place in _declarator_level(unit, places):
        word, following = unit.word(place), unit.beside(place, 1)
        if word in unit.macros:
            words = set(unit.macros.expansion(word))
            if following == "(":
                arguments = unit.words(unit.inside(place + 1))
                words.update(arguments, *map(unit.macros.expansion, arguments))
            if following in _AFTER_DECLARATOR or following == "{" or not words.isdisjoint(";{"):
                names |= {each for each in words if is_name(each) and each not in unit.macros}
                pieces |= words if "##" in words else set()
        elif following in _AFTER_DECLARATOR or following in unit.macros:
            names.add(word)
            if is_function and following == "(" and word not in _KEYWORDS:
                break
    return Declaration(places, frozenset(names - _KEYWORDS), frozenset(pieces))


def _declarator_level(unit: Unit, places: range) -> Iterator[int]:
    """Yield the places of the names outside initialisers, sizes, bodies and parameter lists."""
    in_initialiser = False
    place = places.start
    while place < places.stop:
        word, previous = unit.word(place), unit.word(place - 1)
        in_initialiser = word == "=" or (in_initialiser and word not in (",", ";"))
        if not in_initialiser and unit.tokens[place].kind == "name":
            names_a_type = unit.word(place + 1) == "(" and unit.word(place + 2) == "*"
            if word in unit.macros or not names_a_type:
                yield place
        after_specifier = previous in _SPECIFIERS and previous not in _ATTRIBUTES and previous not in _TYPE_OPERATORS
        groups = word == "(" and (after_specifier or previous in ("*", ",", "(") or unit.word(place + 1) == "*")
        place = place + 1 if groups and not in_initialiser else unit.after(place)


def _tags_and_enumerators(unit: Unit, places: range) -> Iterator[str]:
    for place in unit.places_of("{", places):
        if is_name(unit.word(place - 1)):
            yield unit.word(place - 1)
    for members in enumerations(unit, places):
        for member in members:
            # The list may come from a macro.
            yield from declaration(unit, member).names | {unit.word(member.start)}


def enumerations(unit: Unit, places: range) -> Iterator[list[range]]:
    """Yield for each `enum` with a body the places of its members, each a name and perhaps `=` and a value."""
    for place in unit.places_of("enum", places):
        rest = unit.outermost(range(place, places.stop))
        opener = next((each for each in rest if unit.word(each) in ("{", ";", ",", "=", ")")), place)
        if unit.word(opener) == "{":
            members: list[list[int]] = [[]]
            for each in unit.outermost(unit.inside(opener)):
                if unit.word(each) == ",":
                    members.append([])
                else:
                    members[-1].append(each)
            yield [range(member[0], unit.after(member[-1])) for member in members if member]
