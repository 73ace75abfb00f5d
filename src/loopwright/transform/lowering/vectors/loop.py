"""Running a loop several iterations at a time. Each lane does the original's operations in the original's order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loopwright.analysis.model import Accumulator
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, add, constant, convert, multiply, subtract
from loopwright.ir.expr import LANE, Binary, Index, Lanes, Slice, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, For, If, Leave, Stmt, While
from loopwright.ir.types import INT, Array, Kind, Scalar, Vector
from loopwright.ir.walk import Node, Tree, find, names_in, rewrite, substitute, walk
from loopwright.transform.lowering.remainders import remainder
from loopwright.transform.lowering.vectors.certainty import needs_masks
from loopwright.transform.lowering.vectors.holding import with_elements_held
from loopwright.transform.lowering.vectors.lane import Lane
from loopwright.transform.lowering.vectors.masks import masked
from loopwright.transform.lowering.vectors.narrowing import HALF_WORD, in_half_words
from loopwright.transform.lowering.vectors.registers import in_registers

MAX_WRITTEN_OUT = 8
MANY_LANES = 8
SMALL_NODES = 300
ASK_FOR_VECTORS = ("ivdep", "vector always")


def trip_count(loop: For) -> int | None:
    last = constant(subtract(loop.last, loop.first)) if loop.first else None
    return None if last is None else last + 1


def shared_sums(loop: For, accumulators: Sequence[Accumulator]) -> list[Accumulator]:
    """Those that all iterations of the loop add to."""
    return [a for a in accumulators if a.op and a.variable in walk(loop.body) and Declare(a.variable) not in walk(loop)]


def vector_loop(
    loop: For, lanes: int, accumulators: Sequence[Accumulator], names: Names, portable: bool, holding: bool = False
) -> Body:
    """Whole vectors first, then the iterations that are left, one by one.

    The `portable` form has no vector types: its innermost loops ask the compiler for vectors. `holding` is for
    loops with the mark `Holding`.
    """
    if fills_own_buffer(loop) or _has_lanes(loop):
        return (loop,)
    has_arrays = any(isinstance(declaration.variable.type, Array) for declaration in find(loop.body, Declare))
    is_branchy = portable and needs_masks(loop.body)
    if portable and not (any(find(loop.body, For)) or has_arrays or is_branchy or shared_sums(loop, accumulators)):
        return (replace(loop, pragmas=ASK_FOR_VECTORS),)
    narrow = None if portable or holding else in_half_words(loop.body)
    body = with_elements_held(loop, names) if holding else narrow or loop.body
    lane = Lane.of(
        replace(loop, body=narrow or loop.body), lanes, names, portable, holding, HALF_WORD if narrow else INT
    )
    sums = {
        a: Var(names.new(f"{a.variable.name}_lanes"), Array(a.variable.type, Affine.of(lanes)))
        for a in shared_sums(loop, accumulators)
    }
    own = {d.variable: _widened(d.variable, lane) for d in find(body, Declare)}
    own |= {a.variable: parts for a, parts in sums.items()}
    lane.variables.update(own.values())
    body = _per_lane(substitute(body, {loop.counter: Affine.of(loop.counter) + lane.name}), own, lane)
    if is_branchy or holding or not portable:
        body = masked(body, lane)
    body = _lane_by_lane(body, lane) if portable else in_registers(body, lane)
    if not portable and not any(isinstance(node, Slice | Lanes) for node in walk(body)):
        return (loop,)
    first, trips = loop.first, trip_count(loop)
    if isinstance(first, Affine) and trips is not None and trips <= MAX_WRITTEN_OUT * lanes:
        whole = trips - trips % lanes
        code = tuple(s for offset in range(0, whole, lanes) for s in substitute(body, {loop.counter: first + offset}))
        code += (replace(loop, first=first + whole),) if whole < trips else ()
    else:
        vectors = For(loop.counter, first, subtract(loop.last, Affine.of(lanes - 1)), body, step=lanes)
        rest: Body = (remainder(loop, lanes),)
        if is_branchy and lanes >= MANY_LANES and not (sums or holding) and _is_small(loop):
            # A scalar end guesses its branches wrongly.
            rest = vector_loop(remainder(loop, lanes), lanes // 2, accumulators, names, portable)
        code = vectors, *rest
    for accumulator, parts in sums.items():
        total, cells = accumulator.variable, [Index(parts, Affine.of(k)) for k in range(lanes)]
        start = (Assign(cell, accumulator.start) for cell in cells)
        finish = (Assign(total, Binary(str(accumulator.op), total, cell, total.type)) for cell in cells)
        code = (Block((Declare(parts), *start, *code, *finish)),)
    return code


def fills_own_buffer(loop: For) -> bool:
    """Each iteration fills an allocated buffer anew, and there is only one for all lanes."""
    targets = (a.target.first if isinstance(a.target, Slice) else a.target for a in find(loop.body, Assign))
    buffers = (
        t
        for t in targets
        if isinstance(t, Index) and isinstance(t.base, Var) and t.base.restricted and not t.base.serial
    )
    return any(loop.counter not in names_in(cell) for cell in buffers) or any(d.value for d in find(loop.body, Declare))


def _is_small(loop: For) -> bool:
    nodes = list(walk(loop.body))
    return len(nodes) <= SMALL_NODES and not any(isinstance(node, For | While) for node in nodes)


def _has_lanes(loop: For) -> bool:
    """A loop inside it is vector code already."""
    return any(
        node.counter.startswith(LANE) if isinstance(node, For) else isinstance(getattr(node, "type", None), Vector)
        for node in walk(loop.body)
    )


def _lane_by_lane(body: Body, lane: Lane) -> Body:
    """Put a loop over the lanes around each statement, as far inside as the loops and branches are common to all."""

    def spread(statement: Stmt) -> Stmt:
        match statement:
            case Declare() | Leave():
                return statement
            case If() if lane.is_common(statement):
                then, otherwise = (_lane_by_lane(side, lane) for side in (statement.then, statement.otherwise))
                return If(statement.condition, then, otherwise)
            case Block() | For() if lane.is_common(statement):
                return replace(statement, body=_lane_by_lane(statement.body, lane))
            case While() if lane.is_shared(statement):
                prelude, rest = (_lane_by_lane(part, lane) for part in (statement.prelude, statement.body))
                return While(prelude, statement.condition, rest)
            case Assign(target=target) if target in lane.results and not lane.varies(statement):
                return statement
        hints = () if any(find(statement, For)) else ASK_FOR_VECTORS
        return replace(lane.loop(statement), pragmas=hints)

    return tuple(map(spread, body))


def _widened(variable: Var, lane: Lane) -> Var:
    """A variable of the loop's body gets a copy for each lane. Truth values become integers."""
    name, of = lane.names.new(f"{variable.name}_lanes"), variable.type
    if isinstance(of, Array) and of.length:
        return Var(name, Array(of.of, multiply(of.length, Affine.of(lane.count))))
    if not isinstance(of, Scalar):
        return Var(name, Array(of, Affine.of(lane.count)))
    return Var(name, lane.room_for(INT if of.kind is Kind.BOOL else of))


def _per_lane(tree: Tree, own: dict[Var, Var], lane: Lane) -> Tree:
    def rule(node: Node) -> Node | None:
        match node:
            case Declare(variable=variable) if variable in own:
                return Declare(own[variable])
            case Index(base=Var() as base) if base in own:
                return Index(own[base], add(multiply(node.index, Affine.of(lane.count)), Affine.of(lane.name)))
            case Assign(target=Var() as target) if target in own:
                cell = Index(own[target], Affine.of(lane.name))
                return Assign(cell, convert(rewrite(node.value, rule), cell.type))
            case Var() if node in own:
                cell = Index(own[node], Affine.of(lane.name))
                return cell if cell.type == node.type else Binary("!=", cell, NO, node.type)
        return None

    return rewrite(tree, rule)
