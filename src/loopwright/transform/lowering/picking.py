"""Several versions of a nest behind one switch, which the first calls of a run set."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import reduce

from loopwright.analysis.model import Model
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, add, any_of, compare, constant, helper, volume
from loopwright.ir.expr import Expr, Symbol, Var
from loopwright.ir.stmt import Assign, Block, Body, Declare, Evaluate, If
from loopwright.ir.types import INDEX, VOID, Record
from loopwright.transform.lowering.variant import lengths, once_parameters_are_known

MOST_VERSIONS = 7
"""Besides the original. The runtimes have room for no more."""
_MOST_BOXES = 16

_RACE = Var("_state", Record(".race"))
_VERSION, _SIZES, _WORK, _BEGAN = (Var(f"_{name}", INDEX) for name in ("version", "sizes", "work", "began"))


def picking(
    model: Model, versions: Sequence[tuple[str, Body]], build_tests: Sequence[Expr], name: str, patience: int
) -> tuple[Body, Body]:
    """Code for before and after the original, which is version 0. The `versions`, each with its recipe, count from 1.

    One without code stands for the original. The first `patience` calls of each shape run version 1.
    """
    numbers: dict[Body, list[int]] = {}
    for number, (_, code) in [*enumerate(versions, start=1), (0, ("", ()))]:
        numbers.setdefault(code, []).append(number)
    switch: Body = ()
    for code, same in reversed(numbers.items()):
        if code:
            test = any_of(compare(_VERSION, "==", Affine.of(number)) for number in same)
            comment = f"version {same[0]}: {versions[same[0] - 1][0]}".replace("*/", "* /")
            switch = (If(test, (Block(code, comment),), switch),)
    label = Symbol('"{}"'.format(re.sub(r"[^\w./-]", "_", name, flags=re.ASCII)), Record("text"))
    entrants, last = Affine.of(sum(1 << same[0] for same in numbers.values())), Affine.of(len(versions))
    start = (
        *_measuring(model, build_tests),
        Assign(_VERSION, helper("next_up", _RACE, label, last, _SIZES, _WORK)),
        Assign(_BEGAN, helper("now")),
    )
    end = helper("clocked", _RACE, label, entrants, Affine.of(patience), _SIZES, _WORK, _VERSION, _BEGAN, result=VOID)
    before = (
        Declare(_RACE, lasting=True),
        Declare(_VERSION, helper("picked", _RACE)),
        *(Declare(variable, ZERO) for variable in (_SIZES, _WORK, _BEGAN)),
        If(compare(_VERSION, "<", ZERO), start),
        *switch,
    )
    return before, (If(_BEGAN, (Evaluate(end),)),)


def _measuring(model: Model, build_tests: Sequence[Expr]) -> Body:
    """Sets the shape and the work of a call from the boxes around its deepest statements, if its parameters allow."""
    boxes = list(dict.fromkeys(map(lengths, model.deepest)))[:_MOST_BOXES]
    sizes: Expr = ZERO
    for length in dict.fromkeys(length for box in boxes for length in box if constant(length) is None):
        sizes = helper("shape", sizes, length)
    measures = Assign(_SIZES, sizes), Assign(_WORK, reduce(add, map(volume, boxes)))
    return once_parameters_are_known(model, build_tests, measures)
