"""Tying a region's code to its lines: what can be wrapped in generated code, and what directives forbid."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from string import ascii_lowercase

from loopwright.ir.errors import Refusal, Span
from loopwright.ir.region import Passage
from loopwright.ir.stmt import Body, Opaque
from loopwright.ir.walk import find
from loopwright.source.fortran import statements
from loopwright.source.fortran.conditions import branch_of
from loopwright.source.fortran.frame import Frame, Translation
from loopwright.source.fortran.lines import Line, Statement
from loopwright.source.fortran.patterns import ASSIGNMENT, GROUP, JUMPS, names_in, parts, split
from loopwright.source.fortran.scopes import Scope
from loopwright.source.fortran.sharing import share_out
from loopwright.source.fortran.sites import Site
from loopwright.source.fortran.structure import COUNTED, Node
from loopwright.source.fortran.surroundings import Context, Placed, inner_runs, runs_within
from loopwright.source.fortran.text import Draft, Layout
from loopwright.source.fortran.variables import inquiry

Run = tuple[Passage, ...]


class Passages:
    def __init__(self, site: Site, shared: Translation, prefix: str) -> None:
        self.site = site
        self.shared = shared
        self.file = shared.lookup.library.main
        self.draft = Draft(self.file.lines[site.first.number - 1 : site.last.number], self.file.options)
        self.shares: dict[Node, Node] = {}
        self._jumps: dict[Scope, list[tuple[int, Statement]]] = {}
        for top in site.runs:
            self._mention_undeclared(top)
            for node, context in (placed for run in runs_within(top) for placed in run):
                if self._can_open(node, context) and (share := share_out(node, shared.lookup, self.draft, prefix)):
                    self.shares[node] = share
        for marker in site.markers:
            self.draft.replace(marker, [f"! (was {marker.written.lstrip('$')})"])

    @cached_property
    def layout(self) -> Layout:
        return self.draft.laid_out()

    def build(self) -> Run:
        found: list[Passage] = []
        for run in self.site.runs:
            passages = self._run(run)
            found += [*self._gap(found[-1], passages[0], "a procedure ends here"), *passages] if found else passages
        return tuple(found)

    def _mention_undeclared(self, run: Sequence[Placed]) -> None:
        """gfortran makes a variable local to a `block` if it is first named there, so it is named before any."""

        def group(placed: Placed) -> tuple[bool, Line | None]:
            return bool(self._why_fixed(*placed)), branch_of(self.file, placed[0].first_line)

        for (is_fixed, _), members in groupby(run if _is_implicit(run[0][0].scope) else (), group):
            part = list(members)
            for inner in (inner for placed in part if is_fixed for inner in inner_runs(*placed)):
                self._mention_undeclared(inner)
            self.shared.undeclared.clear()
            for node, _ in part if not is_fixed else ():
                for inner_node in node.walk():
                    self._alone(inner_node)
            if self.shared.undeclared:
                first = part[0][0]
                kinds = " + ".join(inquiry(self._frame(first), "kind", name) for name in self.shared.undeclared)
                self.draft.before[first.first_line] = self.draft.spell(first.head, f"if ({kinds} < 0) continue")

    def _frame(self, node: Node, changing: frozenset[str] = frozenset(), threaded: bool = False) -> Frame:
        return Frame(self.shared, node.scope, node.scope, node.head.span, changing, threaded)

    def _alone(self, node: Node) -> Body:
        return statements.statement(self._frame(node), replace(node, above=[]))

    def _can_open(self, node: Node, context: Context) -> bool:
        """The loop will stand in a `block`, so all its undeclared variables must be known."""
        if (
            not node.above
            or node.first_line.via
            or node.last_line.via
            or self.shared.undefined
            or self.shared.openmp is not None
            or node.head.is_followed
            or node.head.label
            or node.guarded
            or node.closing
        ):
            return False
        pieces = (node.first, node.head, node.end, node.last)
        if len({branch_of(self.file, piece.first) for piece in pieces}) > 1 or self._why_fixed(node, context):
            return False
        return not (_is_implicit(node.scope) and any(find(self._alone(node), Opaque)))

    def _run(self, run: Sequence[Placed]) -> Run:
        changing = frozenset(name for node, _ in run for inner in node.walk() for name in _assigned(inner))
        found: list[Passage] = []
        for at, (node, context) in enumerate(run):
            frame = self._frame(node, changing, context.threaded)
            passage = self._passage(frame, node, context)
            if at and branch_of(self.file, run[at - 1][0].last_line) != branch_of(self.file, node.first_line):
                found += self._gap(found[-1], passage, "an #if begins or ends here")
            found.append(passage)
        return tuple(found)

    def _gap(self, before: Passage, after: Passage, reason: str) -> Iterator[Passage]:
        span = replace(after.span, start=before.span.end, end=after.span.start)
        yield Passage(span, (), (), Refusal(reason, span), after.threaded)

    def _span(self, node: Node, is_share: bool = False) -> Span:
        ends = self.layout.ends if is_share or node not in self.shares else self.layout.outer_ends
        first = node.first_line.in_main
        return replace(node.head.span, start=self.layout.starts[first], end=ends[node.last_line.in_main])

    def _passage(self, frame: Frame, node: Node, context: Context) -> Passage:
        inner = tuple(map(self._run, inner_runs(node, context)))
        if share := self.shares.get(node):
            frame = replace(frame, home=share.scope, scope=share.scope, threaded=True)
            inner = ((self._translated(frame, share, self._span(share, is_share=True), inner, None),),)
            wrapper = Opaque("this OpenMP loop is opened up", node.head.span, silent=True)
            return Passage(self._span(node), (wrapper,), inner, None, context.threaded)
        return self._translated(frame, node, self._span(node), inner, self._why_fixed(node, context))

    def _translated(
        self, frame: Frame, node: Node, span: Span, inner: tuple[Run, ...], fixed: Refusal | None
    ) -> Passage:
        self.shared.guards.clear()
        code = statements.statement(frame, node)
        return Passage(span, (*dict.fromkeys(self.shared.guards), *code), inner, fixed, frame.threaded)

    def _why_fixed(self, node: Node, context: Context) -> Refusal | None:
        span, parent = node.head.span, context.parent
        if node.sort in ("declaration", "directive") or self._is_formula(node):
            return Refusal("a declaration or a directive stands here", span)
        if context.bound and context.binder:
            return Refusal(f"this belongs to '{context.binder.title}'", span, "mark the whole nest")
        if parent and node.end is parent.end:
            return Refusal("this ends on the same label as the loop around it", span, "give each loop its own end do")
        if node.head.follows or node.end.is_followed:
            return Refusal("this shares a line with another statement", span, "give it lines of its own")
        if branch_of(self.file, node.first_line) != branch_of(self.file, node.last_line):
            return Refusal("an #if begins or ends in the middle of this statement", span)
        if node.is_pinned:
            reason = "a directive under an #if allows no other code here"
            return Refusal(reason, span, "take it out of the #if, or give a loop's directive an #if of its own")
        own = {statement for inner in node.walk() for statement in inner.own_statements}
        labels = {statement.label for statement in own} - {None}
        if labels and any(label in labels and source not in own for label, source in self._jumps_in(node.scope.unit)):
            return Refusal("a jump from outside leads here", span, "put the label on a continue of its own")
        return None

    def _is_formula(self, node: Node) -> bool:
        try:
            return self.shared.lookup.is_formula(node)
        except Refusal:
            return True

    def _jumps_in(self, unit: Scope) -> list[tuple[int, Statement]]:
        if unit not in self._jumps:
            heads = [node.head for top in unit.body for node in top.walk()]
            found = ((",".join(groups), head) for head in heads for groups in JUMPS.findall(head.text))
            self._jumps[unit] = [(int(label), head) for text, head in found for label in re.findall(r"\d{1,5}", text)]
        return self._jumps[unit]


def _is_implicit(scope: Scope) -> bool:
    rules = {letter: of for level in reversed(list(scope.outwards())) for letter, (of, _) in level.implicit.items()}
    return any(rules.get(letter, "default") for letter in ascii_lowercase)


def _assigned(node: Node) -> list[str]:
    """The last name of whatever a statement may assign."""
    if found := parts(COUNTED, node.text):
        return [found[2]]
    if found := parts(rf"(?:(?:if|where|forall){GROUP})??{ASSIGNMENT}", node.text):
        return names_in(split(found[1], "%")[-1])[:1]
    return names_in(node.text) if node.sort == "associate" else []
