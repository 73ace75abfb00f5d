"""Small tables of integers that a nest fills in and then takes its bounds or strides from, as separate variables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from loopwright.analysis.few_trips import passes_of
from loopwright.analysis.variables import indexing_in
from loopwright.ir.affine import Affine
from loopwright.ir.expr import AddressOf, Cast, Const, Expr, Index, Var
from loopwright.ir.stmt import Assign, Body, Declare, Escape, If, Stmt, While
from loopwright.ir.types import INT, Array, Bounds, is_integer
from loopwright.ir.walk import Node, find, rewrite, walk

MAX_CELLS = 8


def with_cells(body: Body) -> tuple[Body, Mapping[Var, Index]]:
    """The same code with a variable for each such element, and the elements that these variables stand for.

    for d in 0..1: n[d] = hi[d] - lo[d];  for i < n[0]   ->   n_0 = hi[0] - lo[0]; n_1 = hi[1] - lo[1];  for i < n_0
    """
    cells: dict[Var, Index] = {}
    for table in dict.fromkeys(variable for variable in find(body, Var) if _is_table(variable)):
        direct = _without_pointers_to(table, body)
        if not _fills(direct, table) or not _bounds_a_loop(direct, table):
            continue
        plain = _written_out(direct, table)
        uses = [index for index in find(plain, Index) if index.base == table]
        mentions = sum(v == table for v in find(plain, Var)) - sum(d.variable == table for d in find(plain, Declare))
        is_pointed_at = any(address.place in uses for address in find(plain, AddressOf))
        if not is_pointed_at and len(uses) == mentions and all(_number(u.index) in range(MAX_CELLS) for u in uses):
            body, own = _split(plain, table)
            cells |= own
    return body, cells


def _is_table(variable: Var) -> bool:
    of = variable.type
    is_own = not variable.aliased and not variable.per_thread
    return is_own and isinstance(of, Array) and is_integer(of.of) and of.bounds is Bounds.FROM_ZERO


def _number(value: Expr) -> int | None:
    match value:
        case Const(value=int(number)) | Affine(terms=(), constant=number):
            return number
        case Cast(operand=operand) if is_integer(value.type) and _number(operand) in range(MAX_CELLS + 1):
            return _number(operand)
    return None


def _fills(code: Body, table: Var) -> bool:
    return any(isinstance(a.target, Index) and a.target.base == table for a in find(code, Assign))


def _bounds_a_loop(body: Body, table: Var) -> bool:
    return table in indexing_in(body, [loop.condition for loop in find(body, While)])


def _without_pointers_to(table: Var, body: Body) -> Body:
    """An inlined callee reaches the table through a parameter that is set once."""
    declared = {declaration.variable for declaration in find(body, Declare)}
    times = Counter(assignment.target for assignment in find(body, Assign))
    pointers: set[Node] = set()

    def is_start(value: Expr) -> bool:
        first = value.place if isinstance(value, AddressOf) else None
        return value in pointers or (isinstance(first, Index) and first.base == table and _number(first.index) == 0)

    for assignment in find(body, Assign):
        if assignment.target in declared and times[assignment.target] == 1 and is_start(assignment.value):
            pointers.add(assignment.target)

    def rule(node: Node) -> Node | Body | None:
        match node:
            case Assign(target=variable) | Declare(variable=variable) if variable in pointers:
                return ()
            case Index() if is_start(node.base):
                return Index(table, rewrite(node.index, rule))
        return None

    direct = rewrite(body, rule)
    return direct if pointers.isdisjoint(find(direct, Var)) else body


def _written_out(body: Body, table: Var) -> Body:
    """Unroll the loops that fill the table."""

    def visit(statement: Stmt) -> Stmt:
        if isinstance(statement, If):
            then, otherwise = (_written_out(side, table) for side in (statement.then, statement.otherwise))
            return replace(statement, then=then, otherwise=otherwise)
        if isinstance(statement, While | Escape):
            return replace(statement, body=_written_out(statement.body, table))
        return statement

    done: list[Stmt] = []
    for statement in map(visit, body):
        done += (done and _passes(done[-1], statement, table)) or (statement,)
    return tuple(done)


def _passes(start: Stmt, loop: Stmt, table: Var) -> Body:
    """Empty unless it counts through the table between small numbers."""
    subscripts = (index.index for index in find(loop, Index) if index.base == table)
    if not (isinstance(start, Assign) and any(start.target in walk(each) for each in subscripts)):
        return ()
    passes, macros = passes_of(start, loop)
    return () if macros else passes


def _split(body: Body, table: Var) -> tuple[Body, dict[Var, Index]]:
    """The cells of a table that the nest declares stand for nothing outside it."""
    is_local = Declare(table) in find(body, Declare)
    places = find(body, Index) if is_local else (assignment.target for assignment in find(body, Assign))
    own = {
        _number(place.index): Var(f"{table.name}_{_number(place.index)}", place.type, table.serial, not is_local)
        for place in places
        if isinstance(place, Index) and place.base == table
    }

    def rule(node: Node) -> Node | Body | None:
        if node == Declare(table):
            return tuple(map(Declare, own.values()))
        return own.get(_number(node.index)) if isinstance(node, Index) and node.base == table else None

    cells = {cell: Index(table, Const(number or 0, INT)) for number, cell in own.items() if not is_local}
    return rewrite(body, rule), cells
