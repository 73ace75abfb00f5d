"""All that a nest may write, as a checking build needs to know it."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright.analysis.model import Model
from loopwright.analysis.watching import can_be_watched
from loopwright.deploy.checking.watch import LISTED, WRITES
from loopwright.ir.build import convert
from loopwright.ir.expr import Call, Element, Expr, Index, Member, Var
from loopwright.ir.stmt import Assign, Block, Body, Evaluate
from loopwright.ir.types import INT, VOID, Pointer
from loopwright.ir.walk import Node, find, rewrite
from loopwright.transform.lowering.variant import once_parameters_are_known


def are_known(model: Model) -> bool:
    can_be_copied = not any(any(find(place, Index)) for place in variables(model))
    return bool(model.statements) and can_be_watched(model) and can_be_copied


def ranges(model: Model, build_tests: Sequence[Expr]) -> Body:
    """Code that lists the memory, and says so at the end. It gives up on a call that breaks the model's assumptions."""

    def listed(node: Node) -> Node | None:
        if isinstance(node, Evaluate) and isinstance(node.call, Call):
            real_size, _, first, end = node.call.arguments
            return Evaluate(Call(WRITES, (first, end, convert(real_size, INT)), VOID))
        return None

    ascending = (Block(model.watch_tests),) if model.watch_tests else ()
    code = (*ascending, *rewrite(model.watch, listed), Evaluate(Call(LISTED, (), VOID)))
    return once_parameters_are_known(model, build_tests, code)


def variables(model: Model) -> list[Expr]:
    """The counters, and the results that no pointer reaches."""
    written = (access.element for statement in model.statements for access in statement.accesses if access.written)
    results = (each.place for each in written if _root(each.place) in model.results)
    counters = (assignment.target for assignment in find(model.finals, Assign))
    places = (each.place if isinstance(each, Element) else each for each in (*results, *counters))
    return [place for place in dict.fromkeys(places) if not (isinstance(place, Var) and not place.serial)]


def _root(place: Expr) -> Expr:
    match place:
        case Member(base=base) | Index(base=base) if not isinstance(base.type, Pointer):
            return _root(base)
    return place
