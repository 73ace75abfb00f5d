"""The text of a region as it is handed on, with some lines added or replaced."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from textwrap import wrap

from loopwright.source.fortran.lines import Line, Statement
from loopwright.source.fortran.options import Options

MAX_INDENT = 32


@dataclass(frozen=True, slots=True)
class Layout:
    """`starts` and `ends` are the offsets of what stands for each line. `outer_ends` take in what is added after it."""

    text: str
    starts: dict[Line, int]
    ends: dict[Line, int]
    outer_ends: dict[Line, int]


@dataclass(slots=True)
class Draft:
    lines: Sequence[Line]
    options: Options
    before: dict[Line, list[str]] = field(default_factory=dict)
    instead: dict[Line, list[str]] = field(default_factory=dict)
    after: dict[Line, list[str]] = field(default_factory=dict)

    def replace(self, statement: Statement, lines: list[str]) -> None:
        first, last = (line.number - self.lines[0].number for line in (statement.first, statement.last))
        self.instead.update({line: [] for line in self.lines[first : last + 1]})
        self.instead[statement.first] = lines

    def spell(self, like: Statement, code: str, sentinel: str = "") -> list[str]:
        """The lines of a new statement, indented like another. `sentinel` is `!$`, `!$omp` or nothing."""
        width = min(self.options.line_length, 72 if self.options.fixed else 132)
        if self.options.fixed:
            pieces = wrap(code, width - 6, drop_whitespace=False)
            return [f"{sentinel:5}{'&' if number else ' '}{piece}" for number, piece in enumerate(pieces)]
        margin = " " * min(like.span.column - 1, MAX_INDENT) + sentinel + " " * bool(sentinel)
        pieces = wrap(code, max(width - len(margin) - 2, 8), drop_whitespace=False)
        return [f"{margin}{'&' * (at > 0)}{piece}{'&' * (at < len(pieces) - 1)}" for at, piece in enumerate(pieces)]

    def laid_out(self) -> Layout:
        pieces: list[str] = []
        starts, ends, outer_ends, length = {}, {}, {}, 0
        newline = self.lines[0].ending or "\n"

        def add(texts: Sequence[str], ending: str) -> int:
            nonlocal length
            for text in texts:
                pieces.extend((text, ending))
                length += len(text) + len(ending)
            return length - len(pieces[-1]) if pieces else 0

        for line in self.lines:
            add(self.before.get(line, ()), newline)
            starts[line] = length
            ends[line] = add(self.instead.get(line, [line.text]), line.ending or newline)
            outer_ends[line] = add(self.after.get(line, ()), newline)
        return Layout("".join(pieces[:-1]), starts, ends, outer_ends)
