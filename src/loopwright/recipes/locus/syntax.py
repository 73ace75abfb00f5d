"""Locus text as a tree whose nodes know their places."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from loopwright.ir.errors import Span
from loopwright.recipes.blame import at, suggestion
from loopwright.recipes.locus.values import Value, number
from loopwright.recipes.recipe import RecipeError

MAX_NESTING = 100
_WORDS = {"True": True, "False": False, "None": None}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", '"': '"', "'": "'", "\n": ""}
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
# Bytes that are not UTF-8 are carried as the surrogates from DC80 to DCFF.
_NO_TEXT = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
_DEFINITIONS = ("Search", "CodeReg", "OptSeq", "Query", "def", "import", "extern")
_KEYWORDS = (*_DEFINITIONS, "OR", "if", "elif", "else", "for", "while", "return", "print")


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """`kind` is a rule of the grammar. The parts are nodes, names and operators, or a constant's value."""

    kind: str
    parts: tuple[Any, ...]
    span: Span

    @property
    def children(self) -> list[Node]:
        return [part for part in self.parts if isinstance(part, Node)]

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


@cache
def _parser() -> Lark:
    return Lark.open("grammar.lark", rel_to=__file__, start="program", parser="lalr", propagate_positions=True)


def parse(text: str, path: str) -> Node:
    reading = _parser().parse_interactive(text)
    seen: list[Token] = []
    try:
        seen.extend(reading.iter_parse())
        return _node(reading.feed_token(Token("$END", "")), Span(path, 1), 0)
    except UnexpectedCharacters as error:
        raise _stray(text[error.pos_in_stream :], Span(path, error.line, error.column)) from None
    except UnexpectedToken as error:
        before = [token for token in seen if token is not error.token]
        raise _unexpected(error.token, error.accepts or error.expected, before, path) from None


def _node(tree: Tree[Token], around: Span, nesting: int) -> Node:
    span = around if tree.meta.empty else Span(around.path, tree.meta.line, tree.meta.column)
    if nesting > MAX_NESTING:
        reason = f"blocks and operators are nested more than {MAX_NESTING} deep"
        raise RecipeError(reason, span, "give the parts names")

    def part(child: Tree[Token] | Token | None) -> object:
        if isinstance(child, Tree):
            return _node(child, span, nesting + 1)
        if child is not None and (tree.data == "constant" or child.type == "STRING"):
            return _constant(child, span)
        return child and str(child)

    return Node(str(tree.data), tuple(map(part, tree.children)), span)


def _constant(token: Token, span: Span) -> Value:
    if token.type == "NUMBER":
        with at(span):
            return number(token)
    if token.type != "STRING":
        return _WORDS[token]
    inside = token[3:-3] if token.startswith('"""') else token[1:-1]
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else _ESCAPES.get(found[2], found[0]), inside)
    if bad := _NO_TEXT.search(text):
        raise RecipeError(f"a string cannot hold the character {bad[0]!a}", span)
    return text


def _stray(rest: str, span: Span) -> RecipeError:
    if rest[0] in "\"'":
        return RecipeError("this string does not end on its line", span, f"close it with {rest[0]}")
    if rest[0] in "&|":
        return RecipeError(f"unexpected {rest[0]!r}", span, f"did you mean {rest[0] * 2}?")
    way_out = 'strings take plain quotes: "' if rest[0] in "\u201c\u201d\u2018\u2019`" else None
    if rest[0] in "\0\udcff\udcfe":
        way_out = "save the recipe as UTF-8 text"
    return RecipeError(f"unexpected character {rest[0]!a}", span, way_out or "remove it, or put it in a string")


def _unexpected(token: Token, accepted: set[str], before: list[Token], path: str) -> RecipeError:
    found = "end of file" if token.type == "$END" else repr(str(token)[:40])
    last = before[-1] if before else token
    after_last = Span(path, last.end_line or 1, last.end_column or 1)
    here = after_last if token.type == "$END" else Span(path, token.line or 1, token.column or 1)
    starts_statement = len(before) < 2 or before[-2] in (";", "{", "}")
    if last.type == "NAME" and starts_statement and (near := suggestion(last, _KEYWORDS, listing=False, likeness=0.7)):
        return RecipeError(f"unknown keyword {last}", Span(path, last.line or 1, last.column or 1), near)
    if token == "/" and "NUMBER" in accepted:
        return RecipeError("unexpected '/'", here, "a comment starts with #")
    if "RBRACE" in accepted and (token.type == "$END" or token in _DEFINITIONS):
        return RecipeError(f"unexpected {found}", here, f"expected '}}' for the block of line {_open_block(before)}")
    if "SEMICOLON" in accepted and "IF" not in accepted and here.line > after_last.line:
        here = after_last
    return RecipeError(f"unexpected {found}", here, f"expected {_expectation(accepted)}")


def _open_block(tokens: list[Token]) -> int | None:
    lines = []
    for token in tokens:
        if token == "{":
            lines.append(token.line)
        elif token == "}":
            lines.pop()
    return lines[-1]


def _expectation(accepted: set[str]) -> str:
    if "NUMBER" in accepted:
        return "a statement" if "IF" in accepted else "a value"
    wanted: list[str] = [name for name in ("SEMICOLON", "COMMA", "RPAR", "RSQB", "LBRACE") if name in accepted]
    wanted = wanted or (["NAME"] if "NAME" in accepted else sorted(accepted))
    patterns = (_parser().get_terminal(name).pattern for name in wanted)
    return " or ".join(
        repr(p.value) if p.type == "str" else f"a {n.lower()}" for n, p in zip(wanted, patterns, strict=True)
    )
