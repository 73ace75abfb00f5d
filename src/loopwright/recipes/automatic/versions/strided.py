"""The rule for strides that are known only at run time: versions for strides of 1 and 2, and rows fetched ahead."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from loopwright.analysis.strides import address_step
from loopwright.ir.build import ONE, ZERO
from loopwright.recipes.automatic.reuse import memory_accesses, run_time_stride
from loopwright.recipes.automatic.shapes import busiest
from loopwright.search import Chooser
from loopwright.steps.versions import with_strides
from loopwright.transform.marking import prefetch_along
from loopwright.transform.marks import Unroll
from loopwright.transform.nest import Nest
from loopwright.transform.tree import leaves

Shaping = Callable[[Nest, Chooser], Nest]
# With up to this many strides, each mix of 1 and 2 gets a version.
MAX_MIXED = 2
MAX_WRITTEN_OUT = 8


@dataclass(frozen=True, slots=True)
class _Fetch:
    loop: str
    array: str
    along: str
    ahead: int


def run_time_strides(nest: Nest) -> list[str]:
    """Those of the innermost loops around the deepest statements."""
    inside = [(leaf, path) for leaf, path in leaves(nest.tree) if path]
    working = busiest(inside) if inside else []
    found = (
        run_time_stride(nest, element, path[-1])
        for leaf, path in inside
        if leaf in working
        for element, _ in memory_accesses(nest, [(leaf, path)])
    )
    return list(dict.fromkeys(filter(None, found)))


def by_strides(nest: Nest, choose: Chooser, shape: Shaping) -> Nest:
    """Strides of 1 make rows that the other rules can work with. Strides of 2 come from colours and coarser grids."""
    names, shaped = run_time_strides(nest), shape(nest, choose)
    fetches = list(_fetches(shaped, choose, first=4))
    versions = []
    is_nested = any(len(path) > 1 for _, path in leaves(nest.tree))
    why = "with strides of 1 the loops walk along rows" if is_nested else "compilers make this version of a single loop"
    if choose.flag("unit_strides", is_nested, why):
        unit = shape(with_strides(nest, dict.fromkeys(names, 1)), choose.within("unit"))
        versions.append(_fetching(unit, list(_fetches(unit, choose.within("unit"), first=0)), stride=1))
    why = "colours and coarser grids have strides of 2, and a known stride asks for each cache line only once"
    if fetches and shaped.tree == nest.tree and choose.flag("double_strides", why=why):
        mixes = product((2, 1), repeat=len(names)) if len(names) <= MAX_MIXED else [(2,) * len(names)]
        known = (with_strides(shaped, dict(zip(names, mix, strict=True))) for mix in mixes if 2 in mix)
        versions += [_fetching(version, fetches, stride=2) for version in known]
    possible = (replace(version, earlier=(), general=None) for version in versions if version.known.possible)
    return replace(_fetching(shaped, fetches, stride=None), earlier=(*nest.earlier, *possible))


def _fetches(nest: Nest, choose: Chooser, first: int) -> Iterator[_Fetch]:
    """Hardware fetches along a row, but not across the gap to the next one."""
    inside = [] if nest.context.portable else list(leaves(nest.tree))
    working = busiest(inside) if inside else []
    for path in dict.fromkeys(path for leaf, path in inside if leaf in working):
        *outer, inner = [loop for loop in path if not nest.loop(loop).has(Unroll)] or [""]
        accesses = memory_accesses(nest, [placed for placed in inside if placed[1] == path])
        streams = [element for element, _ in accesses if address_step(element, inner) not in (None, ZERO)]
        across = [loop for loop in outer if {None, ZERO, ONE}.isdisjoint(address_step(e, loop) for e in streams)]
        why = "hardware does not fetch across the gap between rows" if first else "hardware fetches dense rows itself"
        if streams and across and (ahead := choose.one_of(f"{inner}.rows_ahead", [0, 1, 2, 4, 8], first, why)):
            along = choose.one_of(f"{inner}.ahead_along", across, across[-1], "its next rows are needed soonest")
            yield from (_Fetch(inner, array, along, ahead) for array in dict.fromkeys(e.array for e in streams))


def _fetching(nest: Nest, fetches: Sequence[_Fetch], stride: int | None) -> Nest:
    """With a known stride, ask once for each cache line. Without, that would take a pointer for each iteration."""
    for fetch in fetches:
        size = nest.model.arrays[fetch.array].type.size
        every = max(1, min(nest.context.target.cache_line // (stride * size), MAX_WRITTEN_OUT)) if stride else 1
        nest = prefetch_along(nest, fetch.loop, fetch.array, fetch.along, fetch.ahead, every)
    return nest
