"""Asking for memory ahead of its use."""

from collections.abc import Sequence
from dataclasses import replace

from loopwright.analysis.strides import address_step
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, ZERO, helper, least, multiply, subtract
from loopwright.ir.expr import AddressOf, Binary, Call, Cast, Const, Element, Expr, Index, Member, Symbol, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, Evaluate, For, If, Stmt
from loopwright.ir.types import INDEX, VOID, Pointer, Scalar, is_integer
from loopwright.ir.walk import Node, find, names_in, rewrite, substitute, walk
from loopwright.transform.lowering.footprints import sure_places
from loopwright.transform.lowering.remainders import remainder
from loopwright.transform.marks import Prefetch


def requests(body: Body, marks: Sequence[Prefetch]) -> Body:
    """Along a row, only loads are worth it. Across rows, stores miss the cache just as they do."""
    assignments = [statement for statement in body if isinstance(statement, Assign)]
    loads = dict.fromkeys(element for assignment in assignments for element in find(assignment.value, Element))
    stores = dict.fromkeys(assignment.target for assignment in assignments if isinstance(assignment.target, Element))
    return tuple(
        Evaluate(helper("prefetch", AddressOf(element), multiply(step, Affine.of(mark.ahead * of.size)), result=VOID))
        for element in loads | stores
        for mark in marks
        if mark.array == element.array and isinstance(of := element.type, Scalar)
        if not any(find(element.place, Element))
        if (step := address_step(element, mark.along) if mark.along else ONE if element in loads else None)
    )


def asking_once(body: Body) -> Body:
    """Statements that use the same element need one request, and each takes the place of a load."""
    firsts: dict[Stmt | int, Stmt] = {}
    for position, statement in enumerate(body):
        match statement:
            case Evaluate(Call(".prefetch")):
                firsts.setdefault(statement, statement)
            case _:
                firsts[position] = statement
    return tuple(firsts.values())


def thinned(loop: For, every: int) -> Body:
    """One request serves a cache line, so write `every` iterations out and keep the requests of the first."""
    if every == 1 or not loop.first or loop.pragmas or any(find(loop.body, For)) or not any(find(loop.body, Evaluate)):
        return (loop,)
    quiet = rewrite(loop.body, lambda node: () if isinstance(node, Evaluate) else None)
    copies = [loop.body, *(substitute(quiet, {loop.counter: Affine.of(loop.counter) + k}) for k in range(1, every))]
    body = tuple(s for copy in copies for s in ((Block(copy),) if any(find(copy, Declare)) else copy))
    passes = replace(loop, last=subtract(loop.last, Affine.of(every - 1)), body=body, step=every)
    return passes, remainder(loop, every)


def fetching_through(loop: For, ahead: int, names: Names) -> For:
    """Ask for what the indices of a later iteration select. It loads only indices that the loop loads anyway."""
    if loop.step != 1 or not (requests := _requests_through(loop.body, loop.counter, _set_in(loop.body))):
        return loop
    later = Var(names.new(f"{loop.counter}_ahead"), INDEX)
    start = Declare(later, least([Affine.of(loop.counter) + ahead, loop.last]))
    return replace(loop, body=(start, *substitute(requests, {loop.counter: Affine.of(later.name)}), *loop.body))


def _set_in(body: Body) -> set[str]:
    targets = (next(find(assignment.target, Var)) for assignment in find(body, Assign))
    return {variable.name for variable in (*targets, *(declaration.variable for declaration in find(body, Declare)))}


def _requests_through(body: Body, counter: str, changing: set[str]) -> Body:
    found: list[Stmt] = []
    for statement in body:
        match statement:
            case Block():
                found += _requests_through(statement.body, counter, changing)
            case For(first=first, last=last) if first:
                head = replace(statement, body=())
                is_fixed = not any(find(head, Var)) and names_in(head).isdisjoint({counter, *changing})
                if is_fixed and (inner := _requests_through(statement.body, counter, changing)):
                    found.append(For(statement.counter, first, last, inner, statement.step))
            case Assign() | If():
                places = sure_places(statement.condition if isinstance(statement, If) else statement)
                wanted = (place for place in places if _is_selected(place, counter, changing))
                found += (Evaluate(helper("prefetch", AddressOf(place), ZERO, result=VOID)) for place in wanted)
    return tuple(dict.fromkeys(found))


def _is_selected(place: Expr, counter: str, changing: set[str]) -> bool:
    """Its address takes plain integer arithmetic on loads whose own addresses follow from the counters."""
    inner = [node for node in walk(place) if node is not place]
    loads = [
        node for node in inner if isinstance(node, Index) and (is_integer(node.type) or isinstance(node.type, Pointer))
    ]
    array, *others = find(place, Var)
    return (
        any(counter in names_in(load) for load in loads)
        and not any(node is not load and node in loads for load in loads for node in walk(load))
        and changing.isdisjoint([*names_in(place), *(variable.name for variable in others)])
        and not (isinstance(array.type, Pointer) and array.name in changing and not array.serial)
        and all(map(_cannot_trap, inner))
    )


def _cannot_trap(node: Node) -> bool:
    if isinstance(node, Binary):
        return node.type == INDEX and node.op in ("+", "*")
    return isinstance(node, Affine | Const | Symbol | Var | Index | Member) or (
        isinstance(node, Cast) and is_integer(node.operand.type)
    )
