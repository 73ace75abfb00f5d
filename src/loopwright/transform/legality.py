"""The one check that every reordering and every mark has to pass."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from itertools import product, takewhile

from loopwright.analysis.dependences import (
    Dependence,
    as_later,
    dependences,
    dependences_by_pair,
    describe_element,
    is_touched,
    later,
    precedes,
    same_element,
    shared,
)  # fmt: skip
from loopwright.analysis.formula import TRUE, Formula, equal, every, less, some
from loopwright.analysis.model import Statement
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element, Var
from loopwright.ir.types import Scalar
from loopwright.ir.walk import find, names_in
from loopwright.transform.directives import check_together
from loopwright.transform.grid import check_kernels, is_on_gpu
from loopwright.transform.marks import (
    Collapsed,
    Copy,
    Directive,
    Hoist,
    InStages,
    OnGrid,
    Parallel,
    RowsAbreast,
    Streamed,
    Unroll,
    in_lockstep,
)
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.regroup import operator_of
from loopwright.transform.rewrites.updates import as_assignment
from loopwright.transform.tree import Leaf, Loop, Path, leaves, loops

Joined = tuple[str, str] | None
Placed = tuple[Leaf, Path]


class Violation(Refusal):
    """A step that would break a dependence."""

    def __init__(self, step: str, dependence: Dependence, nest: Nest) -> None:
        super().__init__(f"cannot {step}: {dependence.describe(nest.known)}", dependence.sink.span)
        self.dependence = dependence


def checked(nest: Nest, step: str, moved: Collection[Statement]) -> Nest:
    """`nest` with `step` noted, if it gives the original's answer. The step left all but `moved` as they were."""
    check(nest, step, moved)
    return nest.noting(step)


def check(nest: Nest, step: str, moved: Collection[Statement], joined: Joined = None) -> None:
    """Raises `Refusal` otherwise. With `joined`, checks what is added when those two arrays are the same one."""
    unordered = frozenset(
        loop.name
        for loop, _ in loops(nest.tree)
        if loop.has(Parallel, Collapsed, RowsAbreast, OnGrid) or in_lockstep(loop.marks)
    )
    sums = {(loop.name, element) for loop, _ in loops(nest.tree) for element in _summed(loop)}
    places: dict[Statement, list[tuple[int, Leaf, Path]]] = {}
    for position, (leaf, path) in enumerate(leaves(nest.tree)):
        if leaf.statement in moved:
            places.setdefault(leaf.statement, []).append((position, leaf, path))
    for dependence in dependences(tuple(s for s in nest.model.statements if s in places), joined):
        if nest.waived and dependence.name in nest.waived:
            continue
        for (before, source, path), (after, sink, other) in product(
            places.get(dependence.source, ()), places.get(dependence.sink, ())
        ):
            common = shared(path, other)
            pairs = _in_loops(dependence.pairs, _view(source), _view(sink), other)
            ordering = common
            if sums and (met := source.here(dependence.elements[0])) == sink.here(dependence.elements[1]):
                # Within a loop that collects a sum, its terms may come in any order.
                ordering = tuple(takewhile(lambda name: (name, met) not in sums, common))
            in_order = before < after or ordering != common
            at_once = unordered.intersection(ordering)
            commutes = dependence.commutes or (nest.regrouped and dependence.name in nest.regrouped)
            if commutes and not _may_coincide(pairs, nest.known, ordering, at_once):
                continue
            if _is_broken(pairs, nest.known, ordering, at_once, in_order):
                raise Violation(step, dependence, nest)
    if is_on_gpu(nest):
        if joined:
            raise nest.refusal(f"cannot {step}: each array has its own copy on the GPU")
        check_kernels(nest, step)
    for loop, around in loops(nest.tree):
        for mark in loop.marks:
            if isinstance(mark, Copy) and any(leaf.statement in moved for leaf, _ in leaves([loop])):
                _check_copies(nest, step, loop, around, mark, joined)
        if loop.has(Parallel):
            _check_threads(nest, step, loop)
        check_together((mark.text for mark in loop.marks if isinstance(mark, Directive)), nest.model.span)
        if any(isinstance(mark, Directive) and not mark.harmless for mark in loop.marks):
            _check_directive(nest, step, loop)
        if (
            joined
            and loop.has(Hoist, InStages, RowsAbreast, Streamed)
            and set(joined) <= {a for s in nest.statements_in(loop.name) for a in s.arrays}
        ):
            raise nest.refusal(f"cannot {step}: a value that is loaded early may change")


def counting_loops(loop: Loop) -> list[str]:
    """The loop and those in it, but for jammed copies, each of which can have a sum of its own."""
    return [loop.name, *(each.name for each, _ in loops(loop.body) if not _is_jammed(each))]


def _is_jammed(loop: Loop) -> bool:
    others = [mark for mark in loop.marks if not (isinstance(mark, Copy) and mark.registers and not mark.op)]
    return others == [Unroll()] and not any(loops(loop.body))


def _summed(loop: Loop) -> list[Element]:
    marks = [mark for mark in loop.marks if isinstance(mark, Copy) and mark.op]
    return [leaf.here(m.element) for m in marks for leaf, _ in leaves([loop]) if leaf.statement is m.statement]


def is_legal(nest: Nest, joined: Joined = None) -> bool:
    try:
        check(nest, "", frozenset(nest.model.statements), joined)
    except Refusal:
        return False
    return True


def pairs_in_loops(pairs: Formula, source: Placed, sink: Placed) -> Formula:
    """A relation between the counters of two statements, as one between the loops around two of their leaves."""
    return _in_loops(pairs, _view(source[0]), _view(sink[0]), sink[1])


@lru_cache(maxsize=256)
def same_iteration(around: Path) -> Formula:
    return every(equal(name, later(name)) for name in around)


def depends(nest: Nest, source: Placed, sink: Placed, around: Path, across: str | None = None) -> bool:
    """One leaf depends on another while the loops `around` stand still; with `across`, in another iteration of it."""
    found = dependences_by_pair(nest.model.statements).get((source[0].statement, sink[0].statement), ())
    moves = _differs((across,)) if across else TRUE
    return any(
        _clashes(pairs_in_loops(dependence.pairs, source, sink), around, moves, nest.known) for dependence in found
    )


def carries(nest: Nest, name: str) -> bool:
    """Some dependence joins two iterations of the loop."""
    return any(depends(nest, a, b, nest.around(name), name) for a, b in product(nest.leaves_in(name), repeat=2))


@lru_cache(maxsize=256)
def _differs(names: Path) -> Formula:
    return some(less(name, later(name)) | less(later(name), name) for name in names)


_View = tuple[tuple[str, ...], tuple[Affine, ...], Formula]


def _view(leaf: Leaf) -> _View:
    """All that the order depends on, so that statements in the same loops share cached answers."""
    return leaf.statement.counters, leaf.counters, leaf.domain


@lru_cache(maxsize=8192)
def _in_loops(pairs: Formula, source: _View, sink: _View, sink_path: Path) -> Formula:
    own = {name: _own(name) for name in (*source[0], *map(later, sink[0]))}
    return (pairs.renamed(own) & _as_source(source) & _as_sink(sink, sink_path)).exists(own.values())


def _own(counter: str) -> str:
    """A name for a statement's counter that no loop has."""
    return f"_own_{counter}"


@lru_cache(maxsize=1024)
def _as_source(view: _View) -> Formula:
    counters, values, domain = view
    return domain & every(equal(_own(name), value) for name, value in zip(counters, values, strict=True))


@lru_cache(maxsize=1024)
def _as_sink(view: _View, path: Path) -> Formula:
    return _as_source(view).renamed(as_later(path) | {_own(name): _own(later(name)) for name in view[0]})


@lru_cache(maxsize=16384)
def _is_broken(pairs: Formula, known: Formula, common: Path, unordered: frozenset[str], in_text_order: bool) -> bool:
    pairs &= known
    for name in common:
        if (pairs & less(later(name), name)).possible or (
            name in unordered and (pairs & less(name, later(name))).possible
        ):
            return True
        pairs &= equal(name, later(name))
    return not in_text_order and pairs.possible


def _may_coincide(pairs: Formula, known: Formula, common: Path, unordered: frozenset[str]) -> bool:
    """The two instances may lie in different iterations of one run of an unordered loop."""
    return any(
        _clashes(pairs, common[:depth], _differs((name,)), known)
        for depth, name in enumerate(common)
        if name in unordered
    )


def users(loop: Loop, around: Path, copied: Element) -> list[Placed]:
    """The leaves in the loop that make the very access that is copied."""
    return [
        (leaf, path)
        for leaf, path in leaves([loop], around)
        if any(leaf.here(e) == copied for e in leaf.statement.elements if e.array == copied.array)
    ]


def _check_copies(nest: Nest, step: str, loop: Loop, around: Path, mark: Copy, joined: Joined) -> None:
    """Each part of a split loop gets a copy of its own, which is right only if none is written."""
    parts = dict.fromkeys(leaf.here(mark.element) for leaf, _ in leaves([loop]) if leaf.statement is mark.statement)
    if len(parts) > 1 and any(access.written and access.element == mark.element for access in mark.statement.accesses):
        reason = f"cannot {step}: {describe_element(mark.element)} stands in several parts of a split loop"
        raise Refusal(reason, mark.statement.span, "copy it for each part, after the split")
    for copied in parts:
        _check_copy(nest, step, loop, around, mark, copied, joined)


def _check_copy(nest: Nest, step: str, loop: Loop, around: Path, mark: Copy, copied: Element, joined: Joined) -> None:
    def refuse(reason: str) -> Refusal:
        return Refusal(f"cannot {step}: {describe_element(mark.element)} {reason}", mark.statement.span)

    sharing = users(loop, around, copied)
    own = [
        (placed, a) for placed in sharing for a in placed[0].statement.accesses if placed[0].here(a.element) == copied
    ]
    if not isinstance(copied.type, Scalar):
        raise refuse("is not a number")
    if not all(_is_exact_within(leaf, path[len(around) :], access.element) for (leaf, path), access in own):
        raise refuse("has a subscript that does not follow from the counters")
    # The copy for a lone update under an `if` goes back only where it has changed.
    is_lone_update = len(sharing) == 1 and not mark.op and as_assignment(mark.statement.body) is not None
    for placed, access in own:
        is_stored = access.written and not is_lone_update
        if any(p is placed and a.certain and a.written >= is_stored for p, a in own):
            continue
        if is_stored or not is_touched(placed[0].statement, access.element, nest.model.statements, nest.known):
            raise refuse("is used only if the data says so")
    if mark.op and not names_in(copied).isdisjoint(counting_loops(loop)):
        raise refuse(f"moves with the loop {loop.name} that sums into it")
    if mark.op and any(operator_of(leaf.here(leaf.statement.body), copied) != mark.op for leaf, _ in sharing):
        raise refuse("is used before its sum is complete")
    written = any(access.written for _, access in own)
    rivals = {copied.array}
    if joined:
        rivals = set(joined) - rivals if copied.array in joined else set()
    packed_around = [each for name in around for each in nest.loop(name).marks if each != mark]
    for (user, access), placed in product(own, leaves([loop], around)):
        first, second = placed[0].statement, user[0].statement
        for other in first.accesses:
            if other.element.array not in rivals or not (written or other.written):
                continue
            meet = same_element(first, other.element, second, access.element)
            if not other.written and Copy(first, other.element, registers=False) in packed_around:
                continue  # It is read from its own buffer, which has had this check.
            if not written and (first is not second or as_assignment(first.body)):
                meet &= precedes(shared(first.counters, second.counters), first.rank < second.rank)
            apart = TRUE
            if placed[0].here(other.element) == copied:
                cells = names_in(copied) & set(user[1]) - set(around)
                apart = _differs(tuple(sorted(cells)))
            if _clashes(pairs_in_loops(meet, placed, user), around, apart, nest.known):
                raise refuse(f"may be the same element as {describe_element(other.element)} in another access")


def _is_exact_within(leaf: Leaf, inner: Path, element: Element) -> bool:
    """A remainder of counters that stand still, as in `a[t % 2][i]`, is as good as a constant."""
    statement = leaf.statement
    defined = statement.definitions.names
    is_still = all(leaf.binding[counter].names.isdisjoint(inner) for counter in defined.intersection(leaf.binding))
    return statement.is_exact(element) or (None not in element.subscripts and statement.hidden <= defined and is_still)


@lru_cache(maxsize=4096)
def _clashes(meet: Formula, around: Path, apart: Formula, known: Formula) -> bool:
    return (meet & same_iteration(around) & apart & known).possible


def _check_directive(nest: Nest, step: str, loop: Loop) -> None:
    """Regrouped results are outside the dependences, and a pragma would not know of them."""
    results = {accumulator.variable for accumulator in nest.model.accumulators}
    around = [nest.loop(name) for name in nest.around(loop.name)]
    for leaf, _ in leaves([loop]):
        is_summed = any(leaf.here(e) in _summed(each) for each in (*around, loop) for e in leaf.statement.elements)
        if is_summed or not results.isdisjoint(find(leaf.statement.body, Var)):
            raise Refusal(f"cannot {step}: all iterations update one result", leaf.statement.span, "vectorize it")


def _check_threads(nest: Nest, step: str, loop: Loop) -> None:
    if loop.has(Unroll):
        raise nest.refusal(f"cannot {step}: {loop.name} cannot be both written out and shared among threads")
    for outer in map(nest.loop, nest.around(loop.name)):
        if outer.has(Parallel) or in_lockstep(outer.marks):
            raise nest.refusal(f"cannot {step}: threads cannot start inside {outer.name}, whose iterations overlap")
    unshared = {accumulator.variable for accumulator in nest.model.accumulators if not accumulator.op}
    for leaf, _ in leaves([loop]):
        if unshared and not unshared.isdisjoint(find(leaf.statement.body, Var)):
            raise Refusal(f"cannot {step}: all iterations compete for one result", leaf.statement.span)
        for array in sorted(leaf.statement.arrays):
            if nest.model.arrays[array].per_thread:
                raise Refusal(f"cannot {step}: each thread has its own {array}", leaf.statement.span)
