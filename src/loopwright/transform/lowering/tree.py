"""The tree that lowering works on: code in terms of the loops around it, and the scopes of buffers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TypeVar

from loopwright.analysis.formula import Formula, between, every, some
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element
from loopwright.ir.stmt import Body
from loopwright.ir.walk import Node as IrNode
from loopwright.ir.walk import find, rewrite
from loopwright.transform.abreast import marks_in_effect
from loopwright.transform.marks import Copy, Mark, Unroll, Vectorize
from loopwright.transform.tree import Leaf, Node, Path, leaves

MAX_SHORT = 128

_Kind = TypeVar("_Kind", bound=Mark)


@dataclass(frozen=True)
class Unit:
    domain: Formula
    body: Body

    @cached_property
    def elements(self) -> dict[str, list[Element]]:
        """By array."""
        found: dict[str, list[Element]] = {}
        for element in dict.fromkeys(find(self.body, Element)):
            found.setdefault(element.array, []).append(element)
        return found


@dataclass(frozen=True, slots=True)
class Repeat:
    """A loop. Its `packed` and `promoted` elements are still to be moved to buffers and to registers.

    `summed` pairs the elements whose updates are to be regrouped with their operators.
    """

    name: str
    body: tuple[Part, ...]
    marks: tuple[Mark, ...] = ()
    packed: tuple[Element, ...] = ()
    promoted: tuple[Element, ...] = ()
    summed: tuple[tuple[Element, str], ...] = ()

    def has(self, *kinds: type) -> bool:
        return any(isinstance(mark, kinds) for mark in self.marks)

    def mark(self, kind: type[_Kind]) -> _Kind | None:
        return next((mark for mark in self.marks if isinstance(mark, kind)), None)


@dataclass(frozen=True, slots=True)
class Scope:
    declarations: Body
    body: tuple[Part, ...]


Part = Unit | Repeat | Scope


def instantiate(node: Node) -> Part:
    if isinstance(node, Leaf):
        return Unit(node.domain, node.here(node.statement.body))
    copies = [
        (mark, leaf.here(mark.element))
        for mark in node.marks
        if isinstance(mark, Copy)
        for leaf, _ in leaves([node])
        if leaf.statement is mark.statement
    ]
    packed, promoted = (
        tuple(dict.fromkeys(element for mark, element in copies if mark.registers == wanted and not mark.op))
        for wanted in (False, True)
    )
    summed = tuple(dict.fromkeys((element, mark.op) for mark, element in copies if mark.op))
    marks = tuple(mark for mark in marks_in_effect(node) if not isinstance(mark, Copy))
    return Repeat(node.name, tuple(map(instantiate, node.body)), marks, packed, promoted, summed)


def units(parts: Sequence[Part], around: Path = ()) -> Iterator[tuple[Unit, Path]]:
    for part in parts:
        if isinstance(part, Unit):
            yield part, around
        else:
            yield from units(part.body, (*around, part.name) if isinstance(part, Repeat) else around)


def repeats(parts: Sequence[Part]) -> Iterator[Repeat]:
    for part in parts:
        if isinstance(part, Repeat):
            yield part
        if not isinstance(part, Unit):
            yield from repeats(part.body)


def map_units(
    parts: Sequence[Part], change: Callable[[Unit, Path], Unit | None], around: Path = ()
) -> tuple[Part, ...]:
    """Units that become None are dropped, and so is whatever ends up empty."""
    changed = (
        change(part, around)
        if isinstance(part, Unit)
        else replace(
            part, body=map_units(part.body, change, (*around, part.name) if isinstance(part, Repeat) else around)
        )
        for part in parts
    )
    return tuple(part for part in changed if part is not None and (isinstance(part, Unit) or part.body))


def replacing(parts: Sequence[Part], name: str, new: Sequence[Part]) -> tuple[Part, ...]:
    """`new` takes the place of a loop."""
    found: list[Part] = []
    for part in parts:
        if isinstance(part, Repeat) and part.name == name:
            found += new
        else:
            found.append(part if isinstance(part, Unit) else replace(part, body=replacing(part.body, name, new)))
    return tuple(found)


def relocate(part: Part, places: dict[Element, Element]) -> Part:
    """Replace elements everywhere, in marks too."""

    def moved(node: IrNode) -> Element | None:
        return places.get(node) if isinstance(node, Element) else None

    if isinstance(part, Unit):
        is_affected = any(element.array in part.elements for element in places)
        return replace(part, body=rewrite(part.body, moved)) if is_affected else part
    body = tuple(relocate(inner, places) for inner in part.body)
    if isinstance(part, Scope):
        return replace(part, body=body)
    packed, promoted = (tuple(rewrite(e, moved) for e in elements) for elements in (part.packed, part.promoted))
    return replace(part, body=body, packed=packed, promoted=promoted)


def reach(parts: Sequence[Part]) -> Formula:
    """The values of the enclosing loops for which anything in `parts` runs."""
    return some(reaches(parts))


def reaches(parts: Sequence[Part]) -> list[Formula]:
    """The same for each unit, without repeats."""
    distinct = dict.fromkeys((unit.domain, path) for unit, path in units(parts))
    return [domain.exists(path) for domain, path in distinct]


@lru_cache(maxsize=4096)
def constant_range(value: Affine, domain: Formula) -> range | None:
    low, high = domain.minimum(value), domain.maximum(value)
    return None if low is None or high is None else range(low, high + 1)


def short_loops(parts: Sequence[Part]) -> dict[str, range]:
    """The loops that are to be written out in full, with their longest ranges."""
    found = {}
    for loop in repeats(parts):
        if loop.has(Unroll, Vectorize):
            values = constant_range(
                Affine.of(loop.name), some(dict.fromkeys(unit.domain for unit, _ in units(loop.body)))
            )
            if values and len(values) <= MAX_SHORT:
                found[loop.name] = values
    return found


def within(name: str, values: range) -> Formula:
    return between(values.start, name, values.stop - 1)


def filled_out(unit: Unit, path: Path, short: Mapping[str, range]) -> Unit:
    own = [name for name in path if name in short]
    return replace(unit, domain=unit.domain.exists(own) & every(within(name, short[name]) for name in own))


def partial_blocks(loop: Repeat, short: Mapping[str, range]) -> Formula:
    """The values of the enclosing loops for which some iterations of the `short` loops are left out."""
    inside = ((unit, path) for unit, path in units([loop]) if short.keys() & set(path))
    return some((filled_out(unit, path, short).domain - unit.domain).exists(path) for unit, path in inside)
