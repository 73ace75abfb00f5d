"""Copies of a nest whose accesses stay in the first cache. They compute nonsense, and only ever run in a child."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from loopwright.analysis.bounds import scan
from loopwright.analysis.model import Model, Statement
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, YES, add, compare, convert, multiply
from loopwright.ir.expr import Binary, Const, Element, Var
from loopwright.ir.names import DONE, Names
from loopwright.ir.stmt import Assign, Body, Declare, If, While
from loopwright.ir.types import INDEX, INT
from loopwright.ir.walk import Node, find, names_in, rewrite, substitute
from loopwright.transform.lowering.probe_calls import probe_call
from loopwright.transform.lowering.variant import lower
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import strip_mined
from loopwright.transform.tree import Leaf, Loop, Path, leaves, loops

STRIP = 256
MOST_ARRAYS = 6


def moving_arrays(model: Model) -> list[str]:
    """Those of the user's in which its deepest statements move about."""
    elements = (e for s in model.deepest for e in s.elements if not names_in(e).isdisjoint(s.counters))
    return list(dict.fromkeys(e.array for e in elements if not model.arrays[e.array].temporary))


def experiments(model: Model) -> list[tuple[str, ...]]:
    """The arrays that stay in the cache in each copy: none, all, and each by itself."""
    arrays = moving_arrays(model)
    return list(dict.fromkeys([(), tuple(arrays), *((name,) for name in arrays[:MOST_ARRAYS])]))


def experimenting(nest: Nest, probe: int) -> Body:
    """Code for before the nest, which then runs as it is."""
    if any(statement.has_loop for statement in nest.model.statements):
        raise nest.refusal("it has a loop that data steers")
    for loop, _ in list(loops(nest.tree)):
        if not any(isinstance(node, Loop) for node in loop.body):
            nest = strip_mined(nest, loop.name, STRIP)[0]
    names, done = Names(nest.names), Var(DONE, INT)
    which, zero, sets = Var(names.new("copy"), INT), Var(names.new("zero"), INDEX), experiments(nest.model)

    def copy(arrays: Collection[str]) -> Body:
        statements = tuple(_confined(nest, leaf, path, arrays, zero) for leaf, path in leaves(nest.tree))
        model = replace(nest.model, statements=statements, memory=(), overlaps=(), names=frozenset(names.taken))
        return lower(nest.restarted(model), (), (Assign(done, YES),))

    ask = Assign(which, probe_call("experiment", probe, Const(len(sets), INT), done))
    # The compiler must not know that it is zero, or it would take the accesses out of their loops.
    hidden = Declare(zero, convert(Binary("/", which, Const(1000, INT), INT), INDEX))
    copies = (If(compare(which, "==", Const(number, INT)), copy(arrays)) for number, arrays in enumerate(sets))
    return Declare(which), While((ask, Assign(done, NO)), compare(which, ">=", NO), (hidden, *copies))


def _confined(nest: Nest, leaf: Leaf, path: Path, arrays: Collection[str], zero: Var) -> Statement:
    """An access along a row goes over its first strip again and again. Any other stays at its first element."""
    statement = leaf.statement
    firsts = _firsts(nest, statement)

    def confined(node: Node) -> Node | None:
        if not isinstance(node, Element):
            return None
        if node.array not in arrays:
            return replace(node, place=rewrite(node.place, confined))
        inner = statement.counters[-1] if _runs_along(node, statement.counters) else ""

        def at_first(part: Node) -> Node | None:
            if not isinstance(part, Affine) or part.names.isdisjoint(firsts):
                return None
            along = Affine.of("_in_strip") * part.coefficient(inner)
            return add(part.substitute(firsts) + along, multiply(zero, part - along))

        return replace(node, place=rewrite(node.place, at_first))

    binding = {**leaf.binding, **({"_in_strip": Affine.of(path[-1])} if path else {})}
    body = substitute(rewrite(statement.body, confined), binding)
    return replace(statement, counters=path, domain=leaf.domain, body=body)


def _runs_along(element: Element, counters: Sequence[str]) -> bool:
    slopes = [subscript.slope(counters[-1]) if subscript and counters else None for subscript in element.subscripts]
    return bool(slopes) and slopes[-1] in (1, -1) and all(slope == 0 for slope in slopes[:-1])


def _firsts(nest: Nest, statement: Statement) -> Mapping[str, Affine]:
    firsts: dict[str, Affine] = {}
    for depth, counter in enumerate(statement.counters, start=1):
        first = scan(statement.domain.exists(statement.counters[depth:]), counter)[0].first
        bounds = [first] if isinstance(first, Affine) else list(find(first, Affine))
        if not bounds:
            raise nest.refusal(f"the loop {counter} has no plain start")
        firsts[counter] = bounds[0].substitute(firsts)
    return firsts
