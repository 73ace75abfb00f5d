"""Where the regions of a file are: between its markers, or among its statements if it has none."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopwright.ir.errors import Refusal, Span
from loopwright.source.fortran.files import File, Library
from loopwright.source.fortran.lines import Line, Sort, Statement
from loopwright.source.fortran.lookup import Lookup
from loopwright.source.fortran.patterns import ASSIGNMENT, parts
from loopwright.source.fortran.structure import Node
from loopwright.source.fortran.surroundings import Placed, inner_runs, runs_within, top_run
from loopwright.source.fortran.teams import as_one, by_teams
from loopwright.source.hints import Hint
from loopwright.source.markers import Marker, Survey, never_closed, no_loop_after, overlap, pairs, read_marker
from loopwright.source.unmarked import Item

Items = tuple[Item[Sequence[Placed]], ...]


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

    @property
    def with_teams(self) -> Site:
        """Each parallel region in it is one node."""

        def joined(run: list[Placed]) -> list[Placed]:
            nodes = [node for node, _ in run]
            return [(as_one(nodes[part]), run[part.start][1]) for part in by_teams(nodes)]

        return replace(self, runs=tuple(map(joined, self.runs)))


def survey(file: File) -> Survey[Site]:
    comments = [(at, s) for at, s in enumerate(file.statements) if s.sort is Sort.MARKER and not s.first.via]
    found: Survey[Site] = Survey(marked=bool(comments))
    if not comments:
        return found
    markers = []
    for at, comment in comments:
        words = re.findall(r"[\w\x80-\xff]+|\S", comment.written.lstrip("$").partition("!")[0].replace("%", "."))
        if marker := read_marker(words, "!$", comment.span, (at, at), found.notes):
            hints = (replace(hint, names=tuple(name.lower() for name in hint.names)) for hint in marker.hints)
            markers.append(replace(marker, hints=tuple(hints)))
    runs = [run for unit in file.units for scope in unit.with_contained() for run in runs_within(top_run(scope))]
    for opening, ending in pairs(markers, found.notes):
        try:
            chosen = _enclosed(file, runs, opening, ending) if ending else [_next_loop(file, runs, opening)]
        except Refusal as refusal:
            found.refused.append((opening.name, refusal))
            continue
        ends = [file.statements[marker.start] for marker in (opening, ending) if marker]
        lines = [*(marker.first for marker in ends), chosen[0][0][0].first_line, chosen[-1][-1][0].last_line]
        spanned = sorted((line.in_main for line in lines), key=lambda line: line.number)
        first, last = spanned[0], spanned[-1]
        inside = tuple(comment for _, comment in comments if first.number <= comment.first.number <= last.number)
        is_block = opening.kind == "block"
        if found.sites and first.number <= found.sites[-1].last.number:
            found.refused.append((opening.name, overlap(found.sites[-1].name, opening.span)))
        else:
            site = Site(opening.name, opening.span, first, last, tuple(chosen), is_block, opening.hints, inside)
            found.sites.append(site)
    return found


def items_of(file: File, with_teams: bool) -> list[Items]:
    """One run for each procedure."""
    lookup = Lookup(Library(file))

    def items(run: Sequence[Placed], function: str) -> Items:
        nodes = [node for node, _ in run]
        groups = [run[part] for part in by_teams(nodes)] if with_teams else [[placed] for placed in run]
        return tuple(item(group, function) for group in groups)

    def item(group: Sequence[Placed], function: str) -> Item[Sequence[Placed]]:
        (node, context), is_team = group[0], len(group) > 1
        is_own = not node.head.first.via
        runs = [group[1:-1]] if is_team else inner_runs(node, context)
        is_nest = is_own and (is_team or node.is_loop or _assigns_array(node, lookup))
        nodes = (each for top, _ in group for each in top.walk()) if is_nest else ()
        text = " ".join(statement.written for each in nodes for statement in each.own_statements)
        words = tuple(re.findall(r"\w+|\S", text.lower()))
        first, last = node.first_line.in_main.number, group[-1][0].last_line.in_main.number
        is_directed = is_nest and not all(directive.is_hint for directive in (*node.above, *node.guarded))
        inner = tuple(items(each, function) for each in runs)
        return Item(group, function, first, last, inner, words, is_directed, is_own, is_team)

    return [items(top_run(scope), scope.name) for unit in file.units for scope in unit.with_contained()]


def _assigns_array(node: Node, lookup: Lookup) -> bool:
    """Whether it assigns a section, or an array that is not a component."""
    if node.sort != "action" or not (found := parts(ASSIGNMENT, node.text)):
        return False
    name, _, subscripts = found[1].partition("(")
    if "%" in found[1] or (subscripts and ":" not in subscripts):
        return ":" in subscripts
    try:
        entity = lookup.find(node.scope, name)
    except Refusal:
        return False
    return bool(entity and entity.bounds)


def site_of(name: str, run: Sequence[Placed]) -> Site:
    (first, _), (last, _) = run[0], run[-1]
    return Site(name, first.head.span, first.first_line.in_main, last.last_line.in_main, (list(run),))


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
