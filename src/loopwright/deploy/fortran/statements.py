"""Fortran text of either form as a list of statements. It accepts any text."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from loopwright.deploy.fortran.form import Form
from loopwright.deploy.tokens import BOM, tokenize

_LINE = re.compile(r"(?:[ \t]*#(?:\\[ \t]*(?:\r\n?|\n)|[^\r\n])*|[^\r\n]+)")
_SENTINEL = r"(?:\$(?:omp|acc|loopwright)|(?:dir|dec|gcc)\$|\s*@(?:locus|ice)\b|\$?\s*pragma\b)"
_FREE_DIRECTIVE = re.compile(rf"\s*!({_SENTINEL}[^!]*)", re.IGNORECASE)
_FIXED_DIRECTIVE = re.compile(rf"(?:[c*]|\s*!)({_SENTINEL}[^!]*)", re.IGNORECASE)
_FREE_CONDITIONAL = re.compile(r"\s*!\$(?=[\s&])")
_FIXED_CONDITIONAL = re.compile(r"[c*!]\$(?=[\s0-9]{3}|\t)|d", re.IGNORECASE)
_TAB_FORM = re.compile(r"([ 0-9]{0,5})\t([1-9]?)")
_PIECE = re.compile(r"""'[^']*'?|"[^"]*"?|[!;]|[^'"!;]+""")
_LABEL = re.compile(r"0*([0-9]*)(.*)", re.DOTALL)
_WORD = re.compile(r"[A-Za-z_][\w$]*")


class Statement(NamedTuple):
    """`text` has no label, and outside its strings no blanks and no capitals. A directive starts with `!` or `#`.

    `words` are its names as the preprocessor sees them, or the tokens of a `#` line. `start` and `end` cover whole
    lines. `conditions` say when it is compiled.
    """

    text: str
    label: str
    words: tuple[str, ...]
    start: int
    end: int
    conditions: tuple[str, ...] = ()

    @property
    def spelling(self) -> str:
        return f"{self.label} {self.text}"

    @property
    def meaning(self) -> tuple[str, ...]:
        return (self.spelling, *self.conditions)

    @property
    def is_marker(self) -> bool:
        return self.text.startswith(("!$loopwright", "!@locus", "!@ice", "!pragma", "!$pragma", "#pragma "))


class _Line(NamedTuple):
    code: str
    continues: bool
    conditional: bool


def statements(text: str, form: Form) -> list[Statement]:
    """Return the statements and directives in order. A directive inside a continued statement follows it."""
    found: list[Statement] = []
    pending = _Pending()
    for match in _LINE.finditer(text, len(BOM) if text.startswith(BOM) else 0):
        if directive := _directive(match.group(), *match.span(), form):
            pending.directives.append(directive)
        elif line := _fixed_line(match.group(), form) if form.fixed else _free_line(match.group(), pending.is_open):
            if not line.continues:
                found += pending.finish()
                pending = _Pending()
            pending.add(line, *match.span(), form)
    return found + list(pending.finish())


def _directive(line: str, start: int, end: int, form: Form) -> Statement | None:
    if line.lstrip().startswith("#") and not (form.fixed and line.startswith("     #")):
        tokens = tokenize(line.lstrip())
        words = tokens[0].words if tokens else ()
        takes_arguments = re.match(r"\s*#\s*define\s+\w+\(", line)
        return Statement(("#(" if takes_arguments else "#") + " ".join(words), "", words, start, end)
    if match := _FIXED_DIRECTIVE.match(line[: form.line_length]) if form.fixed else _FREE_DIRECTIVE.match(line):
        return Statement("!" + "".join(match[1].lower().split()), "", tuple(_WORD.findall(match[1])), start, end)
    return None


def _free_line(line: str, continues: bool) -> _Line | None:
    sentinel = _FREE_CONDITIONAL.match(line)
    line = line[sentinel.end() :] if sentinel else line
    code = line.lstrip()
    if code[:1] in ("", "!"):
        return None
    return _Line(code[1:] if continues and code.startswith("&") else line, continues, bool(sentinel))


def _fixed_line(line: str, form: Form) -> _Line | None:
    if sentinel := _FIXED_CONDITIONAL.match(line):
        line = " " * sentinel.end() + line[sentinel.end() :]
    if tab := _TAB_FORM.match(line):
        line = tab[1].ljust(5) + tab[2].ljust(1) + line[tab.end() :]
    line = line[: form.line_length]
    if not line.strip() or line[0] in "cC*" or (line.lstrip().startswith("!") and not line.startswith("     !")):
        return None
    continues = line[5:6] not in ("", " ", "0")
    return _Line(line[6:] if continues else f"{line[:5]} {line[6:]}", continues, bool(sentinel))


class _Pending:
    """The lines of one statement, or of several that `;` joins."""

    def __init__(self) -> None:
        self.directives: list[Statement] = []
        self.is_open = False
        self._parts: list[list[str]] = [[]]
        self._conditions: list[str] = []
        self._quote = ""
        self._start = self._end = -1

    def add(self, line: _Line, start: int, end: int, form: Form) -> None:
        if line.conditional:
            self._conditions.append(f"!$ {self._position()}")
        # Which branch a continuation line stands in is part of the statement.
        self._conditions += [f"{each.text} {self._position()}" for each in self.directives if each.start > self._end]
        self._start, self._end = self._start if self._start >= 0 else start, end
        pieces, reopened = _PIECE.findall(self._quote + line.code), len(self._quote)
        pieces = pieces[: pieces.index("!")] if "!" in pieces else pieces
        last = pieces[-1] if pieces else " "
        self._quote = last[0] if last[0] in "'\"" and last.count(last[0]) == 1 else ""
        self.is_open = not form.fixed and last.rstrip().endswith("&")
        if self.is_open:
            pieces[-1] = last.rstrip()[:-1]
        for number, piece in enumerate(pieces):
            if piece == ";":
                self._parts.append([])
            else:
                self._parts[-1].append(piece if number else piece[reopened:])

    def finish(self) -> Iterator[Statement]:
        for part in self._parts:
            pieces = _PIECE.findall("".join(part))
            text = "".join(piece if piece[0] in "'\"" else "".join(piece.lower().split()) for piece in pieces)
            words = tuple(word for piece in pieces if piece[0] not in "'\"" for word in _WORD.findall(piece))
            if text and (match := _LABEL.match(text)):
                yield Statement(match[2], match[1], words, self._start, self._end, tuple(self._conditions))
        yield from self.directives

    def _position(self) -> int:
        return sum(len("".join(piece.split())) for part in self._parts for piece in part)
