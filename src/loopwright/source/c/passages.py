"""Tying a region's code to its text: what can be wrapped in generated code, and what pragmas forbid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby, pairwise

from loopwright.deploy.tokens import Token
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import Symbol, Unary
from loopwright.ir.region import Passage
from loopwright.ir.stmt import Body, Exit, If, Opaque
from loopwright.ir.types import INT, Kind
from loopwright.source.c.constructs import construct_of
from loopwright.source.c.layout import LABELS, Statement, Stretch, is_loop, pragmas_between, substatements
from loopwright.source.c.libclang import Node
from loopwright.source.c.pragmas import Pragma, Role
from loopwright.source.c.scope import Frame, Scope
from loopwright.source.c.sharing import is_always_there
from loopwright.source.c.statements import statement as translate
from loopwright.source.c.text import BRACKETS, declares, index_at, shared_depth
from loopwright.source.c.types import layers, scalar
from loopwright.source.c.unit import Unit
from loopwright.source.openmp import Constructs, way_around

Run = tuple[Passage, ...]


@dataclass(frozen=True, slots=True)
class _Context:
    """`bound` counts the loops from here inwards that belong to the directive `binder`."""

    threaded: bool = False
    bound: int = 0
    binder: Pragma | None = None


def offload_conditions(unit: Unit, stretch: Stretch) -> list[str]:
    """The tests for a build in which no directive in or around these statements moves them to a device."""
    first, last = stretch.statements[0], stretch.statements[-1]
    near = [*pragmas_between(unit, first.attached_start, last.end), *(p for s in stretch.around for p in s.attached)]
    near += [p for p in pragmas_between(unit, 0, first.start) if {"routine", "declare"} & set(p.words[1:3])]
    return sorted({pragma.condition for pragma in near if pragma.role is Role.OFFLOAD})


class Passages:
    """Translates a region. Until `build` ends, the offsets of passages are those of the edited file.

    With `constructs`, the directives that may be taken over go there, and do not pin their statements.
    """

    def __init__(self, scope: Scope, constructs: Constructs | None) -> None:
        self.constructs = constructs
        self._taken: set[Pragma] = set()
        self.scope = scope
        self.unit = scope.unit
        self.text = scope.unit.main
        self.offloaded = offload_conditions(scope.unit, scope.stretch)

    def build(self) -> Run:
        scope, stretch = self.scope, self.scope.stretch
        scope.relied.conditions += self.offloaded
        start, end = scope.start[-1], scope.end[-1]
        for top in stretch.statements:
            for inner in top.walk():
                self._take(inner)
                self._leave_out(inner)
                scope.before[inner.node] = self._opaque(inner.above, inner)
                scope.after[inner.node] = self._opaque(inner.loose, inner)
            labels = frozenset(node for node in top.node.walk() if node.kind == "LABEL_STMT")
            translate(Frame(scope, scope.functions[stretch.function], scope.variables, inside=labels), top.node)
        context = _Context()
        for parent in stretch.around:
            context = self._inside(parent, context)
        return _relative(self._run(stretch.statements, context, start, end), start)

    def _take(self, statement: Statement) -> None:
        if self.constructs is None or self.offloaded:
            return
        own = {pragma: found for pragma in statement.attached if (found := construct_of(pragma, statement))}
        self.scope.around[statement.node] = partial(reduce, self.constructs.around, [*own.values()][::-1])
        self._taken.update(own)
        if any(each.starts_team for each in own.values()):
            inside = pragmas_between(self.unit, statement.start, statement.end)
            self._taken.update(pragma for pragma in inside if pragma.words == ("omp", "barrier"))

    def _leave_out(self, statement: Statement) -> None:
        """A construct that the program's own switch has turned off does not count, as long as it stays off."""
        for pragma in statement.attached:
            is_off = pragma.words[:1] == ("omp",) and not self.text.is_active(pragma.start)
            if is_off and self._matters(pragma, statement) and not is_always_there(self.unit, pragma, statement):
                self._taken.add(pragma)
                self.scope.relied.absent.append(self.text.chain(pragma.start))

    def _matters(self, pragma: Pragma, statement: Statement) -> bool:
        if pragma in self._taken or (pragma.words[:1] == ("omp",) and "!defined _OPENMP" in self.offloaded):
            return False
        if pragma.is_simd and pragma.reduced:
            names = (n for n in statement.node.walk() if n.kind == "DECL_REF_EXPR" and n.name in pragma.reduced)
            types = [scalar(list(layers(node.type.canonical))[-1]) for node in names]
            if not types or any(of is None or of.kind in (Kind.REAL, Kind.COMPLEX) for of in types):
                return True
        return pragma.role in (Role.CONSTRUCT, Role.STANDALONE)

    def _opaque(self, pragmas: Sequence[Pragma], statement: Statement) -> Body:
        return tuple(
            Opaque(
                f"'#pragma {_title(pragma)}' stays as it is",
                self.unit.main_span(pragma.start),
                way_around(_title(pragma)),
                silent=self.unit.is_generated(pragma.start),
            )
            for pragma in pragmas
            if self._matters(pragma, statement)
        )

    def _inside(self, statement: Statement, context: _Context) -> _Context:
        """The context of the statements directly inside this one."""
        for pragma in statement.attached:
            if pragma.is_simd or self._matters(pragma, statement):
                context = replace(context, threaded=True)
            if pragma.loops > context.bound and is_loop(statement.node):
                context = replace(context, bound=pragma.loops, binder=pragma)
        if is_loop(statement.node) and context.bound:
            has_loop = any(is_loop(inner.node) for child in statement.children for inner in child.walk())
            return replace(context, bound=context.bound - 1 if has_loop else 0)
        return context

    def _span(self, start: int, end: int, at: int | None = None) -> Span:
        return replace(self.unit.main_span(start if at is None else at), start=start, end=end)

    def _passage(self, statement: Statement, context: _Context) -> Passage:
        span = self._span(statement.attached_start, statement.end, statement.start)
        pinned = self._opaque(statement.attached, statement)
        code = self._tests(span) + self.scope.code[statement.node]
        inside = self._inside(statement, context)
        fixed = self._why_fixed(statement, context)
        last = statement.attached[-1] if pinned else None
        is_atomic = any(pragma.words[:2] == ("omp", "atomic") for pragma in statement.attached)
        inner = () if is_atomic else self._inner(statement, inside)
        if last and last.takes_any_statement and last.end <= statement.start and statement.node.kind != "COMPOUND_STMT":
            inner = ((Passage(self._span(statement.start, statement.end), code, inner, fixed, inside.threaded),),)
        return Passage(span, pinned + code, inner, fixed, context.threaded)

    def _tests(self, span: Span) -> Body:
        """The translation holds only for some types. With others, the nest is left at once, so the original runs."""
        holds = Symbol(" && ".join(self.scope.relied.tests), INT)
        leave = Exit("another type", span, "the types are what they were")
        return (If(Unary("!", holds, INT), (leave,), (), span),) if holds.text else ()

    def _why_fixed(self, statement: Statement, context: _Context) -> Refusal | None:
        span = self.unit.main_span(statement.start)
        if context.bound and context.binder:
            return Refusal(f"this belongs to '#pragma {_title(context.binder)}'", span, "mark the whole nest")
        if statement.shares_macro:
            return Refusal("this statement shares a macro with the code around it", span, "write the macro out")
        if statement.node.kind == "DECL_STMT":
            return Refusal("this declares a name that later statements use", span)
        if statement.node.kind in LABELS:
            return Refusal("a label stands here", span)
        if _can_take_else(statement.node) and (token := self._else_after(statement.end)):
            return self._skipped_refusal(token)
        return None

    def _else_after(self, offset: int) -> Token | None:
        """An `else`, or a macro for one, that comes next in another build."""
        at = index_at(self.text.code, offset)
        following = self.text.code[at : at + 1]
        skipped = self.text.skipped_code(offset, following[0].start if following else offset)
        openings = [next(branch) for _, branch in groupby(skipped, lambda token: self.text.chain(token.start))]
        for token in (*openings, *following):
            definitions = self.unit.macros.history(token.text)
            if token.text == "else" or any(word.text == "else" for d in definitions for word in d.body[:1]):
                return token
        return None

    def _inner(self, statement: Statement, context: _Context) -> tuple[Run, ...]:
        blocks = [statement] if statement.node.kind == "COMPOUND_STMT" else list(statement.children)
        runs = []
        for block in blocks:
            if block is statement or (block.node.kind == "COMPOUND_STMT" and not block.attached):
                if all(child.node in self.scope.code for child in block.children):
                    runs.append(self._run(block.children, context, block.start + 1, block.end - 1, block))
            elif block.node in self.scope.code:
                runs.append(self._run([block], context, block.attached_start, block.end))
        return tuple(run for run in runs if run)

    def _run(
        self, statements: Sequence[Statement], context: _Context, start: int, end: int, block: Statement | None = None
    ) -> Run:
        found: list[Passage] = []
        for statement in statements:
            alone = [p for p in statement.above if p.start >= start and p not in statement.attached]
            found += self._directives(alone, statement, context)
            found.append(self._passage(statement, context))
        if block:
            found += self._directives(block.loose, block, context)
        return self._separated(self._balanced(found), start, end)

    def _directives(self, pragmas: Sequence[Pragma], statement: Statement, context: _Context) -> Iterator[Passage]:
        for pragma in pragmas:
            if code := self._opaque([pragma], statement):
                span = self._span(pragma.start, pragma.end)
                yield Passage(span, code, (), Refusal("a directive stands here", span), context.threaded)

    def _balanced(self, passages: Sequence[Passage]) -> list[Passage]:
        """Widen passages to whole `#if` groups, so that any neighbours can be wrapped together."""
        chain = self.text.chain
        depth = shared_depth(chain(offset) for p in passages for offset in (p.span.start, p.span.end))
        clusters: list[tuple[int, int, list[Passage]]] = []
        for passage in passages:
            start, end = self.text.balanced(passage.span.start, passage.span.end, depth)
            members = [passage]
            if clusters and start < clusters[-1][1] and passage.span.start >= clusters[-1][2][-1].span.end:
                start, _, members = clusters.pop()
                members.append(passage)
            clusters.append((start, end, members))
        return [self._joined(*cluster) for cluster in clusters]

    def _joined(self, start: int, end: int, members: list[Passage]) -> Passage:
        first, last = members[0], members[-1]
        span = replace(first.span, start=start, end=end)
        fixed = next((member.fixed for member in members if member.fixed), None)
        fixed = fixed or self._why_unwrappable(start, first.span.start, last.span.end, end)
        if len(members) == 1 and not (fixed and not first.fixed and self._is_balanced(first)):
            return replace(first, span=span, fixed=fixed)
        cut = Refusal("an #if begins or ends in the middle of this statement", span)
        members = [member if self._is_balanced(member) else replace(member, fixed=cut) for member in members]
        runs = (list(run) for _, run in groupby(members, lambda member: self.text.chain(member.span.start)))
        inner = tuple(self._separated(run, run[0].span.start, run[-1].span.end) for run in runs)
        gaps = pairwise(members)
        fixed = fixed or next(
            (cut for a, b in gaps if not _is_plain(self.text.skipped_code(a.span.end, b.span.start))), None
        )
        return Passage(span, tuple(part for member in members for part in member.code), inner, fixed, first.threaded)

    def _is_balanced(self, passage: Passage) -> bool:
        return self.text.chain(passage.span.start) == self.text.chain(passage.span.end)

    def _why_unwrappable(self, start: int, own_start: int, own_end: int, end: int) -> Refusal | None:
        """Braces around a widened passage hold in every build, so the other branches must be able to bear them."""
        own = self.text.chain(own_start), self.text.chain(own_end)
        for stretch, mine in (((start, own_start), own[0]), ((own_end, end), own[1])):
            for _, branch in groupby(self.text.skipped_code(*stretch), lambda token: self.text.chain(token.start)):
                tokens = list(branch)
                is_header = own[0] != own[1] and bool(mine) and not declares(tokens)
                if not is_header and not _is_plain(tokens):
                    return self._skipped_refusal(tokens[0])
        return None

    def _skipped_refusal(self, token: Token) -> Refusal:
        reason = "another build has a declaration, a label or part of a statement here"
        return Refusal(reason, self.unit.main_span(token.start), "put whole statements in braces under the #if")

    def _separated(self, passages: list[Passage], start: int, end: int) -> Run:
        """Keep braces away from skipped text that they would break: `#ifdef A`, `int t;` or `if (x)`, `#endif`."""
        result: list[Passage] = []
        for passage in [*passages, None]:
            gap = result[-1].span.end if result else start, passage.span.start if passage else end
            tokens = self.text.skipped_code(*gap)
            if not _is_plain(tokens):
                refusal = self._skipped_refusal(tokens[0])
                if result and tokens[0].text == "else":
                    result[-1] = _held(result[-1], refusal)
                if result and passage:
                    result.append(Passage(self._span(*gap, tokens[0].start), (), (), refusal, passage.threaded))
                if passage and tokens[-1].text not in (";", "{", "}", ":"):
                    # Alone, it may be wrapped; together with the next statement, it may not.
                    passage = Passage(passage.span, passage.code, ((passage,),), refusal, passage.threaded)
            if passage:
                result.append(passage)
        return tuple(result)


def _can_take_else(node: Node) -> bool:
    while node.kind not in ("COMPOUND_STMT", "DO_STMT") and (inner := substatements(node)):
        if node.kind == "IF_STMT" and len(inner) == 1:
            return True
        node = inner[-1]
    return False


def _held(passage: Passage, refusal: Refusal) -> Passage:
    return replace(passage, fixed=passage.fixed or refusal)


def _is_plain(tokens: Sequence[Token]) -> bool:
    """Whether skipped text is whole statements, with no declaration or label among them."""
    depth = 0
    for token in tokens:
        depth += BRACKETS.get(token.text, 0)
        if depth < 0 or (depth == 0 and token.text == ":"):
            return False
    return not tokens or (depth == 0 and tokens[-1].text in ";}" and tokens[0].text != "else" and not declares(tokens))


def _title(pragma: Pragma) -> str:
    """The directive without its clauses."""
    head, has_clause, _ = pragma.line.partition("(")
    words = head.split()
    return " ".join(words[:-1] if has_clause and len(words) > 2 else words)


def _relative(run: Run, origin: int) -> Run:
    return tuple(
        replace(
            passage,
            span=replace(passage.span, start=passage.span.start - origin, end=passage.span.end - origin),
            inner=tuple(_relative(inner, origin) for inner in passage.inner),
        )
        for passage in run
    )
