"""Passes down the columns of a matrix: run them for a strip of columns at once, so that they walk along rows."""

from itertools import pairwise

from loopwright.recipes.automatic.reuse import best_innermost, widest
from loopwright.recipes.automatic.shapes import loop_names
from loopwright.recipes.automatic.trips import is_brief
from loopwright.recipes.automatic.way import Improve
from loopwright.search import Chooser
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import distribute, strip_mined

STRIP_BYTES = 8192


def passes_in(nest: Nest, name: str) -> list[str]:
    """The long loops in a long loop, if they are innermost."""
    inners = loop_names(nest.loop(name).body)
    if any(loop_names(nest.loop(inner).body) for inner in inners) or is_brief(nest, name):
        return []
    working = (inner for inner in inners if not all(s.keeps_last_value for s in nest.statements_in(inner)))
    return [inner for inner in working if not is_brief(nest, inner)]


def walks_down_columns(nest: Nest, name: str) -> bool:
    inners = passes_in(nest, name)
    return len(inners) > 1 and all(best_innermost(nest, name, nest.leaves_in(inner)) == name for inner in inners)


def in_strips(nest: Nest, name: str, choose: Chooser, improve: Improve) -> Nest:
    """Each column's temporaries get room for one strip, which the later passes find in the cache."""
    why = "a piece of a row is then long enough to stream, and the strip may stay in the cache"
    first = STRIP_BYTES // widest(nest.leaves_in(name))
    width = choose.one_of("strip", [64, 256, 512, 1024, 2048, 4096], first, why)
    nest, strips = strip_mined(nest, name, width, "strip")
    nest = each_pass_apart(nest.noting(f"strips({name}={width})"), name)
    for part in loop_names(nest.loop(strips).body):
        nest = improve(nest, part, choose) if loop_names(nest.loop(part).body) else nest
    return nest


def each_pass_apart(nest: Nest, name: str) -> Nest:
    paths = [path for _, path in nest.leaves_in(name)]
    return distribute(nest, name, [k for k, (one, other) in enumerate(pairwise(paths), start=1) if one != other])
