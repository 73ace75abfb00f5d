"""A file with its variants, in which every line still has its name and number."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Iterable, Iterator, Sequence

from loopwright.deploy.fortran.form import Form
from loopwright.deploy.languages import Language
from loopwright.deploy.splicing import NEWLINE, Edit, LineNumbers, edited, ends_of_branches
from loopwright.deploy.tokens import BOM, tokenize

if TYPE_CHECKING:
    from loopwright.deploy.fortran.statements import Statement

_HELPERS = "<loopwright>"


def numbered(path: str, text: str, edits: Sequence[Edit], helpers: Sequence[str], form: Form | None, line: str) -> str:
    """`form` is that of a Fortran file. `line` starts a directive that sets the line number.

    New code counts as the line of its region's first statement, and the original's lines in it keep their numbers.
    """
    # Without a directive in the file there is nothing to look for, and the tokens take long.
    tokens = tokenize(text) if re.search(r"#\s*(if|line|\d)", text) else []
    numbers = LineNumbers(text, tokens)

    def renumbered(edit: Edit) -> Edit:
        new, old = NEWLINE.split(edit.code.rstrip("\r\n")), text[edit.start : edit.end]
        first, starts = numbers.at(edit.start), set(_free_lines("\n".join(new), form))
        lines = [""]
        for index, (code, offset) in enumerate(zip(new, _origins(new, NEWLINE.split(old), _lead(old, form)))):
            lines += [f"{line} {first + offset}", code] if index in starts else [code]
        return Edit(edit.start, edit.end, "\n".join([*lines, f"{line} {numbers.at(edit.end)}", ""]))

    # A directive in a branch that is not taken has no effect, so each later branch and the end need their own.
    resumed = [Edit(end, end, f"\n{line} {numbers.at(end) + 1}") for end in ends_of_branches(tokens, edits)]
    body = edited(text, [*map(renumbered, edits), *resumed], Language.FORTRAN if form else Language.C)
    preamble = "".join(helper.strip("\r\n") + "\n" for helper in dict.fromkeys(helpers))
    name = os.fsencode(path).decode("latin-1").replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    # Some compilers name the whole file after its first directive.
    start = f'{line} 1 "{name}"\n'
    return (f'{start}{line} 1 "{_HELPERS}"\n{preamble}' if preamble else "") + start + _without_mark(body)


def _without_mark(text: str) -> str:
    return text[len(BOM) :] if text.startswith(BOM) else text


def _lead(original: str, form: Form | None) -> int:
    """How many lines of markers and comments come before the first statement."""
    if form:
        starts = (each.start for each in _statements(original, form) if each.text[:1] not in "#!")
    else:
        starts = (token.start for token in tokenize(original) if token.kind != "directive")
    return len(NEWLINE.findall(original, 0, next(starts, 0)))


def _origins(new: Sequence[str], old: Sequence[str], default: int) -> list[int]:
    """For each new line, the index of an old one. The original comes last in a variant, so matching starts there."""
    telling = {line.strip(): index for index, line in enumerate(old) if re.search(r"\w.*[=(]", line)}
    origins = [telling.get(line.strip(), default) for line in new]
    limit = len(new)
    for index in reversed(range(len(old))):
        wanted = old[index].strip()
        place = next((place for place in reversed(range(limit)) if wanted and wanted in new[place]), None)
        if place is not None:
            origins[place], limit = index, place
    return origins


def _free_lines(code: str, form: Form | None) -> Iterator[int]:
    """The lines before which a directive may stand: not in a string, a macro's arguments or a continued line."""
    yield 0
    index = done = 0
    for start in _fortran_starts(code, form) if form else _c_starts(code):
        index, done = index + code.count("\n", done, start), start
        yield index


def _fortran_starts(code: str, form: Form) -> list[int]:
    starts, end = [], 0
    for statement in _statements(code, form):
        starts += [statement.start] if statement.start >= end and statement.text[:1] != "!" else []
        end = max(end, statement.end)
    return starts


def _c_starts(code: str) -> Iterator[int]:
    depth = end = 0
    for token in tokenize(code):
        start = code.rfind("\n", 0, token.start) + 1
        if not depth and start > end and not code[start : token.start].strip() and code[start - 2 : start] != "\\\n":
            yield start
        depth, end = depth + (token.text == "(") - (token.text == ")"), token.end


def _statements(text: str, form: Form) -> Iterable[Statement]:
    from loopwright.deploy.fortran.statements import statements  # Its patterns would slow a compile of C.

    return statements(text, form)
