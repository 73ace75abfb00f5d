"""Taking apart the text of one statement, which has no blanks."""

from __future__ import annotations

import re
from typing import Iterator

NAME = r"[a-z][\w$]*"

_STRING = re.compile(r"""'[^']*'?|"[^"]*"?""")
_TOKEN = re.compile(rf"%{NAME}|(\.[a-z]+\.)|[0-9]+(?:\.(?![a-z]+\.)[0-9]*)?(?:[edq][-+]?[0-9]+)?|({NAME})")
_KIND_SUFFIX = re.compile(rf"(?<![\w$])[0-9.]+(?:[edq][-+]?[0-9]+)?_({NAME})|\._({NAME})")
_CALL = re.compile(rf"({NAME})\(")
_TYPES = ("real", "integer", "complex", "logical")
# The intrinsic functions with a kind argument, and how many arguments come before it.
_BEFORE_KIND = {
    **dict.fromkeys(("real", "int", "nint", "aint", "anint", "floor", "ceiling", "logical", "ichar", "iachar"), 1),
    **dict.fromkeys(("len", "len_trim", "shape", "storage_size", "maskl", "maskr"), 1),
    **dict.fromkeys(("cmplx", "size", "lbound", "ubound", "count", "maxloc", "minloc"), 2),
}


def outline(text: str) -> str:
    """Return `text` with a blank for each character in a string or between brackets."""
    depth, characters = 0, []
    for character in _STRING.sub(lambda string: " " * len(string.group()), text):
        depth -= character in ")]"
        characters.append(" " if depth > 0 else character)
        depth += character in "(["
    return "".join(characters)


def items(text: str) -> list[str]:
    """Split at the commas outside brackets."""
    return [text[slice(*match.span())] for match in re.finditer("[^,]+", outline(text))]


def bracketed(text: str, opener: int) -> str:
    """Return what lies between the bracket at `opener` and its partner."""
    depth = 0
    for place in range(opener, len(text)):
        depth += (text[place] == "(") - (text[place] == ")")
        if not depth:
            return text[opener + 1 : place]
    return text[opener + 1 :]


def is_assignment(text: str) -> bool:
    return re.fullmatch(r"[^=,:]*=[^,]*", outline(text)) is not None


def names(text: str) -> set[str]:
    """Return the names and dotted operators, but not those of components. A keyword sticks to a name after it."""
    return {operator or name for operator, name in _TOKEN.findall(_STRING.sub(" ", text))} - {""}


def executable_names(text: str) -> set[str]:
    """As `names`, but `do` and `call` do not stick to the name after them."""
    if not is_assignment(text):
        text = re.sub(rf"^(?:{NAME}:)?do[0-9]*,?(?:while|concurrent)?(?=\(|{NAME}=|$)|(?:^|(?<=\)))call", " ", text)
    return names(text)


def kinds(text: str, is_type: bool = False) -> Iterator[str]:
    """Yield the names on which a kind depends. `is_type`: the text starts with a type, as a declaration does."""
    text = _STRING.sub(" ", text)
    for suffixes in _KIND_SUFFIX.findall(text):
        yield "".join(suffixes)
    for call in _CALL.finditer(text):
        before = 0 if is_type and call[1].endswith(_TYPES) else _BEFORE_KIND.get(call[1])
        if before is not None or "kind=" in text:
            for number, argument in enumerate(items(bracketed(text, call.end() - 1))):
                if argument.startswith("kind=") or (before is not None and number >= before):
                    yield from names(argument)
