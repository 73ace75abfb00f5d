"""A Locus file and those that it imports, sorted into definitions and statements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from loopwright.recipes.blame import at
from loopwright.recipes.locus.files import read_text
from loopwright.recipes.locus.syntax import Node, parse
from loopwright.recipes.recipe import RecipeError

MAX_IMPORT_DEPTH = 50
_DEFINITIONS = ("search", "codereg", "function", "extern")


@dataclass(frozen=True, slots=True)
class Program:
    statements: tuple[Node, ...]
    searches: tuple[Node, ...]
    regions: Mapping[str, Node]
    functions: Mapping[str, Node]
    externs: frozenset[str]
    files: tuple[Path, ...]

    @property
    def nodes(self) -> list[Node]:
        tops = (*self.statements, *self.searches, *self.regions.values(), *self.functions.values())
        return [node for top in tops for node in top.walk()]


def read_program(path: Path) -> Program:
    imported: set[Path] = set()
    items = list(_items(path, parse(read_text(path), str(path)), (), imported))
    found = {kind: [item for item in items if item.kind == kind] for kind in _DEFINITIONS}
    return Program(
        statements=tuple(item for item in items if item.kind not in _DEFINITIONS),
        searches=tuple(found["search"]),
        regions=_defined_once((node.parts[0], node) for node in found["codereg"]),
        functions=_defined_once((node.parts[1], node) for node in found["function"]),
        externs=frozenset(node.parts[0] for node in found["extern"]),
        files=(path, *sorted(imported)),
    )


def _items(path: Path, tree: Node, importers: tuple[Path, ...], seen: set[Path]) -> Iterator[Node]:
    chain = (*importers, path.resolve())
    for item in tree.children:
        if item.kind != "include":
            yield item
            continue
        other = path.parent / item.parts[0]
        with at(item.span):
            text = read_text(other)
            if other.resolve() in chain:
                cycle = " -> ".join(file.name for file in (*chain[chain.index(other.resolve()) :], other))
                raise RecipeError(f"the imports form a cycle: {cycle}", way_out="move what they share to a third file")
            if len(chain) > MAX_IMPORT_DEPTH:
                raise RecipeError(f"imports are nested more than {MAX_IMPORT_DEPTH} deep")
        if other.resolve() not in seen:
            seen.add(other.resolve())
            yield from _items(other, parse(text, str(other)), chain, seen)


def _defined_once(definitions: Iterable[tuple[str, Node]]) -> dict[str, Node]:
    found: dict[str, Node] = {}
    for name, node in definitions:
        if found.setdefault(name, node) is not node:
            raise RecipeError(f"{name} is already defined at {found[name].span}", node.span, "join or rename them")
    return found


def arguments(call: Node) -> tuple[list[Node], dict[str, Node]]:
    positional: list[Node] = []
    keywords: dict[str, Node] = {}
    for node in call.children:
        if node.kind != "keyword":
            if keywords:
                raise RecipeError("an argument without a name follows one with a name", node.span, "give it its name")
            positional.append(node)
        elif keywords.setdefault(node.parts[0], node.parts[1]) is not node.parts[1]:
            raise RecipeError(f"the argument {node.parts[0]} is given twice", node.span, "remove one")
    return positional, keywords


def root(target: Node) -> Node:
    """The `a` of `a[i][j]`."""
    return root(target.parts[0]) if target.kind == "item" else target
