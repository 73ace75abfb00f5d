"""The body of `Loop`: plain C, and the transforms that stand before its statements."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass

from loopwright.ir.errors import Span
from loopwright.recipes.expressions import parsed
from loopwright.recipes.orio.transforms import Place, Scope, require_known
from loopwright.recipes.recipe import RecipeError

_TRANSFORM = re.compile(r"\btransform\s+(\w+)\s*(?=\()")
_TOKEN = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|\S""", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#(if|ifdef|ifndef|elif|else|endif|define|undef|include)\b", re.MULTILINE)
_REMARK = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|#[^\n]*""", re.DOTALL)
_CLOSING = {"(": ")", "{": "}", "[": "]"}


@dataclass(frozen=True, slots=True)
class Transform:
    name: str
    arguments: Mapping[str, ast.expr]
    scope: Scope
    span: Span


def without_remarks(body: str, start: Span) -> str:
    """A `#` starts one. Orio would take a directive for one too, and so run the code that it turns off."""
    if found := _DIRECTIVE.search(body):
        span = Span(start.path, start.line + body.count("\n", 0, found.start()))
        raise RecipeError(f"#{found[1]} cannot stand in a Loop, where # starts a comment", span, "move it outside")
    return _REMARK.sub(lambda each: each[0] if each[0][0] != "#" else " " * len(each[0]), body)


def split(text: str, start: Span) -> tuple[str, list[Transform]]:
    """The code, in its old lines, and its transforms in the order in which they apply: the inner ones first."""
    calls = []
    while found := _TRANSFORM.search(text):
        span = Span(start.path, start.line + text.count("\n", 0, found.start()))
        end = _after_group(text, found.end(), span)
        call = parsed(found[1] + text[found.end() : end], span)
        if not isinstance(call, ast.Call) or call.args:
            raise RecipeError(f"{found[1]} takes its arguments by name", span)
        arguments = {each.arg or "": each.value for each in call.keywords}
        require_known(found[1], arguments, span)
        text = text[: found.start()] + re.sub(r"[^\n]", " ", text[found.start() : end]) + text[end:]
        calls.append((found[1], arguments, found.start(), span))
    return text, [
        Transform(name, arguments, (place_in(text, at), place_in(text, _after_statement(text, at, span))), span)
        for name, arguments, at, span in reversed(calls)
    ]


def place_in(text: str, at: int) -> Place:
    """The marker will stand just above the first line of code."""
    first = len(text) - len(text.lstrip())
    return (text.count("\n", first, at) + 1, at - text.rfind("\n", 0, at)) if at >= first else (0, 0)


def _next(text: str, at: int, span: Span) -> re.Match[str]:
    for token in _TOKEN.finditer(text, at):
        if not token[0].startswith(("/*", "//")):
            return token
    raise RecipeError("this transform, or the statement after it, is not complete", span)


def _after_group(text: str, at: int, span: Span) -> int:
    expected: list[str] = []
    while True:
        token = _next(text, at, span)
        at = token.end()
        if token[0] in _CLOSING:
            expected.append(_CLOSING[token[0]])
        elif [token[0]] == expected[-1:]:
            expected.pop()
        if not expected:
            return at


def _after_statement(text: str, at: int, span: Span) -> int:
    while (token := _next(text, at, span))[0] in ("for", "while"):
        at = _after_group(text, token.end(), span)
    if token[0] == "{":
        return _after_group(text, at, span)
    if token[0] == "if":
        at = _after_statement(text, _after_group(text, token.end(), span), span)
        following = _TOKEN.search(text, at)
        return _after_statement(text, following.end(), span) if following and following[0] == "else" else at
    while _next(text, at, span)[0] != ";":
        at = _after_group(text, at, span)
    return _next(text, at, span).end()
