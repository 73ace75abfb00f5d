"""What a marker says about its region on any machine: `short(k, l)` and `distinct(a, b)`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from loopwright.ir.errors import Span
from loopwright.ir.expr import Member, Var
from loopwright.ir.region import Passage, Region
from loopwright.ir.stmt import Assign, Body, While
from loopwright.ir.types import Array, Pointer, Record
from loopwright.ir.walk import array_name, find, walk

KINDS = ("short", "distinct")
_WORD = r"[^\W\d]\w*"
_NAME = rf"{_WORD}(?:\.{_WORD})*"
_HINT = re.compile(rf"({'|'.join(KINDS)})\(({_NAME}(?:,{_NAME})*)\)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Hint:
    """A member is named `g.rows`, whether it is reached by `.` or by `->`."""

    kind: str
    names: tuple[str, ...]
    span: Span

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(self.names)})"


def hints_start(words: Sequence[str]) -> int:
    """The position at which the words of a marker end, and its hints begin."""
    for at, word in enumerate(words):
        follows_name = "=" in words[:at] and words[at - 1] not in "=.+-" and word.isidentifier()
        if follows_name and ("(" in words[at + 1 : at + 2] or get_close_matches(word.lower(), KINDS)):
            return at
    return len(words)


def parse(text: str, span: Span) -> tuple[list[Hint], list[str]]:
    """The hints that are well formed, and a note for each of the others."""
    hints, notes = [], []
    text = re.sub(r" ?([(),.]) ?", r"\1", text.replace("->", "."))
    for written in re.findall(r"[^ ,)][^)]*\)?", text):
        if match := _HINT.fullmatch(written):
            hints.append(Hint(match[1].lower(), tuple(dict.fromkeys(match[2].split(","))), span))
        else:
            kind, *names = re.findall(_NAME, written) or [""]
            meant = Hint(_closest(kind.lower(), KINDS), tuple(names) or ("NAME",), span)
            notes.append(f"{span}: '{written}' is not a hint, and is ignored; did you mean '{meant}'?")
    return hints, notes


def with_hints(region: Region, hints: Sequence[Hint], notes: list[str]) -> Region:
    kept, remarks = _confirmed(hints, region.passages)
    notes += remarks
    short = frozenset(name for hint in kept if hint.kind == "short" for name in hint.names)
    distinct = tuple(frozenset(hint.names) for hint in kept if hint.kind == "distinct")
    return replace(region, short=short, distinct=distinct)


def _confirmed(hints: Sequence[Hint], passages: Sequence[Passage]) -> tuple[list[Hint], list[str]]:
    """The hints without the names that the region lacks, and a note for each such name."""
    code = tuple(_code(passages)) if hints else ()
    known = {"short": ("loop", _counters(code)), "distinct": ("array", _arrays(code))}
    kept, notes = [], []
    for hint in hints:
        noun, names = known[hint.kind]
        for name in (name for name in hint.names if name not in names):
            others = [other for other in names if other not in hint.names]
            advice = f"it has no {'other ' if names else ''}{noun}"
            if others:
                meant = Hint(hint.kind, tuple(_closest(n, others) if n == name else n for n in hint.names), hint.span)
                advice = f"did you mean '{meant}'? Its {noun}s are {', '.join(names)}"
            notes.append(f"{hint.span}: the region has no {noun} {name}, so that name is ignored; {advice}")
        if hint.kind == "distinct" and len(hint.names) == 1:
            meant = Hint(hint.kind, (*hint.names, next((n for n in names if n not in hint.names), "NAME")), hint.span)
            notes.append(f"{hint.span}: '{hint}' needs two arrays or more, and is ignored; did you mean '{meant}'?")
        kept.append(Hint(hint.kind, tuple(name for name in hint.names if name in names), hint.span))
    return kept, notes


def _closest(word: str, choices: Collection[str]) -> str:
    return get_close_matches(word, choices, n=1, cutoff=0)[0]


def _code(passages: Sequence[Passage]) -> Iterator[Body]:
    for passage in passages:
        yield passage.code
        for run in passage.inner:
            yield from _code(run)


def _counters(code: Sequence[Body]) -> list[str]:
    """The variables that a loop both tests and changes."""
    names = set()
    for loop in (loop for body in code for loop in find(body, While)):
        changed = {assignment.target for assignment in find(loop, Assign)}
        names |= {v.name for v in (*find(loop.condition, Var), *find(loop.prelude, Var)) if v in changed}
    return sorted(names)


def _arrays(code: Sequence[Body]) -> list[str]:
    """Whatever lies in memory that a pointer may reach."""
    places = (node for body in code for node in walk(body) if isinstance(node, Var | Member))
    reachable = (
        p for p in places if isinstance(p.type, Pointer | Array | Record) or (isinstance(p, Var) and p.exposed)
    )
    return sorted({name for place in reachable if (name := array_name(place))})
