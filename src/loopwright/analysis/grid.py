"""One space for all statements of a nest that reads its own results: where each result lies, and the step of its sum.

However a factorisation is written, by rows, by columns or step by step, its statements fall on the same points.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from loopwright.analysis.dependences import dependences_between, in_later, later
from loopwright.analysis.formula import Formula, equal, every, less, some
from loopwright.analysis.model import Statement, written_arrays
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element
from loopwright.ir.walk import names_in

Axis = Mapping[Statement, Affine]
"""A coordinate of each statement's instances, in terms of its counters."""


@dataclass(frozen=True, eq=False)
class Grid:
    """No dependence runs backwards along any of the `places`. The last of them walks along the results' rows.

    A place is its subscript times its entry in `signs`. Its entry in `ties` gives that coordinate of the results which
    the `main` update reads, if it moves with the sum. Along the `free` places no result depends on another.
    With `steps`, the steps of the sums are such an axis too, and every tie equals it. `order` is then the order in
    which the statements can run one after another within a step. The `ahead` statements wait for no sum.
    """

    main: Statement
    ahead: tuple[Statement, ...]
    order: tuple[Statement, ...]
    places: tuple[Axis, ...]
    signs: tuple[int, ...]
    ties: tuple[Affine | None, ...]
    free: tuple[bool, ...]
    steps: Axis | None


def result_of(statement: Statement) -> Element | None:
    return next((access.element for access in statement.accesses if access.written), None)


def summed_along(statement: Statement, depth: int) -> str | None:
    """The one counter from `depth` on that moves an operand but not the result."""
    result = result_of(statement)
    idle = [counter for counter in statement.counters[depth:] if result and counter not in names_in(result)]
    return idle[0] if len(idle) == 1 and any(idle[0] in names_in(e) for e in statement.incoming) else None


def own_operands(statement: Statement, statements: Sequence[Statement], depth: int) -> list[Element]:
    """What an update reads anew for each term, in arrays that the `statements` write."""
    written = written_arrays(statements)
    step = summed_along(statement, depth)
    return [e for e in statement.elements if e.array in written and e in statement.incoming and step in names_in(e)]


@lru_cache(maxsize=256)
def grid_of(statements: tuple[Statement, ...], depth: int, temporaries: frozenset[str], known: Formula) -> Grid | None:
    """For the statements of one loop, which has `depth` loops around it."""
    main = max(statements, key=lambda s: (len(s.counters), bool(own_operands(s, statements, depth))))
    step = summed_along(main, depth)
    if not step or not own_operands(main, statements, depth):
        return None
    subscripts = _result_subscripts(main, statements, depth, temporaries)
    if not subscripts or len(subscripts) != len(main.counters) - depth - 1:
        return None
    found = _Finder(statements, main, depth, known)
    places, signs = [], []
    for position, subscript in enumerate(subscripts, start=-len(subscripts)):
        for sign in (1, -1):
            wanted = {s: _result_subscripts(s, statements, depth, temporaries)[position:][:1] for s in found.waiting}
            if axis := found.axis(subscript * sign, {s: [each * sign for each in wanted[s]] for s in wanted}):
                places.append(axis)
                signs.append(sign)
                break
        else:
            return None
    ties = tuple(found.tie(axis, sign, step) for axis, sign in zip(places, signs, strict=True))
    known_ties = {tie for tie in ties if tie}
    if not known_ties:
        return None
    steps = order = None
    if len(known_ties) == 1 and (tie := known_ties.pop()).slope(step) == 1:
        steps = found.axis(tie, {s: _moved_by(s, summed_along(s, depth)) for s in found.waiting})
        order = found.order_within(steps) if steps else None
    ahead = tuple(s for s in statements if s not in found.waiting)
    free = tuple(map(found.is_free, places))
    return Grid(main, ahead, order or found.waiting, tuple(places), tuple(signs), ties, free, steps if order else None)


def _result_subscripts(
    statement: Statement, statements: Sequence[Statement], depth: int, temporaries: frozenset[str]
) -> list[Affine]:
    """Those that move. A temporary stands for the element that it is stored in."""
    result = result_of(statement)
    if result and result.array in temporaries:
        around = (s for s in statements if s.counters == statement.counters[: len(s.counters)])
        stores = (result_of(s) for s in around if result in s.incoming and not s.keeps_last_value)
        lasting = [store for store in stores if store and store.array not in temporaries]
        result = max(lasting, key=lambda store: len(set(store.subscripts)), default=None)
    own = set(statement.counters[depth:])
    return [s for s in result.subscripts if s and s.names & own] if result else []


def _moved_by(statement: Statement, counter: str | None) -> list[Affine]:
    """The subscripts that the counter moves, each signed so that it grows."""
    subscripts = (s for element in statement.elements for s in element.subscripts if s and counter)
    return list(dict.fromkeys(s * slope for s in subscripts if (slope := s.slope(str(counter))) in (1, -1)))


class _Finder:
    """Answers questions about the dependences within one run of the loop."""

    def __init__(self, statements: tuple[Statement, ...], main: Statement, depth: int, known: Formula) -> None:
        self.main, self.depth = main, depth
        self.within = known & every(equal(name, later(name)) for name in main.counters[:depth])
        self.pairs: dict[tuple[Statement, Statement], Formula] = {}
        for pair in product(statements, statements):
            pairs = some(dict.fromkeys(dependence.pairs for dependence in dependences_between(*pair))) & self.within
            if pairs.possible:
                self.pairs[pair] = pairs
        waiting = {s for s in statements if s is main or summed_along(s, depth)}
        while more := {sink for source, sink in self.pairs if source in waiting} - waiting:
            waiting |= more
        self.waiting = tuple(s for s in statements if s in waiting)
        self.pairs = {pair: pairs for pair, pairs in self.pairs.items() if pair[0] in waiting}

    def axis(self, of_main: Affine, likely: Mapping[Statement, Sequence[Affine]]) -> Axis | None:
        """Coordinates for the other statements, the `likely` ones first, with which no dependence runs backwards."""
        offers = {s: list(dict.fromkeys([*likely[s], *self._guesses(s)])) for s in self.waiting if s is not self.main}
        return next(self._completed({}, [(self.main, [of_main]), *offers.items()]), None)

    def _guesses(self, statement: Statement) -> list[Affine]:
        moving = [each for counter in statement.counters[self.depth :] for each in _moved_by(statement, counter)]
        return moving + [-each for each in moving]

    def _completed(self, axis: Axis, offers: Sequence[tuple[Statement, Sequence[Affine]]]) -> Iterator[Axis]:
        if not offers:
            yield axis
            return
        statement, values = offers[0]
        for value in values:
            wider = {**axis, statement: value}
            joined = (pair for pair in self.pairs if statement in pair and pair[0] in wider and pair[1] in wider)
            if not any(_may_hold(self.pairs[pair], less(*reversed(_ends(wider, *pair)))) for pair in joined):
                yield from self._completed(wider, offers[1:])

    def is_free(self, axis: Axis) -> bool:
        return not any(_may_hold(pairs, less(*_ends(axis, *pair))) for pair, pairs in self.pairs.items())

    def tie(self, axis: Axis, sign: int, step: str) -> Affine | None:
        main = self.main
        subscripts: list[Affine] = [s * sign for e in main.elements for s in e.subscripts if s and s.slope(step)]
        for value, operand in product(subscripts, own_operands(main, self.waiting, self.depth)):
            flows = [
                (found.pairs & self.within, equal(axis[source], in_later(value, main.counters)))
                for source in self.waiting
                for found in dependences_between(source, main)
                if found.kind == "flow" and found.elements[1] == operand
            ]
            if any(pairs.possible for pairs, _ in flows) and all(pairs.implies(tied) for pairs, tied in flows):
                return value
        return None

    def order_within(self, steps: Axis) -> tuple[Statement, ...] | None:
        """Each statement after those that it waits for in the same step; the sums as late as they can be."""
        edges = {pair for pair, pairs in self.pairs.items() if _may_hold(pairs, equal(*_ends(steps, *pair)))}
        left, order = sorted(self.waiting, key=lambda s: bool(summed_along(s, self.depth))), []
        while left:
            ready = next((s for s in left if not any((other, s) in edges for other in left if other is not s)), None)
            if ready is None:
                return None
            left.remove(ready)
            order.append(ready)
        return tuple(order)


def _ends(axis: Axis, source: Statement, sink: Statement) -> tuple[Affine, Affine]:
    return axis[source], in_later(axis[sink], sink.counters)


@lru_cache(maxsize=4096)
def _may_hold(pairs: Formula, condition: Formula) -> bool:
    return (pairs & condition).possible
