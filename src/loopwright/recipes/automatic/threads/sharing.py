"""The ways to share a loop's work among threads, each with an estimate of the time that it leaves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, islice, product
from math import ceil, log2

from loopwright.ir.errors import Refusal
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.shapes import is_box
from loopwright.recipes.automatic.threads.workload import Workload
from loopwright.recipes.automatic.trips import is_short
from loopwright.transform.legality import check
from loopwright.transform.marking import marked
from loopwright.transform.marks import Collapsed, Copy, Parallel, Unroll, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.shares import in_strips, in_waves
from loopwright.transform.tree import Loop, loops

# The steps that one thread does in the time that it takes to start the others and wait for them.
STEPS_TO_START = 8_000
# Shorter pieces of a row do not stream.
LEAST_COLUMNS = 256
FEW_ITERATIONS = 4
# Sizes are guessed, so a way that seems this many times slower than one thread is still tried.
HOPELESS = 4
MOST_ON_OFFER = 4
MOST_REARRANGED = 2
# A loop that is there is good enough if it takes no more than this, against a perfect division.
GOOD_BALANCE = 1.2


@dataclass(frozen=True, slots=True)
class Sharing:
    """Threads share `outer` itself; or strips of `width` iterations of `inner`; or with a `height`, waves of tiles.

    `time` is a fraction of one thread's.
    """

    time: float
    outer: str
    inner: str = ""
    width: int = 0
    height: int = 0

    @property
    def title(self) -> str:
        if self.height:
            return f"waves({self.outer},{self.inner})"
        return f"strips({self.inner})" if self.inner else self.outer

    def arranged(self, nest: Nest) -> tuple[Nest, str]:
        """Also gives the loop to share."""
        if self.height:
            return in_waves(nest, self.outer, self.inner, self.height, self.width)
        return in_strips(nest, self.outer, self.inner, self.width) if self.inner else (nest, self.outer)


def sharings(load: Workload, chain: Sequence[Loop]) -> list[Sharing]:
    """The legal ones for loops that lie directly in each other, the quickest first.

    New loops are made only where those that are there balance badly, and come first only if they clearly beat them.
    """
    nest = load.nest
    free = [loop for loop in chain if _is_free(nest, loop)]
    found = [_whole(load, loop, chain) for loop in free if not loop.has(Vectorize) and _is_legal(nest, loop.name)]
    best = min((each.time for each in found), default=1.0)
    if best > GOOD_BALANCE / nest.context.target.threads:
        others = [replace(each, time=each.time * (1.1 if best < 1 else 1)) for each in _rearranged(load, free)]
        hopeful = (each for each in others if each.time < 1.5 * min(best, 1))
        found += islice(_legal_ones(nest, hopeful), MOST_REARRANGED)
    return sorted((each for each in found if each.time < HOPELESS), key=lambda each: each.time)[:MOST_ON_OFFER]


def _legal_ones(nest: Nest, ways: Iterable[Sharing]) -> Iterator[Sharing]:
    """The quickest first, and one of each title."""
    titles = set()
    for way in sorted(ways, key=lambda each: each.time):
        if way.title not in titles and _is_legal(*way.arranged(nest)):
            titles.add(way.title)
            yield way


def collapsible(nest: Nest, name: str) -> str | None:
    """The loop in it that could be shared along with it."""
    match nest.loop(name).body:
        case (Loop(marks=()) as inner,) if any(not each.has(Unroll) for each, _ in loops(inner.body)):
            if is_box(nest, name, inner.name) and _is_legal(marked(nest, inner.name, Collapsed()), name):
                return inner.name
    return None


def has_few_iterations(load: Workload, name: str) -> bool:
    return load.trips(name) < FEW_ITERATIONS * load.nest.context.target.threads


def _is_free(nest: Nest, loop: Loop) -> bool:
    """It is no part of a block in registers."""
    outer = [nest.loop(name) for name in nest.around(loop.name)]
    in_registers = any(isinstance(mark, Copy) and mark.registers for each in outer for mark in each.marks)
    in_block = loop.has(Unroll) or any(each.has(Unroll, Vectorize) for each in outer)
    return not (in_registers or in_block or is_short(nest, loop.name))


def _is_legal(nest: Nest, name: str) -> bool:
    if any(isinstance(mark, Copy) and mark.registers and not mark.op for mark in nest.loop(name).marks):
        return False
    try:
        check(marked(nest, name, Parallel("static")), "", nest.statements_in(name))
    except Refusal:
        return False
    return True


def _balance(pieces: float, threads: int) -> float:
    """The number of pieces is a guess, so on average half of one is left over."""
    return min(1.0, 1 / threads + 0.5 / max(pieces, 0.5))


def _whole(load: Workload, loop: Loop, chain: Sequence[Loop]) -> Sharing:
    """Each loop further in moves more data between the threads' caches. Buffers are filled by threads too."""
    name, pieces = loop.name, load.trips(loop.name)
    if has_few_iterations(load, name) and (inner := collapsible(load.nest, name)):
        pieces *= load.trips(inner)
    outer = chain[: chain.index(loop)]
    starts = 1 + any(isinstance(mark, Copy) for each in outer[-1:] for mark in each.marks)
    waiting = starts * STEPS_TO_START / max(load.steps(name), 1)
    return Sharing(_balance(pieces, load.nest.context.target.threads) * 1.02 ** len(outer) + waiting, name)


def _rearranged(load: Workload, free: Sequence[Loop]) -> Iterator[Sharing]:
    nest, threads = load.nest, load.nest.context.target.threads
    path = load.busiest(free[-1].name)[1] if free else ()
    deeper = [nest.loop(name) for name in path[path.index(free[-1].name) + 1 :][:1]] if free else []
    cuttable = [loop for loop in (*free, *deeper) if not loop.has(Unroll) and load.trips(loop.name) > 1]
    for outer, inner in combinations_with_replacement(cuttable[:4], 2):
        if outer not in free or (outer is inner and not inner.has(Vectorize)):
            continue
        steps, rows, columns = max(load.steps(outer.name), 1), load.trips(outer.name), load.trips(inner.name)
        widths = {max(_least_width(load, inner), _power_of_two(columns / (k * threads))) for k in (2, 4, 8)}
        if not (widths := {width for width in widths if width < columns}):
            continue
        redone = _redone(load, outer, inner)
        work = {width: 1.05 * (1 + redone / width) for width in sorted(widths)}
        strips = (
            Sharing(work[w] * _balance(columns / w, threads) + STEPS_TO_START / steps, outer.name, inner.name, w)
            for w in work
        )
        yield min(strips, key=lambda each: each.time)
        heights = {_power_of_two(rows / pieces) for pieces in (4 * threads, 16 * threads, rows)}
        tiles = product(sorted(heights), work) if outer is not inner else ()
        waves = (
            Sharing(_by_waves(rows / h, columns / w, steps, threads, work[w]), outer.name, inner.name, w, h)
            for h, w in tiles
        )
        yield from sorted(waves, key=lambda each: each.time)[:1]


def _redone(load: Workload, outer: Loop, inner: Loop) -> int:
    """What each piece of `inner` does anew, in iterations of it: fill buffers, or load data that it then reuses."""
    leaf, path = load.busiest(inner.name)
    marks = (mark for name in path[path.index(outer.name) :] for mark in load.nest.loop(name).marks)
    packed = [mark.element for mark in marks if isinstance(mark, Copy) and not mark.registers]
    return sum(inner.name not in names_in(leaf.here(element)) for element in packed) + 2 * load.repeats(inner.name)


def _by_waves(rows: float, columns: float, steps: float, threads: int, work: float) -> float:
    waves = ceil(rows) + ceil(columns) - 1
    return work * _balance(rows * columns / waves, threads) + waves * STEPS_TO_START / steps


def _least_width(load: Workload, loop: Loop) -> int:
    """In iterations, which may each hold a short stretch of a row."""
    path = load.busiest(loop.name)[1]
    inner = [name for name in path[path.index(loop.name) + 1 :] if not load.nest.loop(name).has(Unroll)]
    if len(inner) > 1:
        return 1
    return _power_of_two(LEAST_COLUMNS / max(load.trips(inner[0]) if inner else 1, 1))


def _power_of_two(number: float) -> int:
    return 1 << round(log2(max(number, 1)))
