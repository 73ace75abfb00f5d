"""Running a loop several iterations at a time. Each lane does the original's operations in the original's order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopwright.analysis.model import Accumulator
from loopwright.ir.affine import Affine
from loopwright.ir.build import add, constant, multiply, subtract
from loopwright.ir.expr import COMPARISONS, Binary, Cast, Const, Expr, Index, Lanes, Select, Slice, Unary, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, Evaluate, For, If, Stmt
from loopwright.ir.types import INDEX, Array, Kind, Pointer, Scalar, Type, Vector, integer, is_integer
from loopwright.ir.walk import Node, Tree, find, names_in, rewrite, substitute, walk

MAX_WRITTEN_OUT = 8
_ASK_FOR_VECTORS = ("ivdep", "vector always")


def trip_count(loop: For) -> int | None:
    last = constant(subtract(loop.last, loop.first)) if loop.first else None
    return None if last is None else last + 1


def has_vector_form(of: Type) -> bool:
    return is_integer(of) or (isinstance(of, Scalar) and of.name in ("float", "double"))


def shared_sums(loop: For, accumulators: Sequence[Accumulator]) -> list[Accumulator]:
    """Those that all iterations of the loop add to."""
    return [a for a in accumulators if a.op and a.variable in walk(loop.body) and Declare(a.variable) not in walk(loop)]


def vector_loop(loop: For, lanes: int, accumulators: Sequence[Accumulator], names: Names, portable: bool) -> Body:
    """Whole vectors first, then the iterations that are left, one by one.

    The `portable` form has no vector types: its innermost loops ask the compiler for vectors.
    """
    if fills_own_buffer(loop):
        return (loop,)
    has_arrays = any(isinstance(declaration.variable.type, Array) for declaration in find(loop.body, Declare))
    if portable and not (any(find(loop.body, For)) or has_arrays or shared_sums(loop, accumulators)):
        return (replace(loop, pragmas=_ASK_FOR_VECTORS),)
    lane = f"_lane_{loop.counter}"
    sums = {
        a: Var(names.new(f"{a.variable.name}_lanes"), Array(a.variable.type, Affine.of(lanes)))
        for a in shared_sums(loop, accumulators)
    }
    own = {d.variable: _widened(d.variable, lanes, names) for d in find(loop.body, Declare)}
    in_lanes = _per_lane(
        substitute(loop.body, {loop.counter: Affine.of(loop.counter) + lane}),
        own | {a.variable: v for a, v in sums.items()},
        lane,
        lanes,
    )
    body = _lane_by_lane(in_lanes, lane, lanes) if portable else _Lanes(lane, lanes, names).body(in_lanes)
    if not portable and not any(isinstance(node, Slice | Lanes) for node in walk(body)):
        return (loop,)
    first, trips = loop.first, trip_count(loop)
    if isinstance(first, Affine) and trips is not None and trips <= MAX_WRITTEN_OUT * lanes:
        whole = trips - trips % lanes
        code = tuple(s for offset in range(0, whole, lanes) for s in substitute(body, {loop.counter: first + offset}))
        code += (replace(loop, first=first + whole),) if whole < trips else ()
    else:
        vectors = For(loop.counter, None, subtract(loop.last, Affine.of(lanes - 1)), body, step=lanes)
        code = (Block((Declare(Var(loop.counter, INDEX), loop.first), vectors, replace(loop, first=None))),)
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


def _lane_by_lane(body: Body, lane: str, lanes: int) -> Body:
    """Put a loop over the lanes around each statement, as far inside as the loops and branches are common to all."""

    def spread(statement: Stmt) -> Stmt:
        match statement:
            case Declare():
                return statement
            case If() if lane not in names_in(statement.condition):
                then, otherwise = (_lane_by_lane(side, lane, lanes) for side in (statement.then, statement.otherwise))
                return If(statement.condition, then, otherwise)
            case Block() | For() if lane not in names_in(replace(statement, body=())):
                return replace(statement, body=_lane_by_lane(statement.body, lane, lanes))
        hints = () if any(find(statement, For)) else _ASK_FOR_VECTORS
        return For(lane, Affine.of(0), Affine.of(lanes - 1), (statement,), pragmas=hints)

    return tuple(map(spread, body))


def _widened(variable: Var, lanes: int, names: Names) -> Var:
    """A variable of the loop's body gets a copy for each lane."""
    name, of = names.new(f"{variable.name}_lanes"), variable.type
    if isinstance(of, Array) and of.length:
        return Var(name, Array(of.of, multiply(of.length, Affine.of(lanes))))
    return Var(name, Array(of, Affine.of(lanes)))


def _per_lane(tree: Tree, own: dict[Var, Var], lane: str, lanes: int) -> Tree:
    def rule(node: Node) -> Node | None:
        match node:
            case Declare(variable=variable) if variable in own:
                return Declare(own[variable])
            case Index(base=Var() as base) if base in own:
                return Index(own[base], add(multiply(node.index, Affine.of(lanes)), Affine.of(lane)))
            case Var() if node in own:
                return Index(own[node], Affine.of(lane))
        return None

    return rewrite(tree, rule)


@dataclass(frozen=True)
class _Lanes:
    """Code that mentions `lane` differs between lanes. Whatever has no vector form is repeated for each."""

    lane: str
    lanes: int
    names: Names

    def body(self, body: Body) -> Body:
        return tuple(part for statement in body for part in self._statement(statement))

    def _varies(self, node: Node) -> bool:
        return self.lane in names_in(node)

    def _each(self, tree: Tree) -> list[Tree]:
        return [substitute(tree, {self.lane: Affine.of(k)}) for k in range(self.lanes)]

    def _statement(self, statement: Stmt) -> Body:
        match statement:
            case Declare():
                return (statement,)
            case Block():
                return (replace(statement, body=self.body(statement.body)),)
            case If() if not self._varies(statement.condition):
                return (If(statement.condition, self.body(statement.then), self.body(statement.otherwise)),)
            case For() if not self._varies(replace(statement, body=())):
                return (replace(statement, body=self.body(statement.body)),)
            case Evaluate():
                return (self._each(statement)[0],)
            case Assign(target=target, value=value) if has_vector_form(target.type) and self._varies(target):
                if self._is_contiguous(target):
                    return (Assign(self._vector(target), self._vector(value)),)
                result = self._vector(value)
                if not isinstance(result, Lanes):
                    held = Var(self.names.new("scattered"), result.type)
                    stores = (Assign(place, Index(held, Affine.of(k))) for k, place in enumerate(self._each(target)))
                    return (Block((Declare(held, result), *stores)),)
        return tuple(self._each(statement))

    def _is_contiguous(self, place: Expr) -> bool:
        return isinstance(place, Index) and not self._varies(place.base) and self._slope(place.index) == 1

    def _slope(self, index: Expr) -> int | None:
        if isinstance(index, Affine):
            return index.slope(self.lane)
        if isinstance(index, Binary) and index.op == "+" and index.type == INDEX:
            left, right = self._slope(index.left), self._slope(index.right)
            return None if left is None or right is None else left + right
        return None if self._varies(index) else 0

    def _vector(self, expr: Expr) -> Expr:
        of = expr.type
        assert isinstance(of, Scalar)
        vector = Vector(of, self.lanes)
        exact = of.kind is Kind.REAL or of.size >= 4
        match expr:
            case _ if not self._varies(expr):
                return Cast(expr, vector)
            case Index() if self._is_contiguous(expr):
                return Slice(self._each(expr)[0], vector)
            case Cast(operand=operand) if has_vector_form(operand.type):
                return Cast(self._vector(operand), vector)
            case Unary(op="-" | "~") if exact:
                return Unary(expr.op, self._vector(expr.operand), vector)
            case Binary(op="<<" | ">>", right=Const(value=int(bits))) if exact:
                return Binary(expr.op, self._vector(expr.left), Const(bits, of), vector)
            case Binary(op=op) if exact and expr.left.type == expr.right.type == of and op in _operators(of):
                return Binary(op, self._operand(expr.left), self._operand(expr.right), vector)
            case Select(condition=Binary() as test) if self._can_blend(expr, test):
                mask = Binary(
                    test.op,
                    self._vector(test.left),
                    self._vector(test.right),
                    Vector(integer(of.size, Kind.SIGNED), self.lanes),
                )
                return Select(mask, self._vector(expr.then), self._vector(expr.otherwise))
        return Lanes(tuple(self._each(expr)), vector)

    def _operand(self, expr: Expr) -> Expr:
        """A scalar stays one. The cast keeps the code compiling in a build where the user's types differ."""
        if self._varies(expr):
            return self._vector(expr)
        home = expr.base if isinstance(expr, Index) else expr
        is_ours = isinstance(home, Var) and not home.serial and (home.restricted or not isinstance(home.type, Pointer))
        return expr if is_ours or isinstance(expr, Const | Cast) else Cast(expr, expr.type)

    @staticmethod
    def _can_blend(select: Select, test: Binary) -> bool:
        """Both sides may be evaluated, since the condition already has, or since they are plain values."""
        if test.op not in COMPARISONS or test.left.type != select.type:
            return False
        return all(
            side in (test.left, test.right) or isinstance(side, Const | Var) for side in (select.then, select.otherwise)
        )


def _operators(of: Scalar) -> tuple[str, ...]:
    return ("+", "-", "*", "/") if of.kind is Kind.REAL else ("+", "-", "*", "&", "|", "^")
