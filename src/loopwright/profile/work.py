"""How many operations a nest did in a run, and how many bytes it had to touch for them."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import prod

from loopwright.analysis.formula import equal, every, limited_effort
from loopwright.analysis.model import Model, Statement
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Expr, Select
from loopwright.ir.stmt import Body, If
from loopwright.ir.types import DOUBLE, FLOAT
from loopwright.ir.walk import find
from loopwright.profile.trips import Case, instances
from loopwright.transform.lowering.probes import real_operations

_MOST_CASES = 8


@dataclass(frozen=True, slots=True)
class Work:
    """`bytes` counts the box around what each call uses of each array, once."""

    flops: float
    bytes: float


def work_of(model: Model, cases: list[tuple[dict[str, int], float, float]]) -> Work | None:
    """Of the cases with the most time, scaled up to all. None where data decides how much there is to do."""
    fixed = {size.name: size.value for size in model.sizes.values() if size.value is not None}
    chosen = sorted((each for each in cases if each[1]), key=lambda each: -each[2])[:_MOST_CASES]
    if not (covered := sum(seconds for _, _, seconds in chosen)) or any(map(_is_steered, model.statements)):
        return None
    scale = sum(seconds for _, _, seconds in cases) / covered
    known: list[Case] = [({**fixed, **values}, calls * scale) for values, calls, _ in chosen]
    with suppress(Refusal, KeyError), limited_effort(model.span):
        computing = (each for each in model.statements if real_operations(each))
        flops = sum(real_operations(s) * calls * instances(s, values) for s in computing for values, calls in known)
        return Work(flops, sum(calls * _bytes(model, values) for values, calls in known))
    return None


def _is_steered(statement: Statement) -> bool:
    arms: list[Body | Expr] = [arm for each in find(statement.body, If) for arm in (each.then, each.otherwise)]
    arms += [arm for each in find(statement.body, Select) for arm in (each.then, each.otherwise)]
    return statement.has_loop or any(each.type in (FLOAT, DOUBLE) for arm in arms for each in find(arm, Binary))


def _bytes(model: Model, values: Mapping[str, int]) -> int:
    ends = defaultdict[str, defaultdict[int, list[int]]](lambda: defaultdict(list))
    given = every(equal(name, value) for name, value in values.items())
    for statement in model.statements:
        if (domain := statement.defined_domain & given).possible:
            for element in (each for each in statement.elements if not model.arrays[each.array].temporary):
                for axis, subscript in enumerate(element.subscripts):
                    found = [domain.minimum(subscript), domain.maximum(subscript)] if subscript is not None else [None]
                    if None in found:
                        raise Refusal("a subscript has no bounds")
                    ends[element.array][axis] += [each for each in found if each is not None]
    return sum(
        model.arrays[array].type.size * prod(max(own) - min(own) + 1 for own in axes.values())
        for array, axes in ends.items()
    )
