"""Nesting statements into constructs and program units."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from loopwright.ir.errors import LoopwrightError, Refusal
from loopwright.source.fortran.declarations import declare, declare_per_thread
from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.lines import Line, Sort, Statement
from loopwright.source.fortran.patterns import ASSIGNMENT, GROUP, INSIDE, NAME, TYPE, parts, split
from loopwright.source.fortran.scopes import Scope

MAX_NESTING = 50
COUNTED = rf"do(\d*),?({NAME})=([^,]+),([^,]+)(?:,([^,]+))?"
CONCURRENT = rf"do\d*,?concurrent{INSIDE}(.*)"
_PREFIX = rf"(?:recursive|non_recursive|pure|impure|elemental|simple|module|attributes{GROUP}|{TYPE})"
_PROCEDURE = rf"({_PREFIX}*)(subroutine|function)({NAME})(?:\*\d+)?(?:{INSIDE})?((?:result{GROUP}|bind{GROUP})*)"
_UNIT_END = rf"end(?:(?:program|module|submodule|subroutine|function|procedure|blockdata)(?:{NAME})?)?"
_TYPE_START = rf"type(?!is\()(?:,(.*?)::|::)?({NAME})({GROUP})?"
_OPENERS = {
    "do": rf"{COUNTED}|do\d*(,?while{GROUP})?|{CONCURRENT}",
    "if": rf"if{GROUP}then",
    "select": rf"select(case|type|rank){GROUP}",
    "where": rf"where{GROUP}",
    "forall": rf"forall{GROUP}",
    "associate": rf"associate{GROUP}",
    "block": "block",
    "critical": rf"critical({GROUP})?",
}
_ARMS = {
    "if": rf"else(if{GROUP}then)?({NAME})?",
    "select": rf"(case|typeis|classis|rank){GROUP}({NAME})?|(case|class|rank)default({NAME})?",
    "where": rf"elsewhere({GROUP})?({NAME})?",
}
_ACTIONS = (
    r"(allocate|assign|backspace|call|close|continue|cycle|deallocate|endfile|errorstop|exit|flush|goto|inquire|lock"
    r"|nullify|open|pause|print|read|return|rewind|stop|sync|unlock|wait|write|event|type\*|accept|encode|decode"
    rf"|(if|where|forall){GROUP}).*|.*=>.*"
)


@dataclass(eq=False)
class Arm:
    head: Statement
    body: list[Node]


@dataclass(eq=False)
class Node:
    """A statement or construct in `scope`. `sort` is a construct's keyword, `action`, `declaration` or `directive`.

    `text` is that of `head`, without the construct's `name`. `inner` is the scope of its arms.
    `above` are the directives that must stay directly above it, and `below` is the one that ends them.
    `guarded` are those that an `#if` of their own puts there in some build. `opening` and `closing` are the outer
    lines of such groups. `is_pinned`: one of the groups holds more than that, or makes it part of a `workshare`.
    """

    sort: str
    head: Statement
    text: str
    scope: Scope
    inner: Scope
    end: Statement
    name: str = ""
    arms: list[Arm] = field(default_factory=list)
    above: list[Directive] = field(default_factory=list)
    below: Statement | None = None
    guarded: list[Directive] = field(default_factory=list)
    opening: Line | None = None
    closing: Line | None = None
    is_pinned: bool = False

    @property
    def first(self) -> Statement:
        return self.above[0].statement if self.above else self.head

    @property
    def last(self) -> Statement:
        return self.below or self.end

    @property
    def first_line(self) -> Line:
        return self.opening or self.first.first

    @property
    def last_line(self) -> Line:
        return self.closing or self.last.last

    @property
    def is_loop(self) -> bool:
        return self.sort in ("do", "where", "forall") or bool(parts(rf"(where|forall){GROUP}\w.*", self.text))

    @property
    def children(self) -> list[Node]:
        return [child for arm in self.arms for child in arm.body]

    @property
    def own_statements(self) -> list[Statement]:
        return [self.head, *(arm.head for arm in self.arms), self.end]

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


def program_units(statements: Sequence[Statement]) -> list[Scope]:
    parser = _Parser([statement for statement in statements if statement.sort is not Sort.MARKER])
    units = []
    while parser.skip_directives():
        units.append(parser.unit(None))
    return units


class _Parser:
    def __init__(self, statements: list[Statement]) -> None:
        self.pending = statements[::-1]
        self.taken: Statement | None = None
        self.depth = 0

    def skip_directives(self) -> bool:
        while self.pending and self.pending[-1].sort is Sort.DIRECTIVE:
            self.pending.pop()
        return bool(self.pending)

    def peek(self, opening: Statement) -> Statement:
        if not self.pending:
            raise LoopwrightError("what begins here has no end", opening.span, "check that the file compiles")
        return self.pending[-1]

    def take(self) -> Statement:
        self.taken = self.pending.pop()
        return self.taken

    def unit(self, host: Scope | None) -> Scope:
        scope = self._heading(host)
        _require_shallow(len(list(scope.outwards())), scope.head)
        scope.body = self._body(scope, scope.head, f"contains|{_UNIT_END}")
        if self.peek(scope.head).text == "contains":
            self.take()
            while self.skip_directives() and not parts(_UNIT_END, self.pending[-1].text):
                scope.contained.append(procedure := self.unit(scope))
                entity = scope.declare(procedure.name, procedure.head, "procedure")
                entity.inner = procedure
        self.peek(scope.head)
        scope.end = self.take()
        for node in scope.body:
            if node.sort == "directive":
                declare_per_thread(scope, node.head)
            elif found := parts(rf"({NAME}){GROUP}=[^>].*", node.text):
                scope.formulas.setdefault(found[1], node.head)
            elif node.sort != "declaration":
                break
        return scope

    def _heading(self, host: Scope | None) -> Scope:
        head = self.pending[-1]
        is_module = not host and parts(f"module{NAME}", head.text)
        if not is_module and (found := parts(_PROCEDURE, head.text)):
            return _procedure(self.take(), host, found)
        if host and (found := parts(rf"moduleprocedure({NAME})", head.text)):
            doubt = Refusal("this procedure's arguments are declared elsewhere", head.span, "repeat its interface")
            return Scope("subroutine", found[1], host, self.take(), doubt=doubt)
        if host:
            raise LoopwrightError("a procedure should begin here", head.span, "check that the file compiles")
        if found := parts(rf"(program|module|blockdata|submodule{GROUP})({NAME})?", head.text):
            return Scope(found[1].partition("(")[0], found[2], None, self.take())
        return Scope("program", "main", None, head)

    def _body(self, scope: Scope, opening: Statement, ends: str, label: int | None = None) -> list[Node]:
        """The nodes up to a statement that matches `ends`, or up to and including the one with this label."""
        nodes: list[Node] = []
        while not parts(ends, self.peek(opening).text):
            nodes.append(self._node(scope))
            if label is not None and self.taken and self.taken.label == label:
                break
        return _with_directives_attached(nodes)

    def _node(self, scope: Scope) -> Node:
        head = self.take()
        _, name, text = parts(rf"({NAME}):(?!:)(.*)", head.text) or ("", "", head.text)
        node = Node("action", head, text, scope, scope, head, name)
        if head.sort is Sort.DIRECTIVE:
            node.sort = "directive"
        elif parts(rf"{ASSIGNMENT}|{NAME}(?:{GROUP}|%{NAME})*=>[^,]*", text):
            pass
        elif sort := next((sort for sort, pattern in _OPENERS.items() if parts(pattern, text)), None):
            node.sort = sort
            self._construct(node)
        elif self._definition(scope, head) or declare(scope, head):
            node.sort, node.end = "declaration", self.taken or head
        elif re.match("end(?!file)|else|contains$", text):
            raise LoopwrightError("this matches nothing that is open here", head.span, "check that the file compiles")
        elif not parts(_ACTIONS, text):
            scope.doubt = Refusal("this statement is not understood, so no name here is certain", head.span)
        return node

    def _construct(self, node: Node) -> None:
        self.depth += 1
        _require_shallow(self.depth, node.head)
        node.inner = _own_scope(node)
        digits = re.match(r"do(\d+)", node.text)
        label = int(digits[1]) if digits else None
        closer = rf"end{node.sort}({NAME})?"
        ends = "|".join([closer, *([_ARMS[node.sort]] if node.sort in _ARMS else [])])
        head = node.head
        while True:
            node.arms.append(Arm(head, self._body(node.inner, node.head, ends, label)))
            if label is None or not self.taken or self.taken.label != label:
                self.take()
            assert self.taken
            head = node.end = self.taken
            if label is not None or parts(closer, head.text):
                break
        if node.inner is not node.scope:
            node.inner.end = node.end
        self.depth -= 1

    def _definition(self, scope: Scope, head: Statement) -> bool:
        """Take in a derived type or an interface block, if one begins here."""
        if found := parts(_TYPE_START, head.text):
            members = Scope("type", found[2], scope, head)
            entity = scope.declare(found[2], head, "type")
            entity.inner = members
            for attribute in split(found[1]):
                if attribute in ("public", "private"):
                    scope.access[found[2]] = attribute == "public"
                elif attribute.startswith("extends("):
                    entity.value = attribute[len("extends(") : -1]
            if found[3]:
                members.doubt = Refusal("types with parameters are not modelled", head.span)
            has_components = True
            while not self.peek(head).text.startswith("endtype"):
                has_components &= (statement := self.take()).text != "contains"
                if has_components:
                    declare(members, statement)
        elif found := parts(rf"(?:abstract)?interface({NAME})?({GROUP})?", head.text):
            if found[1] and not found[2]:
                scope.declare(found[1], head, "generic")
            while self.skip_directives() and not self.pending[-1].text.startswith("endinterface"):
                if parts(_PROCEDURE, self.pending[-1].text):
                    body = self.unit(scope)
                    scope.declare(body.name, body.head, "external")
                else:
                    self.take()
            self.peek(head)
        else:
            return False
        self.take()
        return True


def _require_shallow(depth: int, head: Statement) -> None:
    if depth > MAX_NESTING:
        raise LoopwrightError(f"constructs are nested more than {MAX_NESTING} deep", head.span)


def _procedure(head: Statement, host: Scope | None, found: tuple[str, ...]) -> Scope:
    _, prefix, sort, name, dummies, suffix = found
    prefixes = frozenset(re.findall("impure|pure|elemental|simple", prefix))
    scope = Scope(sort, name, host, head, prefixes=prefixes, dummies=tuple(split(dummies)))
    for dummy in scope.dummies:
        scope.declare(dummy, head, "dummy")
    if sort == "function":
        scope.result = "".join(re.findall(rf"result\(({NAME})\)", suffix)) or name
        typed = parts(rf".*?({TYPE}).*", prefix)
        scope.declare(scope.result, head, "result").type = typed[1] if typed else ""
    return scope


def _own_scope(node: Node) -> Scope:
    scope = Scope("construct", "", node.scope, node.head)
    if found := parts(rf"(associate|selecttype|selectrank){INSIDE}", node.text):
        for name, _, selector in (item.partition("=>") for item in split(found[2])):
            scope.declare(name, node.head, "associate" if node.sort == "associate" else "selected").value = selector
    elif found := parts(CONCURRENT, node.text) or parts(rf"forall{INSIDE}", node.text):
        return index_scope(found[1], node)
    elif node.sort != "block":
        return node.scope
    return scope


def index_scope(header: str, node: Node) -> Scope:
    """The indices of a `forall` or `do concurrent` are its own, with the types that their names have outside."""
    scope = Scope("construct", "", node.scope, node.head)
    _, of, items = parts("(.*)::(.*)", header) or ("", "", header)
    for item in split(items):
        if found := parts(rf"({NAME})=[^=].*", item):
            scope.declare(found[1], node.head, "index").type = of
    return scope


def _with_directives_attached(nodes: list[Node]) -> list[Node]:
    kept: list[Node] = []
    for node in nodes:
        if node.sort != "directive":
            while kept and kept[-1].sort == "directive" and Directive(kept[-1].head).attaches:
                node.above.insert(0, Directive(kept.pop().head))
        elif kept and not kept[-1].below and any(Directive(node.head).closes(above) for above in kept[-1].above):
            kept[-1].below = node.head
            continue
        kept.append(node)
    return kept
