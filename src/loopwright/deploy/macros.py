"""What macros may expand to, in any branch of any `#if`."""

from __future__ import annotations

import re
from typing import AbstractSet, Iterable

from loopwright.deploy.tokens import Token, tokenize

_NAME = re.compile(r"[A-Za-z_$\x80-\xff][^'\"]*\Z")


def is_name(word: str) -> bool:
    return _NAME.match(word) is not None


def macro_name(token: Token) -> str | None:
    """Return the name that `token` defines or undefines."""
    return token.words[1] if len(token.words) > 1 and token.words[0] in ("define", "undef") else None


def takes_arguments(definition: Token) -> bool:
    if definition.words[2:3] != ("(",):
        return False
    # The leading `;` makes the lexer give the parts of the directive.
    _, _, _, name, parenthesis, *_ = tokenize(";" + definition.text)
    return name.end == parenthesis.start


def replacement(definition: Token) -> tuple[str, ...]:
    """Return the words of a macro's body, without its parameters."""
    words = definition.words[2:]
    if takes_arguments(definition) and ")" in words:
        close = words.index(")")
        parameters = set(filter(is_name, words[:close]))
        return tuple(word for word in words[close + 1 :] if word not in parameters)
    return words


def can_be_pasted(name: str, pieces: AbstractSet[str]) -> bool:
    """Tell whether `##` could make `name` from `pieces`."""
    ends = [0]
    for end in range(1, len(name) + 1):
        if any(name[start:end] in pieces for start in ends):
            ends.append(end)
    return ends[-1] == len(name)


class Macros:
    def __init__(self, tokens: Iterable[Token]) -> None:
        self._bodies: dict[str, set[str]] = {}
        self._expansions: dict[str, frozenset[str]] = {}
        for token in tokens:
            if name := macro_name(token):
                self._bodies.setdefault(name, set()).update(replacement(token))

    def __contains__(self, name: str) -> bool:
        return name in self._bodies

    def expansion(self, name: str) -> frozenset[str]:
        """Return every word that `name` can expand to, through other macros too. Arguments are not included."""
        if name not in self._bodies:
            return frozenset()
        if name not in self._expansions:
            words: set[str] = set()
            waiting = [name]
            while waiting:
                new = self._bodies.get(waiting.pop(), set()) - words
                words |= new
                waiting += new
            self._expansions[name] = frozenset(words)
        return self._expansions[name]
