"""Where the regions of a file are: between its markers, or at every outermost loop if it has none."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from loopwright.ir.errors import Refusal
from loopwright.source.c.hints import Hint, hints_start, parse
from loopwright.source.c.layout import Layout, Statement, is_loop, pragmas_between
from loopwright.source.c.pragmas import MARKER_TAGS, Pragma, Role
from loopwright.source.c.text import between

_NAME = r"[\w.+\x80-\xff-]+"
_MARKER = re.compile(
    rf"(?:loopwright|@locus|@ice) (?:(?P<kind>loop|block)=(?P<name>{_NAME})|(?P<end>endloop|endblock)(?:[ =]{_NAME})?)"
    r"|(?P<scop>scop|endscop)",
    re.IGNORECASE,
)
_ENDS = {"loop": "endloop", "block": "endblock", "scop": "endscop"}


@dataclass(frozen=True, slots=True)
class Site:
    """The offsets of a region with its markers and pragmas, and those of its statements alone."""

    name: str
    start: int
    end: int
    code_start: int
    code_end: int
    is_block: bool
    hints: tuple[Hint, ...]


@dataclass(slots=True)
class Survey:
    marked: bool
    sites: list[Site] = field(default_factory=list)
    refused: list[tuple[str, Refusal]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class _Marker:
    kind: str
    name: str
    pragma: Pragma
    hints: tuple[Hint, ...]


def survey(layout: Layout) -> Survey:
    unit = layout.unit
    pragmas = [pragma for pragma in unit.pragmas[unit.main.file] if _is_marker(pragma)]
    found = Survey(marked=bool(pragmas))
    if not pragmas:
        for function, body in layout.bodies:
            for number, nest in enumerate(_outermost_nests(body), 1):
                _add(found, layout, f"{_readable(function.name)}.{number}", nest.start, nest.end, ())
        return found

    markers = []
    for pragma in pragmas:
        split, span = hints_start(pragma.words), unit.main_span(pragma.start)
        written = _written(pragma.words[:split])
        if match := _MARKER.fullmatch(written):
            kind = (match["kind"] or match["end"] or match["scop"]).lower()
            hints, notes = parse(_readable(" ".join(pragma.words[split:])), span)
            if hints and match["end"]:
                hints, notes = [], [f"{span}: hints on {kind} are ignored; put them on the marker that it closes"]
            found.notes += notes
            markers.append(_Marker(kind, _readable(match["name"] or ""), pragma, tuple(hints)))
        else:
            note = f"'#pragma {_readable(written)}' is not a marker; did you mean '#pragma {_nearest(written)}'?"
            found.notes.append(f"{span}: {note}")
    for opening, ending in _pairs(markers, found, layout):
        name = opening.name or "scop"
        try:
            name = opening.name or _readable(layout.function_at(opening.pragma.start)[0].name)
            start, end = _marked_code(layout, opening, ending)
        except Refusal as refusal:
            found.refused.append((name, refusal))
        else:
            _add(found, layout, name, start, end, [marker for marker in (opening, ending) if marker])
    return found


def without_markers(layout: Layout, start: int, end: int) -> str:
    """A stretch of the edited file in which each marker is a comment of the same length."""
    letters = list(layout.unit.edited[start:end])
    for pragma in filter(_is_marker, pragmas_between(layout.unit, start, end)):
        old = layout.unit.edited[pragma.start : pragma.end]
        words = re.sub(r"[^\w\s=@.+-]", " ", old[old.lower().find("pragma") + len("pragma") :], flags=re.ASCII)
        letters[pragma.start - start : pragma.end - start] = f"/*{words} */".ljust(len(old))
    return "".join(letters)


def _is_marker(pragma: Pragma) -> bool:
    return pragma.role is Role.MARKER and not pragma.from_macro


def _readable(name: str) -> str:
    return name.encode("latin-1").decode(errors="replace")


def _written(words: Sequence[str]) -> str:
    return re.sub(r" ?([=.+-]) ?|(@) ", r"\1\2", " ".join(words))


def _nearest(written: str) -> str:
    def closest(word: str, choices: Sequence[str]) -> str:
        return get_close_matches(word.lower(), choices, n=1, cutoff=0)[0]

    first, *rest = re.findall(rf"@?{_NAME}", written) or [""]
    tag = closest(first, MARKER_TAGS)
    if tag in ("scop", "endscop"):
        return tag
    tag = {"@locus": "@Locus", "@ice": "@ICE"}.get(tag, tag)
    kinds = get_close_matches("".join(rest[:1]).lower(), ("loop", "block", "endloop", "endblock"), n=1)
    kind = kinds[0] if kinds else "loop"
    names = rest[1:] if kinds or len(rest) > 1 else rest
    return f"{tag} {kind}" if kind.startswith("end") else f"{tag} {kind}={_readable('_'.join(names)) or 'NAME'}"


def _pairs(markers: Sequence[_Marker], found: Survey, layout: Layout) -> list[tuple[_Marker, _Marker | None]]:
    """Each opening marker with the one that closes it. A `scop` gives way to the named regions inside it."""
    endings: dict[_Marker, _Marker | None] = {}
    for marker in markers:
        if marker.kind in _ENDS:
            endings[marker] = None
            continue
        candidates = [opening for opening in endings if _ENDS[opening.kind] == marker.kind]
        unclosed = [o for o in (candidates[-1:] if marker.kind == "endloop" else candidates) if not endings[o]]
        if unclosed:
            endings[unclosed[-1]] = marker
        else:
            found.notes.append(f"{layout.unit.main_span(marker.pragma.start)}: this {marker.kind} closes no region")
    named = [opening.pragma.start for opening in endings if opening.name]
    return [
        (opening, ending)
        for opening, ending in endings.items()
        if opening.name or not ending or not any(opening.pragma.start < at < ending.pragma.start for at in named)
    ]


def _marked_code(layout: Layout, opening: _Marker, ending: _Marker | None) -> tuple[int, int]:
    unit = layout.unit
    span = unit.main_span(opening.pragma.start)
    if ending:
        code = list(between(unit.main.code, opening.pragma.end, ending.pragma.start))
        while len(code) >= 4 and code[-4].text == "_Pragma":
            del code[-4:]
        if not code:
            raise Refusal("there is no statement between the markers", span)
        return code[0].start, code[-1].end
    if opening.kind != "loop":
        raise Refusal(f"this {opening.kind} is never closed", span, f"add the marker {_ENDS[opening.kind]}")
    statement = layout.next_statement(opening.pragma.end)
    if not statement or not any(is_loop(inner.node) for inner in statement.walk()):
        raise Refusal("no loop follows the marker", span, "put it directly above a loop, or use block= and endblock")
    return statement.start, statement.end


def _outermost_nests(body: Statement) -> Iterator[Statement]:
    """For a loop inside a macro, this gives the outermost statement that the macro begins."""
    pending = [(child, child) for child in reversed(body.children)]
    done = 0
    while pending:
        statement, whole = pending.pop()
        if not is_loop(statement.node):
            pending += [(c, whole if c.start == whole.start else c) for c in reversed(statement.children)]
        elif whole.start >= done:
            done = whole.end
            yield whole


def _add(found: Survey, layout: Layout, name: str, start: int, end: int, markers: Sequence[_Marker]) -> None:
    unit, pragmas = layout.unit, [marker.pragma for marker in markers]
    try:
        first = layout.stretch(start, end).statements[0].attached_start
    except Refusal as refusal:
        found.refused.append((name, refusal))
        return
    whole = unit.main.balanced(min([first, *(p.start for p in pragmas)]), max([end, *(p.end for p in pragmas)]))
    span = unit.main_span(pragmas[0].start if markers else start)
    included = (d for d in between(unit.main.directives, *whole) if d.words[0] == "include")
    if found.sites and whole[0] < found.sites[-1].end:
        reason = f"this region overlaps the region {found.sites[-1].name}"
        found.refused.append((name, Refusal(reason, span, "keep the markers of only one of them")))
    elif any(unit.main.is_active(directive.start) for directive in included):
        found.refused.append((name, Refusal("the region holds an #include", span, "put that text in this file")))
    else:
        is_block = any(marker.kind == "block" for marker in markers)
        found.sites.append(Site(name, *whole, start, end, is_block, markers[0].hints if markers else ()))
