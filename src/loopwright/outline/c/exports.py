"""Second names, by which a region's own file reaches what is static in the original."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from loopwright.deploy.languages import is_header
from loopwright.deploy.splicing import Edit
from loopwright.deploy.tokens import Token
from loopwright.ir.errors import Refusal
from loopwright.outline.c.definitions import Definition
from loopwright.outline.c.region import Region
from loopwright.source.c.libclang import Node
from loopwright.source.c.text import BRACKETS, index_at
from loopwright.source.cpp.functions import owners


class Exports:
    """`edits` are for the original. Each second name begins with `prefix`."""

    def __init__(self, region: Region, definitions: Sequence[Definition], prefix: str) -> None:
        self.region = region
        self.unit = region.source.unit
        self.definitions = definitions
        self.prefix = prefix
        self.edits: list[Edit] = []

    def declaration(self, definition: Definition, node: Node, declared: str) -> str:
        """`declared` as what the original defines."""
        if node.is_external:
            return f"extern {declared};"
        if is_header(self.unit.path):
            raise self.refusal(node, "is static, so each file that includes this header has its own")
        symbol = self._symbol(definition, node)
        alias = f"{self.prefix}_{node.name if node.name.isidentifier() else 'operator'}"
        if self.unit.cpp:
            alias += f"_{self.definitions.index(definition)}"
        # The alias comes last in the original, where every array has its length.
        line = f'extern {self._aliased(node, alias)} __attribute__((alias("{symbol}"), visibility("default")));'
        end = len(self.unit.main.content)
        self.edits.append(Edit(end, end, f'\nextern "C" {{ {line} }}\n' if self.unit.cpp else f"\n{line}\n"))
        linkage = 'extern "C"' if _is_in_unnamed_space(node) else "extern"
        return f'{linkage} {declared} __asm__("{alias}");'

    def refusal(self, node: Node, reason: str) -> Refusal:
        return self.region.refusal(f"'{node.name}' {reason}", node, "declare it in a header, and not as static")

    def _aliased(self, node: Node, alias: str) -> str:
        if node.kind == "VAR_DECL" or not self.unit.cpp:
            name = _qualified(node) if self.unit.cpp else node.name
            return f"{'__thread ' if node.is_thread_local else ''}__typeof__({name}) {alias}"
        spelled = node.type.canonical.spelling.replace("(anonymous namespace)::", "")
        return f"__typeof__({spelled}) {alias}"

    def _symbol(self, definition: Definition, node: Node) -> str:
        """Compilers do not agree on the symbol of a variable in C++, so it is given one."""
        if node.name in self.unit.named_by_pragma("omp", "threadprivate"):
            raise self.refusal(node, "is threadprivate and static")
        if node.type.is_reference or (node.is_thread_local and not node.type.is_plain_data):
            raise self.refusal(node, "is private to this file, and cannot be given a second name")
        tokens = definition.tokens
        at = index_at(tokens, node.spelled_at.offset)
        is_typed = definition.text is self.unit.main and at < len(tokens) and tokens[at].start == node.spelled_at.offset
        if not self.unit.cpp or node.kind != "VAR_DECL" or not is_typed:
            return node.symbol
        symbol = self.region.source.fresh(
            f"{Path(self.unit.path).stem}_{node.name}_{self.definitions.index(definition)}"
        )
        end = _declarator_end(tokens, at)
        self.edits.append(Edit(end, end, f' __asm__("{symbol}")'))
        return symbol


def _is_in_unnamed_space(node: Node) -> bool:
    return any(owner.kind == "NAMESPACE" and not owner.name.isidentifier() for owner in owners(node))


def _qualified(node: Node) -> str:
    spaces = [owner.name for owner in owners(node) if owner.kind == "NAMESPACE" and owner.name.isidentifier()]
    return "::".join(["", *reversed(spaces), node.name])


def _declarator_end(tokens: Sequence[Token], name: int) -> int:
    """Parentheses after the name hold an initialiser, unless they follow a `)`."""
    end, depth = name, 0
    for token in tokens[name + 1 :]:
        if not depth and token.text not in ("[", ")") and (token.text, tokens[end].text) != ("(", ")"):
            break
        depth = max(depth + BRACKETS.get(token.text, 0), 0)
        end += 1
    return tokens[end].end
