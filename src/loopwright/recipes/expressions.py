"""The part of Python's expressions that scripts and annotations use. It is interpreted here, and never run."""

import ast
import math
import operator
import warnings
from collections.abc import Callable, Iterable, Mapping, Sized
from itertools import chain, islice, pairwise, product
from typing import Any

from loopwright.ir.errors import Refusal, Span
from loopwright.recipes.blame import suggestion
from loopwright.recipes.recipe import RecipeError

_LARGEST, _LONGEST = 1 << 62, 100_000


def _listed(items: Iterable[Any]) -> list[Any]:
    return list(islice(items, _LONGEST + 1))


def _times(left: Any, right: Any) -> Any:
    if any(isinstance(one, Sized) and len(one) * other > _LONGEST for one, other in ((left, right), (right, left))):
        raise ValueError("it is too long")
    return left * right


def _power(base: float, exponent: float) -> Any:
    return base**exponent if abs(base) <= 1 or exponent <= 64 else _LARGEST + 1


_OPERATORS: Mapping[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: _times,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: lambda left, right: (left + 0) % right,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (abs, int, len, max, min, math.ceil, math.floor)},
    "list": _listed,
    "range": lambda *ends: _listed(range(*ends)),
    "product": lambda *lists: _listed(product(*lists)),
    "map": lambda function, items: _listed(map(function, items)),
    "join": " ".join,
}


def parsed(text: str, span: Span) -> ast.expr:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(f"({text}\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise RecipeError(f"{' '.join(text.split())[:60]!r} is no expression", span) from None


def names_in(node: ast.expr) -> list[str]:
    called = {id(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)}
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and id(each) not in called]


def evaluate(node: ast.expr, names: Mapping[str, Any], span: Span) -> Any:
    """Arithmetic that has no result refuses the point. Any other fault is the recipe's."""
    try:
        return _value(node, {**FUNCTIONS, **names}, span)
    except ArithmeticError as error:
        raise Refusal(f"this has no value: {error}", span) from error
    except (TypeError, ValueError, LookupError, RecursionError) as error:
        raise RecipeError(f"an expression cannot be worked out: {error}", span) from error


def _value(node: ast.expr, names: Mapping[str, Any], span: Span) -> Any:
    def of(inner: ast.expr) -> Any:
        return _bounded(_value(inner, names, span))

    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            if name not in names:
                raise RecipeError(f"{name} has no value", span, suggestion(name, names, listing=False))
            return names[name]
        case ast.List(items):
            return list(map(of, items))
        case ast.Tuple(items):
            return tuple(map(of, items))
        case ast.Dict(keys, items) if all(keys):
            return {of(key): of(item) for key, item in zip(keys, items, strict=True) if key}
        case ast.JoinedStr(parts):
            return "".join(str(of(each)) for each in parts)
        case ast.FormattedValue(inner):
            return int(of(inner))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return _bounded(_OPERATORS[type(op)](of(left), of(right)))
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](of(operand))
        case ast.BoolOp(op, [*firsts, last]):
            deciding = (each for each in map(of, firsts) if bool(each) is isinstance(op, ast.Or))
            return next(chain(deciding, map(of, [last])))
        case ast.Compare(left, ops, rights) if all(type(op) in _OPERATORS for op in ops):
            sides = pairwise(map(of, [left, *rights]))
            return all(_OPERATORS[type(op)](*pair) for op, pair in zip(ops, sides, strict=True))
        case ast.IfExp(test, then, otherwise):
            return of(then if of(test) else otherwise)
        case ast.Subscript(items, index):
            return of(items)[of(index)]
        case ast.Call(ast.Name() as function, arguments, []):
            return _bounded(of(function)(*map(of, arguments)))
    way_out = f"write numbers, texts, lists and names, with operators and {', '.join(FUNCTIONS)}"
    raise RecipeError(f"{ast.unparse(node)[:60]} cannot be worked out", span, way_out)


def _bounded(value: Any) -> Any:
    if isinstance(value, int) and abs(value) > _LARGEST:
        raise OverflowError("a number is too large")
    if isinstance(value, Sized) and len(value) > _LONGEST:
        raise ValueError(f"a list or text has more than {_LONGEST:,} items")
    return value
