"""What a loop holds, and how the loops in it are nested."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from loopwright.ir.stmt import Body
from loopwright.transform.legality import Placed
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, Loop, Node, band, loops


def loop_names(nodes: Sequence[Node]) -> list[str]:
    return [node.name for node in nodes if isinstance(node, Loop)]


def is_perfect(loop: Loop) -> bool:
    return not loop_names(band(loop)[-1].body)


def is_chain(loop: Loop) -> bool:
    """No loop in it holds two loops."""
    return all(len(loop_names(inner.body)) <= 1 for inner, _ in loops([loop]))


def is_box(nest: Nest, outer: str, inner: str) -> bool:
    """All rows are as long as each other."""
    constraints = (c for leaf, _ in nest.leaves_in(inner) for piece in leaf.domain.pieces for c in piece)
    return not any({outer, inner} <= constraint.value.names for constraint in constraints)


def is_rearranged(nest: Nest, name: str) -> bool:
    """Earlier steps have tiled the loops from `name` inwards, or taken them out of the source's order.

    Loops that were turned in order to be fused do not count.
    """
    inside = nest.leaves_in(name)
    working = busiest(inside)
    is_fused = len({leaf.statement.counters[: len(nest.around(name)) + 1] for leaf in working}) > 1
    for leaf, path in ((leaf, path) for leaf, path in inside if leaf in working):
        moved = (
            [d for d, value in enumerate(leaf.counters) if loop in value.names] for loop in path[path.index(name) :]
        )
        steps = [inner - outer for outer, inner in pairwise(depths[0] for depths in moved if depths)]
        if any(step == 0 or (step < 0 and not is_fused) for step in steps):
            return True
    return False


def deepest(nest: Nest, name: str) -> list[Placed]:
    inside = nest.leaves_in(name)
    depth = max(len(path) for _, path in inside)
    return [(leaf, path) for leaf, path in inside if len(path) == depth]


def busiest(inside: Sequence[Placed]) -> list[Leaf]:
    """Without the statements that were sunk into the loops, or that only keep a last value."""
    working = [leaf for leaf, _ in inside if not leaf.statement.keeps_last_value] or [leaf for leaf, _ in inside]
    deepest = max(len(leaf.statement.counters) for leaf in working)
    return [leaf for leaf in working if len(leaf.statement.counters) == deepest]


def working(nest: Nest, name: str) -> list[Placed]:
    """The leaves in a loop, apart from those that only keep a last value."""
    return [(leaf, path) for leaf, path in nest.leaves_in(name) if not leaf.statement.keeps_last_value]


def code_of(inside: Iterable[Placed]) -> Body:
    """Their statements, in terms of the loops around them."""
    return tuple(line for leaf, _ in inside for line in leaf.here(leaf.statement.body))


def temporaries(nest: Nest, placed: Placed) -> set[str]:
    return {array for array in placed[0].statement.arrays if nest.model.arrays[array].temporary}
