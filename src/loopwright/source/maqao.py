"""ASSIST's directives, `#pragma MAQAO ...` and `!DIR$ MAQAO ...`, each with the line of code that it stands above."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from loopwright.ir.errors import LoopwrightError, Span
from loopwright.ir.region import SourceFile

_IN_C = re.compile(r"\s*#\s*pragma\s+MAQAO\b(.*?)\s*(?://.*|/\*.*)?")
_IN_FORTRAN = re.compile(r"(?:\s*!|[c*])dir\$\s*MAQAO\b(.*?)\s*(?:!.*)?", re.IGNORECASE)
_NO_CODE = re.compile(r"\s*($|#|//|/\*|\*|!)")
_COMMENT = re.compile(r'''//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"''')
_LOOP = re.compile(r"\s*(\w+\s*:\s*|\d+\s+)?(for|while|do)(\b|\d)", re.IGNORECASE)
_NUMBER = r"[-+]?\d{1,10}"
_CONDITION = re.compile(rf"(\w+)(?:([=<>])({_NUMBER})|=?\{{({_NUMBER}),({_NUMBER})\}})")
# What may follow each keyword. Its groups are the request's numbers.
_FORMS = {
    "UNROLL": r"=(\d{1,9})",
    "UNROLL_AND_JAM": r"=(\d{1,9})",
    "FULLUNROLL": r"(?:=(\d{1,9}))?",
    "INTERCHANGE": r"(?:=(?:1,)?(\d{1,9}))?",
    "TILE": r"(?:=(\d{1,9}))?",
    "TILE_INNER": r"(?:=(\d{1,9}))?",
    "STRIP_MINING": r"=(\d{1,9})",
    "STRIP_MINIG": r"=(\d{1,9})",
    "SHORTVEC": r"(?:=\w+|%(\d{1,9}))?",
    "GENSHORTVEC": r"%(\d{1,9})",
    "SPECIALIZE": r"\(.+\)",
}
_IDLE = ("DEADCODE", "TAG", "LABEL")
_TAG_LETTERS = {"=": "e", "<": "i", ">": "s"}
_LINES_OF_A_HEADING = 3


@dataclass(frozen=True, slots=True)
class Condition:
    """The variable lies from `low` to `high`; None is no limit. `tag` is its part of a specialised copy's name."""

    variable: str
    low: int | None
    high: int | None
    tag: str
    text: str


@dataclass(frozen=True, slots=True)
class Request:
    """It is for the loop at `line`, or else for the function whose `heading` is there.

    With a `tag`, it holds only in the specialised copies whose names have that.
    """

    keyword: str
    number: int | None
    conditions: tuple[Condition, ...]
    tag: str
    span: Span
    line: int
    heading: str | None


def requests_in(source: SourceFile) -> list[Request]:
    """In their order. Those that change nothing are left out."""
    return list(_requests(source)) if "maqao" in source.text.lower() else []


def _requests(source: SourceFile) -> Iterator[Request]:
    fortran = source.dialect.fortran
    text = re.sub("\r\n?", "\n", source.text)
    lines = (text if fortran else _COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)).split("\n")

    def is_code(line: str) -> bool:
        return not (_NO_CODE.match(line) or (fortran and fortran.fixed and line[0] in "cC"))

    for number, line in enumerate(lines, start=1):
        if found := (_IN_FORTRAN if fortran else _IN_C).fullmatch(line):
            span, words = Span(source.path, number), found[1].strip()
            below = next((n for n in range(number, len(lines)) if is_code(lines[n])), number - 1)
            heading = None if _LOOP.match(lines[below]) else " ".join(lines[below:][:_LINES_OF_A_HEADING])
            if not words.upper().startswith(_IDLE):
                yield _request("".join(words.split()), span, below + 1, heading, bool(fortran))


def _request(text: str, span: Span, line: int, heading: str | None, is_fortran: bool) -> Request:
    keywords = "|".join(sorted(_FORMS, key=len, reverse=True))
    if not (found := re.fullmatch(rf"(?:IF_SPE_(\w+?)_)?({keywords})(?![A-Z_])(.*)", text, re.IGNORECASE)):
        near = get_close_matches(re.split(r"\W", text.upper())[0], _FORMS, 1)
        raise LoopwrightError(
            f"MAQAO has no directive {text[:60]!r}", span, f"did you mean {near[0]}?" if near else None
        )
    tag, keyword, rest = found[1] or "", found[2].upper(), found[3]
    if not (given := re.fullmatch(_FORMS[keyword], rest)):
        raise LoopwrightError(f"{keyword} cannot take {rest[:60]!r}" if rest else f"{keyword} needs a value", span)
    if heading is not None and keyword != "SPECIALIZE":
        raise LoopwrightError(f"{keyword} must stand directly above a loop", span)
    tag, rest = (tag.lower(), rest.lower()) if is_fortran else (tag, rest)
    parts = re.split(r",(?![^{]*\})", rest[1:-1]) if keyword == "SPECIALIZE" else []
    number = int(given[1]) if given.lastindex else None
    return Request(keyword, number, tuple(_condition(part, span) for part in parts), tag, span, line, heading)


def _condition(text: str, span: Span) -> Condition:
    if not (found := _CONDITION.fullmatch(text)):
        way_out = "write v=4, v<4, v>4 or v={2,6}, with integers"
        raise LoopwrightError(f"{text[:60]!r} is no condition for SPECIALIZE", span, way_out)
    name, op, value, low, high = found.groups()
    if not op:
        return Condition(name, int(low), int(high), f"{name}b{low}_{high}", text)
    limits = {"=": (int(value), int(value)), "<": (None, int(value) - 1), ">": (int(value) + 1, None)}[op]
    return Condition(name, *limits, f"{name}{_TAG_LETTERS[op]}{value}", text)
