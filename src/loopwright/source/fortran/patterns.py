"""Taking apart the text of a statement. Patterns see only what is outside brackets."""

import re
from functools import lru_cache

NAME = r"[a-z_$][\w$]*"
GROUP = r"\(~*\)"
INSIDE = r"\((~*)\)"
TYPE = (
    r"(?:doubleprecision|doublecomplex|byte"
    rf"|(?:integer|real|complex|logical|character)(?:\*\d+|\*?{GROUP})?|(?:type|class){GROUP})"
)
ASSIGNMENT = rf"({NAME}(?:{GROUP}|\[~*\]|%{NAME})*)=([^,>][^,]*)"
JUMPS = re.compile(r"goto\(?([\d,]+)|\)(\d+,\d+,\d+)$|(?:err|end|eor)=(\d+)|[(,][*&](\d+)|^assign(\d+)")


@lru_cache(maxsize=256)
def _outline(text: str) -> str:
    letters, depth = [], 0
    for letter in text:
        depth -= letter in ")]"
        letters.append("~" if depth > 0 else letter)
        depth += letter in "(["
    return "".join(letters)


def parts(pattern: str, text: str) -> tuple[str, ...] | None:
    """The whole text and then the groups, if the pattern matches all of it. A group that takes no part is empty."""
    match = re.fullmatch(pattern, _outline(text))
    return tuple(text[slice(*match.span(group))] for group in range(match.re.groups + 1)) if match else None


def split(text: str, separator: str = ",") -> list[str]:
    cuts = [-1, *(match.start() for match in re.finditer(separator, _outline(text))), len(text)]
    return [text[cuts[at] + 1 : cuts[at + 1]] for at in range(len(cuts) - 1)] if text else []


def names_in(text: str) -> list[str]:
    return re.findall(r"[A-Za-z_$][\w$]*", text)
