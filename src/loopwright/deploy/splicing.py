"""Replacing stretches of a source file and leaving its other bytes alone."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from typing import Iterable, Iterator, Sequence

from loopwright.deploy.languages import Language
from loopwright.deploy.macros import Macros
from loopwright.deploy.tokens import BOM, Token, tokenize

NEWLINE = re.compile(r"\r\n?|\n")
_FORTRAN_COMMENT = re.compile(r"^(?:\*|[cC]\W).*|!.*", re.MULTILINE)
_END_OF_LINE = re.compile(r"[ \t]*(?:[\r\n]|\Z)")


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    code: str


def splice(
    text: str,
    edits: Iterable[Edit],
    helpers: Iterable[str] = (),
    macros: Macros | None = None,
    language: Language = Language.C,
) -> str:
    """Return `text` with the edits made, and each helper put once before the first token.

    In Fortran the helpers open the file, since the comments there belong to its first program unit.

    New lines end as the file's first line does. If the file uses `__LINE__`, directly or through `macros` (by default
    its own), `#line` directives keep its values.
    """
    preamble = "".join(helper.strip("\r\n") + "\n\n" for helper in dict.fromkeys(helpers))
    tokens, edits, fortran = tokenize(text), list(edits), language is Language.FORTRAN
    if preamble:
        first_token, after_mark = tokens[0].start if tokens else len(text), len(BOM) if text.startswith(BOM) else 0
        top = min([after_mark if fortran else first_token, *(edit.start for edit in edits)])
        edits.append(Edit(top, top, preamble))
    macros = macros or Macros(tokens)
    code = tokenize(_FORTRAN_COMMENT.sub("", text).replace("//", " ")) if fortran else tokens
    used = {word for token in code for word in token.words or [token.text]}
    if line_dependent := {word for word in used if word == "__LINE__" or "__LINE__" in macros.expansion(word)}:
        edits = _keeping_line_numbers(text, tokens, edits, line_dependent | {"assert"})
    return edited(text, edits, language)


def edited(text: str, edits: Iterable[Edit], language: Language) -> str:
    """Return `text` with the edits made and nothing added."""
    fortran = language is Language.FORTRAN
    first_newline = NEWLINE.search(text)
    newline = first_newline.group() if first_newline else "\n"
    pieces, done = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        if edit.start < done:
            raise ValueError(f"edits overlap at offset {edit.start}")
        pieces.append(text[done : edit.start])
        pieces.append(NEWLINE.sub(newline, edit.code if fortran else _set_apart(edit, _line_so_far(pieces), text)))
        done = edit.end
    return "".join([*pieces, text[done:]])


def _line_so_far(pieces: Sequence[str]) -> str:
    line = ""
    for piece in reversed(pieces):
        cut = max(piece.rfind("\n"), piece.rfind("\r"))
        line = piece[cut + 1 :] + line
        if cut >= 0:
            break
    return line


def _set_apart(edit: Edit, before: str, text: str) -> str:
    """A directive needs a line to itself, and a closing `//` comment must not swallow what follows it."""
    code = edit.code
    if code.lstrip(" \t").startswith("#") and before.replace(BOM, "").strip(" \t"):
        code = "\n" + code
    swallows = not any(token.start == len(code) + 1 for token in tokenize(code + " ;"))
    return code + "\n" if swallows and not _END_OF_LINE.match(text, edit.end) else code


def _keeping_line_numbers(text: str, tokens: Sequence[Token], edits: Sequence[Edit], users: set[str]) -> list[Edit]:
    numbers = LineNumbers(text, tokens)

    def renumbered(edit: Edit) -> Edit:
        # A line of the original that reappears in the code keeps its number.
        first = numbers.at(edit.start)
        old = {line.strip(): first + n for n, line in enumerate(NEWLINE.split(text[edit.start : edit.end]))}
        lines: list[str] = []
        for line in NEWLINE.split(edit.code):
            continued = lines and lines[-1].endswith("\\")
            if line.strip() in old and not continued and any(token.text in users for token in tokenize(line)):
                lines.append(f"#line {old[line.strip()]}")
            lines.append(line)
        code = "\n".join(lines).rstrip("\n")
        return Edit(edit.start, edit.end, f"{code}\n#line {numbers.at(edit.end)}\n")

    # A `#line` in a branch that is not taken has no effect, so each later branch and the end need their own.
    after_branches = [Edit(end, end, f"\n#line {numbers.at(end) + 1}") for end in ends_of_branches(tokens, edits)]
    return [*map(renumbered, edits), *after_branches]


def ends_of_branches(tokens: Sequence[Token], edits: Sequence[Edit]) -> Iterator[int]:
    """Yield the end of each `#elif`, `#else` and `#endif` that follows an edit in the same conditional."""
    opened = []
    for token in tokens:
        word = token.words[0] if token.words else ""
        if word.startswith("if"):
            opened.append(token.start)
        elif word.startswith(("el", "endif")) and opened:
            start = opened.pop() if word == "endif" else opened[-1]
            replaced = any(edit.start <= token.start < edit.end for edit in edits)
            if not replaced and any(start < edit.end <= token.start for edit in edits):
                yield token.end


class LineNumbers:
    """The value of `__LINE__` at each offset, with the file's own `#line` directives taken into account."""

    def __init__(self, text: str, tokens: Sequence[Token]) -> None:
        self._starts = [0, *(match.end() for match in NEWLINE.finditer(text))]
        self._resets, self._shifts = [-1], [0]
        for token in tokens:
            words = token.words[1:] if token.words[:1] == ("line",) else token.words
            if words and words[0].isdecimal():
                self._resets.append(token.end)
                self._shifts.append(int(words[0]) - bisect_right(self._starts, token.end) - 1)

    def at(self, offset: int) -> int:
        return bisect_right(self._starts, offset) + self._shifts[bisect_left(self._resets, offset) - 1]
