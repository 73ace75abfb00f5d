"""What a tree can test: a nest's integers, the machine, and expressions of those."""

import ast
import re
from collections.abc import Mapping

from loopwright.analysis.model import Model, Parameter
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, add, greatest, helper, least, subtract
from loopwright.ir.expr import Expr
from loopwright.transform.lowering.tallies import reported
from loopwright.tuning.errors import UsageError
from loopwright.tuning.plan import Plan

MACHINE = ("cores", "cache1", "cache2", "cache3")
_NAME = re.compile(r"(?<![\w.])(?!(?:min|max) *\()[A-Za-z_]\w*", re.ASCII)
_MOST_PARTS, _LONGEST = 60, 200
"""Products stick at 2**58, so the sum of this many parts' worth cannot overflow."""
_LARGEST = 1 << 40
_GRAMMAR = "write whole numbers and names with + - * /, min and max, as in m*n*8/cache2"


def named_parameters(model: Model) -> dict[str, Parameter]:
    """By the source's names, where those differ. `d%m` is `d_m`."""
    names = [re.sub(r"\W+", "_", each.label or "", flags=re.ASCII).strip("_") for each in reported(model)]
    plain = {name for name in names if _NAME.fullmatch(name) and names.count(name) == 1}
    return {name if name in plain else each.name: each for name, each in zip(names, reported(model), strict=True)}


def vocabulary(plan: Plan, number: int) -> dict[str, Expr]:
    """For one of its nests. A pure procedure can ask nothing of the machine."""
    model = plan.nests[number].model
    machine = {name: helper("machine", Affine.of(which)) for which, name in enumerate(MACHINE)}
    asked = {} if plan.region.pure else {"threads": helper("threads"), **machine}
    sizes = {name: Affine.of(size.name) for name, size in model.sizes.items()}
    own = {name: Affine.of(each.name) for name, each in named_parameters(model).items()}
    return {**asked, "vector_bytes": Affine.of(plan.target.vector_bytes), **sizes, **own}


def names_in(text: str) -> list[str]:
    return _NAME.findall(text)


def check(text: str) -> None:
    expression(text, dict.fromkeys(names_in(text), ONE))


def expression(text: str, known: Mapping[str, Expr]) -> Expr:
    """It never overflows or divides by zero: a divisor counts as at least 1. The text never reaches the code."""

    def value(node: ast.AST) -> Expr:
        match node:
            case ast.Constant(value=int(number)) if number <= _LARGEST:
                return Affine.of(number)
            case ast.Name(id=name) if name[1:] in known:
                return known[name[1:]]
            case ast.BinOp(left, ast.Add(), right):
                return add(value(left), value(right))
            case ast.BinOp(left, ast.Sub(), right):
                return subtract(value(left), value(right))
            case ast.BinOp(left, ast.Mult(), right):
                return helper("times", value(left), value(right))
            case ast.BinOp(left, ast.Div() | ast.FloorDiv(), right):
                return helper("floor", value(left), greatest([value(right), ONE]))
            case ast.Call(ast.Name(id="min" | "max" as name), [_, _, *_] as arguments, []):
                return (least if name == "min" else greatest)(map(value, arguments))
        raise SyntaxError

    try:
        tree = ast.parse(_NAME.sub(r"_\g<0>", text[: _LONGEST + 1].strip()), mode="eval")
        if len(text) > _LONGEST or len(list(ast.walk(tree))) > _MOST_PARTS:
            raise UsageError(f"--feature {text[:40]!r}... is too long")
        return value(tree.body)
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        raise UsageError(f"--feature cannot take {text[:60]!r}", way_out=_GRAMMAR) from error
