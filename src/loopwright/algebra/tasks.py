"""From the graph to tasks: assignments to one element, each over a box or a triangle of its indices.

A value that is needed once for each element is computed where it is used. Only the others get an array.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations, groupby

from loopwright.algebra.arithmetic import is_zero, same, times, with_plain_zeros, zero
from loopwright.algebra.formats import GENERAL, Format, Side
from loopwright.algebra.forms import SUM, Fold
from loopwright.algebra.graph import COPY, Constant, Graph, Operand, Result, Value
from loopwright.algebra.naming import Spellings
from loopwright.algebra.signature import Signature
from loopwright.algebra.sizes import Shape
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Cast, Const, Element, Expr, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign
from loopwright.ir.types import DOUBLE
from loopwright.ir.walk import find, rewrite, substitute

_MOST_INLINED = 24

Place = tuple[str | None, str | None]
"""The indices of a row and a column. None stands on an axis of length one."""
Pair = tuple[str, str]
Sides = Mapping[Pair, Side]
Bands = Mapping[Pair, tuple[Side, Side]]
"""For two indices, the first and the last side that the second may be on."""


@dataclass(frozen=True, slots=True)
class Array:
    name: str
    shape: Shape
    by_rows: bool
    format: Format = GENERAL
    is_temporary: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Task:
    """Each index runs below all its `extents`, and (a, b, n) in `gaps` says that a + n <= b.

    The tasks that `fold` into one array may run in any order, after the one that `starts` it.
    """

    code: Assign
    extents: Mapping[str, frozenset[Affine]]
    gaps: tuple[tuple[str, str, int], ...]
    fold: Fold | None = None
    starts: bool = False

    @property
    def target(self) -> Element:
        assert isinstance(self.code.target, Element)
        return self.code.target

    @property
    def reads(self) -> list[Element]:
        return list(find(self.code.value, Element))


@dataclass(frozen=True, slots=True)
class Work:
    """The `tasks` give the right answer in their order."""

    signature: Signature
    arrays: Mapping[str, Array]
    tasks: tuple[Task, ...]


def work_of(graph: Graph, signature: Signature) -> Work:
    """A result is written straight to the caller's memory, unless the values that were there are still needed."""
    arrays = _arrays(graph, signature)
    lowering = _Lowering(signature, arrays)
    tasks = [task for value in graph.results if value in arrays for task in lowering.tasks(value, arrays[value])]
    copies: list[Task] = []
    for value, operand in graph.homes.items():
        own, home = arrays[value].name, arrays[operand].name
        if _can_overwrite(tasks, own, home):
            tasks = [replace(task, code=_renamed(task.code, own, home)) for task in tasks]
        else:
            letters = {letter: size for letter, size in zip("ij", value.shape, strict=True) if size}
            copies += lowering.tasks(Result(COPY, (value,), letters), arrays[operand])
    written = {task.target.array for task in tasks}
    used = {array.name: array for array in arrays.values() if array.name in written or not array.is_temporary}
    return Work(signature, used, (*tasks, *copies))


def _arrays(graph: Graph, signature: Signature) -> dict[Value, Array]:
    arrays: dict[Value, Array] = {
        each.operand: Array(each.local, each.operand.shape, each.operand.by_rows, each.operand.format)
        for each in signature.arguments
    }
    orders = [operand.by_rows for operand in graph.operands if all(operand.shape)]
    by_rows, spellings, names = 2 * sum(orders) > len(orders), Spellings(signature.taken), Names(signature.taken)
    for value in _stored(graph):
        home, name = graph.homes.get(value), spellings.new(names.new(value.name or "t"))
        order, format = (home.by_rows, home.format) if home else (by_rows, GENERAL)
        arrays[value] = Array(name, value.shape, order, format, is_temporary=True)
    return arrays


def _stored(graph: Graph) -> list[Result]:
    """Results, folds, and what would otherwise be computed twice or make an expression too deep."""
    evaluations, depths, stored = Counter[Value](), Counter[Value](), []
    for value in reversed(graph.results):
        if not (evaluations[value] or value in graph.homes):
            continue
        is_repeated = evaluations[value] > 1 and value.form.combine is not same
        if is_kept := value in graph.homes or bool(value.folded) or is_repeated or depths[value] > _MOST_INLINED:
            stored.append(value)
        for operand, letters in zip(value.operands, value.form.operands, strict=True):
            is_reused = not set(value.letters) <= set(letters)
            evaluations[operand] += (1 if is_kept else evaluations[value]) + is_reused
            depths[operand] = max(depths[operand], (0 if is_kept else depths[value]) + _weight(value))
    return stored[::-1]


def _weight(value: Result) -> int:
    """A formula that names an operand several times multiplies the length of the text, so few such may nest."""
    samples = [Element("", (), Var("", DOUBLE))] * len(value.operands)
    return 1 if len(list(find(value.form.combine(*samples), Element))) <= len(samples) else _MOST_INLINED // 2 + 1


def _can_overwrite(tasks: list[Task], own: str, home: str) -> bool:
    start = next(number for number, task in enumerate(tasks) if task.target.array == own)
    return all(
        task.target.array == own and not task.fold and element.subscripts == task.target.subscripts
        for task in tasks[start:]
        for element in task.reads
        if element.array == home
    )


def _renamed(code: Assign, old: str, new: str) -> Assign:
    return rewrite(code, lambda e: replace(e, array=new) if isinstance(e, Element) and e.array == old else None)


@dataclass(frozen=True, slots=True)
class _Lowering:
    signature: Signature
    arrays: Mapping[Value, Array]

    def tasks(self, value: Result, array: Array) -> Iterator[Task]:
        """The array's row and column are i and j."""
        place = ("i" if value.shape[0] else None, "j" if value.shape[1] else None)
        target, fold = self._element(array, place), value.form.fold
        own = {index: size for index, size in zip(place, value.shape, strict=True) if index and size}
        folded = dict(zip("kl", value.folded, strict=False))
        sizes = own | {index: value.letters[letter] for index, letter in folded.items()}
        extents = {index: frozenset([self.signature.extent(size)]) for index, size in sizes.items()}

        def assigned(term: Callable[[Sides], Expr | None], sides: Sides) -> Expr | None:
            return term(sides) if array.format.stores(_side(place, sides)) else None

        def update(sides: Sides) -> Expr | None:
            term = self._formula(value, place, {letter: index for index, letter in folded.items()}, sides)
            return None if is_zero(term) and fold is SUM else fold.combine(target, with_plain_zeros(term))

        def whole(sides: Sides) -> Expr:
            return Const(fold.start, self.signature.real) if folded else self._formula(value, place, {}, sides)

        for bands, term in _cases(list(combinations(own, 2)), partial(assigned, whole), {}):
            task = Task(Assign(target, with_plain_zeros(term)), {i: extents[i] for i in own}, (), starts=bool(folded))
            yield from _within(task, bands)
        for bands, term in _cases(list(combinations(sizes, 2)), partial(assigned, update), {}) if folded else ():
            yield from _within(Task(Assign(target, term), extents, (), fold=fold), bands)

    def _formula(self, value: Result, place: Place, folded: Mapping[str, str], sides: Sides) -> Expr:
        form, side = value.form, _side(place, sides)
        is_diagonal = form.result[0] == form.result[1]
        if side not in form.sides or (is_diagonal and side is not Side.DIAGONAL):
            return zero(self.signature.real)
        index = {**dict(zip(form.result, place, strict=True)), **folded, ".": None}
        operands = zip(value.operands, form.operands, strict=True)
        return form.combine(*[self._read(each, (index.get(at[0]), index.get(at[1])), sides) for each, at in operands])

    def _read(self, value: Value, place: Place, sides: Sides) -> Expr:
        real = self.signature.real
        if array := self.arrays.get(value):
            return array.format.reading(_side(place, sides))(self._element(array, place), real)
        if isinstance(value, Constant):
            sizes: list[Expr] = [Cast(self.signature.extent(size), real) for size in value.sizes]
            return reduce(times, sizes) if sizes else Const(value.value, real)
        assert not isinstance(value, Operand)
        return self._formula(value, place, {}, sides)

    def _element(self, array: Array, place: Place) -> Element:
        subscripts = tuple(Affine.of(index) if index else None for index in place)
        return Element(array.name, subscripts, Var("", self.signature.real))


def _side(place: Place, sides: Sides) -> Side:
    row, column = place
    if not (row and column) or row == column:
        return Side.DIAGONAL
    return sides[row, column] if (row, column) in sides else Side(-sides[column, row])


def _cases(pairs: list[Pair], term: Callable[[Sides], Expr | None], sides: Sides) -> list[tuple[Bands, Expr]]:
    """The terms that there are, each with where it holds. Neighbouring sides with the same terms are joined."""
    if not pairs:
        return [({}, found)] if (found := term(sides)) else []
    (pair, *rest), joined = pairs, list[tuple[Bands, Expr]]()
    for cases, run in groupby(Side, lambda side: _cases(rest, term, {**sides, pair: side})):
        run_of_sides = list(run)
        band = {} if len(run_of_sides) == len(Side) else {pair: (run_of_sides[0], run_of_sides[-1])}
        joined += [({**band, **bands}, found) for bands, found in cases]
    return joined


def _within(task: Task, bands: Bands) -> Iterator[Task]:
    """Two indices that are equal become one. Nothing is given if no indices lie within the bands."""
    gaps = [(a, b, int(first)) for (a, b), (first, _) in bands.items() if first is not Side.BELOW]
    gaps += [(b, a, -last) for (a, b), (_, last) in bands.items() if last is not Side.ABOVE]
    code, extents = task.code, dict(task.extents)
    while equal := next((sorted((a, b)) for a, b, n in gaps if a != b and not n and (b, a, 0) in gaps), None):
        kept, gone = equal
        code = substitute(code, {gone: Affine.of(kept)})
        extents[kept] |= extents.pop(gone)
        gaps = [(kept if a == gone else a, kept if b == gone else b, n) for a, b, n in gaps]
    if not any(a == b and n for a, b, n in gaps):
        yield replace(task, code=code, extents=extents, gaps=tuple(gap for gap in gaps if gap[0] != gap[1]))
