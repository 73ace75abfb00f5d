"""Giving each iteration its own copy of a scalar or a scratch array, so that reusing it orders nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

from loopwright.analysis.dependences import as_later, later, precedes, same_element, shared
from loopwright.analysis.formula import FALSE, Formula, some
from loopwright.analysis.model import Model, Statement, Storage, written_arrays
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign
from loopwright.ir.walk import names_in, rewrite, substitute
from loopwright.transform.legality import same_iteration

Users = Sequence[Statement]


@lru_cache(maxsize=256)
def privatize(model: Model, array: str, beside_writers: bool = False) -> Model:
    """Expand `array` along the loops in whose iterations it is written before it is read. It keeps its last values.

    for i: {t = a[i]; b[i] = t}   ->   for i: {t2[i] = a[i]; if last: t = t2[i]; b[i] = t2[i]}

    Gives `model` itself if there is nothing to gain. Lowering shrinks the copies to those that are live at once.
    With `beside_writers`, each last value is stored as it is written, which suits any order of the loops.
    """
    users = [statement for statement in model.statements if array in statement.arrays]
    if not users or not all(s.is_exact(e) for s in users for e in s.elements if e.array == array):
        return model
    names, storage = Names(model.names), model.arrays[array]
    statements, arrays = {statement: statement for statement in model.statements}, dict(model.arrays)
    keepers: list[Statement] = []
    for segment, depth in _live_ranges(model, array, users, 0):
        counters = segment[0].counters[:depth]
        elements = [e for s in segment for e in s.elements if e.array == array]
        missing = [c for c in counters if not any(c in names_in(element) for element in elements)]
        if not missing or not (storage.temporary or _writes_surely(model, array, segment, depth)):
            continue
        if beside_writers and not storage.temporary and _unsure_writes(array, segment):
            continue
        name = names.new(f"{array}_private")
        arrays[name] = Storage(storage.type, temporary=True)
        copies = {e: Element(name, (*map(Affine.of, missing), *e.subscripts), Var(name, e.type)) for e in elements}
        for statement in segment:
            body = rewrite(statement.body, lambda node: copies.get(node) if isinstance(node, Element) else None)  # noqa: B023
            statements[statement] = replace(statement, body=body)
        if beside_writers and not storage.temporary:
            keepers += _keepers_beside_writers(model, users, segment, copies, names)
        elif not storage.temporary:
            keepers += _keepers(model, users, segment, depth, copies, names)
    if len(arrays) == len(model.arrays):
        return model
    ordered = tuple(sorted([*statements.values(), *keepers], key=lambda statement: statement.rank))
    return replace(
        model, statements=ordered, arrays=arrays, names=frozenset(names.taken), reshaped=model.reshaped | {array}
    )


def _live_ranges(model: Model, array: str, users: Users, depth: int) -> Iterator[tuple[Users, int]]:
    """Runs of statements that pass no value to each other, each with the number of loops that it is private to."""
    parts = [list(part) for _, part in groupby(users, key=lambda statement: statement.counters[depth : depth + 1])]
    segments = [parts[0]]
    for position, part in enumerate(parts[1:], start=1):
        if _is_self_contained(model, array, [s for rest in parts[position:] for s in rest], depth):
            segments.append(part)
        else:
            segments[-1] = segments[-1] + part
    for segment in segments:
        in_one_loop = all(len(shared(s.counters, segment[0].counters)) > depth for s in segment)
        if in_one_loop and _is_self_contained(model, array, segment, depth + 1):
            yield from _live_ranges(model, array, segment, depth + 1)
        elif depth:
            yield segment, depth


def _sure_writes(array: str, users: Users) -> list[tuple[Statement, Element]]:
    return [(s, e) for s in users for e in s.elements if e.array == array and e in s.surely_written]


def _is_covered(model: Model, users: Users, depth: int, use: tuple[Statement, Element], earlier: bool) -> bool:
    """The element is surely written in the same iteration; with `earlier`, before this use."""
    statement, element = use
    left = statement.domain.renamed(as_later(statement.counters)) & model.assumed
    for writer, target in _sure_writes(element.array, users):
        pairs = same_element(writer, target, statement, element) & same_iteration(statement.counters[:depth])
        if earlier:
            pairs &= precedes(shared(writer.counters, statement.counters), writer.rank < statement.rank)
        left -= pairs.exists(writer.counters)
        if not left.possible:
            return True
    return False


def _is_self_contained(model: Model, array: str, users: Users, depth: int) -> bool:
    reads = ((s, e) for s in users for e in s.elements if e.array == array and e in s.incoming)
    return all(_is_covered(model, users, depth, read, earlier=True) for read in reads)


def _writes_surely(model: Model, array: str, users: Users, depth: int) -> bool:
    """Otherwise only the data could tell which iteration's value is the last."""
    return all(_is_covered(model, users, depth, write, earlier=False) for write in _unsure_writes(array, users))


def _unsure_writes(array: str, users: Users) -> list[tuple[Statement, Element]]:
    writes = ((s, a.element) for s in users for a in s.accesses if a.written and a.element.array == array)
    return [(statement, element) for statement, element in writes if element not in statement.surely_written]


def _keepers_beside_writers(
    model: Model, users: Users, segment: Users, copies: dict[Element, Element], names: Names
) -> Iterator[Statement]:
    array = next(iter(copies)).array
    for writer, target in _sure_writes(array, segment):
        overwritten = some(
            (
                same_element(writer, target, other, element)
                & precedes(shared(writer.counters, other.counters), writer.rank < other.rank)
            ).exists(map(later, other.counters))
            for other, element in _sure_writes(array, users)
        )
        if ((domain := (writer.domain - overwritten).simplified()) & model.assumed).possible:
            name, rank = names.new(f"last_{array}"), (*writer.rank, len(names.taken))
            copy = Assign(target, copies[target])
            yield Statement(name, rank, writer.counters, domain, (copy,), writer.span, keeps_last_value=True)


def _keepers(
    model: Model, users: Users, segment: Users, depth: int, copies: dict[Element, Element], names: Names
) -> Iterator[Statement]:
    """Statements that store the copies that nothing overwrites."""
    array, counters = next(iter(copies)).array, segment[0].counters[:depth]
    final: dict[tuple[Element, tuple[str, ...]], Formula] = {}
    for writer, target in _sure_writes(array, segment):
        overwritten = some(
            (
                same_element(writer, target, other, element)
                & precedes(shared(counters, other.counters), other.rank > segment[-1].rank)
            ).exists(map(later, other.counters))
            for other, element in _sure_writes(array, users)
        )
        own = tuple(c for c in writer.counters[depth:] if c in names_in(target))
        survives = (writer.domain - overwritten).exists(set(writer.counters[depth:]) - set(own))
        final[target, own] = final.get((target, own), FALSE) | survives
    writers = [s for s in segment if array in written_arrays([s])]
    for (target, own), domain in final.items():
        if (domain & model.assumed).possible:
            last = writers[-1]
            beside = [s for s in model.statements if len(shared(s.counters, last.counters)) > depth] or [last]
            fresh = {counter: names.new(counter) for counter in own}
            copy = substitute(Assign(target, copies[target]), {old: Affine.of(new) for old, new in fresh.items()})
            name = names.new(f"last_{array}")
            # Of those that follow one statement, the ones in deeper loops come first.
            rank = (*beside[-1].rank, len(names.taken) - (depth << 20))
            where = domain.simplified().renamed(fresh)
            yield Statement(name, rank, (*counters, *fresh.values()), where, (copy,), last.span, keeps_last_value=True)


@lru_cache(maxsize=256)
def keep_in_destination(model: Model, array: str) -> Model:
    """Let a private scalar live in the element that its value is finally stored in.

    for i: {t = 0; for k: t += x; c[i] = t}   ->   for i: {c[i] = 0; for k: c[i] += x}

    Gives `model` itself if that element is used in between.
    """
    users = [statement for statement in model.statements if array in statement.arrays]
    if not users:
        return model
    first, final = users[0], users[-1]
    elements = {element for statement in users for element in statement.elements if element.array == array}
    store, start = final.assignment, first.assignment
    if len(elements) > 1 or store is None or start is None or not isinstance(home := store.target, Element):
        return model
    [scalar] = elements
    if (
        home.type != scalar.type
        or model.arrays[home.array].temporary
        or not final.is_exact(home)
        or start.target != scalar
    ):
        return model
    counters = final.counters
    if (
        first.counters != counters
        or any(s.counters[: len(counters)] != counters for s in users)
        or scalar in first.incoming
    ):
        return model
    if not all((s.domain & model.assumed).implies(first.domain & final.domain) for s in users):
        return model
    for statement in model.statements:
        for access in statement.accesses if first.rank < statement.rank <= final.rank else ():
            if access.element.array == home.array and not (statement is final and access.written):
                meet = same_element(final, home, statement, access.element) & same_iteration(counters)
                if (meet & model.assumed).possible:
                    return model
    moved = [
        replace(s, body=rewrite(s.body, lambda node: home if node == scalar else None)) if s in users else s
        for s in model.statements
        if s is not final or store.value != scalar
    ]
    return replace(model, statements=tuple(moved), reshaped=model.reshaped | {home.array})
