"""Hiding the values of symbolic constants from a fingerprint, but not their types or their shapes."""

from __future__ import annotations

import re
from typing import AbstractSet

from loopwright.deploy.declarations import enumerations
from loopwright.deploy.macros import macro_name, takes_arguments
from loopwright.deploy.tokens import Token
from loopwright.deploy.unit import Unit, Words, spelling

_INTEGER = re.compile(r"(0x[0-9a-f]{1,32}|0b[01]{1,128}|0[0-7]{0,43}|[1-9][0-9]{0,38})([ul]*)")
_DECIMAL_FRACTION = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?([fl]?)")
_ARITHMETIC = {"(", ")", "+", "-", "*", "/", "%", "<<", ">>"}


def masked(unit: Unit, places: range, symbols: AbstractSet[str]) -> Words:
    """Return the words at `places`, such that a new value for one of the `symbols` leaves them the same."""
    hidden: dict[int, Words] = {}
    for members in enumerations(unit, places):
        next_relies_on_it = False
        for member in reversed(members):
            symbolic, explicit = unit.word(member.start) in symbols, unit.word(member.start + 1) == "="
            if symbolic and explicit and not next_relies_on_it:
                hidden.update(dict.fromkeys(member[2:], ()))
                hidden[member.start + 2] = _shape(("(", *unit.words(member[2:]), ")"))
            next_relies_on_it = not explicit and (next_relies_on_it or not symbolic)
    return tuple(word for place in places for word in hidden.get(place, _masked_macro(unit.tokens[place], symbols)))


def _masked_macro(token: Token, symbols: AbstractSet[str]) -> Words:
    if macro_name(token) in symbols and not takes_arguments(token):
        return ("#", *token.words[:2], *_shape(token.words[2:]), "\n")
    return spelling(token)


def _shape(words: Words) -> Words:
    """A constant that acts as one operand is reduced to its types; anything else only loses its digits."""
    shape = tuple(map(_type_of, words))
    types = {kind for kind, word in zip(shape, words) if kind != word}
    constant = all(word in _ARITHMETIC or word in types for word in shape)
    return tuple(sorted(types)) if constant and _is_one_operand(words) else shape


def _is_one_operand(words: Words) -> bool:
    words = words[1:] if words[:1] in (("-",), ("+",)) else words
    depth = 0
    for word in words[:-1]:
        depth += (word == "(") - (word == ")")
        if depth == 0:
            return False
    return True


def _type_of(word: str) -> str:
    """Return a stand-in that numbers of one type share, or any other word as it is."""
    number = word.lower().replace("'", "") if not word.startswith("'") else word
    if integer := _INTEGER.fullmatch(number):
        digits, suffix = integer.groups()
        bits = int(digits, 8 if digits.isdigit() and digits.startswith("0") else 0).bit_length()
        return f"<integer {suffix}>" if bits < 32 else f"<integer {suffix} of {bits} bits, {digits[0] == '0'}>"
    if fraction := _DECIMAL_FRACTION.fullmatch(number):
        return f"<floating {fraction.group(1)}>"
    return word
