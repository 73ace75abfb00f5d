"""Telling at run time whether packed copies are used often enough to repay them."""

from collections.abc import Iterator

from loopwright.analysis.bounds import range_of
from loopwright.analysis.model import Statement
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, all_of, any_of, compare, constant, greatest, volume
from loopwright.ir.expr import Element, Expr
from loopwright.ir.walk import names_in
from loopwright.transform.marks import Copy
from loopwright.transform.nest import Nest
from loopwright.transform.tree import loops

LEAST_USES = 4


def repays_copies(nest: Nest) -> Expr:
    """Fails where every deepest statement packs an operand for only a few uses, as a product with one row does."""
    copies = [m for loop, _ in loops(nest.tree) for m in loop.marks if isinstance(m, Copy) and not m.registers]
    statements = [statement for statement in nest.model.statements if not statement.keeps_last_value]
    depth = max((len(statement.counters) for statement in statements), default=0)
    tests = (
        all_of(_often_used(statement, [copy.element for copy in copies if copy.statement is statement]))
        for statement in statements
        if len(statement.counters) == depth
    )
    return any_of(tests)


def _often_used(statement: Statement, packed: list[Element]) -> Iterator[Expr]:
    """A window is used again along the counters that move it too, so it is not counted."""
    counters = statement.counters
    for element in dict.fromkeys(packed):
        still = [counter for counter in counters if counter not in names_in(element)]
        is_window = any(s and len(s.names.intersection(counters)) > 1 for s in element.subscripts)
        ranges = (range_of([(Affine.of(counter), statement.domain)], counters) for counter in still)
        lengths = [values.length for values in ranges]
        # Constant lengths were known to whoever chose the copy.
        if not is_window and any(constant(length) is None for length in lengths):
            yield compare(volume(greatest([length, ZERO]) for length in lengths), ">=", Affine.of(LEAST_USES))
