"""A name for each place in a program that makes a choice."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from loopwright.recipes.locus.constructs import CONSTRUCTS
from loopwright.recipes.locus.program import Program, root
from loopwright.recipes.locus.syntax import Node


def choice_names(program: Program) -> dict[Node, str]:
    """No run meets two places of one name. Each CodeReg has runs of its own, so it may repeat another's names."""
    shared = _distinct((*program.statements, *program.searches, *program.functions.values()), ())
    names = dict(shared)
    for region in program.regions.values():
        names |= _distinct([region], shared.values())
    return names


def _distinct(nodes: Iterable[Node], used: Iterable[str]) -> dict[Node, str]:
    names, taken = {}, set(used)
    for node, wanted in (place for top in nodes for place in _places(top, None)):
        line = f"{wanted}@{node.span.line}"
        candidates = [*([wanted] if node.kind == "call" else []), line, f"{line}:{node.span.column}"]
        names[node] = next((name for name in candidates if name not in taken), f"{wanted}@{node.span}")
        taken.add(names[node])
    return names


def _places(node: Node, name: str | None) -> Iterator[tuple[Node, str]]:
    """`name` is that of the variable or argument that the node's value goes to."""
    inside = [(child, name) for child in node.children]
    match node.kind, node.parts:
        case "either" | "optional", _:
            yield node, "or" if node.kind == "either" else "optional"
        case "call", (None, construct, *_) if construct in CONSTRUCTS:
            yield node, name or construct
        case "assign", (target, _, value):
            inside = [(target, None), (value, root(target).parts[0])]
        case "keyword", (keyword, value):
            inside = [(value, keyword)]
        case "list", (Node("constant", (str(label),)), value) if name and name.startswith("choices."):
            inside = [(value, label)]
        case "list", items if name:
            inside = [(item, f"{name}.{position}") for position, item in enumerate(items)]
    for child, wanted in inside:
        yield from _places(child, wanted)
