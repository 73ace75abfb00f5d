"""Giving each iteration its own copy of a variable that only some iterations set, and use only after they have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from loopwright.analysis.model import Model, Statement, Storage
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, YES
from loopwright.ir.expr import Element, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Body, If
from loopwright.ir.types import INT
from loopwright.ir.walk import Node, rewrite
from loopwright.transform.rewrites.stamp import stamp


@lru_cache(maxsize=256)
def privatize_where_set(model: Model, array: str) -> Model:
    """The variable still ends with the value from the last iteration that set it.

    if c: {t = x; y = t}   ->   set = 0; if c: {t2 = x; set = 1; y = t2};  if set and now is after stamp: t = t2

    Gives `model` itself if a statement reads a value that it has not stored, or if the users in one outermost loop
    lie in different inner ones.
    """
    users = [statement for statement in model.statements if array in statement.arrays]
    elements = {element for statement in users for element in statement.elements if element.array == array}
    if len(elements) != 1 or model.arrays[array].temporary:
        return model
    [variable], changed = elements, model
    # Each stamp puts its last value before those of the earlier stamps, so the last loop goes first.
    for run in reversed([list(run) for _, run in groupby(users, key=lambda statement: statement.counters[:1])]):
        if not _is_scratch(variable, run):
            return model
        apart, kept = _with_copies(changed, variable, run)
        if (changed := stamp(apart, kept)) is apart:
            return model
    return replace(changed, reshaped=changed.reshaped | {array})


def _is_scratch(variable: Element, run: Sequence[Statement]) -> bool:
    first = run[0]
    return not all(variable in s.surely_written for s in run) and all(
        variable not in s.incoming and s.counters == first.counters and s.domain.implies(first.domain) for s in run
    )


def _with_copies(model: Model, variable: Element, run: Sequence[Statement]) -> tuple[Model, str]:
    """Also gives the name under which a new statement after these stores the variable."""
    names, first, last = Names(model.names), run[0], run[-1]
    copy, is_set = (
        Element(name := names.new(f"{variable.array}_{label}"), tuple(map(Affine.of, first.counters)), Var(name, of))
        for label, of in (("private", variable.type), ("set", INT))
    )

    def private(node: Node) -> Node | Body | None:
        if isinstance(node, Assign) and node.target == variable:
            return Assign(copy, rewrite(node.value, private)), Assign(is_set, YES)
        return copy if node == variable else None

    kept, storage = replace(variable, array=names.new(f"last_{variable.array}")), model.arrays[variable.array]
    keeping, rank = (If(is_set, (Assign(kept, copy),)),), (*last.rank, len(names.taken))
    keeper = Statement(kept.array, rank, first.counters, first.domain, keeping, last.span, keeps_last_value=True)
    bodies = {s: rewrite(s.body, private) for s in run}
    bodies[first] = Assign(is_set, NO), *bodies[first]
    statements = [replace(s, body=bodies[s]) if s in bodies else s for s in model.statements]
    own = {copy.array: Storage(storage.type, temporary=True), is_set.array: Storage(INT, temporary=True)}
    return replace(
        model,
        statements=tuple(sorted([*statements, keeper], key=lambda statement: statement.rank)),
        arrays={**model.arrays, **own, kept.array: storage},
        names=frozenset(names.taken),
    ), kept.array
