"""The values that a nest leaves in its counters and running indices."""

from collections.abc import Sequence

from loopwright.analysis.bounds import as_test, only_if
from loopwright.analysis.dependences import as_later, later, precedes, shared
from loopwright.analysis.extract import Update
from loopwright.analysis.formula import some
from loopwright.analysis.values import Values
from loopwright.ir.stmt import Assign, Body
from loopwright.ir.walk import substitute


def final_values(updates: Sequence[Update], values: Values) -> Body:
    """For each followed variable, the one assignment that the original would have done last."""
    code: Body = ()
    for update in updates:
        counters = update.point.counters
        overwritten = some(
            (
                other.point.domain.renamed(as_later(other.point.counters))
                & precedes(shared(counters, other.point.counters), update.rank < other.rank)
            ).exists(map(later, other.point.counters))
            for other in updates
            if other.variable == update.variable and other is not update
        )
        for where, last in update.point.domain.last(counters):
            survives = where - overwritten.substitute(last)
            if (survives & values.parameters.assumed).possible:
                target = values.variables.cells.get(update.variable, update.variable)
                assignment = Assign(target, substitute(update.value, last))
                code += only_if(as_test(survives.given(values.parameters.assumed)), (assignment,))
    return code
