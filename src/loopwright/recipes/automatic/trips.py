"""How many iterations loops have, as far as the build and the user's markers tell."""

from loopwright.analysis.formula import Formula, equal, every, some
from loopwright.ir.affine import Affine
from loopwright.transform.lowering.tree import constant_range
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf

FEW_TRIPS = 16


def trips_within(nest: Nest, loop: str, runs: Formula) -> int | None:
    """The most iterations in this build, where macros have values. None if only the run can tell."""
    macros = every(equal(size.name, size.value) for size in nest.model.sizes.values() if size.value is not None)
    values = constant_range(Affine.of(loop), runs & macros)
    return None if values is None else values.stop - values.start


def runs_of(nest: Nest, loop: str) -> Formula:
    """Where any of its statements runs."""
    return some(dict.fromkeys(leaf.domain for leaf, _ in nest.leaves_in(loop)))


def most_trips(nest: Nest, loop: str) -> int | None:
    return trips_within(nest, loop, runs_of(nest, loop) & nest.known)


def leaf_trips(nest: Nest, leaf: Leaf, loop: str) -> int | None:
    return trips_within(nest, loop, leaf.domain & nest.known)


def is_short(nest: Nest, loop: str) -> bool:
    """The marker calls all the source's loops short that this one was made from."""
    if not nest.context.short:
        return False
    moved = (c for leaf, _ in nest.leaves_in(loop) for c, value in leaf.binding.items() if loop in value.names)
    names = {nest.model.counted_by[counter] for counter in moved if counter in nest.model.counted_by}
    return bool(names) and names <= nest.context.short


def is_brief(nest: Nest, loop: str) -> bool:
    """It is called short, or has few iterations."""
    return is_short(nest, loop) or (most_trips(nest, loop) or FEW_TRIPS) < FEW_TRIPS
