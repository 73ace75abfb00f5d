"""Where the regions of a file are: between its markers, or at every outermost loop if it has none."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loopwright.ir.errors import Refusal, Span
from loopwright.source.fortran.files import File
from loopwright.source.fortran.lines import Line, Sort, Statement
from loopwright.source.fortran.patterns import ASSIGNMENT, parts
from loopwright.source.fortran.structure import Node
from loopwright.source.fortran.surroundings import Placed, inner_runs, runs_within, top_run
from loopwright.source.hints import Hint
from loopwright.source.markers import Marker, Survey, never_closed, no_loop_after, overlap, pairs, read_marker


@dataclass(frozen=True, slots=True)
class Site:
    """A region's lines, markers included. It has one run of statements for each procedure that it lies in."""

    name: str
    span: Span
    first: Line
    last: Line
    runs: tuple[list[Placed], ...]
    is_block: bool = False
    hints: tuple[Hint, ...] = ()
    markers: tuple[Statement, ...] = ()

    @property
    def nodes(self) -> list[Node]:
        return [inner for run in self.runs for node, _ in run for inner in node.walk()]


def survey(file: File) -> Survey[Site]:
    comments = [(at, s) for at, s in enumerate(file.statements) if s.sort is Sort.MARKER and not s.first.via]
    found: Survey[Site] = Survey(marked=bool(comments))
    units = [scope for unit in file.units for scope in unit.with_contained()]
    if not comments:
        for unit in units:
            own = (placed for placed in _outermost_nests(top_run(unit)) if not placed[0].head.first.via)
            for number, (node, context) in enumerate(own, 1):
                lines = node.first.first.in_main, node.last.last.in_main
                _add(found, Site(f"{unit.name}.{number}", node.head.span, *lines, ([(node, context)],)))
        return found

    markers = []
    for at, comment in comments:
        words = re.findall(r"[\w\x80-\xff]+|\S", comment.written.lstrip("$").partition("!")[0].replace("%", "."))
        if marker := read_marker(words, "!$", comment.span, (at, at), found.notes):
            hints = (replace(hint, names=tuple(name.lower() for name in hint.names)) for hint in marker.hints)
            markers.append(replace(marker, hints=tuple(hints)))
    runs = [run for unit in units for run in runs_within(top_run(unit))]
    for opening, ending in pairs(markers, found.notes):
        try:
            chosen = _enclosed(file, runs, opening, ending) if ending else [_next_loop(file, runs, opening)]
        except Refusal as refusal:
            found.refused.append((opening.name, refusal))
            continue
        ends = [file.statements[marker.start] for marker in (opening, ending) if marker]
        ends += [chosen[0][0][0].first, chosen[-1][-1][0].last]
        spanned = sorted((line.in_main for s in ends for line in (s.first, s.last)), key=lambda line: line.number)
        first, last = spanned[0], spanned[-1]
        inside = tuple(comment for _, comment in comments if first.number <= comment.first.number <= last.number)
        is_block = opening.kind == "block"
        _add(found, Site(opening.name, opening.span, first, last, tuple(chosen), is_block, opening.hints, inside))
    return found


def _outermost_nests(run: Sequence[Placed]) -> Iterator[Placed]:
    for node, context in run:
        if node.is_loop:
            yield node, context
        else:
            for inner in inner_runs(node, context):
                yield from _outermost_nests(inner)


def _next_loop(file: File, runs: Sequence[list[Placed]], opening: Marker) -> list[Placed]:
    if opening.kind != "loop":
        raise never_closed(opening)
    following = next((s for s in file.statements[opening.start :] if s.sort is Sort.CODE), None)
    for node, context in (placed for run in runs for placed in run):
        if node.head is following and (any(inner.is_loop for inner in node.walk()) or parts(ASSIGNMENT, node.text)):
            return [(node, context)]
    raise no_loop_after(opening.span)


def _enclosed(file: File, runs: Sequence[list[Placed]], opening: Marker, ending: Marker) -> list[list[Placed]]:
    """Whole procedures, or whole statements of one construct."""
    code = [s for s in file.statements[opening.start : ending.start] if s.sort is Sort.CODE]
    if not code:
        raise Refusal("there is no statement between the markers", opening.span)
    inside = set(file.statements[opening.start : ending.start])
    units = [s for unit in file.units for s in unit.with_contained() if s.head in inside and s.end in inside]
    if units and units[0].head is code[0] and any(unit.end is code[-1] for unit in units):
        chosen = [top_run(unit) for unit in units if unit.body]
        if chosen:
            return chosen
    for run in runs:
        part = [(node, context) for node, context in run if node.head in inside and node.end in inside]
        own = [node for node, _ in part if node.sort != "directive"]
        if own and own[0].head is code[0] and own[-1].end is code[-1]:
            return [part]
    reason = "the markers do not enclose whole statements of one construct, or whole procedures"
    raise Refusal(reason, opening.span, "move one of them")


def _add(found: Survey[Site], site: Site) -> None:
    code = (node for node in site.nodes if node.sort not in ("declaration", "directive"))
    if found.sites and site.first.number <= found.sites[-1].last.number:
        refusal = overlap(found.sites[-1].name, site.span)
        shared = Refusal("this loop shares a line with another", site.span, "give each statement a line")
        found.refused.append((site.name, refusal if found.marked else shared))
    elif any(statement.first.via for node in code for statement in node.own_statements):
        refusal = Refusal("the region holds code from an included file", site.span, "put that text in this file")
        found.refused.append((site.name, refusal))
    else:
        found.sites.append(site)
