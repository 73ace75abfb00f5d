"""A decision tree whose leaves are numbers of versions."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")
_HOLDS = {"==": operator.eq, "<=": operator.le}

Test = tuple[str, str, int]
"""A feature, `==` or `<=`, and a number."""


@dataclass(frozen=True, slots=True)
class Branch:
    """`then` is for the calls in which all the `tests` hold."""

    tests: tuple[Test, ...]
    then: Tree
    otherwise: Tree


Tree = Branch | int


def leaf_for(tree: Tree, features: Mapping[str, int]) -> int:
    while isinstance(tree, Branch):
        tree = tree.then if all(_HOLDS[op](features[name], value) for name, op, value in tree.tests) else tree.otherwise
    return tree


def leaves_of(tree: Tree) -> list[int]:
    """Each once, in the order of the text."""
    if isinstance(tree, Branch):
        return list(dict.fromkeys([*leaves_of(tree.then), *leaves_of(tree.otherwise)]))
    return [tree]


def _renumbered(tree: Tree, numbers: Mapping[int, int]) -> Tree:
    if isinstance(tree, Branch):
        return Branch(tree.tests, _renumbered(tree.then, numbers), _renumbered(tree.otherwise, numbers))
    return numbers[tree]


def compacted(tree: Tree, versions: Sequence[T]) -> tuple[Tree, list[T]]:
    """With only the versions that it leads to."""
    used = leaves_of(tree)
    return _renumbered(tree, {old: new for new, old in enumerate(used)}), [versions[at] for at in used]


def outline(tree: Tree, titles: Sequence[str], word: str = "if") -> Iterator[str]:
    """As lines for people."""
    if isinstance(tree, int):
        yield titles[tree] if word == "if" else f"else: {titles[tree]}"
        return
    head = f"{word} {' and '.join(f'{name} {op} {value}' for name, op, value in tree.tests)}:"
    if isinstance(tree.then, int):
        yield f"{head} {titles[tree.then]}"
    else:
        yield from (head, *(f"  {line}" for line in outline(tree.then, titles)))
    yield from outline(tree.otherwise, titles, "else if")


def stored_outline(record: Mapping[str, Any]) -> list[str]:
    """Of a variant's tree. Empty if it has none, or that is damaged."""
    try:
        titles = [str(each["recipe"]) for each in record["versions"]]
        return list(outline(from_json(record["tree"], len(titles)), titles))
    except (KeyError, TypeError, ValueError):
        return []


def to_json(tree: Tree) -> Any:
    if isinstance(tree, int):
        return tree
    return {"if": list(map(list, tree.tests)), "then": to_json(tree.then), "else": to_json(tree.otherwise)}


def from_json(item: Any, count: int) -> Tree:
    """There are `count` versions. Raises `KeyError`, `TypeError` or `ValueError` if it is damaged."""
    if isinstance(item, int):
        if not 0 <= item < count:
            raise ValueError(f"there is no version {item}")
        return item
    tests = tuple((str(name), op, int(value)) for name, op, value in item["if"])
    if not tests or any(op not in _HOLDS for _, op, _ in tests):
        raise ValueError("a test is neither == nor <=")
    return Branch(tests, from_json(item["then"], count), from_json(item["else"], count))
