"""Vector loops without scalar ends: the first and the last vector overlap those between them, which are aligned."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from loopwright.ir.affine import Affine
from loopwright.ir.build import compare, constant, subtract
from loopwright.ir.expr import AddressOf, Binary, Call, Cast, Const, Expr, Index, Slice, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, For, If, Stmt
from loopwright.ir.types import ADDRESS, INDEX
from loopwright.ir.walk import Node, find, names_in, rewrite, substitute
from loopwright.transform.lowering.footprints import unscoped
from loopwright.transform.lowering.hoisting import unswitched
from loopwright.transform.lowering.vectors.windows import with_sliding_windows

FIXED_TESTS = 2
_STORING = (".store_where", ".interleaved")


def with_overlapping_ends(loop: For, lanes: int, in_vectors: Callable[[For], Body], names: Names) -> Body:
    """`in_vectors` gives the usual code for a loop, which stays if one vector's reads do not all precede its stores.

    Both ends are computed before the others and stored after them. No iteration uses what another writes, so those that
    run twice store the same value twice. Each outcome of a test that the loop cannot change gets its own copy.
    """
    return unswitched(loop, lambda version: _overlapping(version, lanes, in_vectors, names), FIXED_TESTS)


def _overlapping(loop: For, lanes: int, in_vectors: Callable[[For], Body], names: Names) -> Body:
    counter = Affine.of(loop.counter)
    body = in_vectors(replace(loop, first=counter, last=counter + (lanes - 1)))
    stores = _final_stores(body, loop.counter)
    if not stores or loop.first is None or (constant(subtract(loop.last, loop.first)) or lanes) < lanes:
        return in_vectors(loop)
    head, tail = (names.new(f"{loop.counter}_{end}") for end in ("head", "tail"))
    ends = [_held_back(body, stores, loop.counter, end, names) for end in (head, tail)]
    past = _past_alignment(substitute(stores[0].target, {loop.counter: Affine.of(head)}))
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


def _past_alignment(place: Expr) -> Expr:
    """By how many elements a vector starts after an aligned one."""
    assert isinstance(place, Slice)
    address = Cast(AddressOf(place.first), ADDRESS)
    element = Binary("/", address, Const(place.type.of.size, ADDRESS), ADDRESS)
    return Cast(Binary("%", element, Const(place.type.lanes, ADDRESS), ADDRESS), INDEX)
