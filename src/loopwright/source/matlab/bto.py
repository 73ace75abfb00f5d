"""Build to Order's kernels, and its way to write a type."""

from lark import Token, Tree

from loopwright.ir.errors import LoopwrightError
from loopwright.source.matlab.syntax import Declared, Kernel, Parameter, Role
from loopwright.source.matlab.terms import assignments, parse, place, subtrees, tokens

_ORDERS = frozenset({"row", "column"})


def read_bto(text: str, path: str) -> Kernel:
    """Its C function takes the inputs and then the results, each sorted by name."""
    tree, found = parse(text, path, "bto"), dict[str, Parameter]()
    for group in subtrees(tree, "group"):
        for each in subtrees(group):
            (name,), declared = tokens(each), _declared(subtrees(each)[0], path)
            parameter = Parameter(str(name), Role(tokens(group)[0]), place(name, path), declared)
            found[parameter.name] = _merged(found[name], parameter) if name in found else parameter
    parameters = sorted(found.values(), key=lambda each: (each.role is not Role.IN, each.name))
    (name,), results = tokens(tree), tuple(each.name for each in found.values() if each.role is not Role.IN)
    return Kernel(str(name), place(name, path), tuple(parameters), assignments(tree, path), results, is_matlab=False)


def read_type(text: str, source: str) -> Declared:
    """Such as `matrix(row, triangular, lower)`. `source` stands for the file in messages."""
    return _declared(parse(text, source, "bto", "type"), source)


def _merged(first: Parameter, second: Parameter) -> Parameter:
    """One that is listed in two groups is read and written."""
    one, other = (each.declared and (each.declared.lengths, each.declared.format) for each in (first, second))
    orders = {bool(each.declared and each.declared.by_rows) for each in (first, second)}
    if first.role is second.role or one != other or len(orders) > 1:
        raise LoopwrightError(f"{second.name} is declared twice", second.span)
    return Parameter(first.name, Role.INOUT, first.span, first.declared)


def _declared(tree: Tree[Token], path: str) -> Declared:
    *leading, kind = tokens(tree)
    span, words = place(kind, path), {*map(str, leading), *(str(tokens(each)[-1]) for each in subtrees(tree))}
    if kind not in ("scalar", "vector", "matrix"):
        raise LoopwrightError(f"the type {kind} is not supported", span, "an operand is a scalar, vector or matrix")
    if words >= _ORDERS:
        raise LoopwrightError(f"a {kind} cannot be both row and column", span)
    rest, by_rows = frozenset(words - _ORDERS), "row" in words if words & _ORDERS else None
    if kind == "matrix":
        return Declared((None, None), span, by_rows, rest)
    if rest - {"general"}:
        raise LoopwrightError(f"a {kind} cannot be {' '.join(sorted(rest))}", span)
    return Declared((1, 1) if kind == "scalar" else (1, None) if by_rows else (None, 1), span)
