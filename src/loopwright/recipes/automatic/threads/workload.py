"""How much work the loops of a nest hold, at sizes that are typical where the build does not fix them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import prod

from loopwright.analysis.formula import Formula, equal
from loopwright.analysis.model import Model, Statement
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Index, Var
from loopwright.ir.stmt import Declare
from loopwright.ir.walk import find, names_in
from loopwright.transform.legality import Placed
from loopwright.transform.lowering.teams import INSTANCES_IN_ROW
from loopwright.transform.marks import Diagonals, Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Path

# By the rank of the arrays. They leave a remainder for every size of block.
TYPICAL_SIZES = (100_003, 100_003, 1_213, 127)
TYPICAL_REPEATS = 101
SHORT = 32
# The lanes that a vector is worth, if its elements are copied one by one to a buffer and back.
LANES_WITH_COPIES = 2


@dataclass(frozen=True, slots=True)
class Workload:
    """Work is counted in steps: one statement, for one element or one vector."""

    nest: Nest

    def trips(self, name: str) -> int:
        """For the statement with the most work in it."""
        leaf, path = self.busiest(name)
        return self._trips((leaf, path))[path.index(name)]

    def steps(self, name: str) -> float:
        """Each time that the loop is entered."""
        depth = len(self.nest.around(name))
        return sum(self._steps(placed, depth) for placed in self.nest.leaves_in(name))

    def total(self, name: str) -> float:
        return sum(self._steps(placed, 0) for placed in self.nest.leaves_in(name))

    def busiest(self, name: str) -> Placed:
        return max(self.nest.leaves_in(name), key=lambda placed: self._steps(placed, 0))

    def is_uneven(self, name: str) -> bool:
        """Its early and late iterations differ in their work, or the data decides."""
        leaf, path = self.busiest(name)
        depth = path.index(name) + 1
        early, late = (prod(self._trips((leaf, path), name, part)[depth:]) for part in (0.02, 0.75))
        return leaf.statement.has_loop or max(early, late) > 1.25 * min(early, late)

    def repeats(self, name: str) -> bool:
        """Its iterations are single passes over the same data, as the steps of a time loop are."""
        leaf = self.busiest(name)[0]
        return _repeats(leaf.statement) and abs(leaf.counters[0].coefficient(name)) == 1

    def _steps(self, placed: Placed, depth: int) -> float:
        each = INSTANCES_IN_ROW if placed[0].statement.has_loop else 1
        return prod(self._trips(placed)[depth:]) * each / self.lanes(placed)

    def lanes(self, placed: Placed) -> int:
        path = [self.nest.loop(name) for name in placed[1]]
        lanes = prod(mark.lanes for loop in path for mark in loop.marks if isinstance(mark, Vectorize))
        return min(lanes, LANES_WITH_COPIES) if any(loop.has(Diagonals) for loop in path) else lanes

    def _trips(self, placed: Placed, name: str = "", part: float = 0.5) -> tuple[int, ...]:
        return _trips(placed[0].domain, placed[1], _sizes(self.nest.model), name, part)


@lru_cache(maxsize=4096)
def _trips(domain: Formula, path: Path, sizes: tuple[tuple[str, int], ...], name: str, part: float) -> tuple[int, ...]:
    """Each loop is taken in the middle of those around it; the loop `name`, after that `part` of its iterations."""
    for size, wanted in sizes:
        if size in domain.names:
            domain = _fixed(domain, size, [*range(wanted, wanted + 3), 1, 0])
    found = []
    for loop in path:
        low, high = domain.minimum(Affine.of(loop)), domain.maximum(Affine.of(loop))
        if low is None or high is None:
            return (0,) * len(path)
        found.append(high - low + 1)
        domain = _fixed(domain, loop, [low + int((high - low) * (part if loop == name else 0.5)), low])
    return tuple(found)


def _fixed(domain: Formula, name: str, values: Iterable[int]) -> Formula:
    """At the first value that leaves any work."""
    return next((found.exists([name]) for value in values if (found := domain & equal(name, value)).possible), domain)


@lru_cache(maxsize=64)
def _sizes(model: Model) -> tuple[tuple[str, int], ...]:
    """A parameter that takes iterations away is small. So are all, in a nest that has loaded the bounds of one row."""
    typical = TYPICAL_SIZES[min(_rank(model), len(TYPICAL_SIZES) - 1)]
    signs: dict[str, set[bool]] = {}
    small = set()
    for statement in model.statements:
        for value in (constraint.value for piece in statement.domain.pieces for constraint in piece):
            adds = {name: value.coefficient(name) >= 0 for name in value.names - set(statement.counters)}
            for name in adds if value.names & set(statement.counters) else ():
                signs.setdefault(name, set()).add(adds[name])
                small |= {name} if not adds[name] and any(adds.values()) else set()
            signs |= {name: set() for name in adds if name not in signs}
    known = {size.name: size.value for size in model.sizes.values() if size.value is not None}
    known = dict.fromkeys(_repeat_counts(model), TYPICAL_REPEATS) | known
    typical = 2 * INSTANCES_IN_ROW if _loaded(model) & signs.keys() else typical
    return tuple((n, known.get(n, 3 if n in small or True not in signs[n] else typical)) for n in sorted(signs))


def _repeats(statement: Statement) -> bool:
    """Its outermost loop moves through no array, though it may choose one of several."""
    subscripts = (each for element in statement.elements for each in element.subscripts[1 - len(statement.counters) :])
    return len(statement.counters) > 1 and not any(each and statement.counters[0] in each.names for each in subscripts)


def _repeat_counts(model: Model) -> set[str]:
    """The parameters that say how often the deepest statement passes over its data, and nothing else."""
    statement = max(model.statements, key=lambda each: len(each.counters))
    if not _repeats(statement):
        return set()
    outermost, *others = (_limiting(statement, name) for name in statement.counters)
    return outermost.difference(*others)


def _rank(model: Model) -> int:
    """The most loops of unknown length that move through one array. Two with one length count as a matrix."""
    ranks = [1]
    short = {size.name for size in model.sizes.values() if size.value is not None and size.value <= SHORT}
    for statement in model.statements:
        sizes = {name: _limiting(statement, name) - short for name in statement.counters}
        long = {name for name in sizes if sizes[name]}
        for element in (each for each in statement.elements if not model.arrays[each.array].temporary):
            ranks.append(sum(each is None or not long.isdisjoint(each.names) for each in element.subscripts))
        ranks += (2 for one, other in combinations(sizes.values(), 2) if one & other)
    return max(ranks)


def _limiting(statement: Statement, counter: str) -> set[str]:
    """The parameters that its range depends on."""
    pieces = statement.domain.exists(set(statement.counters) - {counter}).pieces
    limits = (limit.value.names for piece in pieces for limit in piece)
    return {name for names in limits if counter in names for name in names} - {counter}


def _loaded(model: Model) -> set[str]:
    found: set[str] = set()
    for code in (guard.code for guard in (*model.early, *model.late)):
        if isinstance(code, Declare) and code.value:
            inputs = names_in(code.value) | {each.name for each in find(code.value, Var) if not each.serial}
            if inputs & found or any(names_in(load) for load in find(code.value, Index)):
                found.add(code.variable.name)
    return found
