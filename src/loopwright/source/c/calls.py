"""Calls: pure library functions stay calls, functions with a visible body are inlined, and the rest are refused."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Call, Expr, Symbol
from loopwright.ir.stmt import Declare, Exit, Opaque
from loopwright.source.c import expressions, statements, storage, stores
from loopwright.source.c.constants import arithmetic_type
from loopwright.source.c.function import is_assignment
from loopwright.source.c.libclang import Node
from loopwright.source.c.pragmas import Role
from loopwright.source.c.scope import Effects, Frame, Scope
from loopwright.source.c.types import convert, translate_type
from loopwright.source.cpp import references
from loopwright.source.cpp.functions import body_of, parameters_of
from loopwright.source.jumps import escape

MAX_CALL_DEPTH = 8
MAX_INLINED_NODES = 20_000

_IN_THREE_PRECISIONS = """
    acos asin atan atan2 cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 exp10 expm1 log log10 log1p log2 logb
    ilogb ldexp scalbn scalbln cbrt fabs hypot pow sqrt erf erfc tgamma ceil floor nearbyint rint lrint llrint round
    lround llround roundeven trunc fmod remainder copysign nextafter nexttoward fdim fmax fmin fma j0 j1 jn y0 y1 yn
    cabs carg creal cimag conj cproj cexp clog cpow csqrt csin ccos ctan casin cacos catan csinh ccosh ctanh casinh
    cacosh catanh isnan isinf finite signbit powi
"""
_OTHERS = """
    abs labs llabs imaxabs isfinite isnormal isinf_sign fpclassify isgreater isgreaterequal isless islessequal
    islessgreater isunordered complex popcount popcountl popcountll parity parityl parityll bswap16 bswap32 bswap64
"""
PURE = {name + suffix for name in _IN_THREE_PRECISIONS.split() for suffix in ("", "f", "l")} | set(_OTHERS.split())
_SPECIAL_VALUES = {
    f"__builtin_{name}{suffix}": arguments
    for name, arguments in (("inf", "()"), ("huge_val", "()"), ("nan", '("")'))
    for suffix in ("", "f", "l")
}
_NO_RETURN = re.compile(r"\(\(noreturn\)\)( noexcept(\(true\))?| throw\(\))?$")
_FIRST_ARGUMENT = ("__builtin_expect", "__builtin_expect_with_probability", "__builtin_assume_aligned")


@dataclass(frozen=True, slots=True)
class Entry:
    """What a callee starts with. Each argument is paired with its value."""

    definition: Node
    arguments: tuple[tuple[Node, Expr], ...]
    this: Expr | None = None
    captures: Mapping[Node, Expr] = field(default_factory=dict)


def call_by_name(frame: Frame, node: Node, out: Effects, wanted: bool) -> Expr | None:
    scope = frame.scope
    callee, arguments = _callee(node), node.children[1:]
    if callee is None:
        raise Refusal("a function is called through a pointer", None, "call it by name")
    name, definition = callee.name, callee.definition
    if refusal := scope.functions.refused.get(name):
        raise refusal
    scope.relied.declarations[definition or callee] = None
    if not wanted and never_returns(callee):
        if definition or any(is_assignment(n) or n.kind == "CALL_EXPR" for a in arguments for n in a.walk()):
            out.now.append(Opaque(f"'{name}' does more than end the program", scope.span(node)))
        out.now.append(Exit(name, scope.span(node)))
        return None
    if definition:
        arguments = tuple(map(expressions.unconverted, arguments))
        given = tuple(zip(arguments, expressions.operands(frame, arguments, out), strict=True))
        return inline(frame, node, Entry(definition, given), out, wanted)
    if name == "__builtin_prefetch":
        expressions.perform(frame, arguments[0], out)
        return None
    if name in _FIRST_ARGUMENT:
        first = expressions.operands(frame, arguments, out)[0]
        return first if name.endswith("aligned") else convert(first, arithmetic_type(node))
    if name in _SPECIAL_VALUES and all(argument.bare.name == '""' for argument in arguments):
        return Symbol(name + _SPECIAL_VALUES[name], arithmetic_type(node))
    if name.removeprefix("__builtin_") not in PURE:
        way_out = "move the call out of the loop, define the function in a header, or name the file that defines it"
        raise Refusal(f"the call of '{name}' may do anything", scope.span(node), way_out)
    if not name.startswith("__builtin_"):
        if callee.first_declaration.spelled_at.file in scope.unit.text_of and not _is_built_in(callee):
            raise Refusal(f"'{name}' is not declared by a system header", None, "include the header that declares it")
        if frame.callers and not (scope.cpp and scope.precedes(callee.first_declaration)):
            scope.require_name(callee)
        if scope.is_macro(name, called=True):
            raise Refusal(f"'{name}' is both a function and a macro", None, "rename the macro")
        name = f"::{name}" if scope.cpp else name
    return Call(name, tuple(expressions.operands(frame, arguments, out)), arithmetic_type(node))


def is_known(function: Node) -> bool:
    """Whether a call can be modelled without the function's body."""
    return function.name in PURE or function.name.startswith("__builtin_") or never_returns(function)


def _callee(node: Node) -> Node | None:
    target = node.children[0].bare
    return target.referenced if target.kind == "DECL_REF_EXPR" and target.referenced.kind == "FUNCTION_DECL" else None


def _is_built_in(function: Node) -> bool:
    """Whether old code calls it undeclared, and the compiler supplies the library's prototype."""
    return function.type.kind == "FUNCTIONPROTO" and function.end.offset - function.start.offset == len(function.name)


def _body(definition: Node) -> Node:
    if body := body_of(definition):
        return body
    raise Refusal(f"the body of '{definition.name}' is not modelled")


def _attributes(function: Node) -> frozenset[str]:
    return function.attributes | function.first_declaration.attributes


def never_returns(function: Node, depth: int = MAX_CALL_DEPTH) -> bool:
    if "noreturn" in _attributes(function) or _NO_RETURN.search(function.type.canonical.spelling):
        return True
    definition = function.definition
    if not definition or not depth or "weak" in _attributes(definition) or not _body(definition).children:
        return False
    last = _body(definition).children[-1].bare
    final = _callee(last) if last.kind == "CALL_EXPR" and last.children else None
    if not final or not never_returns(final, depth - 1):
        return False
    return all(node.kind != "RETURN_STMT" for node in definition.walk())


def _require_inlinable(frame: Frame, node: Node, definition: Node) -> None:
    scope, name = frame.scope, definition.name
    if definition in (*frame.callers, frame.function.node):
        raise Refusal(f"'{name}' is recursive")
    if definition.type.canonical.is_variadic:
        raise Refusal(f"'{name}' takes a variable number of arguments")
    weak = scope.unit.named_by_pragma("weak")
    if "weak" in _attributes(definition) | node.referenced.attributes or name in weak:
        raise Refusal(f"'{name}' is weak, so the linker may replace it", None, "make it static")
    way_out = "move some of the calls out of the region"
    if len(frame.callers) >= MAX_CALL_DEPTH:
        raise Refusal(f"calls are nested more than {MAX_CALL_DEPTH} deep", None, way_out)
    if scope.inlined_nodes > MAX_INLINED_NODES:
        raise Refusal(f"the region's callees have more than {MAX_INLINED_NODES} operations", None, way_out)
    for inner in definition.walk():
        scope.inlined_nodes += 1
        if inner.kind == "VAR_DECL" and inner.storage == "static" and not _is_table(definition, inner, scope.cpp):
            way_out = "pass that state as an argument"
            raise Refusal(f"'{name}' keeps the static variable '{inner.name}' between calls", None, way_out)
    _require_plain_text(scope, definition)


def _is_table(function: Node, variable: Node, cpp: bool) -> bool:
    """Whether a static variable is constant and only ever read, so that each copy of the callee may have its own.

    In C++ its value may come from the first call.
    """
    if not variable.type.is_qualified("const") or not variable.initialiser:
        return False
    computed = (n for n in variable.initialiser.walk() if n.kind in ("CALL_EXPR", "DECL_REF_EXPR", "MEMBER_REF_EXPR"))
    if cpp and any(node.evaluate() is None for node in computed):
        return False
    uses = reads = 0
    for node in function.walk():
        uses += node.kind == "DECL_REF_EXPR" and node.referenced == variable
        if node.is_conversion and not node.children[0].is_conversion and not node.children[0].type.canonical.is_array:
            root = node.bare
            while root.kind in ("ARRAY_SUBSCRIPT_EXPR", "MEMBER_REF_EXPR"):
                root = root.children[0].bare
            reads += root.kind == "DECL_REF_EXPR" and root.referenced == variable
    return reads >= uses


def _require_plain_text(scope: Scope, definition: Node) -> None:
    unit, file = scope.unit, definition.start.file
    if file not in unit.text_of:
        return
    start, end = unit.extent(definition)
    if sum(text.file == file and text.is_active(start) for text in unit.texts) > 1:
        raise Refusal(f"'{definition.name}' comes from a header that is read more than once")
    for pragma in unit.pragmas[file]:
        if start <= pragma.start < end and (pragma.role not in (Role.HINT, Role.MARKER) or pragma.reduced):
            raise Refusal(f"'{definition.name}' holds the directive '#pragma {pragma.line}'")


def inline(frame: Frame, node: Node, entry: Entry, out: Effects, wanted: bool) -> Expr | None:
    scope, definition, given = frame.scope, entry.definition, entry.arguments
    _require_inlinable(frame, node, definition)
    parameters = parameters_of(definition)
    if len(parameters) != len(given):
        raise Refusal(f"'{definition.name}' is called with another number of arguments than it takes")
    scope.inlined_calls += 1

    callers, label = (*frame.callers, frame.function.node), scope.label("return")
    inner = Frame(scope, scope.functions[definition], dict(entry.captures), callers, return_to=label, this=entry.this)
    for parameter, (argument, found) in zip(parameters, given, strict=True):
        if parameter.type.is_reference:
            references.bind(inner, parameter, argument, found, out)
            continue
        declared = storage.declare(inner, parameter, out)
        fitted = expressions.fitted(expressions.decayed(found), argument.type, declared.type, parameter.type)
        stores.store(frame, declared, fitted, argument, out)

    body = _body(definition)
    returns = [statement for statement in body.walk() if statement.kind == "RETURN_STMT"]
    with scope.deeper(2):
        if wanted and returns == list(body.children[-1:]) and returns and returns[0].children:
            out.now.extend(statements.sequence(inner, body.children[:-1]))
            return expressions.value(inner, returns[0].children[0], out.settled)
        if wanted and definition.type.result.is_reference:
            raise Refusal(f"'{definition.name}' returns a reference in several places", None, "give it one return")
        result = scope.temporary(translate_type(scope, node.type)) if wanted else None
        code = statements.statement(replace(inner, result=result), body)
    out.now.extend([Declare(result)] if result else [])
    out.now.extend(escape(label, code))
    return result
