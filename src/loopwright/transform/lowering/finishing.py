"""The marks that are carried out last, on the loops that have been generated."""

from dataclasses import replace

from loopwright.ir.names import Names
from loopwright.ir.stmt import Block, Body, For
from loopwright.ir.walk import Node, rewrite
from loopwright.transform.lowering.prefetches import fetching_through
from loopwright.transform.lowering.runs import in_runs
from loopwright.transform.lowering.stages import in_stages
from loopwright.transform.lowering.streaming import abreast, streamed
from loopwright.transform.lowering.teams import as_team, collapsed, if_worthwhile, instances_in
from loopwright.transform.marks import Collapsed, FetchThrough, InRuns, InStages, Parallel, RowsAbreast, Streamed, Team
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Loop, loops

_LAST_MARKS = (Parallel, Team, InStages, FetchThrough, Streamed, RowsAbreast, InRuns)


def finished(code: Body, nest: Nest, names: Names) -> Body:
    """A mark that does not suit the code is left out, which is always right."""
    marked = {loop.name: loop for loop, _ in loops(nest.tree) if loop.has(*_LAST_MARKS)}

    def visit(body: Body, around: tuple[str, ...]) -> Body:
        def rule(node: Node) -> Node | None:
            if not isinstance(node, For):
                return None
            plain = replace(node, body=visit(node.body, (*around, node.counter)))
            return _finished(plain, marked[node.counter], around, nest, names) if node.counter in marked else plain

        return rewrite(body, rule)

    return visit(code, ()) if marked else code


def _finished(plain: For, loop: Loop, around: tuple[str, ...], nest: Nest, names: Names) -> For | Block:
    if jam := next((mark for mark in loop.marks if isinstance(mark, RowsAbreast)), None):
        ahead = max((mark.ahead for mark in loop.marks if isinstance(mark, Streamed)), default=0)
        if blocks := abreast(plain, jam.rows, ahead, names):
            return Block(blocks)
    for mark in loop.marks:
        if isinstance(mark, Streamed):
            plain = replace(plain, body=streamed(plain.body, mark, names))
        elif isinstance(mark, InStages):
            plain = in_stages(plain, mark.width, names, nest.context)
        elif isinstance(mark, FetchThrough):
            plain = fetching_through(plain, mark.ahead, names)
    if loop.has(InRuns) and isinstance(runs := in_runs(plain, names), Block):
        return runs
    common: Body = ()
    if loop.has(Team) and not plain.threads:
        common, plain = as_team(plain, names) or (common, plain)
    if plain.threads:
        if isinstance(inner := loop.body[0], Loop) and inner.has(Collapsed):
            plain = collapsed(plain, inner.name, names)
        marks = (mark for each, _ in loops([loop]) for mark in each.marks if isinstance(mark, Parallel))
        # A nest that is to run at any size is shared at any size.
        if nest.least_work and (least := max(mark.least_work for mark in marks)):
            plain = if_worthwhile(plain, instances_in(nest, loop.name, around), least)
    return Block((*common, plain)) if common else plain
