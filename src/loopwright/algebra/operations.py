"""The table of operations. The first entry of a name that fits the operands' shapes is taken.

Literal options are part of the name: `sum(A, 2)` is "sum(2)".
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from loopwright.algebra import arithmetic
from loopwright.algebra.arithmetic import Combine, library, magnitude, minus, negated, over, plus, square, times
from loopwright.algebra.formats import Side
from loopwright.algebra.forms import SUM, Composite, Entry, Fold, Form, Measure
from loopwright.algebra.norms import euclidean

CONSTANTS = {"pi": math.pi, "Inf": math.inf, "inf": math.inf, "NaN": math.nan, "nan": math.nan, "eps": 2.0**-52}

_VECTORS = ("k.", ".k")
_AS_IN_C = "sqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh erf erfc floor ceil round"
# fmax and fmin pass over NaN, as MATLAB's max and min do.
_FOLDS = {"max": Fold(math.nan, library("fmax")), "min": Fold(math.nan, library("fmin")), "prod": Fold(1.0, times)}


def _each(combine: Combine) -> list[Entry]:
    return [Form("ij->ij", combine)]


def _pairwise(combine: Combine, matlab_only: bool = False) -> list[Entry]:
    with_scalar = (Form(subscripts, combine, matlab_only=matlab_only) for subscripts in ("..,ij->ij", "ij,..->ij"))
    return [Form("ij,ij->ij", combine), *with_scalar]


def _reduction(name: str, fold: Fold) -> Iterator[tuple[str, list[Entry]]]:
    down, across = Form("kj->.j", fold=fold), Form("ik->i.", fold=fold)
    yield name, [Form(".k->..", fold=fold), down]
    # The second argument of max and min is another operand, so they take the direction third.
    gap = "[], " if name in ("max", "min") else ""
    for option, form in (("1", down), ("2", across), ("'all'", Form("ij->..", fold=fold))):
        yield f"{name}({gap}{option})", [form]


def _mean(subscripts: str, total: str, count: str) -> Composite:
    def build(apply: Callable[..., Any], operand: object) -> Any:
        return apply("/", apply(total, operand), apply(count, operand))

    return Composite(subscripts, build)


OPERATIONS: dict[str, list[Entry]] = {
    "+": [*_pairwise(plus, matlab_only=True), Form("ij->ij")],
    "-": [*_pairwise(minus, matlab_only=True), Form("ij->ij", negated)],
    "*": [Form("..,ij->ij", times), Form("ij,..->ij", times), Form("ik,kj->ij", times)],
    "/": [Form("ij,..->ij", over)],
    "^": [Form("..,..->..", library("pow"))],
    "^(2)": [Form("..->..", square)],
    ".*": _pairwise(times),
    "./": _pairwise(over),
    ".^": _pairwise(library("pow")),
    ".^(2)": _each(square),
    **{name: [Form("ji->ij")] for name in ("'", ".'", "transpose", "ctranspose")},
    ":": [Form(f"{x}->k.") for x in _VECTORS],
    "triu": [Form("ij->ij", sides=(Side.DIAGONAL, Side.ABOVE))],
    "triu(1)": [Form("ij->ij", sides=(Side.ABOVE,))],
    "tril": [Form("ij->ij", sides=(Side.BELOW, Side.DIAGONAL))],
    "tril(-1)": [Form("ij->ij", sides=(Side.BELOW,))],
    "diag": [Form("i.->ii"), Form(".i->ii"), Form("ii->i.")],
    "trace": [Form("kk->..")],
    **{name: _each(library(name)) for name in _AS_IN_C.split()},
    "squareroot": _each(arithmetic.root),
    "abs": _each(magnitude),
    "fix": _each(library("trunc")),
    "sign": _each(arithmetic.sign),
    "atan2": _pairwise(library("atan2")),
    "hypot": _pairwise(library("hypot")),
    **dict(entry for name, fold in {"sum": SUM, **_FOLDS}.items() for entry in _reduction(name, fold)),
    "dot": [*(Form(f"{x},{y}->..", times) for x in _VECTORS for y in _VECTORS), Form("kj,kj->.j", times)],
    **{name: [Composite(x, euclidean) for x in _VECTORS] for name in ("norm", "norm(2)")},
    "norm('fro')": [Composite("ij", euclidean)],
    "norm(1)": [Form(f"{x}->..", magnitude) for x in _VECTORS],
    "norm(inf)": [Form(f"{x}->..", magnitude, Fold(0.0, arithmetic.larger_or_nan)) for x in _VECTORS],
    "numel": [Measure("ij->ij")],
    "length": [Measure(f"{x}->k") for x in _VECTORS],
    "size(1)": [Measure("ij->i")],
    "size(2)": [Measure("ij->j")],
    "mean": [_mean(".k", "sum", "numel"), _mean("kj", "sum", "size(1)")],
    "mean(1)": [_mean("kj", "sum(1)", "size(1)")],
    "mean(2)": [_mean("ik", "sum(2)", "size(2)")],
    "mean('all')": [_mean("ij", "sum('all')", "numel")],
}
OPERATIONS["max"] += _pairwise(_FOLDS["max"].combine)
OPERATIONS["min"] += _pairwise(_FOLDS["min"].combine)

_EXPANSION = "a vector is not expanded to a matrix; diag(x) * A scales rows, and A * diag(x) columns"
ADVICE = {
    **dict.fromkeys([".*", "./"], _EXPANSION),
    **dict.fromkeys(["+", "-"], "the shapes must be the same"),
    "*": "the columns on the left must match the rows on the right; .* multiplies element by element",
    "/": "it divides only by a scalar; ./ divides element by element",
    ":": "x(:) takes only a vector; for all of a matrix, there is sum(sum(A)) and the like",
    **dict.fromkeys(["triu", "tril"], "it takes only a matrix"),
    "^": "it raises only scalars; .^ works element by element",
    "norm": "of a matrix there is only norm(A, 'fro')",
}
