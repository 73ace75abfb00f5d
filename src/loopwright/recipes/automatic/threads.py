"""The rule that shares the work among threads."""

from collections.abc import Iterator

from loopwright.ir.errors import Refusal
from loopwright.recipes.automatic.reuse import is_short
from loopwright.search import Chooser
from loopwright.transform.marks import parallelize
from loopwright.transform.nest import Copy, Loop, Nest, Node, Parallel, Unroll, Vectorize, loops


def on_threads(nest: Nest, choose: Chooser) -> Nest:
    for node in nest.tree:
        nest = _share(nest, node, choose)
    return nest


def _share(nest: Nest, node: Node, choose: Chooser) -> Nest:
    if not isinstance(node, Loop):
        return nest
    chain = list(_chain(node))
    if any(loop.has(Parallel) for loop in chain):
        return nest
    legal = [loop.name for loop in chain if _may_share(nest, loop)]
    if not legal:
        for inner in chain[-1].body:
            nest = _share(nest, inner, choose)
        return nest
    # Threads inside the last packed buffer share it, and get many small pieces, which balance best.
    packing = [loop.name for loop in chain if any(isinstance(m, Copy) and not m.registers for m in loop.marks)]
    first = packing[-1] if packing and packing[-1] in legal else legal[0]
    name = choose.one_of(f"{node.name}.parallel", legal, first=first)
    return parallelize(
        nest, name, choose.one_of(f"{node.name}.schedule", ["static", "guided", "dynamic"], first="static")
    )


def _chain(loop: Loop) -> Iterator[Loop]:
    yield loop
    inner = [node for node in loop.body if isinstance(node, Loop)]
    if len(inner) == 1:
        yield from _chain(inner[0])


def _may_share(nest: Nest, loop: Loop) -> bool:
    """Not where it would be entered often for little work."""
    outer = [nest.loop(name) for name in nest.around(loop.name)]
    in_registers = any(isinstance(mark, Copy) and mark.registers for each in (*outer, loop) for mark in each.marks)
    in_block = any(each.has(Unroll, Vectorize) for each in (*outer, loop))
    is_innermost = not any(not inner.has(Unroll) for inner, _ in loops(loop.body))
    if in_registers or in_block or (is_innermost and outer) or is_short(nest, loop.name):
        return False
    try:
        parallelize(nest, loop.name)
    except Refusal:
        return False
    return True
