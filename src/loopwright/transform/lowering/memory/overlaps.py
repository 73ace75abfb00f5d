"""Partial register blocks whose operands lie in the user's arrays, where there is no room for padding.

Rows past the end are the last row again, and vectors past the end move back to end with it. All of them are loaded
before any is stored, so what is computed twice is stored twice with the same value.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from loopwright.analysis.bounds import scan
from loopwright.analysis.formula import FALSE, Formula, every
from loopwright.ir.affine import Affine
from loopwright.ir.build import add, least, multiply
from loopwright.ir.expr import Element, Expr, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Declare
from loopwright.ir.types import INDEX
from loopwright.ir.walk import Node, Tree, find, rewrite
from loopwright.transform.lowering.tree import Part, Repeat, Scope, Unit, map_units, replacing, units, within
from loopwright.transform.marks import Unroll, Vectorize


def overlapping(loop: Repeat, short: Mapping[str, range], lanes: int, names: Names) -> Part | None:
    """For a box of one update, whose innermost loop is the vector loop. Narrow blocks get narrower vectors."""
    [(unit, path)] = units([loop])
    column, values = path[-1], [*find(unit.body, Affine)]
    if any(short[name].start or value.slope(name) is None for name in short for value in values):
        return None
    blocks, vector = unit.domain.exists(short), names.new(f"{column}_vector")
    lasts = {name: Affine.of(names.new(f"{name}_last")) for name in short}
    rows = [name for name in short if name != column]
    wider, copies = FALSE, []
    for width, count in _widths(len(short[column]), lanes):
        fits = unit.domain.substitute({column: Affine.of(width - 1)}).exists(path)
        ranges = {**short, vector: range(count), column: range(width)}
        domain = (blocks & fits & every(within(name, ranges[name]) for name in ranges)) - wider
        starts = {name: least([Affine.of(name), lasts[name]]) for name in rows}
        starts[column] = add(least([Affine.of(vector) * width, lasts[column] - (width - 1)]), Affine.of(column))
        body = (Repeat(column, (Unit(domain.simplified(), _moved(unit.body, starts)),), (Vectorize(width),)),)
        [copy] = replacing([loop], column, (Repeat(vector, body, (Unroll(),)),))
        assert isinstance(copy, Repeat)
        copies.append(replace(copy, promoted=tuple(_moved(element, starts) for element in loop.promoted)))
        wider = fits
    rest = map_units([replace(loop, promoted=())], lambda *_: replace(unit, domain=(unit.domain - wider).simplified()))
    ends = (Declare(Var(str(lasts[name]), INDEX), _last(unit.domain, path, name)) for name in short)
    return Scope(tuple(ends), (*copies, *rest))


def _widths(columns: int, lanes: int) -> Iterator[tuple[int, int]]:
    """The lanes and the number of vectors of each copy, which takes the blocks too narrow for the one before."""
    count = -(-columns // lanes)
    step = 4 if count >= 4 else 2
    yield lanes, count
    while (lanes := lanes // step) >= 2:
        yield lanes, step


def _last(domain: Formula, path: Sequence[str], name: str) -> Expr:
    return scan(domain.exists(set(path) - {name}), name)[0].last


def _moved(tree: Tree, values: Mapping[str, Expr]) -> Tree:
    def rule(node: Node) -> Node | None:
        if isinstance(node, Element):
            return replace(node, place=rewrite(node.place, rule))
        if not isinstance(node, Affine):
            return None
        total: Expr = node.substitute(dict.fromkeys(values, Affine()))
        for name, value in values.items():
            total = add(multiply(value, Affine.of(node.coefficient(name))), total)
        return total

    return rewrite(tree, rule)
