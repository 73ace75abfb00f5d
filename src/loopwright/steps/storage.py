"""Steps that change where values are kept, and when they are computed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopwright.analysis.model import Statement
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element
from loopwright.ir.walk import find, names_in
from loopwright.steps import queries
from loopwright.steps.attempts import proved
from loopwright.steps.naming import MAX_NUMBER, LoopRef, in_range, name_of, one_of, require_model
from loopwright.transform import marking
from loopwright.transform.marks import Hoist, Layout
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.privatize import privatize
from loopwright.transform.tree import loops


def with_private_scalars(nest: Nest) -> Nest:
    """A nest in its original order, in which reusing a scalar orders nothing."""
    model = nest.model
    elements = [element for statement in model.statements for element in statement.elements]
    for array, storage in nest.model.arrays.items():
        if storage.temporary or not any(element.subscripts for element in elements if element.array == array):
            model = privatize(model, array)
    return replace(nest.restarted(model), context=replace(nest.context, as_read=nest.model))


def expand(nest: Nest, variable: str) -> Nest:
    """Give each iteration its own copy of a scratch array or scalar, which keeps its last values.

    for i: {for j: t[j] = ...; for j: ... = t[j]}   ->   for i: {for j: t2[i][j] = ...; for j: ... = t2[i][j]}
    """
    require_model(nest)
    one_of(
        nest,
        "variable",
        variable,
        [a for a in nest.model.arrays if a.rpartition("_private")[0] not in nest.model.arrays],
    )
    if (wider := expanded(nest, variable)) is not None:
        return wider
    if nest.model.arrays[variable].temporary or f"{variable}_private" in nest.model.arrays:
        return nest
    raise nest.refusal(f"cannot expand {variable}: no loop writes it anew, for certain, before each use")


def expanded(nest: Nest, array: str) -> Nest | None:
    in_order = nest.is_in_original_order
    model = privatize(nest.model, array, beside_writers=not in_order)
    if model is nest.model:
        return None
    return proved(nest.restarted(model) if in_order else nest.remodelled(model), f"expand({array})")


def scalar_replace(nest: Nest, loop: LoopRef | None = None, array: str | None = None) -> Nest:
    """Keep in registers the elements that do not move with a loop; by default, with each innermost one.

    for k: c[i] += a[k]   ->   t = c[i]; for k: t += a[k]; c[i] = t

    Elements that cannot be kept are passed over, unless their `array` is named.
    """
    require_model(nest)
    if array is not None:
        one_of(nest, "array", array, nest.model.arrays)
    before = nest
    for name in queries.inner_loops(nest) if loop is None else [name_of(nest, loop)]:
        moving = {name, *queries.loops(replace(nest, tree=(nest.loop(name),)))}
        for placed, (statement, element) in dict(_accesses(nest, name)).items():
            is_named = element.array in (array, f"{array}_private")
            is_wanted = is_named if array else not nest.model.arrays[element.array].temporary
            if is_wanted and moving.isdisjoint(names_in(placed)):
                try:
                    nest = marking.promote(nest, name, statement, element)
                except Refusal:
                    if array:
                        raise
    if array and nest is before:
        raise nest.refusal(f"cannot keep {array} in registers: each of its elements moves with the loop")
    return nest


def pack(nest: Nest, array: str, loop: LoopRef, layout: Sequence[LoopRef] = ()) -> Nest:
    """Before a loop, copy what it uses of an array to a buffer; copy it back if it was written.

    for j: for k: ... b[k][j]   ->   copy;  for j: for k: ... buffer[j][k]

    The buffer is indexed by the loops that move the access: in the order of use, or with those in `layout` last.
    """
    name = name_of(nest, loop)
    accesses = dict(_accesses(nest, name))
    array = _array_in(nest, name, array)
    inside = [inner.name for inner, _ in loops([nest.loop(name)])]
    order = tuple(one_of(nest, f"loop in {name} called", name_of(nest, each), inside) for each in layout)
    nest = marking.marked(nest, name, Layout(array, order)) if order else nest
    for statement, element in accesses.values():
        if element.array == array:
            nest = marking.pack(nest, name, statement, element)
    return nest


def _array_in(nest: Nest, name: str, array: str) -> str:
    """An array that has been expanded still answers to its name."""
    used = {element.array for element, _ in _accesses(nest, name)}
    if array not in used and f"{array}_private" in used:
        return f"{array}_private"
    return one_of(nest, f"array in the loop {name} called", array, used)


def _accesses(nest: Nest, name: str) -> Iterator[tuple[Element, tuple[Statement, Element]]]:
    for leaf, _ in nest.leaves_in(name):
        yield from ((leaf.here(element), (leaf.statement, element)) for element in leaf.statement.elements)


def prefetch(nest: Nest, array: str, loop: LoopRef, ahead: int) -> Nest:
    """With each read of an array in a loop, ask for the memory that lies `ahead` elements further on.

    for i: s += a[i]   ->   for i: {prefetch(&a[i] + ahead); s += a[i]}
    """
    name = name_of(nest, loop)
    array = _array_in(nest, name, array)
    accesses = (access for statement in nest.statements_in(name) for access in statement.accesses)
    reads = [access.element for access in accesses if access.element.array == array and not access.written]
    if nest.model.arrays[array].temporary or all(any(find(read.place, Element)) for read in reads):
        reason = f"cannot prefetch {array}: it is a scratch buffer, or the loop {name} does not read it by its counters"
        raise nest.refusal(reason)
    if nest.context.portable:
        raise nest.refusal("standard Fortran has no way to prefetch")
    return marking.prefetch(nest, name, array, in_range(nest, "the distance", ahead, -MAX_NUMBER))


def hoist_invariants(nest: Nest, loop: LoopRef | None = None) -> Nest:
    """Compute values before the loops that do not change them: a loop and those in it, or by default all.

    for j: b[j] = a[j] * sqrt(x[i])   ->   t = sqrt(x[i]); for j: b[j] = a[j] * t
    """
    require_model(nest)
    within = nest if loop is None else replace(nest, tree=(nest.loop(name_of(nest, loop)),))
    return _hoisting(nest, queries.loops(within), Hoist(branches=False), "hoist_invariants")


def hoist_branches(nest: Nest, loop: LoopRef | None = None) -> Nest:
    """Test once, before a loop, up to three conditions that it does not change; by default, for each innermost one.

    for j: if x[i] > 0: S else: T   ->   if x[i] > 0: {for j: S} else: {for j: T}
    """
    require_model(nest)
    names = queries.inner_loops(nest) if loop is None else [name_of(nest, loop)]
    return _hoisting(nest, names, Hoist(branches=True), "hoist_branches")


def _hoisting(nest: Nest, names: Sequence[str], mark: Hoist, step: str) -> Nest:
    for name in names:
        nest = marking.marked(nest, name, mark)
    return proved(nest, f"{step}({', '.join(names)})")
