"""A region in its function: what it sees, how it is left, and what keeps it from being moved."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from loopwright.deploy.tokens import Token
from loopwright.ir.errors import Refusal
from loopwright.outline.c.text import Source, names_in
from loopwright.outline.c.uses import state_in, variables_in
from loopwright.source.c.function import meant_by
from loopwright.source.c.layout import LABELS, Layout, Stretch, function_body, pragmas_between
from loopwright.source.c.libclang import Node
from loopwright.source.c.markers import without_markers
from loopwright.source.c.text import between, closing, spell
from loopwright.source.cpp.functions import CLASSES, bound_variables, lambdas_in
from loopwright.source.cpp.references import is_lvalue
from loopwright.source.cpp.templates import require_run_time

_LOOPS = ("FOR_STMT", "WHILE_STMT", "DO_STMT", "CXX_FOR_RANGE_STMT")
_FRAME_CALLS = "alloca setjmp sigsetjmp vfork getcontext va_start c23_va_start frame_address return_address"
_FIXED_WORDS = (
    *("__COUNTER__", "__PRETTY_FUNCTION__", "co_await", "co_yield", "co_return", "source_location"),
    *(f"__builtin_{word}" for word in ("FUNCTION", "FILE", "FILE_NAME", "LINE")),
)
_ARITHMETIC = re.compile("STDC|clang fp|float_control")
_DECLARING = ("DECL_STMT", "PARM_DECL", "VAR_DECL")


@dataclass(frozen=True, eq=False)
class Region:
    """`start` and `end` take in its markers and pragmas."""

    source: Source
    layout: Layout
    name: str
    start: int
    end: int
    stretch: Stretch

    @property
    def text(self) -> str:
        return without_markers(self.layout, self.start, self.end)

    @cached_property
    def margin(self) -> str:
        """The blanks that open the line of its first statement."""
        content, first = self.source.unit.main.content, self.stretch.statements[0].start
        line = content[content.rfind("\n", 0, first) + 1 : first]
        return line[: len(line) - len(line.lstrip(" \t"))]

    @cached_property
    def tokens(self) -> Sequence[Token]:
        return between(self.source.unit.main.tokens, self.start, self.end)

    @cached_property
    def statements(self) -> list[Node]:
        return [statement.node for statement in self.stretch.statements]

    @cached_property
    def nodes(self) -> dict[Node, None]:
        return dict.fromkeys(node for statement in self.statements for node in statement.walk())

    @cached_property
    def words(self) -> set[str]:
        return self.source.mentions(self.tokens)

    @cached_property
    def ancestors(self) -> list[Node]:
        """From the function down to the first statement."""
        pending = [[self.stretch.function]]
        while (path := pending.pop())[-1] != self.statements[0]:
            pending += [[*path, child] for child in path[-1].children if child.start.offset <= self.end]
        return path

    @cached_property
    def lambdas(self) -> list[Node]:
        return [node for node in self.ancestors if node.kind == "LAMBDA_EXPR"]

    @cached_property
    def declarations(self) -> list[Node]:
        """The parameters and the statements that declare what is in scope where it begins, in their order."""
        found = []
        for parent, child in zip(self.ancestors, self.ancestors[1:], strict=False):
            for node in parent.children[: parent.children.index(child)]:
                while node.kind in LABELS:
                    node = node.children[-1]
                found += [node] if node.kind in _DECLARING else []
        return found

    @cached_property
    def visible(self) -> dict[str, Node]:
        """The function's variables that can be named where it begins."""
        found = (each for node in self.declarations for each in (node.children if node.kind == "DECL_STMT" else [node]))
        return {node.name: node for node in found if node.kind in ("VAR_DECL", "PARM_DECL")}

    @cached_property
    def class_(self) -> Node | None:
        """The class whose names it sees."""
        function = self.stretch.function
        return next((node for node in (function.owner, function.parent) if node and node.kind in CLASSES), None)

    @cached_property
    def exits(self) -> list[str]:
        """The jumps that leave it, without a `return`'s value. Each one's status is its place here, from 1."""
        return sorted(set(self._jumps_out()), key=lambda jump: (jump != "return", jump))

    def _jumps_out(self) -> Iterator[str]:
        pending = [(node, False, False) for node in self.statements]
        while pending:
            node, in_loop, in_switch = pending.pop()
            if node.kind == "RETURN_STMT":
                yield "return"
            elif node.kind == "CONTINUE_STMT" and not in_loop:
                yield "continue"
            elif node.kind == "BREAK_STMT" and not (in_loop or in_switch):
                yield "break"
            elif node.kind == "GOTO_STMT" and node.children[0].referenced not in self.nodes:
                yield f"goto {node.children[0].name}"
            elif node.kind in ("CASE_STMT", "DEFAULT_STMT") and not in_switch:
                raise self.refusal("this label belongs to a switch around the region", node, "mark what follows it")
            if node.kind not in ("LAMBDA_EXPR", *CLASSES):
                inner = in_loop or node.kind in _LOOPS, in_switch or node.kind == "SWITCH_STMT"
                pending += [(child, *inner) for child in node.children]

    @cached_property
    def attributes(self) -> str:
        """Those of its function that decide which instructions it gets."""
        unit, function = self.source.unit, self.stretch.function
        head = between(unit.main.code, function.start.offset, function_body(unit, function).start)
        macros = unit.macros.definitions(names_in(head), unit.position(function.start))
        found = [
            spell(tokens[at : closing(tokens, at + 1) + 1])
            for tokens in (head, *(macro.body for macro in macros))
            for at, token in enumerate(tokens[:-2])
            if token.text.strip("_") in ("target", "optimize") and tokens[at + 2].kind in ("string", "number")
        ]
        return f"__attribute__(({', '.join(found)})) " if found else ""

    @cached_property
    def arithmetic(self) -> list[str]:
        """The pragmas that open the blocks around it, and say how to compute in them."""
        blocks = (each for each in self.stretch.around if each.node.kind == "COMPOUND_STMT")
        above = (pragma for block in blocks for pragma in block.children[0].above if pragma.start < self.start)
        return [f"#pragma {pragma.line}" for pragma in above if _ARITHMETIC.match(pragma.line)]

    def declares(self, node: Node) -> bool:
        """libclang does not show all that it does, such as the iterators of a range `for`."""
        return node.start.file == self.source.unit.main.file and self.start <= node.start.offset < self.end

    def refusal(self, reason: str, node: Node | None = None, way_out: str | None = None) -> Refusal:
        return Refusal(reason, self.source.unit.span((node or self.statements[0]).start), way_out)

    def is_constant_capture(self, variable: Node) -> bool:
        """Whether the region sees a lambda's copy of the variable, which it may not change."""
        for made in self.lambdas:
            if variable.start.offset >= made.start.offset or not variable.is_automatic:
                continue
            captures = self.source.captures(made)
            head = between(self.source.tokens(made), made.start.offset, made.children[-1].start.offset)
            is_copy = variable.name in captures or ("=" in captures and f"&{variable.name}" not in captures)
            if is_copy and "mutable" not in names_in(head):
                return True
        # Where a macro holds the capture list, only the types of the uses tell.
        if not self.lambdas or variable.type.referent.is_qualified("const"):
            return False
        inner = {node for top in self.statements for made in lambdas_in(top) for node in made.walk()}
        uses = (node for node in self.nodes if node.kind == "DECL_REF_EXPR" and node.referenced == variable)
        return any(use.type.is_qualified("const") for use in uses if use not in inner)


def require_movable(region: Region) -> None:
    """Refuse what would mean something else in another function."""
    unit, statements = region.source.unit, region.stretch.statements
    if statements[0].start < statements[0].floor or statements[-1].end > statements[-1].ceiling:
        raise region.refusal("the region shares a macro with the code around it", None, "write the macro out")
    if unit.cpp:
        require_run_time(unit, region.stretch)
    for word in _FIXED_WORDS:
        if word in region.source.mentions(between(unit.main.code, region.start, region.end)):
            raise region.refusal(f"'{word}' would mean something else in another function")
    for made in region.lambdas:
        if any("*this" in capture for capture in region.source.captures(made)):
            raise region.refusal("the lambda around the region has its own copy of *this", made, "capture this")
    for node in region.nodes:
        if node.kind in ("INDIRECT_GOTO_STMT", "ADDR_LABEL_EXPR"):
            raise region.refusal("the address of a label holds only within its function", node, "use a switch")
        if node.kind == "CALL_EXPR" and node.name.removeprefix("__builtin_").lstrip("_") in _FRAME_CALLS.split():
            raise region.refusal(f"'{node.name}' works on its caller's frame", node, "move it out of the region")
    function = region.stretch.function
    if any(pragma.words[:1] == ("pack",) for pragma in pragmas_between(unit, function.start.offset, region.end)):
        raise region.refusal("'#pragma pack' inside the function decides a layout", None, "move it out, with its types")
    if (
        unit.cpp
        and function.is_inline
        and (state := next((v for top in region.statements for v in state_in(top)), None))
    ):
        reason = f"a copy of the inline function would have its own '{state.name}'"
        raise region.refusal(reason, state, "declare it before the region")
    _require_closed(region)


def _require_closed(region: Region) -> None:
    """Nothing after the region may need what it declares."""
    way_out = "declare it before the region"
    for node in region.stretch.function.walk():
        is_use = node.kind in ("DECL_REF_EXPR", "TYPE_REF", "LABEL_REF") and node.referenced in region.nodes
        if is_use and node.kind == "LABEL_REF" and node.start.offset not in range(region.start, region.end):
            raise region.refusal(f"this jumps to '{node.name}', inside the region", node, "mark what follows the label")
        if is_use and node.start.offset >= region.end:
            raise region.refusal(f"'{node.referenced.name}' is declared in the region and used after it", node, way_out)
    if region.stretch.statements[-1] is not region.stretch.around[-1].children[-1]:
        _require_nothing_lasting(region)


def _require_nothing_lasting(region: Region) -> None:
    """What its outermost statements create lives to the end of the block around it."""
    way_out = "declare it before the region, or put it in braces"
    addressed = {each for node in region.nodes if node.operator == "&" for each in meant_by(node.children[0])}
    if region.source.unit.cpp:
        addressed = addressed.union(*map(bound_variables, region.statements))
        addressed = addressed.union(*(variables_in(made) for top in region.statements for made in lambdas_in(top)))
    for top in region.statements:
        while top.kind in LABELS:
            top = top.children[-1]
        for node in top.children if top.kind == "DECL_STMT" else ():
            if _lives_on(node, addressed):
                raise region.refusal(f"'{node.name}' lives on after the region", node, way_out)
            if node.kind in ("USING_DIRECTIVE", "USING_DECLARATION"):
                raise region.refusal("this 'using' holds on after the region", node, "put it before the region")
        if not region.source.unit.cpp and (top.kind == "DECL_STMT" or not top.kind.endswith("_STMT")):
            copied = {node.bare for node in top.walk() if node.is_conversion and not node.bare.type.canonical.is_array}
            for node in (node for node in top.walk() if node.kind == "COMPOUND_LITERAL_EXPR" and node not in copied):
                raise region.refusal("this compound literal lives on after the region", node, way_out)


def _lives_on(node: Node, addressed: set[Node]) -> bool:
    """A reference keeps a temporary alive, and a structured binding has an object of its own."""
    is_binding = node.kind == "UNEXPOSED_DECL"
    if not (is_binding or (node.kind == "VAR_DECL" and node.is_automatic)):
        return False
    if node.type.is_reference and not is_binding and node.initialiser and is_lvalue(node.initialiser):
        return False
    ctype = node.type.referent.canonical
    return node in addressed or ctype.is_array or ctype.has_class or "cleanup" in node.attributes
