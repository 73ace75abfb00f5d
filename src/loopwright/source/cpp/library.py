"""The standard library, by what the standard says of it. Its own code is never read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import COMPARISONS, Binary, Call, Const, Expr, Index, Member, Select, Symbol, Unary, Var
from loopwright.ir.stmt import Body, Exit, If
from loopwright.ir.types import ADDRESS, INDEX, INT, Array, Kind, Pointer, Record, Scalar
from loopwright.ir.walk import Node as IRNode
from loopwright.ir.walk import find, rewrite
from loopwright.source.c import calls, constants, expressions, storage, types
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.scope import Effects, Frame, Scope
from loopwright.source.cpp import classes, references
from loopwright.source.cpp.functions import owners, swaps_pointers
from loopwright.source.cpp.names import ITERATORS, library_class, library_name, type_name

VALUES = ("complex", *ITERATORS)

_CONTAINERS = ("vector", "array", "span")
_ON_COMPLEX = ("real", "imag", "arg", "norm", "conj", "proj", "polar")
_ENDS = ("begin", "end", "cbegin", "cend")
_OWNED = ("get", "operator->", "operator*")
_ARITHMETIC = ("+", "-", "*", "/")


def holds(function: Node) -> bool:
    return any(map(library_name, (function, *owners(function))))


def call(frame: Frame, node: Node, arguments: Sequence[Node], out: Effects, wanted: bool) -> Expr:
    """`arguments` begins with the object, if there is one."""
    callee = node.referenced
    name, operator = callee.name, callee.name.partition("operator")[2]
    owner = library_name(callee.owner) if callee.owner else ""
    kinds = {library_class(argument.type) for argument in arguments}
    found: Expr | None = None
    if owner.lstrip("_").lower() == "bit_reference":
        raise _packed_bits()
    if owner == "numeric_limits" and callee.owner:
        found = Symbol(f"{type_name(frame.scope, callee.owner.type)}::{name}()", constants.arithmetic_type(node))
    elif owner in (*_CONTAINERS, "unique_ptr") or (not owner and name in ("size", "ssize", "begin", "end", "data")):
        found = _on_container(frame, node, arguments, out)
    elif operator.startswith('""') and library_class(node.type) == "complex":
        found = _imaginary(frame, node, arguments[0], out)
    elif operator and not kinds.isdisjoint(ITERATORS):
        found = _on_iterator(frame, node, arguments, out, wanted)
    elif operator and "complex" in kinds:
        found = _on_complex(frame, node, arguments, out, wanted)
    elif library_name(callee) and swaps_pointers(node):
        found = _swap(frame, node, expressions.operands(frame, arguments, out), out)
    elif library_name(callee) or (owner == "complex" and len(arguments) == 1 and name in _ON_COMPLEX):
        found = _on_numbers(frame, node, arguments, out)
    if found is None:
        whole = "::".join(filter(None, ["std", owner, name]))
        raise Refusal(f"the call of '{whole}' is not modelled", frame.scope.span(node), "move it out of the loop")
    return found


def _swap(frame: Frame, node: Node, places: Sequence[Expr], out: Effects) -> Expr:
    one, other = places
    kept = expressions.saved(frame, one, node, out)
    expressions.assign(frame, node, one, other, out, wanted=False)
    return expressions.assign(frame, node, other, kept, out, wanted=False)


def _packed_bits() -> Refusal:
    return Refusal("the elements of std::vector<bool> share their bytes", None, "use std::vector<char>")


def elements(scope: Scope, whole: Expr) -> tuple[Expr, Expr]:
    """The pointer to the first element of an array or a container, and the number of its elements."""
    of = whole.type
    if isinstance(of, Array) and of.length:
        return expressions.decayed(whole), types.convert(of.length, ADDRESS)
    ctype = scope.classes[of][0].canonical if isinstance(of, Record) else None
    kind = library_class(ctype) if ctype else ""
    if not ctype or kind not in _CONTAINERS:
        raise Refusal("only arrays, std::vector, std::array and std::span are known to hold their elements in a row")
    held = ctype.template_arguments[0]
    if kind == "vector" and held.canonical.kind == "BOOL":
        raise _packed_bits()
    if kind == "array":
        return elements(scope, built_in_array(scope, whole, ctype))
    element = types.translate_type(scope, held, storage.constant_lengths(scope, held))
    return Member(whole, "data()", Pointer(element)), Member(whole, "size()", ADDRESS)


def built_in_array(scope: Scope, whole: Expr, ctype: CType) -> Expr:
    """The one member of a `std::array`."""
    held = ctype.template_arguments[0]
    element = types.translate_type(scope, held, storage.constant_lengths(scope, held))
    scope.relied.frozen = True
    count = Const(ctype.size // held.size if held.size > 0 else 0, ADDRESS)
    if not count.value:
        raise Refusal("this std::array has no elements")
    return Member(whole, "elements()", Array(element, count))


def with_equal_rows(test: Expr, span: Span) -> tuple[Body, Expr]:
    """A loop up to `a[i].size()` as one up to `a[0].size()`, behind a way out for rows of another length.

    Loops over a rectangle can be reordered. Ragged rows get the original.
    """
    exits = []

    def first_row(node: IRNode) -> Expr | None:
        match node:
            case Member(Index(Member(whole, "data()") as rows, row), "size()") if row != expressions.ZERO and _is_fixed(
                whole
            ):
                first = replace(node, base=Index(rows, expressions.ZERO))
                exits.append(If(Binary("!=", node, first, INT), (Exit("a row of another length", span),), (), span))
                return first
        return None

    if not isinstance(test, Binary) or test.op not in COMPARISONS or any(find(test, Select)):
        return (), test
    uniform = rewrite(test, first_row)
    return tuple(exits), uniform


def _is_fixed(place: Expr) -> bool:
    return isinstance(place, Var) or (isinstance(place, Member) and _is_fixed(place.base))


def _on_container(frame: Frame, node: Node, arguments: Sequence[Node], out: Effects) -> Expr | None:
    name = node.referenced.name
    if name not in ("operator[]", "at", "size", "ssize", "empty", "data", "front", "back", *_ENDS, *_OWNED):
        return None
    first, *rest = expressions.operands(frame, arguments, out)
    whole = classes.as_object(first)
    ctype = frame.scope.classes[whole.type][0].canonical if isinstance(whole.type, Record) else None
    if ctype and library_class(ctype) == "unique_ptr":
        deleter = ctype.template_arguments[1]
        if library_class(deleter) != "default_delete":
            return None
        is_pointer = name in ("get", "operator->")
        target = types.translate_type(frame.scope, node.type.canonical.inner if is_pointer else node.type)
        pointer = Member(whole, "get()", Pointer(target))
        return pointer if is_pointer else Index(pointer, rest[0] if rest else expressions.ZERO)
    start, count = elements(frame.scope, whole)
    match name:
        case "at":
            span = frame.scope.span(node)
            throw = Exit("an exception", span, "nothing is thrown")
            out.now.append(If(Binary(">=", rest[0], count, INT), (throw,), (), span))
            return expressions.element(start, rest[0])
        case "operator[]" | "front":
            return expressions.element(start, rest[0] if rest else expressions.ZERO)
        case "back":
            return expressions.element(start, Binary("-", count, Const(1, ADDRESS), ADDRESS))
        case "size" | "ssize":
            return types.convert(count, constants.arithmetic_type(node))
        case "empty":
            return Binary("==", count, Const(0, ADDRESS), INT)
    return Binary("+", start, count, start.type) if name.endswith("end") else start


def _on_iterator(frame: Frame, node: Node, arguments: Sequence[Node], out: Effects, wanted: bool) -> Expr | None:
    operator = node.referenced.name.removeprefix("operator")
    is_change = operator in ("++", "--", "+=", "-=", "=")
    if is_change and not references.is_lvalue(arguments[0]):
        return None
    left, *rest = expressions.operands(frame, arguments, out, assigning=is_change)
    if not isinstance(left.type, Pointer):
        return None
    if operator in ("++", "--"):
        old = expressions.saved(frame, left, node, out) if rest and wanted else None
        new = expressions.assign(frame, node, left, Binary(operator[0], left, expressions.ONE, left.type), out, wanted)
        return old or new
    if is_change:
        new = rest[0] if operator == "=" else Binary(operator[0], left, rest[0], left.type)
        return expressions.assign(frame, node, left, new, out, wanted)
    if operator in ("*", "[]"):
        return expressions.element(left, rest[0] if rest else expressions.ZERO)
    if operator in COMPARISONS:
        return Binary(operator, left, rest[0], INT)
    if operator in ("+", "-"):
        return Binary(operator, left, rest[0], INDEX if isinstance(rest[0].type, Pointer) else left.type)
    return left if operator == "->" else None


def _on_complex(frame: Frame, node: Node, arguments: Sequence[Node], out: Effects, wanted: bool) -> Expr | None:
    """Generated code applies the same operators to the same class, so it gets the library's own arithmetic."""
    operator = node.referenced.name.removeprefix("operator")
    is_change = operator.removesuffix("=") in (*_ARITHMETIC, "")
    if not all(types.scalar(argument.type) for argument in arguments) or not (of := types.scalar(node.type)):
        return None
    assigning = is_change and operator.endswith("=")
    if assigning and not references.is_lvalue(arguments[0]):
        return None
    left, *rest = expressions.operands(frame, arguments, out, assigning)
    if not rest:
        return {"+": left, "-": Unary("-", left, of)}.get(operator)
    right = rest[0]
    if operator == "=":
        return expressions.assign(frame, node, left, types.convert(right, of), out, wanted)
    if operator in ("==", "!="):
        return Binary(operator, left, right, INT)
    if not is_change or (isinstance(right.type, Scalar) and right.type.kind is Kind.COMPLEX and right.type != of):
        return None
    result = Binary(operator[0], left, right, of)
    return expressions.assign(frame, node, left, result, out, wanted) if assigning else result


def _imaginary(frame: Frame, node: Node, number: Node, out: Effects) -> Expr | None:
    """A literal such as `0.5i`."""
    of, part = types.scalar(node.type), types.scalar(node.type.canonical.template_arguments[0])
    if not of or not part:
        return None
    return Call(of.name, (Const(0, part), types.convert(expressions.value(frame, number, out), part)), of)


def construct(frame: Frame, node: Node, arguments: Sequence[Node], out: Effects) -> Expr:
    """A complex number, or a copy of an iterator."""
    written = [argument for argument in arguments if argument.start.file]
    given = expressions.operands(frame, written, out)
    of = types.scalar(node.type)
    if of and all(isinstance(part.type, Scalar) for part in given):
        return (
            Call(of.name, tuple(given), of) if given[1:] else types.convert(given[0] if given else expressions.ZERO, of)
        )
    if not of and len(given) == 1 and isinstance(given[0].type, Pointer):
        return given[0]
    raise Refusal(f"this way to construct a '{node.type.spelling}' is not modelled")


def _on_numbers(frame: Frame, node: Node, arguments: Sequence[Node], out: Effects) -> Expr | None:
    name = node.referenced.name
    if name in ("min", "max") and len(arguments) == 1:
        listed = next((inner for inner in arguments[0].walk() if inner.kind == "INIT_LIST_EXPR"), None)
        is_written = listed and (listed.start, listed.end) == (arguments[0].start, arguments[0].end)
        arguments = listed.children if listed and is_written else arguments
    elif len(arguments) != {"min": 2, "max": 2, "clamp": 3, "swap": 2}.get(name, len(arguments)):
        return None
    is_known = name in ("min", "max", "clamp", "swap", "move", *_ON_COMPLEX) or name in calls.PURE
    if not is_known or not all(types.scalar(argument.type) for argument in arguments):
        return None
    of = types.scalar(arguments[0].type) if name == "swap" else types.scalar(node.type)
    given = expressions.operands(frame, arguments, out)
    given = [
        types.convert(part, constants.arithmetic_type(argument))
        for part, argument in zip(given, arguments, strict=True)
    ]
    if not of or not given or (name in ("min", "max", "clamp") and arguments[0].type.canonical.kind == "ENUM"):
        return None
    match name:
        case "min":
            return reduce(lambda a, b: Select(Binary("<", b, a, INT), b, a), given)
        case "max":
            return reduce(lambda a, b: Select(Binary("<", a, b, INT), b, a), given)
        case "clamp":
            x, low, high = given
            return Select(Binary("<", x, low, INT), low, Select(Binary("<", high, x, INT), high, x))
        case "move":
            return given[0]
        case "swap":
            return _swap(frame, node, [references.held(frame, part, node, out) for part in given], out)
    return Call(f"::std::{name}", tuple(given), of)
