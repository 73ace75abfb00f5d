"""Which variables a function assigns, and whose addresses it takes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property

from loopwright.deploy.tokens import Token
from loopwright.ir.errors import Refusal
from loopwright.source.c.addresses import Exclusions, exclusions, possible_addresses
from loopwright.source.c.libclang import Node
from loopwright.source.c.text import between
from loopwright.source.c.unit import Unit
from loopwright.source.cpp.functions import bound_variables

STEPS = ("x++", "x--", "++", "--")


def is_assignment(node: Node) -> bool:
    return node.kind == "COMPOUND_ASSIGNMENT_OPERATOR" or node.operator == "=" or node.operator in STEPS


def assigned_in(node: Node) -> set[Node]:
    return {variable for inner in node.walk() if is_assignment(inner) for variable in meant_by(inner.children[0])}


def meant_by(place: Node) -> Iterator[Node]:
    """The variables that a place may be, or be half of. `__builtin_choose_expr` is among the unexposed ones."""
    pending = [place]
    while pending:
        node = pending.pop().bare
        if node.kind == "DECL_REF_EXPR":
            yield node.referenced
        elif node.kind in ("CONDITIONAL_OPERATOR", "GENERIC_SELECTION_EXPR") or node.operator == ",":
            pending += node.children[1:]
        elif node.kind == "UNEXPOSED_EXPR" or node.operator in ("__real__", "__imag__"):
            pending += node.children
        elif is_assignment(node):
            pending.append(node.children[0])


class Function:
    """What a whole function does with its variables and labels."""

    def __init__(self, unit: Unit, node: Node) -> None:
        self.unit = unit
        self.node = node
        self.addressed: set[Node] = bound_variables(node) if unit.cpp else set()
        self.jumps_to: Counter[Node] = Counter()
        self._elsewhere: dict[bool, dict[str, list[int]]] = {}
        for inner in node.walk():
            if inner.kind == "LABEL_REF":
                self.jumps_to[inner.referenced] += 1
            elif inner.kind == "ASM_STMT":
                self.addressed |= {used.referenced for used in inner.walk() if used.kind == "DECL_REF_EXPR"}
            elif inner.kind == "UNARY_OPERATOR" and inner.operator == "&":
                self.addressed.update(meant_by(inner.children[0]))

    @cached_property
    def _code(self) -> list[Token]:
        tokens = between(self.unit.main.tokens, *self.unit.extent(self.node))
        return [token for token in tokens if token.kind != "directive" and not self.unit.main.is_dead(token.start)]

    @cached_property
    def excluded(self) -> Exclusions:
        return exclusions(self._code, self.unit, *map(self.unit.main.position, self.unit.extent(self.node)))

    def _addressed_elsewhere(self, in_any_build: bool) -> dict[str, list[int]]:
        text = self.unit.main
        found = possible_addresses(self._code, self.unit.macros, Exclusions() if in_any_build else self.excluded)
        for token in text.skipped_code(*self.unit.extent(self.node)) if self.unit.cpp else ():
            # Any use may bind a reference.
            found.setdefault(token.text, []).append(token.start)
        return found

    def takes_address(self, variable: Node, pinned: range, *, in_any_build: bool = False) -> bool:
        """In this build, or in another whose text at the offsets `pinned` of the main file means the same.

        The `excluded` builds, in which no variant runs, count only if `in_any_build` is set.
        """
        if in_any_build not in self._elsewhere:
            self._elsewhere[in_any_build] = self._addressed_elsewhere(in_any_build)
        offsets = self._elsewhere[in_any_build].get(variable.name, ())
        return variable in self.addressed or any(offset not in pinned for offset in offsets)


class Functions(dict[Node, Function]):
    """The functions of a file, each scanned when it is first asked for. `refused` ones may not be inlined."""

    def __init__(self, unit: Unit, refused: Mapping[str, Refusal] | None = None) -> None:
        self.unit = unit
        self.refused = refused or {}

    def __missing__(self, node: Node) -> Function:
        return self.setdefault(node, Function(self.unit, node))
