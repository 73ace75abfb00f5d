"""The OpenMP directives of C and C++ that the rules may take over."""

from __future__ import annotations

from loopwright.source.c.layout import Statement
from loopwright.source.c.pragmas import Pragma
from loopwright.source.c.sharing import is_always_there
from loopwright.source.openmp import Construct

_COPYING = ("private", "firstprivate", "lastprivate", "reduction")


def construct_of(pragma: Pragma, statement: Statement) -> Construct | None:
    """None unless the pragma starts a team or shares a loop."""
    unit, names = statement.unit, [name for name, _ in pragma.clauses]
    if pragma.words[:1] != ("omp",) or pragma.from_macro or not is_always_there(unit, pragma, statement):
        return None
    starts_team = names[:1] == ["parallel"]
    shares_loop = names[starts_team:][:1] == ["for"]
    clauses = pragma.clauses[starts_team + shares_loop :]
    if not (starts_team or shares_loop) or not _are_variables(pragma.listed(*_COPYING), statement):
        return None
    spelled = tuple((name, "".join(inside)) for name, inside in clauses)
    line = unit.main_span(statement.start).line
    return Construct(unit.main_span(pragma.start), starts_team, shares_loop, spelled, line)


def _are_variables(names: set[str], statement: Statement) -> bool:
    """A macro, a reference or a member of `this` has another name in the translation."""
    uses = (node for node in statement.node.walk() if node.kind.endswith("_REF_EXPR") and node.name in names)
    return not any(map(statement.unit.macros.history, names)) and all(
        any(child.kind != "CXX_THIS_EXPR" for child in node.children)
        if node.kind == "MEMBER_REF_EXPR"
        else not node.referenced.type.is_reference
        for node in uses
    )
