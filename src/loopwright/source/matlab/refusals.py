"""Naming what a kernel may not hold, from where the parser stopped."""

import re
from collections.abc import Sequence
from itertools import takewhile

from lark import Token, UnexpectedCharacters, UnexpectedToken

from loopwright.ir.errors import LoopwrightError, Span

_STATEMENTS = {
    **dict.fromkeys(["for", "parfor", "while", "do"], "a loop"),
    **dict.fromkeys(["if", "switch", "try", "unwind_protect"], "a branch"),
    **dict.fromkeys(["global", "persistent"], "a lasting variable"),
    "return": "an early return",
    "function": "a second function",
}
_SIGNS = {
    r"\.?\\": "solving a system",
    r"\[": "a matrix or list in brackets",
    r":": "a range or an index",
    r"[<>]=?|[=~!]=": "a comparison",
    r"&&?|\|\|?|[~!]": "a logical operator or a placeholder",
    r"@": "a function handle",
    r"\{": "a cell array",
    r"\.[A-Za-z]\w*": "a field",
    r"(?<=[0-9])[ijIJ]\b": "a complex number",
}
_SPELT = {"LPAR": "(", "RPAR": ")", "LBRACE": "{", "RBRACE": "}", "EQUAL": "=", "COLON": ":", "NAME": "a name"}


def explained(error: UnexpectedCharacters | UnexpectedToken, text: str, path: str, seen: Sequence[Token]) -> Exception:
    """`seen` are the tokens that were read."""
    is_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
    start = len(text.rstrip()) if is_end else error.pos_in_stream or 0
    span = Span(path, text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start))
    before = [token for token in seen if (token.start_pos or 0) < start]
    statement = [*takewhile(lambda token: token.type != "_BREAK", reversed(before))][::-1]
    found = re.compile(r"\w+|\S").match(text, start)
    first = str(statement[0]) if statement else found[0] if found else ""
    if first in _STATEMENTS and len(statement) < len(before):
        what = f"`{first}` ({_STATEMENTS[first]}) is not supported"
        return LoopwrightError(what, Span(path, span.line), "a kernel is a list of assignments of whole operands")
    if len(statement) == 1 and statement[0].type == "NAME" and found and found[0] == "(":
        what = f"`{first}(...)` is not supported: a statement must assign a whole variable"
        return LoopwrightError(what, span)
    wanted = set(error.accepts or error.expected) if isinstance(error, UnexpectedToken) else error.allowed or set()
    for pattern, what in _SIGNS.items():
        if (sign := re.compile(pattern).match(text, start)) and not _is_punctuation(sign[0], wanted):
            return LoopwrightError(f"`{sign[0]}` ({what}) is not supported", span)
    met = "the text ends" if is_end else f"there is {found[0]!r}" if found else "the line ends"
    return LoopwrightError(f"{met}{_expectation(wanted, before)}", span)


def _is_punctuation(sign: str, wanted: set[str]) -> bool:
    """Outside an expression, these belong to a declaration."""
    return sign in ":{" and wanted.isdisjoint(["NUMBER", "TIMES"])


def _expectation(wanted: set[str], before: Sequence[Token]) -> str:
    after = f" after {before[-1].value!r}" if before and before[-1].strip() else ""
    if "NUMBER" in wanted and "MINUS" in wanted:
        return f"{after}, where an operand should be"
    opened = sum((token == "(") - (token == ")") for token in before)
    if "TIMES" in wanted and not opened:
        return f"{after}, where an operator or the end of the statement should be"
    words = [_SPELT[name] for name in sorted(wanted) if name in _SPELT]
    return f"{after}, where {' or '.join(words)} should be" if words else f"{after}, which is not expected"
