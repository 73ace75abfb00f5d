"""How a recipe names loops, arrays and numbers, and what it is told when it names one that is not there."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from loopwright.ir.errors import Refusal
from loopwright.transform.marks import Unroll
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Loop, Node, leaves, loops

LoopRef = str | int
"""A loop's counter (`"i"`), its path (`"0.1"`), or its depth from 1."""

MAX_NUMBER = 1 << 24


class NotModelled(Refusal):
    """A step needs the loops of code that is not modelled."""


def visible(nodes: Sequence[Node]) -> Iterator[Node]:
    """The items as a reader of the output sees them: written-out loops are gone, and bookkeeping does not count."""
    for node in nodes:
        if isinstance(node, Loop) and node.has(Unroll):
            yield from visible(node.body)
        elif not is_bookkeeping(node):
            yield node


def is_bookkeeping(node: Node) -> bool:
    return all(leaf.statement.keeps_last_value for leaf, _ in leaves([node]))


def loops_in(nodes: Sequence[Node]) -> list[Loop]:
    return [node for node in visible(nodes) if isinstance(node, Loop)]


def height(node: Node) -> int:
    return 1 + max(map(height, loops_in(node.body)), default=0) if isinstance(node, Loop) else 0


def deepest_chain(nodes: Sequence[Node]) -> list[str]:
    loop = max(loops_in(nodes), key=height, default=None)
    return [loop.name, *deepest_chain(loop.body)] if loop else []


def paths(nest: Nest) -> dict[str, Node]:
    """Each item by its path. At the top only loops count."""

    def visit(nodes: Sequence[Node], prefix: str) -> Iterator[tuple[str, Node]]:
        for position, node in enumerate(nodes):
            yield f"{prefix}{position}", node
            if isinstance(node, Loop):
                yield from visit(list(visible(node.body)), f"{prefix}{position}.")

    return dict(visit(loops_in(nest.tree), ""))


def require_model(nest: Nest) -> None:
    if not nest.model.statements:
        why = nest.model.kept[0]
        raise NotModelled(f"this code is not modelled, so it can only be replaced: {why.reason}", why.span, why.way_out)


def item_at(nest: Nest, loop: LoopRef) -> Node | None:
    require_model(nest)
    if isinstance(loop, int):
        chain = deepest_chain(nest.tree)
        if chain and loop == len(chain) + 1:
            return next((node for node in visible(nest.loop(chain[-1]).body) if _is_kept_loop(node)), None)
        return nest.loop(chain[loop - 1]) if 1 <= loop <= len(chain) else None
    if (path := as_path(loop)) is None:
        return next((found for found, _ in loops(nest.tree) if found.name == loop), None)
    items: Sequence[Node] = loops_in(nest.tree)
    found = None
    for position in path:
        # Where that item is a plain statement, the number can only be meant to count the loops.
        candidates = (*items[position : position + 1], *loops_in(items)[position : position + 1])
        found = next((node for node in candidates if isinstance(node, Loop) or _is_kept_loop(node)), None)
        items = list(visible(found.body)) if isinstance(found, Loop) else []
    return found


def as_path(text: str) -> list[int] | None:
    return [int(part) for part in text.split(".")] if re.fullmatch(r"\d{1,9}(\.\d{1,9})*", text) else None


def _is_kept_loop(node: Node) -> bool:
    return isinstance(node, Leaf) and node.statement.has_loop


def name_of(nest: Nest, loop: LoopRef) -> str:
    """The name of a loop that is given by its counter, its path or its depth."""
    found = item_at(nest, loop)
    if isinstance(found, Leaf):
        reason = "this loop is not modelled: it runs as part of one statement"
        raise Refusal(reason, found.statement.span, "it can still be unrolled, or marked as a region of its own")
    if found is None:
        what = f"at depth {loop}" if isinstance(loop, int) else repr(loop)
        names = [node.name for node in paths(nest).values() if isinstance(node, Loop)]
        raise Refusal(f"there is no loop {what}; {_listing(nest)}", nest.model.span, _suggestion(str(loop), names))
    return found.name


def _listing(nest: Nest) -> str:
    names = ", ".join(f'{node.name} ("{path}")' for path, node in paths(nest).items() if isinstance(node, Loop))
    return f"the loops are {names}" if names else "all are written out"


def chain_of(nest: Nest, refs: Sequence[LoopRef]) -> list[str]:
    """The names of loops that lie one inside the other, in the order given."""
    names = [name_of(nest, loop) for loop in refs]
    if not names or len(set(names)) < len(names):
        raise nest.refusal(f"each loop must be named once, but the list is [{', '.join(names)}]")
    bottom = max(names, key=lambda name: len(nest.around(name)))
    if not set(names) <= {*nest.around(bottom), bottom}:
        raise nest.refusal(f"the loops {', '.join(names)} do not lie one inside the other; {_listing(nest)}")
    return names


def one_of(nest: Nest, what: str, name: str, names: Collection[str]) -> str:
    if name not in names:
        listed = f"choose from {', '.join(sorted(names))}" if names else "the nest has none"
        raise Refusal(f"there is no {what} {name!r}; {listed}", nest.model.span, _suggestion(name, names))
    return name


def in_range(nest: Nest, what: str, value: object, least: int = 1, most: int = MAX_NUMBER) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise nest.refusal(f"{what} must be a whole number from {least} to {most}, not {value!r}")
    return value


def _suggestion(name: str, names: Collection[str]) -> str | None:
    return next((f"did you mean {near}?" for near in get_close_matches(name, names, n=1)), None)
