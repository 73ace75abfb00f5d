"""Expressions. Their side effects are moved out into statements, and each operand is evaluated once."""

from __future__ import annotations

from collections.abc import Sequence

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import COMPARISONS, AddressOf, Binary, Const, Expr, Index, Member, Select, Unary, Var
from loopwright.ir.stmt import Assign, Declare, Exit, If
from loopwright.ir.types import INDEX, INT, Array, Kind, Pointer, Record, Scalar, Type
from loopwright.source.c import calls, statements, storage, stores
from loopwright.source.c.constants import LITERALS, arithmetic_type, enumerator, literal, macro_constant, size_of
from loopwright.source.c.function import STEPS, is_assignment
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.ordering import require_independent
from loopwright.source.c.scope import Effects, Frame
from loopwright.source.c.types import balanced_types, cast, convert, has_rows, layers, promoted, scalar, translate_type
from loopwright.source.cpp import calls as cpp_calls
from loopwright.source.cpp import expressions as cpp
from loopwright.source.cpp import references

ZERO = Const(0, INT)
ONE = Const(1, INT)

_UNREADABLE = {
    "STRING_LITERAL": "a string",
    "GENERIC_SELECTION_EXPR": "_Generic",
    "ADDR_LABEL_EXPR": "the address of a label",
    "LAMBDA_EXPR": "a lambda",
    "CXX_NEW_EXPR": "new",
    "CXX_DELETE_EXPR": "delete",
}


def value(frame: Frame, node: Node, out: Effects) -> Expr:
    """The value or the place that `node` stands for, once the statements added to `out` have run."""
    with frame.scope.deeper(1):
        if symbol := macro_constant(frame.scope, node):
            return symbol
        if frame.scope.cpp and (found := cpp.value(frame, node, out)):
            return found
        if node.is_conversion:
            return _converted(frame, node, value(frame, node.children[0], out))
        if is_assignment(node):
            return _assignment(frame, node, out, wanted=True)
        match node.kind:
            case "PAREN_EXPR":
                return value(frame, node.children[0], out)
            case "DECL_REF_EXPR" if node.referenced.kind == "ENUM_CONSTANT_DECL":
                return enumerator(frame.scope, node)
            case "DECL_REF_EXPR":
                return storage.variable(frame, node.referenced)
            case "ARRAY_SUBSCRIPT_EXPR":
                base, index = operands(frame, node.children, out)
                return element(base, index) if isinstance(base.type, Pointer) else element(index, base)
            case "MEMBER_REF_EXPR":
                base = value(frame, node.children[0], out)
                return storage.member(frame, element(base, ZERO) if isinstance(base.type, Pointer) else base, node)
            case "UNARY_OPERATOR" if frame.scope.cpp and node.operator == "&":
                return AddressOf(references.require_object(frame.scope, value(frame, node.children[0], out)))
            case "UNARY_OPERATOR":
                return _unary(node, value(frame, node.children[0], out))
            case "BINARY_OPERATOR":
                return _binary(frame, node, out)
            case "CONDITIONAL_OPERATOR":
                return _choice(frame, node, out)
            case "CSTYLE_CAST_EXPR":
                operand = value(frame, node.children[-1], out)
                to = storage.written_type(frame, node, out)
                return cast(operand, to) if has_rows(to) else convert(operand, to)
            case "CALL_EXPR":
                if result := _call(frame, node, out, wanted=True):
                    return result
                raise Refusal("this call gives no value")
            case "CXX_UNARY_EXPR":
                return size_of(frame, node)
            case "COMPOUND_LITERAL_EXPR":
                return stores.compound_literal(frame, node, out)
            case "StmtExpr":
                return statements.block_value(frame, node.children[0], out)
            case kind if kind in LITERALS:
                return literal(node)
    raise Refusal(f"{_UNREADABLE.get(node.kind, 'this kind of expression')} is not modelled")


def perform(frame: Frame, node: Node, out: Effects) -> None:
    """Add the side effects of an expression whose value is not used."""
    node = node.bare
    with frame.scope.deeper(1):
        if is_assignment(node):
            _assignment(frame, node, out, wanted=False)
        elif node.kind == "CALL_EXPR":
            _call(frame, node, out, wanted=False)
        elif node.kind == "CXX_THROW_EXPR":
            out.now.append(Exit("an exception", frame.scope.span(node), "nothing is thrown"))
        elif node.kind in cpp.CASTS and node.type.canonical.kind == "VOID":
            perform(frame, node.children[-1], out)
        elif node.kind == "StmtExpr":
            out.now.extend(statements.statement(frame, node.children[0]))
        elif node.operator == ",":
            perform(frame, node.children[0], out.settled)
            perform(frame, node.children[1], out)
        elif node.kind == "CONDITIONAL_OPERATOR" or node.operator in ("&&", "||"):
            condition = value(frame, node.children[0], out.settled)
            sides = Effects(), Effects()
            for child, side in zip(node.children[1:], sides[node.operator == "||" :], strict=False):
                perform(frame, child, side)
            if sides[0].now or sides[1].now:
                out.now.append(If(condition, tuple(sides[0].now), tuple(sides[1].now), frame.scope.span(node)))
        elif node.kind != "CXX_UNARY_EXPR" or node.evaluate() is None:
            value(frame, node, out)


def _call(frame: Frame, node: Node, out: Effects, wanted: bool) -> Expr | None:
    return (cpp_calls.call if frame.scope.cpp else calls.call_by_name)(frame, node, out, wanted)


def operands(frame: Frame, nodes: Sequence[Node], out: Effects, assigning: bool = False) -> list[Expr]:
    """Operands that C evaluates in any order. When `assigning`, the first is a place that is not read yet."""
    calls_before = frame.scope.inlined_calls
    effects = [Effects(later=None if out.later is None else []) for _ in nodes]
    values = [value(frame, node, own) for node, own in zip(nodes, effects, strict=True)]
    # C++ gives some operands an order, so there `a[i] = i++` has a meaning.
    if frame.scope.inlined_calls != calls_before or frame.scope.cpp:
        used = [AddressOf(values[0]), *values[1:]] if assigning else values
        changes = ([*own.now, *(own.later or ())] if frame.scope.cpp else own.now for own in effects)
        require_independent(list(zip(changes, used, strict=True)))
    for own in effects:
        out.now.extend(own.now)
        if out.later is not None:
            out.later.extend(own.later or ())
    return values


def saved(frame: Frame, expression: Expr, node: Node, out: Effects) -> Var:
    """A temporary that keeps the present value."""
    temporary = frame.scope.temporary(expression.type)
    out.now.append(Declare(temporary))
    stores.store(frame, temporary, expression, node, out)
    return temporary


def decayed(expression: Expr) -> Expr:
    return AddressOf(Index(expression, ZERO)) if isinstance(expression.type, Array) else expression


def element(pointer: Expr, index: Expr) -> Expr:
    match pointer:
        case AddressOf(Index(array, first)) if first == ZERO:
            return Index(array, index)
        case AddressOf(place) if index == ZERO:
            return place
    if not isinstance(pointer.type, Pointer):
        raise Refusal("this kind of subscript is not modelled")
    return Index(pointer, index)


def _converted(frame: Frame, node: Node, operand: Expr) -> Expr:
    if isinstance(operand.type, Array | Record):
        return decayed(operand)
    if to := scalar(node.type):
        return convert(operand, to)
    target, source = node.type.canonical, node.children[0].type.canonical
    pointer = translate_type(frame.scope, target)
    pointer = Pointer(pointer.of) if isinstance(pointer, Array) else pointer
    if pointer == operand.type and (target.spelling == source.spelling or same_rows(target, source)):
        return operand
    return cast(operand, pointer)


def same_rows(first: CType, second: CType) -> bool:
    """Whether two pointers or arrays surely have rows of the same lengths. The IR's types do not tell."""
    one, other = (
        [layer.length for layer in list(layers(of.canonical))[1:] if layer.is_array] for of in (first, second)
    )
    return one == other and all(length >= 0 for length in one)


def assigned_value(frame: Frame, node: Node, out: Effects) -> tuple[Expr, CType]:
    """What an initialiser or an argument gives, before it is converted to a type that the caller knows better."""
    node = unconverted(node)
    return decayed(value(frame, node, out)), node.type


def unconverted(node: Node) -> Node:
    while node.is_conversion and not scalar(node.type):
        node = node.children[0]
    return node


def fitted(given: Expr, source: CType, to: Type, target: CType) -> Expr:
    """Convert as an assignment does."""
    return cast(given, to) if has_rows(to) and not same_rows(source, target) else convert(given, to)


def _unary(node: Node, operand: Expr) -> Expr:
    match node.operator:
        case "+" | "__extension__":
            return operand
        case "*":
            return element(operand, ZERO)
        case "&" if node.children[0].bare.kind == "COMPOUND_LITERAL_EXPR":
            raise Refusal("a compound literal must outlive its statement here", None, "use a variable")
        case "&":
            return AddressOf(_place(operand))
        case "-" if isinstance(operand, Const) and operand.value > 0 and operand.type.kind is not Kind.UNSIGNED:
            return Const(-operand.value, operand.type)
    return Unary(node.operator, operand, INT if node.operator == "!" else arithmetic_type(node))


def _place(expression: Expr) -> Expr:
    if not isinstance(expression, Var | Index | Member):
        raise Refusal("a part of a complex number is used as a variable", None, "assign the whole number")
    return expression


def _binary(frame: Frame, node: Node, out: Effects) -> Expr:
    first, second = node.children
    if node.operator == ",":
        perform(frame, first, out.settled)
        return value(frame, second, out)
    if node.operator in ("&&", "||"):
        left, conditional = value(frame, first, out.settled), Effects()
        right = value(frame, second, conditional)
        if not conditional.now:
            return Binary(node.operator, left, right, INT)
        result, span = frame.scope.temporary(INT), frame.scope.span(node)
        evaluated = (*conditional.now, Assign(result, truth(right), span))
        decided = (Assign(result, ZERO if node.operator == "&&" else ONE, span),)
        branch = If(left, evaluated, decided, span) if node.operator == "&&" else If(left, decided, evaluated, span)
        out.now.extend([Declare(result), branch])
        return result
    left, right = operands(frame, node.children, out)
    if node.operator in ("+", "-") and isinstance(right.type, Pointer):
        if isinstance(left.type, Pointer):
            return Binary("-", left, right, INDEX)
        left, right = right, left
    if node.operator in COMPARISONS:
        return Binary(node.operator, left, right, INT)
    is_offset = node.operator in ("+", "-") and isinstance(left.type, Pointer)
    return Binary(node.operator, left, right, left.type if is_offset else arithmetic_type(node))


def truth(expression: Expr) -> Expr:
    match expression:
        case Binary(op) | Unary(op) if op in COMPARISONS or op in ("&&", "||", "!"):
            return expression
    return Unary("!", Unary("!", expression, INT), INT)


def _choice(frame: Frame, node: Node, out: Effects) -> Expr:
    condition = value(frame, node.children[0], out.settled)
    sides = Effects(), Effects()
    then, otherwise = value(frame, node.children[1], sides[0]), value(frame, node.children[2], sides[1])
    if then.type != otherwise.type and (of := scalar(node.type)):
        then, otherwise = convert(then, of), convert(otherwise, of)
    if not sides[0].now and not sides[1].now and not isinstance(then.type, Record):
        return Select(condition, then, otherwise)
    result = frame.scope.temporary(then.type)
    for chosen, side in zip((then, otherwise), sides, strict=True):
        stores.store(frame, result, chosen, node, side)
    out.now.extend([Declare(result), If(condition, tuple(sides[0].now), tuple(sides[1].now), frame.scope.span(node))])
    return result


def _assignment(frame: Frame, node: Node, out: Effects, wanted: bool) -> Expr:
    target, *given = operands(frame, node.children, out, assigning=True)
    target = references.require_object(frame.scope, target) if frame.scope.cpp else _place(target)
    if node.operator in ("x++", "x--") and wanted:
        if out.later is not None and isinstance(target, Var) and not target.exposed:
            out.later.append(Assign(target, _updated(node.operator[-1], target, ONE), frame.scope.span(node)))
            return target
        old = saved(frame, target, node, out)
        stores.store(frame, target, _updated(node.operator[-1], old, ONE), node, out)
        return old
    if node.operator in STEPS:
        new = _updated(node.operator[-1], target, ONE)
    else:
        new = convert(given[0], target.type) if node.operator == "=" else _updated(node.operator, target, given[0])
    return assign(frame, node, target, new, out, wanted)


def assign(frame: Frame, node: Node, target: Expr, new: Expr, out: Effects, wanted: bool) -> Expr:
    """In C the result is the new value. In C++ it is the object."""
    if frame.scope.cpp:
        target = references.require_object(frame.scope, target)
        target = references.held(frame, target, node, out) if wanted else target
        stores.store(frame, target, new, node, out)
        return target
    if wanted and not isinstance(target, Var):
        # The store may change what the place's own subscripts read.
        new = saved(frame, new, node, out)
    stores.store(frame, target, new, node, out)
    return target if isinstance(target, Var) else new


def _updated(operator: str, old: Expr, operand: Expr) -> Expr:
    of, other = old.type, operand.type
    if not isinstance(of, Scalar) or not isinstance(other, Scalar):
        if not isinstance(of, Pointer):
            raise Refusal("adding a pointer to a number in place is not modelled")
        return Binary(operator, old, operand, of)
    is_shift = operator in ("<<", ">>")
    left, right, result = (promoted(of), promoted(other), promoted(of)) if is_shift else balanced_types(of, other)
    return convert(Binary(operator, convert(old, left), convert(operand, right), result), of)
