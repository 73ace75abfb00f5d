"""Ready-made recipes for any nest. They use only the public steps and queries, so each can be copied and changed.

Those that take a `loop` start there, or else at every outer loop. Where a loop does not suit, they try those inside it.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress

from loopwright import steps
from loopwright.ir.errors import Refusal
from loopwright.search import Chooser, first_guess
from loopwright.transform.legality import Violation
from loopwright.transform.nest import Nest

_Shape = Callable[[Nest, str, Chooser], Nest]
_SIZES = (4, 8, 16, 32, 64, 128, 256, 512, 1024)


def permuted(nest: Nest, choose: Chooser, loop: str | int | None = None) -> Nest:
    """Try the orders of a band, starting from the present one. The choices are `i.place1`, `i.place2`, ...

    for i: for j: for k: S   ->   for i: for k: for j: S
    """

    def shape(nest: Nest, name: str, choose: Chooser) -> Nest:
        left, order = _several(nest, name), list[str]()
        while len(left) > 1:
            order.append(choose.one_of(f"place{len(order) + 1}", left))
            left.remove(order[-1])
        return steps.permute(nest, [*order, *left])

    def can_move(nest: Nest, name: str, choose: Chooser) -> Nest:
        """The present order is always legal, so it shows nothing."""
        names = _several(nest, name)
        for inner in names[2:]:
            with suppress(Refusal):
                return steps.interchange(nest, name, inner)
        return steps.interchange(nest, name, names[1])

    return _wherever(nest, choose, loop, shape, can_move)


def tiled(nest: Nest, choose: Chooser, loop: str | int | None = None, levels: int = 1) -> Nest:
    """Tile a band, with `levels` tiles inside each other. The choices are `i.j_size` and, further out, `i.j_size2`, ...

    for i: for j: S   ->   for i_tile: for j_tile: for i: for j: S
    """
    if not 1 <= levels <= 3:
        raise nest.refusal(f"there can be 1, 2 or 3 levels of tiles, not {levels}")

    def shape(nest: Nest, name: str, choose: Chooser) -> Nest:
        names = _several(nest, name)
        sizes = [[choose.one_of(f"{each}_size", _SIZES, first=128 if each == names[-1] else 32) for each in names]]
        for level in range(2, levels + 1):
            below = zip(names, sizes[-1], strict=True)
            sizes.append([choose.one_of(f"{n}_size{level}", (2 * s, 4 * s, 8 * s), first=4 * s) for n, s in below])
        for of_level in reversed(sizes):
            nest = steps.tile(nest, names, of_level)
        return nest

    return _wherever(nest, choose, loop, shape)


def time_tiled(nest: Nest, choose: Chooser) -> Nest:
    """Fuse, skew and tile as isl's scheduler finds, so that a stencil runs several steps on data that is in the cache.

    The choices are `size` and `fuse`.

    for t: {for i: S; for i: T}   ->   for t_tile: for i_tile: for t: for i from 2*t: {S; T}
    """
    return steps.schedule(nest, tile=choose.one_of("size", _SIZES[1:6], first=32), fuse=choose.flag("fuse"))


def jammed(nest: Nest, choose: Chooser, loop: str | int | None = None) -> Nest:
    """Unroll and jam the loop around an innermost one, and vectorise that one if its iterations are independent.

    The choices are `i.factor` and `i.vectorize`.

    for i: for j: S(i, j)   ->   for i_block: vector j: {S(2*i_block, j); S(2*i_block + 1, j)}
    """

    def shape(nest: Nest, name: str, choose: Chooser) -> Nest:
        inner, *deeper = _several(nest, name)[1:]
        if deeper:
            raise nest.refusal(f"{inner} is not an innermost loop")
        nest = steps.unroll_and_jam(nest, name, choose.one_of("factor", (2, 3, 4, 6, 8), first=4))
        if steps.is_parallel(nest, inner) and choose.flag("vectorize"):
            with suppress(Refusal):
                return steps.vectorize(nest, inner)
        return nest

    return _wherever(nest, choose, loop, shape)


def threaded(nest: Nest, choose: Chooser, loop: str | int | None = None) -> Nest:
    """Share the outermost loops whose iterations are independent among threads. The choice is `i.schedule`.

    for t: for i: for j: S   ->   for t: parallel for i: for j: S
    """

    def shape(nest: Nest, name: str, choose: Chooser) -> Nest:
        return steps.parallelize(nest, name, choose.one_of("schedule", ("static", "guided", "dynamic")))

    return _wherever(nest, choose, loop, shape)


def _several(nest: Nest, name: str) -> list[str]:
    names = steps.band(nest, name)
    if len(names) < 2:
        raise nest.refusal(f"{name} holds no other loop")
    return names


def _wherever(nest: Nest, choose: Chooser, loop: str | int | None, shape: _Shape, test: _Shape | None = None) -> Nest:
    """Shape the outermost loops that pass the `test`, which by default is that the first values work."""
    start = steps.name_of(nest, 1 if loop is None else loop)
    waiting = steps.outer_loops(nest) if loop is None else [start]
    refusals, is_shaped = [], False
    while waiting:
        name = waiting.pop(0)
        try:
            first_guess(lambda trial: (test or shape)(nest, name, trial))  # noqa: B023
        except Refusal as refusal:
            refusals.append(refusal)
            path = steps.path_of(nest, name)
            waiting[:0] = [each for each in steps.loops(nest) if steps.path_of(nest, each).rpartition(".")[0] == path]
        else:
            nest, is_shaped = shape(nest, name, choose.within(name)), True
    if not is_shaped:
        raise max(refusals, key=lambda refusal: isinstance(refusal, Violation))
    return nest


LIBRARY: Mapping[str, Callable[..., Nest]] = {
    recipe.__name__: recipe for recipe in (permuted, tiled, time_tiled, jammed, threaded)
}
