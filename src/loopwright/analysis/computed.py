"""The integers that a nest loads or computes itself, and that decide its loops and branches."""

from collections.abc import Iterator

from loopwright.analysis.laziness import sure_operands
from loopwright.analysis.model import Model, Statement
from loopwright.ir.expr import Element, Expr
from loopwright.ir.stmt import Assign, If, While
from loopwright.ir.types import is_integer
from loopwright.ir.walk import Node, find, names_in, walk


def computed(model: Model) -> list[str]:
    """Their variables and arrays."""
    nodes = ((statement, node) for statement in model.statements for node in walk(statement.body))
    return list(dict.fromkeys(each.array for statement, node in nodes for each in deciding(statement, node)))


def label_of(model: Model, array: str) -> str:
    """What the source calls it."""
    own = array.removesuffix("_private")
    return (own in model.arrays and model.arrays[own].label) or own


def deciding(statement: Statement, node: Node) -> list[Element]:
    """What a loop or branch is sure to test first, and leaves alone. A branch's must last for some iterations."""
    if not (isinstance(node, If) or (isinstance(node, While) and not node.prelude)):
        return []
    written = {each.target.array for each in find(node, Assign) if isinstance(each.target, Element)}
    changing = set(statement.counters[-1:] if isinstance(node, If) else ())
    return [
        each
        for each in dict.fromkeys(_surely_read(node.condition))
        if is_integer(each.type) and each.array not in written and changing.isdisjoint(names_in(each))
        if None not in each.subscripts and not any(find(each.place, Element))
    ]


def _surely_read(value: Expr) -> Iterator[Element]:
    if isinstance(value, Element):
        yield value
        return
    for operand in sure_operands(value):
        yield from _surely_read(operand)
