"""Loops between loaded bounds, as over the rows of a sparse matrix: unrolled, fetched ahead, or several abreast.

    while (k < end[i]) {y[i] += v[k] * x[c[k]]; k++}
    ->   e = end[i]; s = y[i]; while (k < e) {prefetch v, c; y[i] = s += v[k] * x[c[k]]; k++; if (k < e) {the same}}

Unless rows run abreast, every store stays where it was. Only the bound must then be apart from the results.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, add, all_of, constant, convert, helper, least, subtract
from loopwright.ir.expr import COMPARISONS, AddressOf, Binary, Cast, Const, Expr, Index, Member, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, Evaluate, For, If, Leave, While
from loopwright.ir.types import INDEX, VOID, Pointer, Scalar, is_integer
from loopwright.ir.walk import Node, children, find, rewrite, substitute, walk
from loopwright.transform.lowering.footprints import is_reachable, key_of, sure_places, unscoped, used, written
from loopwright.transform.lowering.memory.buffers import LINE_BYTES
from loopwright.transform.lowering.remainders import remainder
from loopwright.transform.lowering.vectors.loop import fills_own_buffer
from loopwright.transform.marks import Streamed

# A row that is not unrolled asks for so many entries at its start.
USUAL_ENTRIES = 32
USUAL_RECORD_BYTES = 16


def is_row(node: Node) -> bool:
    """An innermost loop that walks along some array."""
    return isinstance(node, While) and not node.prelude and not any(find(node.body, While)) and any(_streams(node))


def streamed(code: Body, mark: Streamed, names: Names) -> Body:
    def row(loop: Node) -> Block | None:
        if not isinstance(loop, While) or not is_row(loop):
            return None
        bounds, loop = _with_bound_loaded(loop, names)
        requests = _requests(loop, mark.ahead, mark.unroll if mark.unroll > 1 else USUAL_ENTRIES)
        loads, loop = _with_result_held(loop, names)
        if mark.unroll > 1:
            requests, loop = (), replace(loop, body=(*requests, *_unrolled(loop, mark.unroll)))
        return Block((*bounds, _entered((*requests, *loads), loop)))

    return rewrite(code, row)


def abreast(loop: For, rows: int, ahead: int, names: Names) -> Body | None:
    """For independent iterations. None unless each of them runs one row to its end."""
    body = unscoped(loop.body)
    positions = [position for position, statement in enumerate(body) if is_row(statement)]
    if len(positions) != 1 or not loop.first or loop.step != 1 or loop.threads or any(find(body, Leave)):
        return None
    if fills_own_buffer(loop):
        return None
    [position] = positions
    before, loads, together, stores, after = Body(), Body(), list[While](), Body(), Body()
    for offset in range(rows):
        copy = _renamed(substitute(body, {loop.counter: Affine.of(loop.counter) + offset}), names)
        row = copy[position]
        assert isinstance(row, While)
        bounds, row = _with_bound_loaded(row, names)
        load, bare_row, store = _in_registers(row, names)
        before += (*copy[:position], *bounds)
        loads += (*_requests(row, ahead, USUAL_ENTRIES), *load)
        together.append(bare_row)
        stores += store
        after += (_entered(load, bare_row, store), *copy[position + 1 :])
    if not all(lengths := [_length(row) for row in together]):
        return None
    steps = tuple(Block(row.body) for row in together)
    joint = For(names.new("step"), ONE, least(filter(None, lengths)), steps, scalar=True)
    block = (*before, If(all_of(row.condition for row in together), (*loads, joint, *stores)), *after)
    return replace(loop, last=subtract(loop.last, Affine.of(rows - 1)), body=block, step=rows), remainder(loop, rows)


def _length(loop: While) -> Expr | None:
    """The iterations that are left, given that there are any."""
    test, step = loop.condition, unscoped(loop.body)[-1]
    if not isinstance(test, Binary) or test.op not in ("<", "<=") or used(test.right) & written(loop):
        return None
    counter, end = test.left, test.right
    if [each for each in find(loop.body, Assign) if each.target == counter] != [step]:
        return None
    of = end.type if isinstance(end.type, Scalar) and end.type.size == INDEX.size else INDEX
    gap = convert(Binary("-", convert(end, of), convert(counter, of), of), INDEX)
    return gap if test.op == "<" else add(gap, ONE)


def _entered(first: Body, loop: While, last: Body = ()) -> If | While:
    return If(loop.condition, (*first, loop, *last)) if first else loop


def _unrolled(loop: While, times: int) -> Body:
    """A test after each copy: a loop for the remainder would be a second end to mispredict in each row."""
    if times == 1:
        return loop.body
    scoped = (Block(loop.body),) if any(find(loop.body, Declare)) else loop.body
    return *scoped, If(loop.condition, _unrolled(loop, times - 1))


def _with_bound_loaded(loop: While, names: Names) -> tuple[Body, While]:
    test = loop.condition
    if not isinstance(test, Binary) or test.op not in COMPARISONS or not is_integer(test.right.type):
        return (), loop
    if not any(sure_places(test.right)) or used(test.right) & written(loop):
        return (), loop
    end = Var(names.new("row_end"), test.right.type)
    return (Declare(end, test.right),), replace(loop, condition=replace(test, right=end))


def _with_result_held(loop: While, names: Names) -> tuple[Body, While]:
    """If the loop stores to one place alone, a copy of that place is right however the arrays overlap."""
    match _results(loop.body):
        case [result] if _can_be_held(result, loop) and not any(map(is_reachable, _inside(result))):
            copy = Var(names.new("held"), result.type)
            return (Declare(copy, result),), replace(loop, body=_reading(copy, result, loop.body))
    return (), loop


def _reading(copy: Var, result: Expr, body: Body) -> Body:
    """The body with a copy of `result`. It still stores each new value."""

    def rule(node: Node) -> Body | Var | None:
        if isinstance(node, Assign) and node.target == result:
            return Assign(copy, rewrite(node.value, rule)), Assign(result, copy)
        return copy if node == result else None

    return rewrite(body, rule)


def _in_registers(loop: While, names: Names) -> tuple[Body, While, Body]:
    """Where the arrays are apart, a result that every iteration updates need be stored only once."""
    places = [node for node in walk(loop) if isinstance(node, Index | Member)]
    copies = {
        result: Var(names.new("held"), result.type)
        for result in _results(loop.body)
        if _can_be_held(result, loop) and not any(_may_meet(result, other) for other in places if other != result)
    }
    loop = rewrite(loop, lambda node: copies.get(node) if isinstance(node, Index | Member | Var) else None)
    return tuple(Declare(c, result) for result, c in copies.items()), loop, tuple(map(Assign, copies, copies.values()))


def _may_meet(one: Expr, other: Expr) -> bool:
    if isinstance(one, Index) and isinstance(other, Index) and one.base == other.base:
        return not constant(subtract(one.index, other.index))
    return key_of(one) == key_of(other) and one.type == other.type


def _can_be_held(result: Expr, loop: While) -> bool:
    """It stays in one place, and the first iteration is sure to update it."""
    is_sure = any(line.target == result and result in {*sure_places(line.value)} for line in _leading(loop.body))
    subscripts = tuple(index.index for index in find(result, Index))
    return is_sure and written(loop).isdisjoint(key for each in subscripts for key in used(each))


def _inside(place: Expr) -> Iterator[Node]:
    """What its address is computed from."""
    if isinstance(place, Index):
        yield from walk(place.index)
    if isinstance(place, Index | Member):
        yield from walk(place.base) if isinstance(place.base.type, Pointer) else _inside(place.base)


def _requests(loop: While, ahead: int, entries: int) -> Body:
    sizes = {s: s.type.size if isinstance(s.type, Scalar) else USUAL_RECORD_BYTES for s in _streams(loop) if ahead}
    return tuple(
        Evaluate(helper("prefetch", AddressOf(place), Affine.of(ahead + offset), result=VOID))
        for place, size in sizes.items()
        for offset in range(0, entries * size, LINE_BYTES)
    )


def _streams(loop: While) -> Iterator[Index]:
    """The places that each iteration is sure to use, and that lie one element further on in the next."""
    counters = [line.target for line in unscoped(loop.body)[-1:] if isinstance(line, Assign) and _counts(line)]

    def follows(index: Expr) -> bool:
        match index:
            case Cast(operand=inner) | Binary("+" | "-", inner, Affine() | Const()) | Binary("+", Affine(), inner):
                return follows(inner)
        return index in counters

    def inside(node: Node) -> Iterator[Index]:
        for place in sure_places(node):
            if isinstance(place, Index) and follows(place.index) and used(place.base).isdisjoint(written(loop)):
                yield place
            yield from (stream for child in children(place) for stream in inside(child))

    return (stream for line in _leading(loop.body) for stream in inside(line))


def _counts(line: Assign) -> bool:
    of = line.target.type
    return isinstance(of, Scalar) and is_integer(of) and line.value == Binary("+", line.target, Const(1, of), of)


def _leading(body: Body) -> Iterator[Assign]:
    """The assignments that no branch or jump comes before."""
    lines = takewhile(lambda line: isinstance(line, Assign | Declare), unscoped(body))
    return (line for line in lines if isinstance(line, Assign))


def _results(body: Body) -> list[Expr]:
    return list(dict.fromkeys(each.target for each in find(body, Assign) if is_reachable(each.target)))


def _renamed(code: Body, names: Names) -> Body:
    """With variables of its own."""
    own = {d.variable: replace(d.variable, name=names.new(d.variable.name)) for d in find(code, Declare)}
    return rewrite(code, lambda node: own.get(node) if isinstance(node, Var) else None)
