"""Where the statements of a function lie in the text, and which pragmas stand above each."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from loopwright.ir.errors import Refusal
from loopwright.source.c.libclang import Node
from loopwright.source.c.pragmas import Pragma, Role
from loopwright.source.c.text import index_at
from loopwright.source.c.unit import Unit
from loopwright.source.cpp.functions import body_of, lambdas_in

LABELS = ("LABEL_STMT", "CASE_STMT", "DEFAULT_STMT")


def substatements(node: Node) -> Sequence[Node]:
    match node.kind:
        case "COMPOUND_STMT" | "CXX_TRY_STMT":
            return node.children
        case "IF_STMT":
            return node.children[header_length(node) :]
        case "CXX_FOR_RANGE_STMT" | "CXX_CATCH_STMT":
            return node.children[-1:]
        case "DO_STMT":
            return node.children[:1]
        case "FOR_STMT" | "WHILE_STMT" | "SWITCH_STMT" | "LABEL_STMT" | "CASE_STMT" | "DEFAULT_STMT":
            return node.children[-1:]
    return ()


def header_length(branch: Node) -> int:
    """How many children of an `if` stand in its parentheses. C++ allows a statement and a declaration there."""
    first = branch.children[0]
    if len(branch.children) == 2:
        return 1
    has_statement = first.kind.endswith("_STMT") or (first.is_expression and first.next_token == ";")
    return 1 + has_statement + (branch.children[has_statement].kind == "VAR_DECL")


def is_loop(node: Node) -> bool:
    """The `do { } while (0)` of a macro is none."""
    if node.kind == "DO_STMT":
        test = node.children[1].bare
        return not (test.kind in ("INTEGER_LITERAL", "CXX_BOOL_LITERAL_EXPR") and test.evaluate() == 0)
    return node.kind in ("FOR_STMT", "WHILE_STMT", "CXX_FOR_RANGE_STMT")


@dataclass(frozen=True, eq=False)
class Statement:
    """`start` and `end` take in whole uses of macros and the `;`.

    Text before `floor` and from `ceiling` on belongs to a neighbour or to the parent.
    """

    unit: Unit
    node: Node
    start: int
    end: int
    floor: int
    ceiling: int
    above: tuple[Pragma, ...] = ()

    @property
    def shares_macro(self) -> bool:
        return self.start < self.floor or self.end > self.ceiling

    @property
    def attached(self) -> tuple[Pragma, ...]:
        """The pragmas that apply to this statement."""
        first = max((at + 1 for at, pragma in enumerate(self.above) if pragma.role is Role.STANDALONE), default=0)
        return tuple(pragma for pragma in self.above[first:] if pragma.role is not Role.MARKER)

    @property
    def attached_start(self) -> int:
        return self.attached[0].start if self.attached else self.start

    @cached_property
    def children(self) -> tuple[Statement, ...]:
        nodes = [node for node in self.node.children if node.start.file == self.unit.main.file]
        inner = set(substatements(self.node))
        extents = [_extent(self.unit, node) if node in inner else self.unit.extent(node) for node in nodes]
        is_block = self.node.kind == "COMPOUND_STMT"
        if is_block:
            # The `;` after a macro that ends in one has been counted with the macro.
            kept = [at for at, node in enumerate(nodes) if not at or not _is_spare(node, extents[at], extents[at - 1])]
            nodes, extents = [nodes[at] for at in kept], [extents[at] for at in kept]
        found = []
        for at, (node, (start, end)) in enumerate(zip(nodes, extents, strict=True)):
            if node in inner:
                floor = max(self.floor, self.start + 1, extents[at - 1][1] if at else 0)
                ceiling = min(self.ceiling, extents[at + 1][0] if at + 1 < len(nodes) else self.end - is_block)
                if (
                    not is_block
                    and at + 1 < len(nodes)
                    and _token_after(self.unit, end) not in ("else", "while", "catch")
                ):
                    ceiling = start
                above = pragmas_between(self.unit, max(floor, self.start + 1), start + 1)
                found.append(Statement(self.unit, node, start, end, floor, ceiling, above))
        return tuple(found)

    @property
    def loose(self) -> list[Pragma]:
        """The pragmas inside this statement that are neither above nor inside a statement of its own."""
        found = []
        start = self.start + 1
        for child in self.children:
            found += [pragma for pragma in pragmas_between(self.unit, start, child.start) if pragma not in child.above]
            start = max(start, child.end)
        return found + list(pragmas_between(self.unit, start, self.end))

    def walk(self) -> Iterator[Statement]:
        pending = [self]
        while pending:
            statement = pending.pop()
            yield statement
            pending.extend(reversed(statement.children))


def function_body(unit: Unit, function: Node) -> Statement:
    body = body_of(function)
    assert body
    start, end = unit.extent(body)
    return Statement(unit, body, start, end, start, end)


def pragmas_between(unit: Unit, start: int, end: int) -> tuple[Pragma, ...]:
    pragmas = unit.pragmas[unit.main.file]
    first, last = (bisect_left(pragmas, offset, key=lambda pragma: pragma.start) for offset in (start, end))
    return tuple(pragmas[first:last])


def _is_spare(node: Node, extent: tuple[int, int], previous: tuple[int, int]) -> bool:
    return node.kind == "NULL_STMT" and extent[1] <= previous[1]


def _token_after(unit: Unit, offset: int) -> str:
    at = index_at(unit.main.code, offset)
    return unit.main.code[at].text if at < len(unit.main.code) else ""


def _is_discarded(unit: Unit, node: Node) -> bool:
    """An instantiation has an empty block in the place of the statement that `if constexpr` leaves out."""
    is_empty = unit.cpp and node.kind == "COMPOUND_STMT" and not node.children
    return is_empty and _token_after(unit, unit.extent(node)[0]) != "{"


def _extent(unit: Unit, node: Node) -> tuple[int, int]:
    start, end = unit.extent(node)
    last = node
    while last.kind not in ("COMPOUND_STMT", "DO_STMT") and substatements(last):
        last = substatements(last)[-1]
    is_closed = last.kind in ("COMPOUND_STMT", "DECL_STMT", "NULL_STMT") and not _is_discarded(unit, last)
    if not is_closed and _token_after(unit, end) == ";":
        end = unit.main.code[index_at(unit.main.code, end)].end
    return start, end


@dataclass(frozen=True, slots=True)
class Stretch:
    """Neighbouring statements, and those that enclose them in their function or lambda, outermost first.

    Where `function` is an instantiation, `pattern` is the template as it is written.
    """

    function: Node
    around: tuple[Statement, ...]
    statements: tuple[Statement, ...]
    pattern: Node | None = None

    @property
    def is_instance(self) -> bool:
        return self.pattern is not None


class Layout:
    """`bodies` pairs each function with its body, and with those of its lambdas."""

    def __init__(self, unit: Unit, functions: Iterable[Node] | None = None) -> None:
        self.unit = unit
        found = (
            (function, function_body(unit, part))
            for function in functions or unit.functions()
            for part in (function, *(lambdas_in(function) if unit.cpp else ()))
            if part.end.file == unit.main.file
        )
        self.bodies = sorted(found, key=lambda pair: pair[1].start)

    def function_at(self, offset: int) -> tuple[Node, Statement]:
        at = bisect_right(self.bodies, offset, key=lambda pair: pair[1].start) - 1
        while at >= 0 and offset >= self.bodies[at][1].end:
            at -= 1
        if at < 0:
            raise Refusal("the marker is outside any function", self.unit.main_span(offset), "put it above a loop")
        return self.bodies[at]

    def next_statement(self, offset: int) -> Statement | None:
        """The first statement after an offset, in the innermost statement around it."""
        parent = self.function_at(offset)[1]
        while child := next((child for child in parent.children if child.end > offset), None):
            if child.start >= offset:
                return child
            parent = child
        return None

    def stretch(self, start: int, end: int) -> Stretch:
        """The statements that fill the text from `start` to `end`."""
        function, body = self.function_at(start)
        around = [body]
        while end <= around[-1].end:
            touched = [child for child in around[-1].children if child.start < end and start < child.end]
            is_run = len(touched) == 1 or (len(touched) > 1 and around[-1].node.kind == "COMPOUND_STMT")
            if is_run and start <= touched[0].start and touched[-1].end <= end:
                return Stretch(function, tuple(around), tuple(touched))
            if len(touched) != 1 or start < touched[0].start:
                break
            around.append(touched[0])
        way_out = "put both markers in the same block, around whole statements"
        raise Refusal("the markers do not enclose whole statements", self.unit.main_span(start), way_out)
