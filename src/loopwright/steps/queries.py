"""Facts about a nest as it has been transformed so far."""

from loopwright.steps.naming import LoopRef, deepest_chain, loops_in, name_of, paths, visible
from loopwright.transform.legality import carries
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Loop


def is_modelled(nest: Nest) -> bool:
    """Its dependences are known. If not, it has no loops, and can only be replaced."""
    return bool(nest.model.statements)


def depth(nest: Nest) -> int:
    """The number of loops around its deepest statement."""
    return len(deepest_chain(nest.tree))


def is_perfect(nest: Nest) -> bool:
    """It is one chain of loops, with all statements in the innermost."""
    bodies = [nest.tree, *(nest.loop(name).body for name in loops(nest))]
    return depth(nest) > 0 and all(len(list(visible(body))) == 1 for body in bodies if loops_in(body))


def is_parallel(nest: Nest, loop: LoopRef) -> bool:
    """No dependence joins two iterations of the loop."""
    return not carries(nest, name_of(nest, loop))


def loops(nest: Nest) -> list[str]:
    """The names of all loops, in the order of the text."""
    return [node.name for node in paths(nest).values() if isinstance(node, Loop)]


def inner_loops(nest: Nest) -> list[str]:
    """The loops that hold no other."""
    return [name for name in loops(nest) if not loops_in(nest.loop(name).body)]


def outer_loops(nest: Nest) -> list[str]:
    """The loops that no other holds."""
    return [loop.name for loop in loops_in(nest.tree)]


def band(nest: Nest, loop: LoopRef = 1) -> list[str]:
    """A loop, and the chain of loops in it that leads to its deepest statement."""
    name = name_of(nest, loop)
    return [name, *deepest_chain(nest.loop(name).body)]


def path_of(nest: Nest, loop: LoopRef) -> str:
    """A loop's path, such as `"0.1"`."""
    name = name_of(nest, loop)
    found = (path for path, node in paths(nest).items() if isinstance(node, Loop) and node.name == name)
    if (path := next(found, None)) is None:
        raise nest.refusal(f"the loop {name} is written out, so it has no path")
    return path


def arrays(nest: Nest) -> list[str]:
    """The arrays that it uses, apart from those that it declares."""
    elements = (element for statement in nest.model.statements for element in statement.elements)
    return list(dict.fromkeys(e.array for e in elements if e.subscripts and not nest.model.arrays[e.array].temporary))
