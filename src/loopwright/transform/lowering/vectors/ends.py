"""Aligning the vectors of a loop: by a first and a last vector that overlap the others, or by a scalar start."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from loopwright.analysis.strides import address_step
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, add, compare, constant, least, subtract
from loopwright.ir.expr import AddressOf, Binary, Call, Cast, Const, Element, Expr, Index, Slice, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, For, If, Stmt
from loopwright.ir.types import ADDRESS, INDEX, Scalar
from loopwright.ir.walk import Node, find, names_in, rewrite, substitute
from loopwright.transform.lowering.footprints import unscoped
from loopwright.transform.lowering.hoisting import unswitched
from loopwright.transform.lowering.vectors.certainty import Sure, is_buffer, stays_put
from loopwright.transform.lowering.vectors.windows import with_sliding_windows

FIXED_TESTS = 2
_STORING = (".store_where", ".interleaved")


def with_overlapping_ends(loop: For, lanes: int, in_vectors: Callable[[For], Body], names: Names) -> Body:
    """`in_vectors` gives the usual code for a loop, which stays if one vector's reads do not all precede its stores.

    Both ends are computed before the others and stored after them. No iteration uses what another writes, so those that
    run twice store the same value twice. Each outcome of a test that the loop cannot change gets its own copy.
    """
    return unswitched(loop, lambda version: _overlapping(version, lanes, in_vectors, names), FIXED_TESTS)


def with_peeled_start(loop: For, lanes: int, in_vectors: Callable[[For], Body], names: Names) -> Body:
    """The vectors start where an element that every iteration stores is aligned. That element is sure to exist."""
    sure, own = Sure.of(loop.body), {declaration.variable.name for declaration in find(loop.body, Declare)}
    stored = (each.target for each in find(loop.body, Assign) if each.target in sure.written)
    steady = (
        place for place in stored if stays_put(place) and not is_buffer(place) and own.isdisjoint(names_in(place))
    )
    place = next((each for each in steady if address_step(Element("", (), each), loop.counter) == ONE), None)
    if place is None or not isinstance(loop.first, Affine):
        return in_vectors(loop)
    past = _past_alignment(substitute(place, {loop.counter: loop.first}), lanes)
    ahead = Binary("%", subtract(Affine.of(lanes), past), Affine.of(lanes), INDEX)
    start = names.new(f"{loop.counter}_aligned")
    code = (
        Declare(Var(start, INDEX), least([add(loop.first, ahead), add(loop.last, ONE)])),
        replace(loop, last=Affine.of(start) - 1),
        *in_vectors(replace(loop, first=Affine.of(start))),
    )
    return (If(compare(loop.first, "<=", loop.last), (Block(code),)),)


def _overlapping(loop: For, lanes: int, in_vectors: Callable[[For], Body], names: Names) -> Body:
    counter = Affine.of(loop.counter)
    body = in_vectors(replace(loop, first=counter, last=counter + (lanes - 1)))
    stores = _final_stores(body, loop.counter)
    if not stores or loop.first is None or (constant(subtract(loop.last, loop.first)) or lanes) < lanes:
        return in_vectors(loop)
    head, tail = (names.new(f"{loop.counter}_{end}") for end in ("head", "tail"))
    ends = [_held_back(body, stores, loop.counter, end, names) for end in (head, tail)]
    vector = substitute(stores[0].target, {loop.counter: Affine.of(head)})
    assert isinstance(vector, Slice)
    past = _past_alignment(vector.first, vector.type.lanes)
    between = For(loop.counter, subtract(Affine.of(head) + lanes, past), Affine.of(tail) - 1, body, step=lanes)
    vectors = (*ends[0][0], *ends[1][0], Block(with_sliding_windows(between, names)), *ends[0][1], *ends[1][1])
    return (
        Block(
            (
                Declare(Var(head, INDEX), loop.first),
                Declare(Var(tail, INDEX), subtract(loop.last, Affine.of(lanes - 1))),
                If(compare(Affine.of(head), "<=", Affine.of(tail)), vectors, (loop,)),
            )
        ),
    )


def _home(place: Expr) -> Expr:
    while isinstance(place, Slice | Index):
        place = place.first if isinstance(place, Slice) else place.base
    return place


def _stores_nothing(statement: Stmt, own: set[Var]) -> bool:
    """A branch, a loop or a call of a helper that changes only the vector's own variables."""
    written = (assignment.target for assignment in find(statement, Assign))
    calls = (call for call in find(statement, Call) if call.function in _STORING)
    return all(_home(place) in own for place in written) and not any(calls)


def _final_stores(body: Body, counter: str) -> list[Assign]:
    """The stores to memory, if each is of a whole vector and nothing is loaded after the first."""
    own = {declaration.variable for declaration in find(body, Declare)}
    stores: list[Assign] = []
    for statement in unscoped(body):
        if not isinstance(statement, Assign | Declare):
            if stores or not _stores_nothing(statement, own):
                return []
            continue
        if stores and statement.value and _home(statement.value) not in own:
            return []
        if isinstance(statement, Assign) and _home(target := statement.target) not in own:
            if not isinstance(target, Slice) or counter not in names_in(target) or own & set(find(target, Var)):
                return []
            stores.append(statement)
    return stores


def _held_back(body: Body, stores: list[Assign], counter: str, start: str, names: Names) -> tuple[Body, Body]:
    """Code that computes the vector at `start`, and code that stores it, in the same order: two arrays may be one."""
    held = {store.target: Var(names.new(f"{start}_value"), store.target.type) for store in stores}

    def hold(node: Node) -> Node | None:
        return Assign(held[node.target], node.value) if isinstance(node, Assign) and node.target in held else None

    there = {counter: Affine.of(start)}
    compute: Body = (*(Declare(value) for value in held.values()), Block(substitute(rewrite(body, hold), there)))
    return compute, tuple(Assign(substitute(store.target, there), held[store.target]) for store in stores)


def _past_alignment(first: Expr, lanes: int) -> Expr:
    """By how many elements the vector that starts at `first` lies after an aligned one."""
    assert isinstance(first.type, Scalar)
    element = Binary("/", Cast(AddressOf(first), ADDRESS), Const(first.type.size, ADDRESS), ADDRESS)
    return Cast(Binary("%", element, Const(lanes, ADDRESS), ADDRESS), INDEX)
