"""Expressions as plain trees. This is the only module that uses fparser.

Each expression is parsed on its own, and only when a region needs it, so that an extension which fparser lacks costs
one statement instead of the file. fparser cannot tell an array from a function, and neither do these trees.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from fparser.two import Fortran2003
from fparser.two.parser import ParserFactory
from fparser.two.utils import FparserException

from loopwright.ir.errors import Refusal

MAX_LENGTH = 6000
MAX_DEPTH = 100
# Names get this in front, so that fparser takes none of them for an intrinsic and counts its arguments.
_DISGUISE = "q"
_SYNONYMS = {".eq.": "==", ".ne.": "/=", ".lt.": "<", ".le.": "<=", ".gt.": ">", ".ge.": ">=", ".xor.": ".neqv."}
_LITERALS = {"Int": "integer", "Real": "real", "Logical": "logical"}
_LISTS = ("Section_Subscript_List", "Component_Spec_List", "Actual_Arg_Spec_List")


@dataclass(frozen=True, slots=True)
class Literal:
    base: str
    digits: str
    kind: str


@dataclass(frozen=True, slots=True)
class Range:
    first: Tree | None
    last: Tree | None
    step: Tree | None


@dataclass(frozen=True, slots=True)
class Argument:
    keyword: str
    value: Tree | Range


@dataclass(frozen=True, slots=True)
class Part:
    """A name, with its subscripts or arguments if it has parentheses."""

    name: str
    arguments: tuple[Argument, ...] | None = None


@dataclass(frozen=True, slots=True)
class Reference:
    """`a(i)%b`, or a call."""

    parts: tuple[Part, ...]


@dataclass(frozen=True, slots=True)
class Operation:
    """`op` is an operator, `()` for parentheses, or `(,)` for a complex literal."""

    op: str
    operands: tuple[Tree, ...]


Tree = Literal | Reference | Operation


@lru_cache(maxsize=4096)
def parse(text: str) -> Tree:
    too_large = Refusal("this expression is too long or too deeply nested", way_out="split it into several statements")
    if len(text) > MAX_LENGTH:
        raise too_large
    if "'" in text:
        raise Refusal("character strings are not modelled")
    _prepare()
    try:
        return _tree(Fortran2003.Expr(re.sub(r"(?<![\w$])(?=[a-z][\w$]*\()", _DISGUISE, text)), MAX_DEPTH)
    except RecursionError:
        raise too_large from None
    except (FparserException, SystemExit, AssertionError):
        raise Refusal(f"'{text[:40]}' is not a standard Fortran expression") from None


@cache
def _prepare() -> None:
    ParserFactory().create(std="f2008")


def _tree(node: Any, room: int) -> Tree:
    if not room:
        raise RecursionError
    sort = type(node).__name__
    items: Any = getattr(node, "items", ())
    if literal := re.fullmatch(r"(?:Signed_)?(Int|Real|Logical)_Literal_Constant", sort):
        return Literal(_LITERALS[literal[1]], items[0].lower(), str(items[1] or "").lower())
    if sort == "Parenthesis":
        return Operation("()", (_tree(items[1], room - 1),))
    if sort == "Complex_Literal_Constant":
        return Operation("(,)", tuple(_tree(item, room - 1) for item in items))
    if sort.endswith(("Expr", "Operand")):
        op = items[-2].lower()
        return Operation(_SYNONYMS.get(op, op), tuple(_tree(item, room - 1) for item in (*items[:-2], items[-1])))
    return Reference(tuple(_part(part, room - 1) for part in (items if sort == "Data_Ref" else [node])))


def _part(node: Any, room: int) -> Part:
    sort = type(node).__name__
    if sort.endswith("Name"):
        return Part(str(node))
    if sort == "Array_Constructor":
        raise Refusal("array constructors are not modelled", way_out="give it a name before the loops")
    is_applied = sort in ("Part_Ref", "Structure_Constructor", "Function_Reference")
    if not is_applied or not type(node.items[0]).__name__.endswith("Name"):
        raise Refusal("substrings and procedures that belong to a type are not modelled")
    name, inside = node.items
    listed = inside.items if type(inside).__name__ in _LISTS else [inside] if inside else []
    return Part(str(name).removeprefix(_DISGUISE), tuple(_argument(item, room) for item in listed))


def _argument(node: Any, room: int) -> Argument:
    sort = type(node).__name__
    if sort == "Subscript_Triplet":
        return Argument("", Range(*(item and _tree(item, room) for item in node.items)))
    if sort in ("Component_Spec", "Actual_Arg_Spec"):
        return Argument(str(node.items[0]), _tree(node.items[1], room))
    return Argument("", _tree(node, room))


def bind(part: Part, keywords: tuple[str, ...]) -> dict[str, Tree]:
    """The arguments of a call by their keywords, in the order of `keywords`."""
    found = {}
    for position, argument in enumerate(part.arguments or ()):
        keyword = argument.keyword or "".join(keywords[position : position + 1])
        if keyword not in keywords or isinstance(argument.value, Range):
            raise Refusal(f"'{part.name}' is not modelled with these arguments")
        found[keyword] = argument.value
    return {keyword: found[keyword] for keyword in keywords if keyword in found}
