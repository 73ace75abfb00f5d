"""A C lexer that accepts any text. Offsets index the text as given, which is a file decoded as Latin-1."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from typing import NamedTuple

BOM = "\xef\xbb\xbf"

_CONTINUATION = re.compile(r"\\[ \t]*(?:\r\n?|\n)")
# A quote that is never closed takes the rest of its line, as it does in gcc and Clang.
_TOKEN = re.compile(
    r"""[ \t\f\v\0]*(?:
      (?P<newline>\r\n?|\n|\Z)
    | (?P<comment>//[^\r\n]*|/\*.*?(?:\*/|\Z))
    | (?P<string>(?:u8|[uUL])?(?:
          R"(?P<delimiter>[^\s()\\"]{0,16})\(.*?\)(?P=delimiter)"
        | "(?:[^"\\\r\n]+|\\[^\r\n]?)*"?
        | '(?:[^'\\\r\n]+|\\[^\r\n]?)*'?))
    | (?P<name>[A-Za-z_$\x80-\xff][\w$\x80-\xff]*)
    | (?P<number>\.?[0-9](?:[eEpP][+-]|'?\w|\.)*)
    | (?P<punctuation>\.\.\.|<<=|>>=|%:%:|->|\+\+|--|<<|>>|&&|\|\||\#\#|::|[-+*/%&|^<>=!]=|<:(?!:)|:>|<%|%>|%:|.)
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_DIGRAPHS = {"<:": "[", ":>": "]", "<%": "{", "%>": "}", "%:": "#", "%:%:": "##"}


class Token(NamedTuple):
    """`kind` is "name", "number", "string" (character constants too), "punctuation" or "directive".

    `text` is the stretch from `start` to `end` without line continuations, and a digraph has its usual spelling.
    A directive is a whole logical line, up to its newline; `words` holds the texts of its tokens after the `#`.
    """

    kind: str
    text: str
    start: int
    end: int
    words: tuple[str, ...] = ()


def tokenize(text: str) -> list[Token]:
    """Return the tokens of `text`, those in `#if 0` branches too, without comments and byte order mark."""
    joints: list[int] = []
    removed = [0]
    for match in _CONTINUATION.finditer(text):
        joints.append(match.start() - removed[-1])
        removed.append(removed[-1] + len(match.group()))
    if not joints:
        return _scan(text)

    def in_place(token: Token) -> Token:
        # A directive keeps a continuation that it ends with, so that what follows it is its newline.
        side = bisect_right if token.kind == "directive" else bisect_left
        start = token.start + removed[bisect_right(joints, token.start)]
        return Token(token.kind, token.text, start, token.end + removed[side(joints, token.end)], token.words)

    return [in_place(token) for token in _scan(_CONTINUATION.sub("", text))]


def _scan(text: str) -> list[Token]:
    tokens = []
    at_line_start = True
    directive_start = None
    words: list[str] = []
    for match in _TOKEN.finditer(text, len(BOM) if text.startswith(BOM) else 0):
        kind = match.lastgroup or ""
        if kind == "comment":
            continue
        start, end = match.span(kind)
        if kind == "newline":
            if directive_start is not None:
                tokens.append(Token("directive", text[directive_start:start], directive_start, start, tuple(words)))
            at_line_start, directive_start = True, None
            continue
        word = text[start:end]
        word = _DIGRAPHS.get(word, word)
        if directive_start is not None:
            words.append(word)
        elif at_line_start and word == "#":
            directive_start, words = start, []
        else:
            tokens.append(tuple.__new__(Token, (kind, word, start, end, ())))  # Twice as quick as calling the class.
        at_line_start = False
    return tokens
