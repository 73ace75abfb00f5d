"""How another build can change the meaning of C++ whose own text stays: by template arguments, and by overloads."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from loopwright.deploy.tokens import Token
from loopwright.source.c.libclang import Node
from loopwright.source.cpp.functions import FUNCTIONS, owners

_AFTER_TYPE = (">", ">>", "&", "&&", "*", "::")


def own_templates(declaration: Node) -> list[Node]:
    """The project's templates that this is made from. Their default arguments stand only there."""
    patterns = (node.template for node in (declaration, *owners(declaration)))
    return [pattern for pattern in patterns if pattern and not pattern.is_from_system]


def template_values(root: Node) -> Iterator[Node]:
    """The expressions that are written as template arguments."""
    for node in root.walk():
        is_name = node.kind == "DECL_REF_EXPR" and not node.is_template_argument
        if is_name or any(child.kind == "TEMPLATE_REF" for child in node.children):
            initialiser = node.initialiser if node.kind == "VAR_DECL" else None
            yield from (child for child in node.children if child.is_expression and child != initialiser)


def overloadable(declarations: Iterable[Node]) -> set[str]:
    """The names for which one more declaration could be a better match. All operators count as one."""
    functions = (node for node in declarations if node.kind in FUNCTIONS or "TEMPLATE" in node.kind or node.template)
    return {"operator" if node.name.startswith("operator") else node.name for node in functions}


def may_declare(code: Sequence[Token], names: set[str]) -> bool:
    """Whether one of the names follows what could be a type."""
    return any(
        token.text in names and (before.text in _AFTER_TYPE or (before.kind == "name" and before.text != "return"))
        for before, token in pairwise(code)
    )
