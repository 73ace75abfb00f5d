"""Conditions on parameters, such as `BLOCK*T <= 256`. They are parsed and interpreted here, and never run as code."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from fractions import Fraction
from functools import lru_cache
from typing import Any

from loopwright.search.parameters import Parameter, number

_Term = Callable[[Mapping[str, str]], Any]
_LONGEST = 1000
_MOST_BITS = 4096
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|\d[\w.]*|[A-Za-z_]\w*|&&|\|\||!(?!=)|\s""")
_SPELLINGS = {"&&": " and ", "||": " or ", "!": " not "}
_MARK = "_0"
"""Goes before a parameter's name, which may be one of Python's keywords."""
_LANGUAGE = "it may have parameters, numbers, 'texts', + - * / // % **, comparisons, in, and, or, not, min, max, abs"


def _power(base: Fraction | int, exponent: Fraction | int) -> Fraction:
    size = max(base.numerator.bit_length(), base.denominator.bit_length())
    if exponent.denominator != 1 or size * abs(exponent.numerator) > _MOST_BITS:
        raise OverflowError
    return Fraction(base) ** int(exponent)


_ARITHMETIC: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "abs": abs}


class Requirement:
    """`names` are the parameters that it speaks of. A fault in the text raises `ValueError`."""

    def __init__(self, text: str, parameters: Sequence[Parameter]) -> None:
        self.text = text
        self.names: set[str] = set()
        self._parameters = {each.name: each for each in parameters}
        if len(text) > _LONGEST:
            raise ValueError(f"it is longer than {_LONGEST} characters")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(_TOKEN.sub(self._respelt, text).strip(), mode="eval").body
            self._holds = self._condition(tree)
        except (SyntaxError, RecursionError, MemoryError) as error:
            raise ValueError(f"it cannot be read; {_LANGUAGE}") from error
        if not self.names:
            raise ValueError("it names no parameter")

    def holds(self, values: Mapping[str, str]) -> bool:
        """Arithmetic is exact. Where it has no result, as on dividing by zero or with a text, this does not hold."""
        try:
            return bool(self._holds(values))
        except ArithmeticError:
            return False

    def _respelt(self, token: re.Match[str]) -> str:
        word = token[0]
        return " " if word.isspace() else _MARK + word if word in self._parameters else _SPELLINGS.get(word, word)

    def _condition(self, node: ast.expr) -> _Term:
        match node:
            case ast.BoolOp(op, operands):
                join, parts = all if isinstance(op, ast.And) else any, list(map(self._condition, operands))
                return lambda values: join(part(values) for part in parts)
            case ast.UnaryOp(ast.Not(), operand):
                part = self._condition(operand)
                return lambda values: not part(values)
            case ast.Compare(left, ops, rights):
                links = list(map(self._comparison, [left, *rights], ops, rights))
                return lambda values: all(link(values) for link in links)
        return self._number(node)

    def _comparison(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> _Term:
        match op, right:
            case (ast.Eq() | ast.NotEq(), _):
                options = [right]
            case (ast.In() | ast.NotIn(), ast.Tuple(options) | ast.List(options) | ast.Set(options)):
                pass
            case _:
                return self._applied(_ARITHMETIC.get(type(op)), [left, right])
        own, others, wanted = self._value(left), list(map(self._value, options)), isinstance(op, ast.Eq | ast.In)
        return lambda values: any(own(values) == other(values) for other in others) == wanted

    def _value(self, node: ast.expr) -> _Term:
        match node:
            case ast.Constant(str() | int() | float() as constant) if not isinstance(constant, bool):
                return lambda _: constant if isinstance(constant, int) else _meaning(str(constant))
            case ast.Name(marked):
                name = self._known(marked)
                return lambda values: _meaning(values[name])
            case ast.BinOp(left, op, right):
                return self._applied(_ARITHMETIC.get(type(op)), [left, right])
            case ast.UnaryOp(ast.Not()) | ast.BoolOp() | ast.Compare():
                return self._condition(node)
            case ast.UnaryOp(sign, operand):
                return self._applied(_ARITHMETIC.get(type(sign)), [operand])
            case ast.Call(ast.Name(called), operands, []) if operands and (len(operands) == 1) == (called == "abs"):
                return self._applied(_FUNCTIONS.get(called), operands)
        raise SyntaxError

    def _applied(self, function: Callable[..., Any] | None, operands: Sequence[ast.expr]) -> _Term:
        if function is None:
            raise SyntaxError
        parts = list(map(self._number, operands))
        return lambda values: function(*(part(values) for part in parts))

    def _number(self, node: ast.expr) -> _Term:
        term = self._value(node)
        if isinstance(node, ast.Constant) and isinstance(term({}), str):
            raise ValueError(f"{node.value!r} is no number")
        if isinstance(node, ast.Name):
            parameter = self._parameters[self._known(node.id)]
            if all(number(text) is None for text in parameter.texts):
                raise ValueError(f"no value of {parameter.name} is a number, so it takes only ==, != and in")

        def checked(values: Mapping[str, str]) -> Any:
            if isinstance(value := term(values), str):
                raise ArithmeticError
            return value

        return checked

    def _known(self, marked: str) -> str:
        if (name := marked.removeprefix(_MARK)) not in self._parameters:
            near = get_close_matches(name, self._parameters, 1)
            hint = f"did you mean {near[0]}?" if near else f"if it is a text, write '{name}'"
            raise ValueError(f"no parameter is called {name}; {hint}")
        self.names.add(name)
        return name


@lru_cache(maxsize=1 << 16)
def _meaning(text: str) -> int | Fraction | str:
    value = number(text)
    return text if value is None else value if isinstance(value, int) else Fraction(text)
