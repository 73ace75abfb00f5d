"""Last passes over plain IR: small buffers become variables, and what nothing reads goes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, YES, all_of, any_of, compare, constant
from loopwright.ir.expr import COMPARISONS, Binary, Expr, Index, Select, Slice, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, Escape, For, If, Stmt, While
from loopwright.ir.types import Array, Pointer, Scalar
from loopwright.ir.walk import Node, Tree, children, find, rewrite, walk
from loopwright.transform.lowering.offsets import with_offsets


def tidied(body: Body, names: Names) -> Body:
    return with_offsets(_flattened(_to_registers(body, names)), names)


def _to_registers(tree: Tree, names: Names) -> Tree:
    """Split each local array whose subscripts are all constants into scalars and vectors.

    Compilers do this themselves only up to a size, and not where the same cells are used both ways.
    """

    def rule(node: Node) -> Node | None:
        if not isinstance(node, Block):
            return None
        body = _to_registers(node.body, names)
        for declaration in body:
            if isinstance(declaration, Declare) and isinstance(declaration.variable.type, Array):
                body = _split(body, declaration, names)
        return Block(body, node.comment)

    return rewrite(tree, rule)


def _split(body: Body, declaration: Declare, names: Names) -> Body:
    array = declaration.variable
    cells = {node: constant(node.index) for node in find(body, Index) if node.base == array}
    if None in cells.values():
        return body
    registers: dict[Node, Var] = {}
    holders: dict[int | None, Index] = {}
    for vector in dict.fromkeys(node for node in find(body, Slice) if node.first in cells):
        assert isinstance(vector.first, Index)
        start = cells[vector.first] or 0
        if any(start + lane in holders for lane in range(vector.type.lanes)):
            return body
        register = registers[vector] = Var(names.new(f"{array.name}_{start}"), vector.type)
        holders |= {start + lane: Index(register, Affine.of(lane)) for lane in range(vector.type.lanes)}
    registers |= {cell: Var(names.new(f"{array.name}_{k}"), cell.type) for cell, k in cells.items() if k not in holders}

    def rule(node: Node) -> Node | Body | None:
        if node is declaration:
            return tuple(map(Declare, registers.values()))
        if not isinstance(node, Index | Slice):
            return None
        return registers.get(node) or (holders[cells[node]] if isinstance(node, Index) and node in cells else None)

    return _declared_where_set(rewrite(body, rule), set(registers.values()))


def _declared_where_set(body: Body, variables: set[Var]) -> Body:
    """A variable whose first use is a plain assignment is declared by it."""
    code, unused, late = list(body), set(variables), set()
    for position, statement in enumerate(body):
        if (
            isinstance(statement, Assign)
            and isinstance(target := statement.target, Var)
            and target in unused - set(find(statement.value, Var))
        ):
            code[position] = Declare(target, statement.value)
            late.add(Declare(target))
        if not isinstance(statement, Declare) or statement.value:
            unused -= set(find(statement, Var))
    return tuple(statement for statement in code if not isinstance(statement, Declare) or statement not in late)


def folded(tree: Tree) -> Tree:
    """Decide the comparisons that unrolling has made constant; compilers warn of some."""

    def rule(node: Node) -> Node | Body | None:
        match node:
            case Binary(op=op, left=Affine() as left, right=Affine() as right) if op in COMPARISONS:
                return compare(left, op, right)
            case Binary(op="&&" | "||"):
                sides = folded(node.left), folded(node.right)
                if all(map(is_index_test, sides)):
                    return all_of(sides) if node.op == "&&" else any_of(sides)
                return Binary(node.op, *sides, node.type)
            case Select(type=Pointer()):
                # Only the user's own pointer says how long its rows are.
                return None
            case Select() if (test := folded(node.condition)) in (YES, NO):
                return folded(node.then if test == YES else node.otherwise)
            case If() if (test := folded(node.condition)) in (YES, NO):
                side = folded(node.then if test == YES else node.otherwise)
                return (Block(side),) if any(isinstance(statement, Declare) for statement in side) else side
        return None

    return rewrite(tree, rule)


def is_index_test(test: Expr) -> bool:
    """It is 0 or 1, reads no memory and cannot fault."""
    if isinstance(test, Binary) and test.op in ("&&", "||"):
        return is_index_test(test.left) and is_index_test(test.right)
    is_comparison = isinstance(test, Binary) and test.op in COMPARISONS
    return test in (YES, NO) or (is_comparison and all(isinstance(side, Affine) for side in children(test)))


def without_unused(body: Body) -> Body:
    """Drop the generated variables that nothing in their scope reads; compilers would warn of them."""
    return _pruned(body)[0]


def _pruned(body: Body) -> tuple[Body, set[str]]:
    """Also gives the names that are read."""
    reads: set[str] = set()

    def prune(inner: Body) -> Body:
        kept, more = _pruned(inner)
        reads.update(more)
        return kept

    nested = (_map_bodies(statement, prune) for statement in body)
    body = tuple(s for s in nested if not (isinstance(s, If) and not s.then and not s.otherwise))
    for statement in body:
        reads |= _reads(_map_bodies(statement, lambda _: ()))
    variables = (statement.variable for statement in body if isinstance(statement, Declare))
    # An exposed number is there for what assigning it does.
    if unused := {each.name for each in variables if not (each.exposed and isinstance(each.type, Scalar))} - reads:
        return _pruned(_without(body, unused))
    return body, reads


def _map_bodies(statement: Stmt, change: Callable[[Body], Body]) -> Stmt:
    if isinstance(statement, If):
        return replace(statement, then=change(statement.then), otherwise=change(statement.otherwise))
    if isinstance(statement, While):
        return replace(statement, prelude=change(statement.prelude), body=change(statement.body))
    return replace(statement, body=change(statement.body)) if isinstance(statement, Block | For | Escape) else statement


def _stored_in(statement: Assign) -> Var | None:
    target = statement.target.first if isinstance(statement.target, Slice) else statement.target
    if isinstance(target, Index) and not isinstance(target.base.type, Pointer):
        target = target.base
    return target if isinstance(target, Var) and not target.serial else None


def _reads(statement: Stmt) -> set[str]:
    """An update of a variable is no reason to keep it."""
    found: set[str] = set()
    for node in walk(statement.value or () if isinstance(statement, Declare) else statement):
        if isinstance(node, Affine):
            found |= node.names
        elif isinstance(node, Var) and not node.serial:
            found.add(node.name)
    if isinstance(statement, For):
        found.update([statement.counter], (v.name for _, v in (statement.threads.sums if statement.threads else ())))
    stored = _stored_in(statement) if isinstance(statement, Assign) else None
    return found - {stored.name} if stored else found


def _without(body: Body, unused: set[str]) -> Body:
    def is_dead(statement: Stmt) -> bool:
        if isinstance(statement, Assign):
            return (variable := _stored_in(statement)) is not None and variable.name in unused
        return isinstance(statement, Declare) and statement.variable.name in unused

    return tuple(_map_bodies(s, lambda inner: _without(inner, unused)) for s in body if not is_dead(s))


def _flattened(body: Body) -> Body:
    """A block needs no braces when it is all that its parent holds."""
    while len(body) == 1 and isinstance(only := body[0], Block) and not only.comment:
        body = only.body
    return tuple(_map_bodies(statement, _flattened) for statement in body)
