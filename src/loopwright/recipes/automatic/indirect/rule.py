"""The rule for loops that find their data through an array of indices."""

from collections.abc import Iterator, Sequence

from loopwright.analysis.ragged import bare
from loopwright.ir.build import ZERO
from loopwright.ir.expr import Element
from loopwright.ir.stmt import For, While
from loopwright.ir.walk import find, names_in
from loopwright.recipes.automatic.indirect.compressed import along_loaded_rows, opening_for_rows
from loopwright.recipes.automatic.indirect.gathered import is_sum_of_rows, summed_in_registers
from loopwright.recipes.automatic.reuse import Stride, stride
from loopwright.recipes.automatic.shapes import code_of, is_chain, loop_names, working
from loopwright.recipes.automatic.way import Improve, Opening, Way
from loopwright.search import Chooser
from loopwright.transform.legality import Placed, carries, checked
from loopwright.transform.lowering.runs import scattered_update
from loopwright.transform.lowering.stages import Cut, cut_of
from loopwright.transform.marking import marked
from loopwright.transform.marks import FetchThrough, InRuns, InStages
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Loop, leaves, loops

WIDTHS = (16, 32, 64, 128, 256)


def _opening(nest: Nest, name: str) -> Opening | None:
    loop = nest.loop(name)
    if not is_chain(loop) or not any(_selected(nest.leaves_in(name))):
        return None
    if is_sum_of_rows(nest, name):
        return Opening(True, "rows that an index selects are added to results which can stay in registers")
    innermost = _innermost(loop)
    cuts = list(_cuts(nest, innermost))
    if any(cut.is_costly for cut in cuts):
        return Opening(True, "a branch or a sum keeps the costly part of each iteration from running in vectors")
    if cuts:
        return Opening(False, "the branch guards too little work to repay buffers, unless it is hard to predict")
    if any(leaf.statement.has_loop for leaf, _ in leaves([loop])):
        return opening_for_rows(nest, innermost.name)
    if innermost is not loop and _streams_indices(nest, name, innermost.name) and not nest.context.reassociate:
        return Opening(True, "the sums of these rows overlap by themselves, and jamming would break up their streams")
    if _is_product_of_entries(nest, name):
        return Opening(True, "entries are usually sorted, so that an update often waits for the one before")
    if _cannot_repay_scan(nest, name):
        return Opening(True, "the loop must keep its order, so a pass over its indices would cost more than it gains")
    if not nest.context.portable:
        return Opening(False, "fetching through the indices pays only for arrays far beyond the caches")
    return None


def _take(nest: Nest, name: str, choose: Chooser, _: Improve) -> Nest:
    if is_sum_of_rows(nest, name):
        return summed_in_registers(nest, name, choose)
    innermost = _innermost(nest.loop(name))
    if any(_cuts(nest, innermost)):
        width = choose.one_of(
            "strip", WIDTHS, first=128, why="it holds most rows whole, and stays in the nearest cache"
        )
        staged = marked(nest, innermost.name, InStages(width))
        return checked(staged, f"stages({innermost.name}={width})", nest.statements_in(name))
    if any(leaf.statement.has_loop for leaf, _ in leaves([nest.loop(name)])):
        return along_loaded_rows(nest, innermost.name, choose)
    is_product = _is_product_of_entries(nest, name)
    if is_product and choose.flag("runs", True, "a result then stays in a register while its index repeats"):
        return marked(nest, name, InRuns()).noting(f"runs({name})")
    if nest.context.portable:
        return nest
    if innermost.name == name and not _cannot_repay_scan(nest, name):
        ahead = choose.one_of("indices_ahead", [8, 16, 32, 64], 32, "that many iterations take as long as a miss")
    else:
        ahead = choose.one_of("indices_ahead", [0, 1, 2, 4, 8, 32], 0, "it pays only for arrays far beyond the caches")
    return marked(nest, name, FetchThrough(ahead)).noting(f"prefetch(through {name} + {ahead})") if ahead else nest


def _innermost(loop: Loop) -> Loop:
    return [each for each, _ in loops([loop])][-1]


def _selected(inside: Sequence[Placed]) -> Iterator[Element]:
    """The accesses whose place follows from a loaded integer."""
    for leaf, _ in inside:
        for element in leaf.statement.elements:
            if None in element.subscripts and any(find(element.place, Element)):
                yield element


def _is_product_of_entries(nest: Nest, name: str) -> bool:
    """`for k: y[r[k]] += v[k] * x[c[k]]`"""
    inside = nest.leaves_in(name)
    indices = {frozenset(map(bare, find(element.place, Element))) for element in _selected(inside)}
    if loop_names(nest.loop(name).body) or len(indices) < 2:
        return False
    return scattered_update(bare(tuple(line for leaf, _ in inside for line in leaf.statement.body))) is not None


def _cannot_repay_scan(nest: Nest, name: str) -> bool:
    """A lone loop that scatters, and whose guards go through the indices."""
    if nest.around(name) or loop_names(nest.loop(name).body) or nest.context.reassociate:
        return False
    selected = set(_selected(nest.leaves_in(name)))
    accesses = (access for statement in nest.statements_in(name) for access in statement.accesses)
    scatters = any(access.written and access.element in selected for access in accesses)
    return scatters and any(find(tuple(guard.code for guard in nest.model.memory), For))


def _streams_indices(nest: Nest, name: str, innermost: str) -> bool:
    """A sum walks along rows of indices, and no loop uses an index twice."""
    inside = nest.leaves_in(innermost)
    leaf, path = inside[0]
    tables = [leaf.here(table) for element in _selected(inside[:1]) for table in find(element.place, Element)]
    own = set(path[path.index(name) :])
    is_stream = any(stride(table, innermost) is Stride.UNIT and own <= names_in(table) for table in tables)
    return is_stream and carries(nest, innermost)


def _cuts(nest: Nest, loop: Loop) -> Iterator[Cut]:
    """The ways to run the loop in stages, or else those in its statements. Independent iterations need none."""
    body = code_of(working(nest, loop.name))
    candidates: list[For | While] = [*find(body, While)]
    if not candidates and carries(nest, loop.name):
        candidates = [For(loop.name, ZERO, ZERO, body)]
    return filter(None, map(cut_of, candidates))


INDIRECT = Way("indirect_rows", _opening, _take)
