"""MATLAB's and Octave's function files."""

from dataclasses import replace

from lark import Token, Tree

from loopwright.ir.errors import LoopwrightError
from loopwright.ir.types import DOUBLE, FLOAT
from loopwright.source.matlab.syntax import Declared, Kernel, Parameter, Role
from loopwright.source.matlab.terms import assignments, parse, place, subtrees, tokens

_CLASSES = {"double": DOUBLE, "single": FLOAT}
_LONGEST = 2**31 - 1


def read_function(text: str, path: str) -> Kernel:
    """Its C function takes the inputs and then the other results, each in their order."""
    tree, found = parse(text, path, "function"), dict[str, Parameter]()
    results, inputs = (_distinct(tokens(subtrees(tree, kind)[0]), path) for kind in ("results", "inputs"))
    for name in [*inputs, *(each for each in results if each not in inputs)]:
        role = Role.OUT if name not in inputs else Role.INOUT if name in results else Role.IN
        found[str(name)] = Parameter(str(name), role, place(name, path))
    for block in subtrees(tree, "block"):
        for argument in subtrees(block, "argument"):
            if (name := tokens(argument)[0]) not in found:
                raise LoopwrightError(f"{name} is neither an input nor a result", place(name, path))
            found[name] = _described(found[name], argument, path)
    (name,), body = tokens(tree), assignments(tree, path)
    return Kernel(str(name), place(name, path), tuple(found.values()), body, tuple(map(str, results)), is_matlab=True)


def _distinct(names: list[Token], path: str) -> list[Token]:
    for number, name in enumerate(names):
        if name in ("varargin", "varargout"):
            raise LoopwrightError(f"{name} is not supported", place(name, path), "name each argument")
        if name in names[:number]:
            raise LoopwrightError(f"{name} is listed twice", place(name, path))
    return names


def _described(parameter: Parameter, argument: Tree[Token], path: str) -> Parameter:
    """Validators and defaults do not bear on a C function."""
    name, *classes = tokens(argument)
    for each in classes:
        if each not in _CLASSES:
            raise LoopwrightError(f"the class {each} is not supported", place(each, path), "use double or single")
        parameter = replace(parameter, element=_CLASSES[each])
    if not (lengths := tokens(subtrees(argument, "lengths")[0])):
        return parameter
    if len(lengths) != 2:
        raise LoopwrightError(f"{name} has {len(lengths)} dimensions, and only two are supported", place(name, path))
    rows, columns = (_length(each, path) for each in lengths)
    return replace(parameter, declared=Declared((rows, columns), place(name, path)))


def _length(token: Token, path: str) -> int | None:
    if token == ":":
        return None
    if not (token.isdecimal() and len(token) <= 10 and 0 < int(token) <= _LONGEST):
        raise LoopwrightError(f"a length is `:` or a whole number from 1 to {_LONGEST}", place(token, path))
    return int(token)
