"""Rows whose bounds are loaded from a table, as in a sparse matrix times a vector."""

from loopwright.analysis.build import specialised
from loopwright.analysis.ragged import bare
from loopwright.ir.walk import walk
from loopwright.recipes.automatic.way import Opening
from loopwright.search import Chooser
from loopwright.transform.legality import carries, checked
from loopwright.transform.lowering.streaming import is_row
from loopwright.transform.marking import marked
from loopwright.transform.marks import RowsAbreast, Streamed
from loopwright.transform.nest import Nest
from loopwright.transform.tree import loops


def opening_for_rows(nest: Nest, name: str) -> Opening | None:
    if not _rows(nest, name):
        return None
    if not nest.context.portable:
        return Opening(True, "rows of unknown length hide their streams from the processor's own prefetching")
    if _can_run_abreast(nest, name):
        return Opening(False, "processors overlap the sums of short rows by themselves, and Fortran has no prefetch")
    return None


def along_loaded_rows(nest: Nest, name: str, choose: Chooser) -> Nest:
    portable, rows = nest.context.portable, 1
    if _can_run_abreast(nest, name):
        why = "two sums hide each other's latency" if portable else "one at a time needs no pass over the indices"
        rows = choose.one_of("rows", [2, 4] if portable else [1, 2, 4], 2 if portable else 1, why)
    if rows > 1:
        nest = checked(marked(nest, name, RowsAbreast(rows)), f"abreast({name}={rows})", nest.statements_in(name))
    if portable:
        return nest
    unroll = 1
    if rows == 1:
        unroll = choose.one_of("unroll", [1, 4, 8], 8, "each pass then asks for about one cache line of a row")
    ahead = choose.one_of("bytes_ahead", [0, 512, 2048, 4096], 512, "reading that much takes as long as a miss")
    if unroll == 1 and not ahead:
        return nest
    nest = marked(nest if rows > 1 else _as_read(nest, name), name, Streamed(unroll, ahead))
    return checked(nest, f"stream({name}: unroll {unroll}, prefetch {ahead})", nest.statements_in(name))


def _rows(nest: Nest, name: str) -> int:
    return sum(is_row(node) for statement in nest.statements_in(name) for node in walk(bare(statement.body)))


def _can_run_abreast(nest: Nest, name: str) -> bool:
    return nest.context.target.threads == 1 and _rows(nest, name) == 1 and not carries(nest, name)


def _as_read(nest: Nest, name: str) -> Nest:
    """Copies of scalars gain nothing in the original order, and would need all arrays to be tested."""
    is_chain = {loop.name for loop, _ in loops(nest.tree)} == {*nest.around(name), name}
    is_untouched = is_chain and not nest.steps and nest.is_in_original_order
    if is_untouched and nest.model.source and nest.context.target.threads == 1:
        return nest.restarted(specialised(nest.model.source, ()))
    return nest
