"""Which operands of an expression are evaluated whatever the data."""

from collections.abc import Sequence

from loopwright.ir.expr import Binary, Expr, Select
from loopwright.ir.walk import Node, operands


def is_lazy(node: Node) -> bool:
    """Its first operand decides whether the others are evaluated."""
    return isinstance(node, Select) or (isinstance(node, Binary) and node.op in ("&&", "||"))


def sure_operands(value: Expr) -> Sequence[Expr]:
    return operands(value)[:1] if is_lazy(value) else operands(value)
