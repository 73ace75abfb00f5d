"""From the lines of either source form to statements, directives and marker comments."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from loopwright.deploy.tokens import BOM
from loopwright.ir.errors import Span
from loopwright.source.fortran.options import Options
from loopwright.source.markers import resembles_marker

BLANKS = " \t\f\r\x1a"
_SENTINEL = re.compile(r"\$omp|\$acc|\$cuf|dir\$|dec\$|gcc\$", re.IGNORECASE)
_PIECE = re.compile(r"""[^'"!]+|!.*|'[^']*'?|"[^"]*"?""")


@dataclass(frozen=True, eq=False, slots=True)
class Line:
    """`ending` is its newline. `via` is the line of the main file that includes it, if it is from another file."""

    path: str
    number: int
    text: str
    ending: str
    via: Line | None = None

    @property
    def in_main(self) -> Line:
        return self.via or self

    @property
    def span(self) -> Span:
        return Span(self.path, self.number, len(self.text) - len(self.text.lstrip(BLANKS)) + 1)


class Sort(Enum):
    CODE = auto()
    DIRECTIVE = auto()
    MARKER = auto()


@dataclass(frozen=True, eq=False)
class Statement:
    """`written` lacks comments, continuation marks and the contents of strings. `expanded` has its macros replaced.

    `conditional`: some of it is on `!$` lines, which only a build with OpenMP compiles.
    `follows` and `is_followed`: a semicolon joins it to the statement before or after it.
    """

    sort: Sort
    written: str
    first: Line
    last: Line
    label: int | None = None
    conditional: bool = False
    follows: bool = False
    is_followed: bool = False
    expanded: str | None = None
    text: str = field(init=False)

    def __post_init__(self) -> None:
        """Blanks and letter case mean nothing in valid code, so `text` is the same in both forms."""
        object.__setattr__(self, "text", re.sub(f"[{BLANKS}]", "", self.expanded or self.written).lower())

    @property
    def span(self) -> Span:
        return self.first.span


@dataclass(frozen=True, slots=True)
class _Field:
    """The part of a line that counts. `continues` is None where the line before decides."""

    sort: Sort
    text: str
    continues: bool | None = None
    conditional: bool = False


def split_lines(path: str, text: str, via: Line | None = None) -> list[Line]:
    raws = re.findall(r"[^\n]*\n|[^\n]+", text)
    parts = ((raw.rstrip("\r\n"), raw) for raw in raws)
    return [Line(path, number, body, raw[len(body) :], via) for number, (body, raw) in enumerate(parts, 1)]


def statements(lines: Iterable[Line], options: Options) -> Iterator[Statement]:
    """Directives and markers between the lines of one statement are only comments."""
    group: list[tuple[Line, _Field]] = []
    held: list[tuple[Line, _Field]] = []
    quote, is_open = "", False
    for line in lines:
        text = line.text.removeprefix(BOM)
        part = _fixed_field(text, options) if options.fixed else _free_field(text)
        if part is None:
            continue
        continues = is_open if part.continues is None else part.continues
        if part.sort is Sort.MARKER:
            held.append((line, part))
            continue
        if group and continues and part.sort is not group[0][1].sort:
            continue
        if not continues:
            yield from _finished(group, held)
            group, quote = [], ""
        held = []
        code, quote, is_open = _code(part.text, quote, options.fixed)
        if continues and not options.fixed:
            code = re.sub(f"^[{BLANKS}]*&", "", code) if "&" in code else " " + code
        if continues and part.sort is Sort.DIRECTIVE:
            code = re.sub(r"^\s*\S{4}\s*&?", "", code)
        group.append((line, replace(part, text=code)))
    yield from _finished(group, held)


def _finished(group: list[tuple[Line, _Field]], markers: list[tuple[Line, _Field]]) -> Iterator[Statement]:
    pieces = [piece for piece in "".join(part.text for _, part in group).split(";") if piece.strip(BLANKS)]
    for number, piece in enumerate(pieces):
        label = re.match(r"\s*((?:\d\s*){1,5})", piece)
        yield Statement(
            group[0][1].sort,
            piece[label.end() if label else 0 :].strip(BLANKS),
            group[0][0],
            group[-1][0],
            int("".join(label[1].split())) if label else None,
            any(part.conditional for _, part in group),
            number > 0,
            number < len(pieces) - 1,
        )
    yield from (Statement(Sort.MARKER, part.text, line, line) for line, part in markers)


def _code(text: str, quote: str, fixed: bool) -> tuple[str, str, bool]:
    """The code of a line, the quote of a string that it leaves open, and whether it ends in `&`."""
    code, was_quoted, quote = "", quote, ""
    for number, piece in enumerate(_PIECE.findall(was_quoted + text)):
        if piece[0] in "'\"":
            code += "" if was_quoted and not number else "''"
            quote = piece[0] if len(piece) == 1 or piece[-1] != piece[0] else ""
        elif piece[0] != "!":
            code += piece
    is_open = not fixed and (text if quote else code).rstrip(BLANKS).endswith("&")
    return code.rstrip(BLANKS)[:-1] if is_open and not quote else code, quote, is_open


def _free_field(text: str) -> _Field | None:
    text = text.strip(BLANKS)
    if not text.startswith("!"):
        return _Field(Sort.CODE, text) if text else None
    if _SENTINEL.match(text, 1):
        return _Field(Sort.DIRECTIVE, text[1:])
    if resembles_marker(text[1:]):
        return _Field(Sort.MARKER, text[1:].strip(BLANKS))
    rest = text[2:].lstrip(BLANKS)
    return _Field(Sort.CODE, rest, conditional=True) if re.match(r"!\$[ \t&]", text) and rest[0] != "!" else None


def _fixed_field(text: str, options: Options) -> _Field | None:
    if options.debug_lines and text[:1] in ("d", "D"):
        text = " " + text[1:]
    start = len(text) - len(text.lstrip(BLANKS))
    is_indented_comment = text[start : start + 1] == "!" and (start != 5 or "\t" in text[:5])
    conditional = False
    if text[:1] in tuple("cC*dD") or is_indented_comment:
        comment = text[start + 1 :]
        if resembles_marker(comment):
            return _Field(Sort.MARKER, re.sub(r"(?<=^.{71})\w*\d\s*$", "", comment).strip(BLANKS))
        if not start and _SENTINEL.match(comment):
            continues = text[5:6] not in ("", " ", "0", "\t")
            return _Field(Sort.DIRECTIVE, f"{text[1:5]} {text[6 : options.line_length]}", continues)
        if start or not re.match(r"\$([ \d]{3}|[ \d]{0,3}\t)", comment):
            return None
        text, conditional = "  " + text[2:], True
    if tabbed := re.match(r"([ \d]{0,5})\t([1-9]?)", text):
        text = tabbed[1].ljust(5) + (tabbed[2] or " ") + text[tabbed.end() :]
    text = text[: options.line_length]
    continues = text[5:6] not in ("", " ", "0")
    if not continues and text.lstrip(BLANKS)[:1] in ("", "!"):
        return None
    return _Field(Sort.CODE, text[6:] if continues else f"{text[:5]} {text[6:]}", continues, conditional)
