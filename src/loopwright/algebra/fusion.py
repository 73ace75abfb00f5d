"""Choosing each task's order of loops, and which loops are fused."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations, product

from loopwright.algebra.naming import Spellings
from loopwright.algebra.tasks import Array, Task, Work
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element
from loopwright.ir.stmt import Assign
from loopwright.ir.walk import substitute
from loopwright.search import Chooser

Bounds = tuple[frozenset[Affine], frozenset[Affine]]
"""A counter runs from the greatest of the first to the least of the second."""


@dataclass(frozen=True, slots=True, eq=False)
class Placed:
    """A task with its indices as the counters of its `loops`, outermost first."""

    task: Task
    code: Assign
    loops: tuple[Bounds, ...]
    target: Element
    reads: tuple[Element, ...]

    @property
    def elements(self) -> tuple[Element, ...]:
        return self.target, *self.reads

    def conflicts(self, other: Placed) -> list[tuple[Element, Element]]:
        """The accesses that must keep their order."""
        if self.task.fold and other.task.fold and self.target.array == other.target.array:
            return []
        pairs = [*product([self.target], other.elements), *product(self.reads, [other.target])]
        return [(one, two) for one, two in pairs if one.array == two.array]


@dataclass(frozen=True, slots=True)
class Loop:
    """With several `threads`, each takes some iterations, and has its own copy of the sums that run across them."""

    counter: Affine
    bounds: Bounds
    body: tuple[Node, ...]
    threads: int = 1


Node = Loop | Placed


@dataclass(frozen=True, slots=True)
class Schedule:
    """`steps` say in words how it differs from one nest for each task."""

    tree: tuple[Node, ...]
    steps: tuple[str, ...]


def schedule(work: Work, choose: Chooser, fusing: bool = True) -> Schedule:
    """Without `fusing`, each task has its own nest."""
    names = Spellings([*work.signature.taken, *work.arrays])
    scheduler = _Scheduler(work.arrays, [Affine.of(names.new(each)) for each in "ijk"], choose, fusing)
    tree = scheduler.level([scheduler.placed(task) for task in work.tasks], 0)
    fused = (dict.fromkeys(leaf.target.array for leaf, _ in leaves([node])) for node in tree)
    return Schedule(tree, (*(f"fuse({', '.join(names)})" for names in fused if len(names) > 1), *scheduler.departures))


def leaves(tree: Iterable[Node], around: tuple[Loop, ...] = ()) -> Iterator[tuple[Placed, tuple[Loop, ...]]]:
    for node in tree:
        yield from leaves(node.body, (*around, node)) if isinstance(node, Loop) else [(node, around)]


def axis_of(counter: Affine, elements: Iterable[Element]) -> int | None:
    """One along which all the elements are at the counter. Those that meet then do so within one iteration."""
    places = [element.subscripts for element in elements]
    return next((axis for axis in (0, 1) if all(place[axis] == counter for place in places)), None)


@dataclass(slots=True)
class _Scheduler:
    arrays: Mapping[str, Array]
    counters: Sequence[Affine]
    choose: Chooser
    fusing: bool
    departures: list[str] = field(default_factory=list)

    def placed(self, task: Task) -> Placed:
        order = self._order(task)
        counter = dict(zip(order, self.counters, strict=False))

        def bounds(index: str) -> Bounds:
            outer = order[: order.index(index)]
            firsts = {counter[a] + gap for a, b, gap in task.gaps if b == index and a in outer}
            ends = [(b, gap) for a, b, gap in task.gaps if a == index and b in outer]
            lasts = {extent - 1 for extent in task.extents[index].difference(*(task.extents[b] for b, _ in ends))}
            return frozenset(firsts or [Affine.of(0)]), frozenset(lasts | {counter[b] - gap for b, gap in ends})

        target, *reads = (substitute(element, counter) for element in (task.target, *task.reads))
        return Placed(task, substitute(task.code, counter), tuple(map(bounds, order)), target, tuple(reads))

    def _order(self, task: Task) -> list[str]:
        """The first guess walks through the caller's matrices as they are stored, and then through temporaries.

        Where that suits every matrix, the other orders are left to the recipe, which has them too.
        """
        inwardness, across = Counter[str](), set[str]()
        for element in {task.target, *task.reads}:
            array = self.arrays[element.array]
            if all(element.subscripts):
                line, along = map(str, element.subscripts if array.by_rows else element.subscripts[::-1])
                weight = (1 if array.is_temporary else 4) + (element == task.target)
                inwardness[along] += weight
                inwardness[line] -= weight
                across.add(line)
        first = sorted(task.extents, key=inwardness.__getitem__)
        if task.starts or len(first) < 2 or (across and first[-1] not in across):
            return first
        name, orders = task.target.array, list(map("".join, permutations(first)))
        if (order := self.choose.one_of(f"{name}.order", orders, why="it crosses the fewest lines")) != orders[0]:
            self.departures.append(f"interchange({name})")
        return list(order)

    def level(self, members: Sequence[Placed], depth: int) -> tuple[Node, ...]:
        """`members` share `depth` loops."""
        groups = _Groups(members, depth)
        for one, other in self._sharing(members, depth) if self.fusing else ():
            if not (joined := groups.joining(one, other, self.counters[depth])):
                continue
            if self._is_wanted(one, other, joined, depth):
                groups.join(joined)
            else:
                groups.apart.append({one, other})
        return tuple(
            Loop(self.counters[depth], group[0].loops[depth], self.level(group, depth + 1))
            if group[0].loops[depth:]
            else group[0]
            for group in groups.in_order()
        )

    def _sharing(self, members: Sequence[Placed], depth: int) -> list[tuple[Placed, Placed]]:
        """The pairs whose loops run through an array together: those that share a matrix first."""
        ranks = {}
        for one, other in combinations([each for each in members if each.loops[depth:]], 2):
            pairs = (pair for pair in product(one.elements, other.elements) if pair[0].array == pair[1].array)
            shared = [a for a, b in pairs if axis_of(self.counters[depth], (a, b)) is not None]
            if shared and one.loops[depth] == other.loops[depth]:
                ranks[one, other] = max(sum(map(bool, element.subscripts)) for element in shared), one.task.starts
        return sorted(ranks, key=ranks.__getitem__, reverse=True)

    def _is_wanted(self, one: Placed, other: Placed, joined: Sequence[Placed], depth: int) -> bool:
        names = one.target.array, other.target.array
        if one.task.starts and names[0] == names[1]:
            return True
        first, why = True, "one trip through memory then serves both"
        if any(len(each.loops) > 2 for each in joined):
            first, why = False, "a product of matrices is best blocked by itself"
        label = f"{'inner_' * depth}fuse({names[0]}, {names[1]})"
        if not (wanted := self.choose.flag(label, first, why)) and first and depth:
            self.departures.append(f"apart({names[0]}, {names[1]})")
        return wanted


class _Groups:
    """Tasks that share a loop. Those in a set of `apart` never will."""

    def __init__(self, members: Sequence[Placed], depth: int) -> None:
        self._members, self._depth = members, depth
        self._group = {each: [each] for each in members}
        self._conflicts = {(a, b): found for a, b in combinations(members, 2) if (found := a.conflicts(b))}
        self._later = {a: [b for b in members if (a, b) in self._conflicts] for a in members}
        self._earlier = {b: [a for a in members if (a, b) in self._conflicts] for b in members}
        self.apart: list[set[Placed]] = []

    def joining(self, one: Placed, other: Placed, counter: Affine) -> list[Placed]:
        """Their groups, with all that must run between those. Empty if they are one, or cannot be."""
        if self._group[one] is self._group[other]:
            return []
        between = self._reached([one, other], self._later.__getitem__)
        between &= self._reached([one, other], self._earlier.__getitem__)
        joined = [each for each in self._members if each in between]
        is_alike = all(each.loops[self._depth :][:1] == one.loops[self._depth :][:1] for each in joined)
        meetings = (pair for both in combinations(joined, 2) for pair in self._conflicts.get(both, ()))
        is_legal = is_alike and all(axis_of(counter, pair) is not None for pair in meetings)
        return joined if is_legal and not any(pair <= between for pair in self.apart) else []

    def join(self, joined: list[Placed]) -> None:
        self._group |= dict.fromkeys(joined, joined)

    def in_order(self) -> Iterator[list[Placed]]:
        waiting = {each: self._group[each] for each in self._members}
        while waiting:
            ready = next(g for g in waiting.values() if all(e in g or e not in waiting for e in self._before(g)))
            waiting = {each: group for each, group in waiting.items() if group is not ready}
            yield ready

    def _before(self, group: Iterable[Placed]) -> Iterator[Placed]:
        return (earlier for each in group for earlier in self._earlier[each])

    def _reached(self, pending: list[Placed], neighbours: Callable[[Placed], list[Placed]]) -> set[Placed]:
        found: set[Placed] = set()
        while pending:
            if (each := pending.pop()) not in found:
                found.update(self._group[each])
                pending += (neighbour for member in self._group[each] for neighbour in neighbours(member))
        return found
