"""Writing an iteration's intermediate values where they are used, so that one statement does a whole update."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from loopwright.analysis.dependences import same_element
from loopwright.analysis.model import Model, Statement
from loopwright.ir.expr import Element
from loopwright.ir.stmt import Assign
from loopwright.ir.walk import Node, names_in, rewrite, walk
from loopwright.transform.legality import same_iteration
from loopwright.transform.rewrites.updates import as_assignment

MAX_NODES = 400


@lru_cache(maxsize=256)
def inlined(model: Model, counters: tuple[str, ...]) -> Model:
    """For the statements of the loop with these counters. An `if` that updates a temporary becomes a select.

    d = x[i] - y[j]; s += d*d   ->   s += (x[i] - y[j]) * (x[i] - y[j])
    """
    own = [statement for statement in model.statements if statement.counters == counters]
    for statement in own:
        match as_assignment(statement.body):
            case Assign(target=Element() as target) as select if not statement.assignment:
                if model.arrays[target.array].temporary:
                    return inlined(_changed(model, {statement: replace(statement, body=(select,))}), counters)
            case Assign(target=Element() as target) if not statement.hidden:
                readers = _next_update(model, statement, target) or _readers_of_scalar(model, statement, target)
                if readers and (shorter := _without(model, statement, readers)):
                    return inlined(shorter, counters)
    return model


@lru_cache(maxsize=256)
def forwarded(model: Model, counters: tuple[str, ...]) -> Model:
    """The same for just the temporaries that have one user, so that nothing is computed twice.

    q = a[i] + b[j]; if q < c: c = q   ->   if a[i] + b[j] < c: c = a[i] + b[j]
    """
    for statement in (s for s in model.statements if s.counters == counters and not s.hidden):
        if statement.assignment and isinstance(target := statement.assignment.target, Element):
            readers = _readers_of_scalar(model, statement, target)
            if sum(not s.keeps_last_value for s in readers) == 1 and (shorter := _without(model, statement, readers)):
                return forwarded(shorter, counters)
    return model


def _readers_of_scalar(model: Model, source: Statement, scalar: Element) -> list[Statement]:
    """All users of a temporary that the statement alone writes, once for each iteration."""
    if not model.arrays[scalar.array].temporary or scalar in source.incoming:
        return []
    readers = [s for s in model.statements if s is not source and scalar.array in s.arrays]
    uses = (access for reader in readers for access in reader.accesses if access.element.array == scalar.array)
    is_own = names_in(scalar) >= set(source.counters) and all(not u.written and u.element == scalar for u in uses)
    follow = (
        s.counters == source.counters and s.rank > source.rank and (s.domain & model.assumed).implies(source.domain)
        for s in readers
    )
    return readers if is_own and all(follow) else []


def _next_update(model: Model, source: Statement, target: Element) -> list[Statement]:
    """The next user of the array, if it overwrites the same element in the same iterations."""
    after = next((s for s in model.statements if s.rank > source.rank and target.array in s.arrays), None)
    if not after or not after.assignment or after.assignment.target != target or not source.is_exact(target):
        return []
    is_alike = after.counters == source.counters and after.domain == source.domain
    return [after] if is_alike and all(e == target for e in after.elements if e.array == target.array) else []


def _without(model: Model, source: Statement, readers: Sequence[Statement]) -> Model | None:
    """The model in which the readers compute what the statement gave them, if that is the same value."""
    assert source.assignment
    target, value = source.assignment.target, source.assignment.value
    stores = [store for reader in readers for store in _stores_between(model, source, reader)]
    if any(
        (same_element(source, read, writer, written) & same_iteration(source.counters) & model.assumed).possible
        for writer, written in stores
        for read in source.elements
        if read.array == written.array
    ):
        return None

    def written_out(node: Node) -> Node | None:
        if isinstance(node, Assign) and node.target == target:
            return replace(node, value=rewrite(node.value, written_out))
        return value if node == target else None

    changed = {reader: replace(reader, body=rewrite(reader.body, written_out)) for reader in readers}
    if any(sum(1 for _ in walk(statement.body)) > MAX_NODES for statement in changed.values()):
        return None
    # Where loads move past stores, or a store is dropped, the arrays must be apart.
    moved = {element.array for element in source.elements if stores or element == target}
    reshaped = model.reshaped | {array for array in moved if not model.arrays[array].temporary}
    return replace(_changed(model, {**changed, source: None}), reshaped=reshaped)


def _stores_between(model: Model, source: Statement, reader: Statement) -> list[tuple[Statement, Element]]:
    """A lone update stores only after it has read."""
    between = [statement for statement in model.statements if source.rank < statement.rank < reader.rank]
    writers = between if as_assignment(reader.body) else [*between, reader]
    return [(writer, access.element) for writer in writers for access in writer.accesses if access.written]


def _changed(model: Model, changes: dict[Statement, Statement | None]) -> Model:
    return replace(model, statements=tuple(filter(None, (changes.get(s, s) for s in model.statements))))
