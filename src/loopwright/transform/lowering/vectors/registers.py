"""Vector types for code whose lanes all take the same way. Whatever has no vector form is repeated for each lane."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, YES, ZERO, convert, greatest, helper, least, negate
from loopwright.ir.expr import (
    COMPARISONS,
    MIRRORED,
    AddressOf,
    Binary,
    Call,
    Cast,
    Const,
    Expr,
    Index,
    Lanes,
    Member,
    Select,
    Slice,
    Unary,
    Var,
)
from loopwright.ir.stmt import Assign, Block, Body, Declare, Evaluate, For, If, Leave, Stmt, While
from loopwright.ir.types import INT, VOID, Array, Kind, Pointer, Scalar, Type, Vector, integer, is_integer
from loopwright.ir.walk import Tree, find, substitute
from loopwright.transform.lowering.vectors.certainty import is_buffer, is_index
from loopwright.transform.lowering.vectors.functions import exact_function, has_vector_form
from loopwright.transform.lowering.vectors.lane import Lane

# Further than any lane is from the first, and small enough for every type that is compared.
_FAR = 1 << 20


def in_registers(body: Body, lane: Lane) -> Body:
    return tuple(part for statement in body for part in _statement(statement, lane))


def _statement(statement: Stmt, lane: Lane) -> Body:
    match statement:
        case Declare() | Leave():
            return (statement,)
        case If() if lane.is_common(statement):
            then, otherwise = (in_registers(side, lane) for side in (statement.then, statement.otherwise))
            return (If(statement.condition, then, otherwise),)
        case Block() | For() if lane.is_common(statement):
            return (replace(statement, body=_declared_where_set(in_registers(statement.body, lane), lane)),)
        case While() if lane.is_shared(statement):
            prelude, body = (in_registers(part, lane) for part in (statement.prelude, statement.body))
            return (While(prelude, statement.condition, body),)
        case Evaluate():
            return (_first(statement, lane),)
    values = _Values(lane)
    if code := values.statement(statement):
        return (Block((*values.before, *code)),) if values.before else code
    is_shared = any(not lane.varies(assignment.target) for assignment in find(statement, Assign))
    has_registers = any(isinstance(place.base.type, Array) and is_buffer(place) for place in find(statement, Index))
    if isinstance(statement, If) and is_shared and not has_registers:
        # Such code keeps a last value. It is often dead, and as a loop costs the compiler less.
        return (lane.loop(statement),)
    return tuple(_each(statement, lane))


def _each(tree: Tree, lane: Lane) -> list[Tree]:
    return [substitute(tree, {lane.name: Affine.of(k)}) for k in range(lane.count)]


def _first(tree: Tree, lane: Lane) -> Tree:
    return substitute(tree, {lane.name: ZERO})


def _declared_where_set(body: Body, lane: Lane) -> Body:
    code: list[Stmt] = []
    for statement in body:
        match code[-1:], statement:
            case [Declare(variable=variable, value=None)], Assign() if statement.target == variable in lane.results:
                if variable not in find(statement.value, Var):
                    code[-1] = Declare(variable, statement.value)
                    continue
        code.append(statement)
    return tuple(code)


@dataclass(frozen=True)
class _Values:
    """The vectors of one statement. `before` is the code that they need."""

    lane: Lane
    before: list[Stmt] = field(default_factory=list)

    def statement(self, statement: Stmt) -> Body | None:
        lane = self.lane
        match statement:
            case Assign(target=target, value=value) if lane.spacing(target) and lane.owns(value):
                return self._interleaved(statement, target, value, NO, is_stored=YES)
            case Assign(target=target, value=value) if lane.spacing(value) and lane.owns(target):
                return self._interleaved(statement, value, target, NO, is_stored=NO)
            case Assign(target=target, value=value) if has_vector_form(target.type) and lane.varies(target):
                if lane.is_contiguous(target):
                    return (Assign(self._vector(target), self._vector(value)),)
                if not isinstance(result := self._vector(value), Lanes):
                    held = self._held(result, "scattered")
                    return tuple(Assign(p, Index(held, Affine.of(k))) for k, p in enumerate(_each(target, lane)))
            case If(condition=test, then=(Assign(target=target, value=value),), otherwise=()) if self._is_test(test):
                if self._can_mask(target) and (lane.owns(value) or not lane.varies(value)):
                    return self._masked("store_where", target, self._held(self._vector(value), "stored"), test)
                if lane.spacing(target) and isinstance(target, Member) and lane.owns(value):
                    assert isinstance(target.type, Scalar)
                    mask = AddressOf(self._held(self._mask(test, target.type.size), "where"))
                    return self._interleaved(statement, target, value, mask, is_stored=YES)
                if self._can_mask(value) and lane.is_result(target):
                    return self._masked("load_where", value, self._vector(target), test)
        return None

    def _interleaved(self, statement: Stmt, place: Expr, own: Expr, mask: Expr, is_stored: Expr) -> Body:
        each, vector = _each(place, self.lane), self._vector(own)
        if not (isinstance(vector, Var) and isinstance(vector.type, Vector)):
            return tuple(_each(statement, self.lane))
        spacing, size = self.lane.spacing(place) or NO, _sizes(vector)[0]
        done = helper("interleaved", AddressOf(each[0]), spacing, AddressOf(vector), mask, size, is_stored, result=INT)
        plain = (Assign(vector, Lanes(tuple(each), vector.type)),) if is_stored == NO else _each(statement, self.lane)
        return (If(negate(done), tuple(plain)),)

    def _can_mask(self, place: Expr) -> bool:
        if not (isinstance(place, Index) and has_vector_form(place.type) and self.lane.is_contiguous(place)):
            return False
        return not isinstance(place.base.type, Vector) and not (is_buffer(place) and isinstance(place.base.type, Array))

    def _masked(self, name: str, place: Expr, vector: Expr, test: Expr) -> Body:
        """The address is a sum, since the first lane's element need not exist."""
        first = _first(place, self.lane)
        assert isinstance(first, Index) and isinstance(first.type, Scalar)
        mask = self._held(self._mask(test, first.type.size), "where")
        address = Binary("+", first.base, first.index, Pointer(first.type))
        return (Evaluate(helper(name, address, AddressOf(vector), AddressOf(mask), *_sizes(vector), result=VOID)),)

    def _held(self, value: Expr, label: str, anew: bool = False) -> Var:
        if isinstance(value, Var) and not anew:
            return value
        self.before.append(Declare(variable := Var(self.lane.names.new(label), value.type), value))
        return variable

    def _vector(self, expr: Expr) -> Expr:
        of, lane = expr.type, self.lane
        assert isinstance(of, Scalar)
        vector = Vector(of, lane.count)
        exact = of.kind is Kind.REAL or of.size >= min(INT.size, lane.mask.size)
        match expr:
            case _ if not lane.varies(expr):
                return Cast(self._unpromoted(expr), vector)
            case Index(base=base) if base.type == vector and lane.owns(expr):
                return base
            case Index() if lane.is_contiguous(expr):
                return Slice(_first(expr, lane), vector)
            case Cast(operand=operand) if is_integer(of) and is_index(operand) and lane.slope(operand):
                return self._counting(operand, of)
            case Cast(operand=operand) if has_vector_form(operand.type):
                return self._converted(self._vector(operand), of)
            case Unary(op="-" | "~") if exact:
                return Unary(expr.op, self._vector(expr.operand), vector)
            case Binary(op="<<" | ">>", right=Const(value=int(bits))) if exact:
                return Binary(expr.op, self._vector(expr.left), Const(bits, of), vector)
            case Binary(op=op) if exact and expr.left.type == expr.right.type == of and _has_operator(expr):
                return Binary(op, self._operand(expr.left), self._operand(expr.right), vector)
            case Select(condition=test, then=Const(value=-1), otherwise=Const(value=0)) if of == lane.mask:
                if self._is_test(test):
                    return self._mask(test, of.size)
            case Select(condition=test) if self._is_test(test):
                return self._select(expr)
            case Select(condition=Index(type=Scalar(kind=Kind.BOOL, size=1)) as flag) if lane.is_contiguous(flag):
                if (expr.then, expr.otherwise) == (YES, NO):
                    return self._converted(Slice(_first(flag, lane), Vector(integer(1, Kind.UNSIGNED), lane.count)), of)
            case Call() if name := exact_function(expr, portable=False):
                return self._function(name, expr)
        return Lanes(tuple(_each(expr, lane)), vector)

    def _operand(self, expr: Expr) -> Expr:
        """A scalar stays one. The cast keeps the code compiling in a build where the user's types differ."""
        if self.lane.varies(expr):
            return self._vector(expr)
        expr = self._unpromoted(expr)
        home = expr.base if isinstance(expr, Index) else expr
        is_ours = isinstance(home, Var) and not home.serial and (home.restricted or not isinstance(home.type, Pointer))
        return expr if is_ours or isinstance(expr, Const | Cast) else Cast(expr, expr.type)

    def _unpromoted(self, scalar: Expr) -> Expr:
        """g++ may take a formula of a small type for an `int`, and then refuses it beside a vector."""
        is_small = isinstance(scalar.type, Scalar) and scalar.type.size < INT.size
        return self._held(scalar, "scalar") if is_small and not isinstance(scalar, Const) else scalar

    def _converted(self, vector: Expr, to: Scalar) -> Expr:
        """gcc widens in one instruction only if it is told lane by lane, and narrows short vectors only by halving."""
        assert isinstance(vector.type, Vector)
        of, lanes = vector.type.of, vector.type.lanes
        if is_integer(of) and of.size < INT.size and not is_integer(to):
            return self._converted(self._converted(vector, INT), to)
        if of.size < to.size:
            held = self._held(vector, "narrow")
            return Lanes(tuple(Cast(Index(held, Affine.of(k)), to) for k in range(lanes)), Vector(to, lanes))
        if is_integer(to) and to.size < INT.size and not is_integer(of):
            return self._converted(self._converted(vector, INT), to)
        if of.size > 2 * to.size and of.size * lanes < 64:
            return Cast(self._converted(vector, integer(to.size * 2, Kind.SIGNED)), Vector(to, lanes))
        return convert(vector, Vector(to, lanes))

    def _counting(self, index: Expr, of: Scalar) -> Expr:
        """Unsigned, since a lane that is not active may be past the end of the type."""
        lane, whole = self.lane, integer(max(of.size, 4), Kind.UNSIGNED)
        step, vector = lane.slope(index) or 0, Vector(whole, lane.count)
        steps = Lanes(tuple(Const(step * k % (whole.limits[1] + 1), whole) for k in range(lane.count)), vector)
        return self._converted(Binary("+", steps, Cast(_first(index, lane), whole), vector), of)

    def _is_test(self, test: Expr) -> bool:
        is_comparison = isinstance(test, Binary) and test.op in COMPARISONS and self.lane.varies(test)
        return isinstance(test, Binary) and is_comparison and has_vector_form(test.left.type)

    def _mask(self, test: Expr, size: int) -> Expr:
        """-1 in the lanes where a comparison holds, and 0 in the others, as integers of `size` bytes."""
        assert isinstance(test, Binary)
        left, right, lane = test.left, test.right, self.lane
        if (
            isinstance(left, Affine)
            and isinstance(right, Affine)
            and 0 < abs(step := lane.slope(left - right) or 0) < 64
        ):
            of = integer(max(size, 4), Kind.SIGNED)
            gap = least([greatest([_first(right - left, lane), Affine.of(-_FAR)]), Affine.of(_FAR)])
            steps = Lanes(tuple(Const(step * k, of) for k in range(lane.count)), Vector(of, lane.count))
            holds = Binary(test.op, steps, Cast(gap, of), steps.type)
            return self._converted(_bits(holds, steps.type), integer(size, Kind.SIGNED))
        assert isinstance(left.type, Scalar)
        bits = Vector(integer(left.type.size, Kind.SIGNED), lane.count)
        as_operand = self._vector if left.type.size < 4 else self._operand
        left, right = as_operand(left), as_operand(convert(right, left.type))
        return self._converted(_bits(Binary(test.op, left, right, bits), bits), integer(size, Kind.SIGNED))

    def _select(self, choice: Select) -> Expr:
        assert isinstance(choice.type, Scalar)
        mask = self._mask(choice.condition, choice.type.size)
        if isinstance(mask, Cast | Lanes) and isinstance(mask.type, Vector):
            # Compilers know a blend only by the comparison that it comes from.
            mask = Binary("<", self._held(mask, "where"), Cast(Const(0, mask.type.of), mask.type), mask.type)
        blend = Select(mask, self._vector(choice.then), self._vector(choice.otherwise))
        if not (name := _extreme(choice)):
            return blend
        result, other = self._held(blend.then, "extreme", anew=True), self._held(blend.otherwise, "rival")
        is_real = YES if choice.type.kind is Kind.REAL else NO
        done = helper(name, AddressOf(result), AddressOf(other), *_sizes(result), is_real, result=INT)
        self.before.append(If(negate(done), (Assign(result, blend),)))
        return result

    def _function(self, name: str, call: Call) -> Expr:
        of, values = call.type, [self._vector(argument) for argument in call.arguments]
        assert isinstance(of, Scalar)
        vector, whole = values[0].type, integer(of.size, Kind.SIGNED)
        bits = Vector(whole, self.lane.count)
        if name == "abs" and is_integer(of):
            value = self._held(values[0], "signed")
            return Select(Binary("<", value, Const(0, of), bits), Unary("-", value, vector), value)
        if name in ("abs", "copysign"):
            low, high = (Const(limit, whole) for limit in whole.limits)
            signs = [Binary("&", _bits(value, bits), low, bits) for value in values[1:]]
            size = Binary("&", _bits(values[0], bits), high, bits)
            return _bits(Binary("|", size, signs[0], bits) if signs else size, vector)
        result = self._held(values[0], name, anew=True)
        addresses = map(AddressOf, [result, *(self._held(value, "operand") for value in values[1:])])
        self.before.append(Evaluate(helper(f"{name}_of_each", *addresses, *_sizes(result), result=VOID)))
        return result


def _sizes(vector: Expr) -> tuple[Affine, Affine]:
    """The bytes of a lane, and of all."""
    assert isinstance(vector.type, Vector)
    return Affine.of(vector.type.of.size), Affine.of(vector.type.of.size * vector.type.lanes)


def _bits(vector: Expr, to: Type) -> Expr:
    return helper("bits", vector, result=to)


def _has_operator(expr: Binary) -> bool:
    assert isinstance(expr.type, Scalar)
    if expr.type.kind is Kind.REAL:
        return expr.op in ("+", "-", "*", "/")
    return expr.op in ("+", "-", "*", "&", "|", "^", "<<", ">>") or (
        expr.op in ("/", "%") and isinstance(expr.right, Const)
    )


def _extreme(choice: Select) -> str | None:
    """Whether it is `x < y ? x : y` or `x > y ? x : y`, for which machines have one instruction."""
    test, of = choice.condition, choice.type
    assert isinstance(test, Binary) and isinstance(of, Scalar)
    sides = repr((choice.then, choice.otherwise))  # Equality overlooks a zero's sign.
    compared = test.left, test.right
    op = test.op if sides == repr(compared) else MIRRORED.get(test.op, "") if sides == repr(compared[::-1]) else ""
    if op not in MIRRORED or not (of == INT or (of.kind is Kind.REAL and "=" not in op)):
        return None
    return "least_of_each" if op[0] == "<" else "greatest_of_each"
