"""The names in any executable statement or expression, and what it may do to them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache

from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.patterns import ASSIGNMENT, GROUP, INSIDE, NAME, parts
from loopwright.source.fortran.structure import CONCURRENT, COUNTED, Node

_DESIGNATOR = rf"{NAME}(?:{GROUP}|\[~*\]|%{NAME})*"
_TOKEN = re.compile(
    r"(?:\.[a-z]+\.|(?:\d+(?:\.(?![a-z]+\.)\d*)?|\.\d+)(?:[edq][+-]?\d+)?)(?:_(?P<kind>[a-z]\w*)|_\d+)?"
    rf"|[bozx]'|(?:integer|real|complex|logical|character|doubleprecision)::|(?P<name>{NAME})|(?P<open>[(\[])"
)
_PART = re.compile(rf"%({NAME})|[(\[]")
_NO_OPERANDS = r"(?:continue|cycle|exit|end(?!file)|else|block|critical|(?:case|class|rank)default|do|sync)\w*"
_ONLY_READ = r"(?:elseif|elsewhere|selectcase|case|rank|typeis|classis|do\d*,?while)"
_LEADS_A_LIST = r"return|errorstop|stop|pause|goto|print|type(?=\*)|rewind|backspace|endfile|flush"


class Role(Enum):
    READ = auto()
    HANDED = auto()
    """It may be read or changed."""
    ASSIGNED = auto()
    COUNTS = auto()
    CALLED = auto()


@dataclass(frozen=True, slots=True)
class Mention:
    """`text` is a designator or a call that begins with `name`, at the offset `at` of an expression.

    `members` are the names after each `%`. `given_to` is the mention in whose parentheses it is a whole item.
    """

    name: str
    text: str
    at: int
    role: Role
    members: tuple[str, ...] = ()
    given_to: Mention | None = None

    @property
    def is_applied(self) -> bool:
        return self.role is Role.CALLED or self.text.startswith("(", len(self.name))


def in_expression(text: str, role: Role = Role.READ) -> list[Mention]:
    """`role` is that of the items of a list. What is only part of an item is read."""
    return list(_scan(text, 0, len(text), role, None, has_keywords=False))


def _scan(
    text: str, at: int, end: int, role: Role, given_to: Mention | None, *, has_keywords: bool
) -> Iterator[Mention]:
    while token := _TOKEN.search(text, at, end):
        start, at = token.span()
        if token["kind"]:
            yield Mention(token["kind"], token["kind"], token.start("kind"), Role.READ)
        elif token["open"]:
            at = _after_bracket(text, start)
            yield from _scan(text, start + 1, at - 1, role, None, has_keywords=False)
        elif token["name"] and text[at : at + 1] == "=" and text[at : at + 2] != "==":
            if not has_keywords:
                yield Mention(token["name"], token["name"], start, Role.HANDED)
        elif token["name"]:
            members, lists = [], []
            while part := _PART.match(text, at, end):
                at = part.end() if part[1] else _after_bracket(text, at)
                members += [part[1]] if part[1] else []
                lists += [] if part[1] else [(part.end(), at - 1)]
            is_item = text[start - 1 : start] in ",(=>" and text[at : at + 1] in ",)"
            own = role if is_item else Role.READ
            found = Mention(token["name"], text[start:at], start, own, tuple(members), given_to if is_item else None)
            yield found
            for first, last in lists:
                yield from _scan(text, first, last, Role.READ, found, has_keywords=True)


def _after_bracket(text: str, start: int) -> int:
    depth = 0
    for at in range(start, len(text)):
        depth += (text[at] in "([") - (text[at] in ")]")
        if not depth:
            return at + 1
    return len(text)


def in_specifiers(text: str, role: Role = Role.READ) -> list[Mention]:
    """In a list whose items may have keywords."""
    return list(_scan(text, 0, len(text), role, None, has_keywords=True))


def in_type(text: str) -> list[Mention]:
    found = parts(rf"\w+\*?{INSIDE}", text)
    return in_specifiers(found[1]) if found else []


def _led_by(text: str, role: Role) -> list[Mention]:
    first, *rest = in_expression(text)
    led = replace(first, role=role)
    return [led, *(replace(each, given_to=led) if each.given_to is first else each for each in rest)]


@lru_cache(maxsize=4096)
def in_statement(text: str) -> tuple[Mention, ...]:
    if found := parts(ASSIGNMENT, text):
        return (*in_expression(found[2]), *_led_by(found[1], Role.ASSIGNED))
    if found := parts(rf"({_DESIGNATOR})=>([^,]*)", text):
        return (*in_expression(found[2], Role.HANDED), *in_expression(found[1], Role.HANDED))
    return tuple(_in_action(text))


def _in_action(text: str) -> list[Mention]:
    if found := parts(COUNTED, text):
        return [*in_expression(",".join(found[3:])), *_led_by(found[2], Role.COUNTS)]
    if found := parts(CONCURRENT, text):
        return in_expression(f"{found[1]},{re.sub(r'default[(]none[)]|[a-z_]+(?=[(])', '', found[2])}")
    if found := parts(rf"(?:if|where|forall){INSIDE}(.*)", text):
        return [*in_expression(found[1]), *(in_statement(found[2]) if found[2] != "then" else ())]
    if found := parts(rf"{_ONLY_READ}{INSIDE}.*", text):
        return in_expression(found[1]) if found[1] not in ("integer", "real", "complex", "logical") else []
    if found := parts(rf"call({_DESIGNATOR})", text):
        return _led_by(found[1], Role.CALLED)
    if found := parts(rf"(?!goto|return)([a-z]+){INSIDE}(.*)", text):
        items = in_expression(found[3], Role.READ if found[1] == "write" else Role.HANDED)
        return [*in_specifiers(found[2], Role.HANDED), *items]
    if found := parts(rf"(?:{_LEADS_A_LIST})(.*)", text):
        return in_expression(found[1].replace(",quiet=", ","))
    if found := parts(r"(?:read|accept)(.*)", text):
        return in_expression(found[1], Role.HANDED)
    return [] if parts(_NO_OPERANDS, text) else in_expression(re.sub("^[a-z]+", "", text), Role.HANDED)


def in_directive(directive: Directive) -> list[Mention]:
    found = []
    for clause, inside in directive.clauses:
        text = inside.lower()
        if clause == "schedule":
            text = text.partition(",")[2]
        elif clause in ("reduction", "depend", "map", "if", "lastprivate"):
            text = text.partition(":")[2] or text
        elif clause in ("default", "proc_bind", "order", "bind"):
            continue
        found += in_expression(text, Role.HANDED)
    return found


def directives_of(node: Node) -> list[Directive]:
    """Those that are the node, or are attached to it."""
    own = [node.head] if node.sort == "directive" else []
    return [*node.above, *(Directive(statement) for statement in (*own, node.below) if statement)]


def in_head(node: Node) -> tuple[Mention, ...]:
    """In the statement, or in those that open the construct and its arms."""
    if node.sort in ("declaration", "directive"):
        return ()
    texts = [node.text, *(arm.head.text for arm in node.arms[1:])]
    return tuple(mention for text in texts for mention in in_statement(text))
