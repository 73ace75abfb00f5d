"""The value of an expression, or of one of its elements, with every conversion spelled out."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Call, Cast, Const, Expr, Index, Unary, Var
from loopwright.ir.stmt import Assign, Declare, If
from loopwright.ir.types import INT, Kind
from loopwright.ir.walk import find
from loopwright.source.fortran import calls, designators, intrinsics
from loopwright.source.fortran.frame import Evaluation, Frame
from loopwright.source.fortran.indices import extent
from loopwright.source.fortran.scopes import Scope
from loopwright.source.fortran.syntax import Literal, Operation, Part, Range, Reference, Tree
from loopwright.source.fortran.types import common_type, convert, kind_of, real_literal, scalar, type_of
from loopwright.source.fortran.variables import stays

MAX_CALL_DEPTH = 8
_COMPARISONS = {"==": "==", "/=": "!=", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_LOGICAL = {".and.": "&&", ".or.": "||", ".eqv.": "==", ".neqv.": "!=", ".not.": "!"}


def value(at: Evaluation, tree: Tree) -> Expr:
    match tree:
        case Literal():
            return _literal(at.frame, tree)
        case Operation(op) if op in _COMPARISONS or op in _LOGICAL:
            return Cast(condition(at, tree), at.frame.lookup.default("logical"))
        case Operation(op, operands):
            return _arithmetic(at.frame, op, [value(at, operand) for operand in operands])
        case Reference() if designators.is_data(at.frame, tree):
            return designators.element(designators.view(at, tree), at.position)
        case Reference((call,)):
            at = at if at.position and is_array(at.frame, tree) else at.scalar
            is_intrinsic = at.frame.lookup.is_intrinsic(at.frame.scope, call.name)
            return intrinsics.call(at, call) if is_intrinsic else calls.inline(at, call)
    raise AssertionError(tree)


def condition(at: Evaluation, tree: Tree) -> Expr:
    match tree:
        case Operation("()", (inner,)):
            return condition(at, inner)
        case Operation(".not.", (inner,)):
            return Unary("!", condition(at, inner), INT)
        case Operation(".and." | ".or." as op, (left, right)):
            return _connected(at, _LOGICAL[op], condition(at, left), right)
        case Operation(".eqv." | ".neqv." as op, (left, right)):
            of = at.frame.lookup.default("logical")
            return Binary(_LOGICAL[op], convert(value(at, left), of), convert(value(at, right), of), INT)
        case Operation(op, (left, right)) if op in _COMPARISONS:
            return compare(value(at, left), _COMPARISONS[op], value(at, right))
    found = value(at, tree)
    if type_of(found).kind is not Kind.BOOL:
        raise Refusal("a number is used as a logical value")
    return found


def compare(left: Expr, op: str, right: Expr) -> Expr:
    of = common_type(type_of(left), type_of(right))
    if of.kind is Kind.COMPLEX and op not in ("==", "!="):
        raise Refusal(f"'{op}' on complex numbers is a defined operator", way_out="call the specific function")
    return Binary(op, convert(left, of), convert(right, of), INT)


def _connected(at: Evaluation, op: str, left: Expr, tree: Tree) -> Expr:
    """Compilers may skip the right side, and programs rely on it, so statements for that side run only if needed."""
    side = replace(at, out=[]) if at.position else Evaluation.of(at.frame)
    right = condition(side, tree)
    if not side.out:
        return Binary(op, left, right, INT)
    of, span = at.frame.lookup.default("logical"), at.frame.span
    result = at.frame.fresh("holds", of)
    first, second = (Assign(result, Cast(test, of), span) for test in (left, right))
    undecided = result if op == "&&" else Unary("!", result, INT)
    at.out.extend((Declare(result), first, If(undecided, (*side.out, second), (), span)))
    return result


def _literal(frame: Frame, literal: Literal) -> Expr:
    of = scalar(literal.base, frame.lookup.literal_kind(frame.scope, literal))
    if literal.base == "real":
        return real_literal(literal.digits, of)
    if literal.base == "logical":
        return Const(int(literal.digits == ".true."), of)
    if len(literal.digits) > 20 or int(literal.digits) > of.limits[1]:
        raise Refusal("an integer constant here is too large for its kind")
    return Const(int(literal.digits), of)


def _arithmetic(frame: Frame, op: str, operands: Sequence[Expr]) -> Expr:
    left, right = operands[0], operands[-1]
    if op == "()":
        return left if type_of(left).kind in (Kind.SIGNED, Kind.BOOL) else Unary("()", left, left.type)
    if op not in ("+", "-", "*", "/", "**", "(,)"):
        raise Refusal(f"the operator {op} is not modelled")
    of = common_type(type_of(left), type_of(right))
    if len(operands) == 1:
        if op == "+":
            return left
        return Const(-left.value, of) if isinstance(left, Const) and of.kind is Kind.SIGNED else Unary("-", left, of)
    if op == "(,)":
        if of.kind is not Kind.REAL:
            raise Refusal("a complex constant made of integers is not modelled", way_out="write them as reals")
        return Call("cmplx", (left, right, Const(of.size, INT)), scalar("complex", kind_of(of)))
    if op == "**":
        keeps_exponent = type_of(right).kind is Kind.SIGNED and of.kind is not Kind.SIGNED
        if keeps_exponent and not _has_exact_powers(left) and _may_become_known(frame, right):
            reason = "this integer exponent changes, and a compiler that sees its value multiplies in another order"
            raise Refusal(reason, way_out="put the powers or the exponents in an array before the loops")
        return Call("**", (convert(left, of), right if keeps_exponent else convert(right, of)), of)
    return Binary(op, convert(left, of), convert(right, of), of)


def _has_exact_powers(base: Expr) -> bool:
    match base:
        case Unary("()" | "-", operand):
            return _has_exact_powers(operand)
    return isinstance(base, Const) and base.value in (0.5, 1, 2)


def _may_become_known(frame: Frame, exponent: Expr) -> bool:
    """Whether unrolling or inlining could turn it into a constant."""
    return not any(find(exponent, Index)) and not all(stays(frame, read) for read in find(exponent, Var))


def is_array(frame: Frame, tree: Tree) -> bool:
    return _array_in(Evaluation.of(frame), tree) is not None


def shape(at: Evaluation, tree: Tree) -> tuple[Expr, ...]:
    """The extents of an expression, which may be negative where it is empty."""
    return _array_in(at.scalar, tree) or ()


def _array_in(at: Evaluation, tree: Tree | Range) -> tuple[Expr, ...] | None:
    operands: Sequence[Tree | Range] = ()
    match tree:
        case Operation():
            operands = tree.operands
        case Reference() if designators.is_data(at.frame, tree):
            return tuple(map(extent, designators.view(at, tree).axes)) or None
        case Reference((Part(name, arguments),)) if arguments:
            is_intrinsic = at.frame.lookup.is_intrinsic(at.frame.scope, name)
            if is_intrinsic and name == "transpose":
                return (_array_in(at, arguments[0].value) or ())[::-1] or None
            if intrinsics.is_elemental(name) if is_intrinsic else calls.is_elemental(at.frame, name):
                operands = [argument.value for argument in arguments]
    return next(filter(None, (_array_in(at, operand) for operand in operands)), None)


def within(frame: Frame, callee: Hashable, scope: Scope) -> Frame:
    """The frame for the definition of a function or constant."""
    if callee in frame.callers or len(frame.callers) >= MAX_CALL_DEPTH:
        raise Refusal(f"this call is recursive, or more than {MAX_CALL_DEPTH} calls deep")
    return replace(frame, scope=scope, callers=(*frame.callers, callee), constructs=())
