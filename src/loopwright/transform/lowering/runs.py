"""Updates through an index that often repeats, as in a sparse matrix that is a sorted list of entries.

    for k: y[r[k]] += t   ->   for k: {if (r[k] != at) {at = r[k]; s = y[at]}; y[at] = s += t}

Each update is still stored, but the next one no longer waits for that store.
"""

from __future__ import annotations

from dataclasses import replace

from loopwright.ir.affine import Affine
from loopwright.ir.build import compare, convert
from loopwright.ir.expr import Index, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, For, If
from loopwright.ir.types import INDEX
from loopwright.ir.walk import find, rewrite
from loopwright.transform.lowering.footprints import is_reachable, sure_places, unscoped

# No element has this subscript.
NOWHERE = Affine.of(-(1 << 62))


def scattered_update(body: Body) -> Assign | None:
    """The body's only store to memory, if that always runs, and updates what a loaded index selects."""
    match [assignment for assignment in find(body, Assign) if is_reachable(assignment.target)]:
        case [Assign(target=Index(base=Var(), index=index) as target) as update] if update in unscoped(body):
            return update if any(find(index, Index)) and target in sure_places(update.value) else None
    return None


def in_runs(loop: For, names: Names) -> For | Block:
    update = scattered_update(loop.body)
    if not update or not isinstance(target := update.target, Index) or loop.threads or loop.pragmas:
        return loop
    at, held = Var(names.new("run_index"), INDEX), Var(names.new("held"), target.type)
    index, cell = convert(target.index, INDEX), Index(target.base, Affine.of(at.name))
    code = (
        If(compare(index, "!=", at), (Assign(at, index), Assign(held, cell))),
        Assign(held, rewrite(update.value, lambda node: held if node == target else None)),
        Assign(cell, held),
    )
    body = rewrite(loop.body, lambda node: code if node is update else None)
    return Block((Declare(at, NOWHERE), Declare(held), replace(loop, body=body)))
