"""Which instances of statements must keep their order."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from loopwright.analysis.commuting import commute
from loopwright.analysis.formula import FALSE, TRUE, Formula, equal, every, less, some
from loopwright.analysis.model import Statement, written_arrays
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element, Index
from loopwright.ir.types import Array, Bounds
from loopwright.ir.walk import find

_KINDS = {(True, False): "flow", (False, True): "anti", (True, True): "output"}


def later(name: str) -> str:
    """What a counter is called in the second of two instances."""
    return f"{name}'"


def as_later(names: Iterable[str]) -> dict[str, str]:
    return {name: later(name) for name in names}


def in_later(value: Affine, names: Iterable[str]) -> Affine:
    return value.substitute({name: Affine.of(later(name)) for name in names})


def shared(first: Sequence[str], second: Sequence[str]) -> tuple[str, ...]:
    """The loops around both of two statements."""
    return tuple(a for a, b in zip(first, second, strict=False) if a == b)


@lru_cache(maxsize=1024)
def precedes(counters: tuple[str, ...], textually: bool) -> Formula:
    """One instance runs before the `later` one, given their shared counters and their order in the text."""
    if not counters:
        return TRUE if textually else FALSE
    outer = counters[0]
    return less(outer, later(outer)) | (equal(outer, later(outer)) & precedes(counters[1:], textually))


@dataclass(frozen=True, eq=False)
class Dependence:
    """`pairs` relates the source's counters to the `later` counters of the sink.

    If it `commutes`, the two may run in either order, though not at once.
    """

    kind: str
    source: Statement
    sink: Statement
    elements: tuple[Element, Element]
    pairs: Formula
    commutes: bool = False

    @property
    def name(self) -> str:
        """The same after its statements have been rewritten."""
        return " ".join([self.kind, self.source.name, self.sink.name, *map(describe_element, self.elements)])

    def distance(self, assumed: Formula = TRUE) -> tuple[int | str, ...]:
        """For each shared loop a number, or `+`, `-`, `0+`, `0-` or `*` where it varies."""
        return tuple(_distance(self.pairs, assumed, c) for c in shared(self.source.counters, self.sink.counters))

    def describe(self, assumed: Formula = TRUE) -> str:
        source, sink = map(describe_element, self.elements)
        return f"{self.kind} dependence {source} -> {sink}, distance ({', '.join(map(str, self.distance(assumed)))})"


@lru_cache(maxsize=4096)
def _distance(pairs: Formula, assumed: Formula, counter: str) -> int | str:
    step = Affine.of(later(counter)) - counter
    low, high = (pairs & assumed).minimum(step), (pairs & assumed).maximum(step)
    if low is not None and low == high:
        return low
    if low is not None and low >= 0:
        return "+" if low else "0+"
    if high is not None and high <= 0:
        return "-" if high else "0-"
    return "*"


def same_element(first: Statement, one: Element, second: Statement, other: Element) -> Formula:
    """The pairs of instances, in any order, in which the two accesses meet. The arrays are taken to be one."""
    return _meetings(
        (first.defined_domain, first.hidden, one.subscripts),
        (second.defined_domain, second.hidden, other.subscripts),
        second.counters,
    )


_Side = tuple[Formula, frozenset[str], tuple[Affine | None, ...]]


@lru_cache(maxsize=8192)
def _meetings(first: _Side, second: _Side, counters: tuple[str, ...]) -> Formula:
    moved = (*counters, *second[1])
    matches = (
        equal(a, in_later(b, moved))
        for a, b in zip(first[2], second[2], strict=True)
        if a is not None and b is not None
    )
    both = every([first[0], second[0].renamed(as_later(moved)), *matches])
    return both.exists([*first[1], *map(later, second[1])])


def dependences(statements: tuple[Statement, ...], joined: tuple[str, str] | None = None) -> tuple[Dependence, ...]:
    """Every dependence through memory; or those added when the two `joined` arrays are the same one."""
    return tuple(found for pair in dependences_by_pair(statements, joined).values() for found in pair)


@lru_cache(maxsize=64)
def dependences_by_pair(
    statements: tuple[Statement, ...], joined: tuple[str, str] | None = None
) -> dict[tuple[Statement, Statement], tuple[Dependence, ...]]:
    users: dict[str, list[Statement]] = {}
    for statement in statements:
        for array in sorted(statement.arrays):
            users.setdefault(joined[0] if joined and array in joined else array, []).append(statement)
    written = written_arrays(statements)
    groups = [users.get(joined[0], [])] if joined else [users[array] for array in users if array in written]
    pairs = dict.fromkeys(pair for group in groups for pair in product(group, group))
    return {pair: found for pair in pairs if (found := dependences_between(*pair, joined))}


@lru_cache(maxsize=16384)
def dependences_between(
    source: Statement, sink: Statement, joined: tuple[str, str] | None = None
) -> tuple[Dependence, ...]:
    found: dict[tuple[str, Formula, bool], Dependence] = {}
    for one, other in product(source.accesses, sink.accesses):
        arrays = {one.element.array, other.element.array}
        if (kind := _KINDS.get((one.written, other.written))) and (
            arrays == set(joined) if joined else len(arrays) == 1
        ):
            order = precedes(shared(source.counters, sink.counters), source.rank < sink.rank)
            pairs = _ordered(same_element(source, one.element, sink, other.element), order)
            if pairs.possible:
                commutes = not joined and commute(source, one.element, sink, other.element)
                dependence = Dependence(kind, source, sink, (one.element, other.element), pairs, commutes)
                found.setdefault((kind + one.element.array, pairs, commutes), dependence)
    return tuple(found.values())


@lru_cache(maxsize=8192)
def _ordered(meetings: Formula, order: Formula) -> Formula:
    return (meetings & order).simplified()


def describe_element(element: Element) -> str:
    """An access as the model sees it: a flat `a[i*n + j]` reads `a[i][j]`."""
    subscripts = ("?" if s is None or any(n.startswith("_") for n in s.names) else str(s) for s in element.subscripts)
    bases = (index.base.type for index in find(element.place, Index))
    if any(isinstance(of, Array) and of.bounds is not Bounds.FROM_ZERO for of in bases):
        return f"{element.array}({', '.join(reversed(list(subscripts)))})"
    return element.array + "".join(f"[{subscript}]" for subscript in subscripts)


@lru_cache(maxsize=1024)
def is_set_before(reader: Statement, element: Element, among: tuple[Statement, ...], known: Formula) -> bool:
    """Whatever the data, the statements `among` have written each element before this access reads it."""
    sure = (
        (
            same_element(writer, target, reader, element)
            & precedes(shared(writer.counters, reader.counters), writer.rank < reader.rank)
        ).exists(writer.counters)
        for writer in among
        for target in writer.surely_written
        if target.array == element.array and writer.is_exact(target)
    )
    uses = (reader.domain & known).renamed(as_later(reader.counters))
    return element not in reader.incoming or (reader.is_exact(element) and uses.implies(some(sure)))


def is_touched(statement: Statement, element: Element, among: tuple[Statement, ...], known: Formula) -> bool:
    """Whatever the data, the statements `among` use at some time every element that this access may use."""
    sure = (
        same_element(other, access.element, statement, element).exists(other.counters)
        for other in among
        for access in other.accesses
        if access.certain and access.element.array == element.array and other.is_exact(access.element)
    )
    uses = (statement.domain & known).renamed(as_later(statement.counters))
    return statement.is_exact(element) and uses.implies(some(sure))
