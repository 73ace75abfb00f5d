"""Other labels and construct names for a copy of Fortran code, since a procedure cannot have one twice."""

from __future__ import annotations

import re
from itertools import count, product
from string import ascii_lowercase
from typing import Iterable, Mapping

from loopwright.deploy.fortran.form import Form
from loopwright.deploy.fortran.statements import Statement, statements

_LETTERS = ascii_lowercase[::-1]
_CONSTRUCT_NAME = re.compile(r"([a-z]\w*):(?!:)")
_NAMES_LABELS = re.compile(r"(?:\w+:)?do\d+,?(?:while\(|\w+=.*,)|(?:if\(.*\))?goto[\d(]|if\(.*\)\d+,\d+,\d+$")
_LABELS = re.compile(r"(?:\bdo|\bgo\s*to\s*\(?|\)(?=\s*\d+\s*,\s*\d+\s*,\s*\d+\s*(?:!|$)))[\s\d,]*\d", re.IGNORECASE)


class Labels:
    """New ones occur nowhere in the file, whose `text` is given. They are as long as the old, as a line may be full."""

    def __init__(self, text: str, form: Form) -> None:
        self._form = form
        self._taken = {*re.findall(r"[a-z]\w*", text.lower()), *(each.label for each in statements(text, form))}

    def apart_from(self, original: str, copy: str) -> str:
        own = statements(original, self._form)
        for name in (match[1] for each in own for match in [_CONSTRUCT_NAME.match(each.text)] if match):
            names = ("".join(letters) for size in count(len(name)) for letters in product(_LETTERS, repeat=size))
            copy = re.sub(rf"(?<![%\w]){name}\b", self._fresh(names), copy, flags=re.IGNORECASE)
        new = {each.label: self._fresh(map(str, count(10 ** (len(each.label) - 1)))) for each in own if each.label}
        by_place: dict[tuple[int, int], list[Statement]] = {}
        for statement in statements(copy, self._form) if new else ():
            by_place.setdefault((statement.start, statement.end), []).append(statement)
        for (start, end), held in sorted(by_place.items(), reverse=True):
            copy = copy[:start] + _relabelled(copy[start:end], held, new) + copy[end:]
        return copy

    def _fresh(self, candidates: Iterable[str]) -> str:
        found = next(each for each in candidates if each not in self._taken)
        self._taken.add(found)
        return found


def _relabelled(lines: str, held: list[Statement], new: Mapping[str, str]) -> str:
    def number(match: re.Match[str]) -> str:
        return new.get(match[0].lstrip("0"), match[0]).rjust(len(match[0]))

    if held[0].label:
        lines = re.sub(r"\d+", number, lines, count=1)
    if any(_NAMES_LABELS.match(each.text) for each in held):
        lines = _LABELS.sub(lambda match: re.sub(r"\d+", number, match[0]), lines)
    return lines
