"""The regions of a file without markers, in any language: which nests they are, and what they are called."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Generic, TypeVar

from loopwright.ir.errors import Refusal, Span
from loopwright.ir.region import Dialect, Region
from loopwright.source.openmp import TakenOver, TakeOver

MAX_GROWN = 4
MAX_BETWEEN = 8
_NUMBERED = re.compile(r"(.+)\.loop(\d{1,6})(?:-(\d{1,6}))?")

Own = TypeVar("Own")


@dataclass(frozen=True, slots=True)
class Fit:
    """Code that is modelled as a whole. `arrays` are those that it runs through, if it can be fused at all."""

    depth: int
    arrays: frozenset[str]


@dataclass(frozen=True, slots=True)
class Selection:
    """`judge` tells whether a region is modelled as a whole; without it, every outermost nest is taken as it is.

    With `lines`, only the regions that hold one of them are wanted. With `take_over`, OpenMP constructs are offered
    to it, in marked regions too. If any of the `labels` is such as `smooth.loop0` or `smooth.loop1-2`, the regions are
    those outermost nests of that function, counted from 0.
    """

    judge: Callable[[Region, Dialect], Fit | Refusal] | None = None
    lines: frozenset[int] | None = None
    take_over: TakeOver | None = None
    labels: tuple[str, ...] = ()

    def wants(self, first: int, last: int) -> bool:
        return self.lines is None or not self.lines.isdisjoint(range(first, last + 1))


@dataclass(frozen=True, eq=False, slots=True)
class Item(Generic[Own]):
    """A statement. `own` is the reader's form of it, and `inner` holds the runs of statements directly inside.

    Only a nest has `words`, its tokens. `is_directed`: a directive makes it one piece with all that it holds.
    `joins`: it may be in one region with the statement before it. `is_team`: it is a parallel region, which counts
    as a nest only if it is taken over.
    """

    own: Own
    function: str
    first_line: int
    last_line: int
    inner: tuple[tuple[Item[Own], ...], ...]
    words: tuple[str, ...] = ()
    is_directed: bool = False
    joins: bool = True
    is_team: bool = False

    @property
    def is_nest(self) -> bool:
        return bool(self.words)


def outermost(items: Iterable[Item[Own]]) -> Iterator[Item[Own]]:
    for item in items:
        yield from [item] if item.is_nest else _nests_in(item)


def _nests_in(item: Item[Own]) -> Iterator[Item[Own]]:
    return outermost(inner for run in item.inner for inner in run)


def _all_nests(items: Iterable[Item[Own]]) -> Iterator[Item[Own]]:
    for nest in outermost(items):
        yield nest
        yield from _all_nests(_nests_in(nest))


def _all_runs(runs: Iterable[Sequence[Item[Own]]]) -> Iterator[Sequence[Item[Own]]]:
    for run in runs:
        yield run
        yield from _all_runs(inner for item in run for inner in item.inner)


def _names(items: Iterable[Item[Own]]) -> dict[Item[Own], str]:
    """A nest is named after the words in it, in any order, so that it keeps its name when its numbers change.

    Nests of one function that this does not tell apart are named after all their tokens, and copies are counted.
    """

    def named(nest: Item[Own], words: Iterable[object]) -> str:
        return f"{nest.function}.{sha256(repr(list(words)).encode()).hexdigest()[:4]}"

    loose = {
        nest: named(nest, [sum(1 for _ in _all_nests([nest])), *sorted(set(filter(str.isidentifier, nest.words)))])
        for nest in _all_nests(items)
    }
    uses, copies, names = Counter(loose.values()), Counter[str](), {}
    for nest, name in loose.items():
        own = name if uses[name] == 1 else named(nest, nest.words)
        copies[own] += 1
        names[nest] = own if copies[own] == 1 else f"{own}-{copies[own]}"
    return names


def _overlap(one: Span, other: Span) -> bool:
    return one.start < other.end and other.start < one.end


def _taken_apart(loop: Region | Refusal, cause: Refusal) -> Refusal:
    where = cause.span
    span = loop.span if isinstance(loop, Region) else where
    place = "" if not where or not span else f"line {where.line}: " if where.path == span.path else f"{where}: "
    return Refusal(f"only the nests inside this loop are regions; {place}{cause.reason}", span, cause.way_out)


Translate = Callable[[str, Sequence[Own]], Region]


class Division(Generic[Own]):
    """Takes the largest nests that are modelled, each with the neighbours that it could be fused with.

    A nest in which nothing is modelled is a region too. A loop around regions is `refused`, with its reason.
    """

    def __init__(
        self, runs: Sequence[Sequence[Item[Own]]], translate: Translate[Own], dialect: Dialect, selection: Selection
    ) -> None:
        self._translate = translate
        self._dialect = dialect
        self._selection = selection
        self._names = _names(item for run in runs for item in run)
        self._read: dict[tuple[Item[Own], ...], Region | Refusal] = {}
        self._fits: dict[tuple[Item[Own], ...], Fit | Refusal] = {}
        self.regions: list[Region] = []
        self.refused: list[tuple[str, Refusal]] = []
        numbered = [found for label in selection.labels if (found := _NUMBERED.fullmatch(label))]
        for label in numbered:
            self._pick(runs, label[0], label[1], range(int(label[2]), int(label[3] or label[2]) + 1))
        for run in () if numbered else runs:
            self._divide(run)
        self.regions.sort(key=lambda region: region.span.start)

    def _pick(self, runs: Sequence[Sequence[Item[Own]]], name: str, function: str, numbers: range) -> None:
        nests = [each for run in runs for each in outermost(run) if each.function == function]
        if not numbers or numbers.stop > len(nests):
            return
        first, last = nests[numbers[0]], nests[numbers[-1]]
        try:
            if not (run := next((each for each in _all_runs(runs) if first in each and last in each), None)):
                raise Refusal("these loops do not lie side by side in one block")
            region = self._translate(name, [each.own for each in run[run.index(first) : run.index(last) + 1]])
            if any(_overlap(region.span, each.span) for each in self.regions):
                raise Refusal("these loops overlap others that the recipe names", region.span)
            self.regions.append(region)
        except Refusal as refusal:
            self.refused.append((name, refusal))

    def _divide(self, run: Sequence[Item[Own]]) -> None:
        done = 0
        for at, item in enumerate(run):
            before = self._nest_before(run, at) if item.is_nest else None
            if not self._selection.wants(item.first_line if before is None else run[before].last_line, item.last_line):
                continue
            if not item.is_nest or (item.is_team and self._keeps_directives(item)):
                self._descend(item)
            elif at >= done:
                start, done = self._grown(run, at) if self._selection.judge else (at, at + 1)
                self._take(tuple(run[start:done]))

    def _descend(self, item: Item[Own]) -> None:
        for run in item.inner:
            self._divide(run)

    def _take(self, items: tuple[Item[Own], ...]) -> None:
        first = items[0]
        if not self._selection.wants(first.first_line, items[-1].last_line):
            return
        is_whole = not self._selection.judge or first.is_directed
        if not is_whole and isinstance(fit := self._fit(items), Refusal) and self._holds_region(first):
            self.refused.append((self._name(items), _taken_apart(self._region(items), fit)))
            self._descend(first)
        elif isinstance(region := self._region(items), Refusal):
            self.refused.append((self._name(items), region))
        elif self.regions and _overlap(region.span, self.regions[-1].span):
            way_out = "give each statement lines of its own"
            self.refused.append((region.name, Refusal("this loop shares its text with another", region.span, way_out)))
        else:
            self.regions.append(region)

    def _holds_region(self, item: Item[Own]) -> bool:
        nests = sorted(_nests_in(item), key=lambda nest: not self._selection.wants(nest.first_line, nest.last_line))
        return any(
            nest.is_directed or isinstance(self._fit((nest,)), Fit) or self._holds_region(nest) for nest in nests
        )

    def _grown(self, run: Sequence[Item[Own]], at: int) -> tuple[int, int]:
        """A chain of nests is always cut up from its beginning, so the pieces do not depend on which is wanted."""
        start = at
        while (before := self._fusable_before(run, start)) is not None:
            start = before
        last, count = start, 1
        for following in (place for place in range(start + 1, len(run)) if run[place].is_nest):
            is_near = count < MAX_GROWN and self._fusable_before(run, following) == last
            if not (is_near and isinstance(self._fit(tuple(run[start : following + 1])), Fit)):
                if following > at:
                    break
                start, count = following, 0
            last, count = following, count + 1
        return start, last + 1

    def _fusable_before(self, run: Sequence[Item[Own]], at: int) -> int | None:
        if (before := self._nest_before(run, at)) is None or any(map(self._keeps_directives, (run[before], run[at]))):
            return None
        one, other = self._fit((run[before],)), self._fit((run[at],))
        is_fusable = (
            isinstance(one, Fit) and isinstance(other, Fit) and one.depth == other.depth and one.arrays & other.arrays
        )
        return before if is_fusable else None

    def _keeps_directives(self, item: Item[Own]) -> bool:
        is_parallel = item.is_directed or item.is_team
        return is_parallel and not (self._selection.take_over and isinstance(self._region((item,)), TakenOver))

    def _nest_before(self, run: Sequence[Item[Own]], at: int) -> int | None:
        """The place of the nest before this one, if only a few plain statements lie between."""
        for place in reversed(range(max(at - MAX_BETWEEN - 1, 0), at)):
            item = run[place]
            is_apart = (item.is_directed or run[at].is_directed) and not self._selection.take_over
            if not run[place + 1].joins or is_apart:
                return None
            if item.is_nest:
                return place
            if any(_nests_in(item)):
                return None
        return None

    def _name(self, items: Sequence[Item[Own]]) -> str:
        """That of the longest nest, which a small neighbour that comes or goes does not change."""
        return self._names[max(reversed(items), key=lambda item: len(item.words))]

    def _region(self, items: tuple[Item[Own], ...]) -> Region | Refusal:
        if items not in self._read:
            try:
                self._read[items] = self._translate(self._name(items), [item.own for item in items])
            except Refusal as refusal:
                self._read[items] = refusal
        return self._read[items]

    def _fit(self, items: tuple[Item[Own], ...]) -> Fit | Refusal:
        assert self._selection.judge
        if items not in self._fits:
            region = self._region(items)
            self._fits[items] = region if isinstance(region, Refusal) else self._selection.judge(region, self._dialect)
        return self._fits[items]
