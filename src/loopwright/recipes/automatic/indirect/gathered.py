"""Sums of rows that an index selects, as in a sparse matrix times several dense vectors."""

from loopwright.analysis.strides import address_step
from loopwright.ir.build import ONE
from loopwright.ir.expr import Element
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.reuse import lanes_in_vector
from loopwright.recipes.automatic.trips import is_short
from loopwright.search import Chooser
from loopwright.transform.jamming import in_whole_strips
from loopwright.transform.legality import checked
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.marking import marked, promote
from loopwright.transform.marks import EveryLength, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import permuted, strip_mined
from loopwright.transform.tree import band, leaves


def is_sum_of_rows(nest: Nest, name: str) -> bool:
    """`for k: for j: y[j] += w[k] * x[c[k]][j]`"""
    loops, inside = band(nest.loop(name)), nest.leaves_in(name)
    if len(loops) != 2 or len(inside) != 1 or len(inside[0][1]) != len(nest.around(name)) + 2:
        return False
    leaf, column = inside[0][0], loops[1].name
    update = leaf.statement.assignment
    if not update or not isinstance(update.target, Element) or not has_vector_form(update.target.type):
        return False
    result = leaf.here(update.target)
    rows = [leaf.here(e) for e in leaf.statement.elements if None in e.subscripts and name in names_in(leaf.here(e))]
    is_dense = all(address_step(element, column) == ONE for element in (result, *rows))
    return bool(rows) and is_dense and name not in names_in(result) and not is_short(nest, column)


def summed_in_registers(nest: Nest, name: str, choose: Chooser) -> Nest:
    """Each block of results goes through all terms once. The columns that fill no vector keep the plain loops."""
    [(leaf, path)] = nest.leaves_in(name)
    statement, column, target = leaf.statement, path[-1], nest.context.target
    most = lanes_in_vector(nest, [(leaf, path)])
    why = "rows are often short, and narrower vectors leave fewer columns over"
    lanes = choose.one_of(
        "lanes", [n for n in (2, 4, 8, 16) if n <= most], min(most, most * 32 // target.vector_bytes), why
    )
    vectors = choose.one_of(
        "vectors", [1, 2, 4, 6, 8], 6, "most rows then take one pass, and the block fits the registers"
    )
    nest, whole = in_whole_strips(permuted(nest, [column, name]), column, lanes)
    for *_, edge, terms in (
        path for each, path in leaves(nest.tree) if each.statement is statement and whole not in path
    ):
        nest = permuted(nest, [terms, edge])
    nest, blocks = strip_mined(nest, whole, vectors)
    nest = permuted(nest, [blocks, name, whole, column])
    nest = marked(marked(marked(nest, whole, Unroll()), whole, EveryLength()), column, Vectorize(lanes))
    nest = checked(nest, f"registers({column}={vectors * lanes})", [statement])
    assert statement.assignment and isinstance(statement.assignment.target, Element)
    return promote(nest, name, statement, statement.assignment.target)
