"""Opening up OpenMP loops, so that each thread's share of the iterations is an ordinary nest.

    !$omp do private(t)        block
    do k = 1, n                  !$ real(8) :: t
      BODY                ->     !$omp do schedule(static)
    end do                       do k = 1, n; note the first and the last k; end do
                                 !$omp end do nowait
                                 do k = first, last; BODY; end do
                                 !$omp barrier
                               end block

A static schedule gives each thread at most one stretch of iterations, so each stays on the thread that it was on.
"""

from __future__ import annotations

import re
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.types import Scalar
from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.lookup import Lookup
from loopwright.source.fortran.patterns import names_in, parts
from loopwright.source.fortran.scopes import Scope
from loopwright.source.fortran.structure import COUNTED, Node
from loopwright.source.fortran.text import Draft
from loopwright.source.openmp import TEAM_CLAUSES


def share_out(loop: Node, lookup: Lookup, draft: Draft, prefix: str) -> Node | None:
    """Edit the draft and give the loop over one thread's share, if this loop can be opened up."""
    header = parts(COUNTED, loop.text)
    if not header or len(loop.above) != 1 or not _is_static(directive := loop.above[0]) or not _has_plain_nest(loop):
        return None
    _, label, counter, *bounds, step = header
    is_combined = directive.words[0] == "parallel"
    private = [counter, *(name for name in directive.listed("private") if name != counter and not is_combined)]
    reads_private = not {counter, *directive.listed("private")}.isdisjoint(names_in(",".join(bounds)))
    if reads_private or not re.fullmatch(r"[+-]?\d*", step) or loop.head.expanded or "'" in loop.text:
        return None
    try:
        types = {name: _declared(loop.scope, name, lookup) for name in private}
    except Refusal:
        return None

    def spell(*statements: str) -> list[str]:
        found = (re.fullmatch(r"(!\$\w*)? ?(.*)", statement) for statement in statements)
        return [line for match in found if match for line in draft.spell(loop.head, match[2], match[1] or "")]

    first, last, found = (f"{prefix}omp_{name}" for name in ("first", "last", "found"))
    team = [f"{name}({inside.replace(',', ', ')})" for name, inside in directive.clauses if name in TEAM_CLAUSES]
    opening = spell(
        *[f"!$omp parallel {' '.join(team)}".strip()] * is_combined,
        "continue",  # Directly under a directive, the block would be taken for all that the directive covers.
        "block",
        f"{types[counter]} :: {first}, {last}",
        f"logical :: {found}",
        *(f"!$ {of} :: {name}" for name, of in types.items()),
        f"{found} = .false.",
        "!$omp do schedule(static)",
        f"do {counter} ={loop.head.written.partition('=')[2]}",
        f"  if (.not. {found}) {first} = {counter}",
        f"  {last} = {counter}",
        f"  {found} = .true.",
        "end do",
        "!$omp end do nowait",
        f"if ({found}) then",
    )
    endings = [directive, *([Directive(loop.below)] if loop.below else [])]
    waits = not is_combined and all(name != "nowait" for each in endings for name, _ in each.clauses)
    share = ", ".join(filter(None, (first, last, step)))
    draft.replace(directive.statement, opening)
    draft.replace(loop.head, spell(f"{loop.head.written.partition('=')[0].rstrip()} = {share}"))
    draft.after[loop.end.last] = spell(
        "end if", *["!$omp barrier"] * waits, "end block", *["!$omp end parallel"] * is_combined
    )
    if loop.below:
        draft.replace(loop.below, [])

    scope = Scope("construct", "", loop.scope, loop.head)
    for name in (first, last):
        scope.declare(name, loop.head).type = types[counter]
    return replace(loop, text=f"do{label}{counter}={share.replace(' ', '')}", scope=scope, above=[], below=None)


def _is_static(directive: Directive) -> bool:
    if directive.family != "omp" or directive.words not in (("do",), ("parallel", "do")):
        return False
    allowed = TEAM_CLAUSES if directive.words[0] == "parallel" else {"private", "nowait"}
    return all(
        inside.lower() == "static"
        if name == "schedule"
        else name in allowed and not re.match("(?i)(inscan|task),", inside)
        for name, inside in directive.clauses
    )


def _has_plain_nest(loop: Node) -> bool:
    inner = [node for child in loop.children for node in child.walk()]
    directives = [Directive(node.head) for node in inner if node.sort == "directive"]
    directives += [directive for node in inner for directive in node.above]
    is_plain = all(d.is_hint or "atomic" in d.words or "critical" in d.words for d in directives)
    has_loop = any(node.sort in ("do", "forall", "where") or ":" in node.text for node in inner)
    return is_plain and has_loop and not any(statement.conditional for statement in loop.own_statements)


def _declared(scope: Scope, name: str, lookup: Lookup) -> str:
    """The type of a thread's own copy of a plain scalar. A kind is given as it is written, to hold in every build."""
    entity = lookup.variable(scope, name) if name.isidentifier() else None
    of = entity and lookup.type(entity)
    if not entity or not isinstance(of, Scalar) or entity.bounds or entity.attributes - {"dummy", "intent", "save"}:
        raise Refusal(f"'{name}' is not a plain scalar")
    written = entity.type or lookup.implicit_type(entity.scope, name)
    inside = [word for word in names_in(written)[1:] if word != "kind"]
    if any(statement.expanded for statement in entity.statements) or any(
        lookup.find(scope, word) is not lookup.find(entity.scope, word) for word in inside if not word.startswith("_")
    ):
        raise Refusal(f"the type of '{name}' cannot be written here")
    return written.replace("double", "double ")
