"""What markers say, in any language."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Generic, TypeVar

from loopwright.ir.errors import Refusal, Span
from loopwright.source.hints import Hint, hints_start, parse

TAGS = ("loopwright", "@locus", "@ice")
SCOP_TAGS = ("scop", "endscop")
ENDS = {"loop": "endloop", "block": "endblock", "scop": "endscop"}
_NAME = r"[\w.+\x80-\xff-]+"
_MARKER = re.compile(
    rf"(?:loopwright|@locus|@ice) (?:(?P<kind>loop|block)=(?P<name>{_NAME})|(?P<end>endloop|endblock)(?:[ =]{_NAME})?)"
    r"|(?P<scop>scop|endscop)",
    re.IGNORECASE,
)
Site = TypeVar("Site")


@dataclass(slots=True)
class Survey(Generic[Site]):
    marked: bool
    sites: list[Site] = field(default_factory=list)
    refused: list[tuple[str, Refusal]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Marker:
    """`start` and `end` say where it is, in the reader's own terms."""

    kind: str
    name: str
    hints: tuple[Hint, ...]
    span: Span
    start: int
    end: int


def read_marker(words: Sequence[str], lead: str, span: Span, place: tuple[int, int], notes: list[str]) -> Marker | None:
    """The marker that these words make after `lead`, such as `#pragma `. Mistakes are added to `notes`."""
    split = hints_start(words)
    written = re.sub(r" ?([=.+-]) ?|(@) ", r"\1\2", " ".join(words[:split]))
    if not (match := _MARKER.fullmatch(written)):
        meant, written = (f"{lead}{text}".replace("$@", "@") for text in (_nearest(written), readable(written)))
        notes.append(f"{span}: '{written}' is not a marker; did you mean '{meant}'?")
        return None
    kind = (match["kind"] or match["end"] or match["scop"]).lower()
    hints, remarks = parse(readable(" ".join(words[split:])), span)
    if hints and match["end"]:
        hints, remarks = [], [f"{span}: hints on {kind} are ignored; put them on the marker that it closes"]
    notes += remarks
    return Marker(kind, readable(match["name"] or ""), tuple(hints), span, *place)


def resembles_marker(comment: str) -> bool:
    """Whether a comment is meant as a marker. Prose that mentions the program is not, nor is `@param`."""
    match = re.match(r"\s*([$@]?)\s?(\w+)(\s+(?:end(?:loop|block)\s*$|(?:loop|block)\s*=))?", comment, re.IGNORECASE)
    if not match or not (match[1] or match[3]):
        return False
    return bool(get_close_matches(match[2].lower(), [tag.lstrip("@") for tag in TAGS], cutoff=0.76))


def readable(name: str) -> str:
    return name.encode("latin-1").decode(errors="replace")


def _nearest(written: str) -> str:
    first, *rest = re.findall(rf"@?{_NAME}", written) or [""]
    tag: str = get_close_matches(first.lower(), (*TAGS, *SCOP_TAGS), n=1, cutoff=0)[0]
    if tag in SCOP_TAGS:
        return tag
    tag = {"@locus": "@Locus", "@ice": "@ICE"}.get(tag, tag)
    kinds = get_close_matches("".join(rest[:1]).lower(), ("loop", "block", "endloop", "endblock"), n=1)
    kind = kinds[0] if kinds else "loop"
    names = rest[1:] if kinds or len(rest) > 1 else rest
    return f"{tag} {kind}" if kind.startswith("end") else f"{tag} {kind}={readable('_'.join(names)) or 'NAME'}"


def pairs(markers: Sequence[Marker], notes: list[str]) -> list[tuple[Marker, Marker | None]]:
    """Each opening marker with the one that closes it. A `scop` gives way to the named regions inside it."""
    endings: dict[Marker, Marker | None] = {}
    for marker in markers:
        if marker.kind in ENDS:
            endings[marker] = None
            continue
        candidates = [opening for opening in endings if ENDS[opening.kind] == marker.kind]
        unclosed = [o for o in (candidates[-1:] if marker.kind == "endloop" else candidates) if not endings[o]]
        if unclosed:
            endings[unclosed[-1]] = marker
        else:
            notes.append(f"{marker.span}: this {marker.kind} closes no region")
    named = [opening.start for opening in endings if opening.name]
    return [
        (opening, ending)
        for opening, ending in endings.items()
        if opening.name or not ending or not any(opening.start < at < ending.start for at in named)
    ]


def never_closed(opening: Marker) -> Refusal:
    return Refusal(f"this {opening.kind} is never closed", opening.span, f"add the marker {ENDS[opening.kind]}")


def no_loop_after(marker: Span) -> Refusal:
    way_out = "put it directly above a loop, or use block= and endblock"
    return Refusal("no loop follows the marker", marker, way_out)


def overlap(other: str, span: Span) -> Refusal:
    return Refusal(f"this region overlaps the region {other}", span, "keep the markers of only one of them")
