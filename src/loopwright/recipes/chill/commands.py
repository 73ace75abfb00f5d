"""CHiLL's commands. Each is proved as any step is, and so may raise `Refusal`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import lcm

from loopwright import steps
from loopwright.analysis.bounds import scan
from loopwright.analysis.formula import TRUE, Formula, equal, every, some
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO
from loopwright.ir.expr import Element
from loopwright.ir.names import Names
from loopwright.ir.types import Pointer
from loopwright.ir.walk import find
from loopwright.recipes.chill import numbering
from loopwright.recipes.chill.conditions import condition, names_in
from loopwright.recipes.chill.counters import as_chill_counts, noting, recounted, solved, value_of, with_dummy
from loopwright.recipes.chill.numbering import changed, loops_around, number_of, numbers_in
from loopwright.search import Chooser
from loopwright.steps.attempts import first_legal, proved, when_perfect
from loopwright.steps.naming import MAX_NUMBER, in_range, loops_in
from loopwright.steps.order import MAX_FACTOR
from loopwright.steps.tiles import inverse_of
from loopwright.steps.versions import assuming, pinned
from loopwright.transform import marking, reorder
from loopwright.transform.lowering.tree import constant_range
from loopwright.transform.marking import MAX_UNROLL
from loopwright.transform.marks import EveryLength, Layout, Unroll
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf, leaves, loops, map_leaves

_UNNUMBERED = MAX_NUMBER
_LEVEL = re.compile(r"[Ll](\d{1,3})")


class Chill:
    """A nest as a script changes it. Statements count from 0, and the levels around each from 1."""

    def __init__(self, nest: Nest, choose: Chooser | None = None) -> None:
        self._nest, self._count = numbering.numbered(nest)
        self._choose, self._sources, self._is_unrolled = choose, self._count, False
        self._spare = _UNNUMBERED

    @property
    def nest(self) -> Nest:
        """What a recipe returns."""
        return changed(self._nest, lambda leaf: replace(leaf, notes=()))

    def free(self, name: str, values: Iterable[int], first: int) -> int:
        """The value of `--param NAME`, or else a choice."""
        if (given := self._nest.context.parameters.get(name)) is None:
            return self._choose.one_of(name, values, first) if self._choose else first
        if not re.fullmatch(r"-?\d{1,9}", given):
            raise self._nest.refusal(f"{name} must be a whole number, not {given!r}")
        return int(given)

    def num_statement(self) -> int:
        if self._is_unrolled:
            raise self._nest.refusal("the statements that unroll makes are not counted")
        return self._count

    def original(self) -> None:
        """The nest starts in its source's order, and this is no undo."""

    def known(self, facts: str | Sequence[str]) -> None:
        """They are tested as the program runs. One about an integer that decides nothing in the nest is passed over."""
        for fact in [facts] if isinstance(facts, str) else facts:
            if names_in(fact) <= self._sizes.keys():
                narrow = assuming(self._nest, condition(self._nest, fact, self._sizes))
                if not narrow.tree:
                    raise self._nest.refusal(f"nothing in the nest can run with {fact}")
                self._nest = narrow.noting(f"known({_told(fact)})")

    def permute(self, *arguments: int | Sequence[int]) -> None:
        """Takes an order of levels; statements and an order; or a statement, a level and an order."""
        match arguments:
            case [[*order]]:
                chosen = numbers_in(self._nest)
            case [[*listed], [*order]]:
                chosen = self._present(listed)
            case [int(statement), int(level), [*order]]:
                chosen = numbers_in(self._nest, self._loop(statement, level))
            case _:
                raise self._nest.refusal("permute takes a list of levels, after statements or a statement and a level")
        self._loop(max(chosen, key=self._depth), max(order := self._levels(order)))
        for number in sorted(chosen, key=lambda each: -self._depth(each)):
            around = loops_around(self._nest, number)
            own = [level for level in order if level <= len(around)]
            moved = [around[level - 1] for level, place in zip(own, sorted(own), strict=True) if level != place]
            if number in chosen and moved:
                self._take(steps.permute(self._nest, [around[level - 1] for level in own]))
                chosen = [each for each in chosen if each not in numbers_in(self._nest, moved[0])]

    def tile(
        self, statement: int, level: int, size: int, at: int = 1, method: str | int = "strided", offset: int = 0,
        multiple: int = 1,
    ) -> None:  # fmt: skip
        """The loop over the tiles goes to the level `at`. A size of 0 still adds a level."""
        name, nest = self._loop(statement, level), self._nest
        outer = self._loop(statement, in_range(nest, "the level of the tile loop", at, 1, level))
        if method not in ("strided", "counted", 0, 1):
            raise nest.refusal(f"a tile loop is strided or counted, not {method!r}")
        if not in_range(nest, "the size", size, 0):
            self._nest = with_dummy(nest, outer)
            return
        size = -(-size // abs(value_of(nest, name).coefficient(name)))
        alignment = in_range(nest, "the offset", offset, 0), in_range(nest, "the multiple", multiple)
        strips, tiles = reorder.strip_mined(nest, name, size, alignment=alignment)
        start = value_of(strips, name).substitute({name: ZERO})
        strips = noting(strips, tiles, start if method in ("strided", 0) else Affine.of(tiles))
        passed = numbering.levels(nest, nest.around(name))[at - 1 :]
        strips = steps.permute(strips, [tiles, *passed])
        tiled = proved(replace(strips, steps=nest.steps), f"tile({name}={size} at level {at})")
        for number in numbers_in(nest, outer):
            around = loops_around(tiled, number)
            if around[at - 1 :] and len(around) == self._depth(number):
                tiled = with_dummy(tiled, around[at - 1])
        self._take(tiled)

    def unroll(self, statement: int, level: int, factor: int, cleanup_level: int = 0) -> None:
        """Unroll and jam. A `factor` of 0 unrolls a loop of fixed length fully, and leaves any other."""
        name, nest = self._loop(statement, level), self._nest
        has_loops = bool(loops_in(nest.loop(name).body))
        if in_range(nest, "the factor", factor, 0):
            nest = (steps.unroll_and_jam if has_loops else steps.unroll)(nest, name, factor)
        elif not _has_fixed_length(nest, name):
            return
        elif has_loops:
            short = steps.unroll_fully(nest, name)
            values = constant_range(Affine.of(name), some(leaf.domain for leaf, _ in short.leaves_in(name)))
            rolled = short.replacing(name, replace(short.loop(name), marks=nest.loop(name).marks))
            nest = steps.unroll_and_jam(replace(rolled, steps=nest.steps), name, len(values or [0]))
        else:
            nest = steps.unroll_fully(nest, name)
        self._is_unrolled |= factor != 1
        self._take(nest)

    def unroll_extra(self, statement: int, level: int, factor: int, cleanup_level: int = 0) -> None:
        """The left-over iterations are written out too."""
        before = self._nest.names
        self.unroll(statement, level, factor)
        for loop, _ in loops(self._nest.tree):
            if loop.name not in before and loop.has(Unroll):
                self._nest = marking.marked(self._nest, loop.name, EveryLength())

    def distribute(self, statements: Sequence[int], level: int) -> None:
        """One that is not listed stays with the one before it."""
        own = self._present(statements)
        for name in self._loops(own, level):
            numbers = [number_of(leaf) for leaf, _ in self._nest.leaves_in(name)]
            starts = sorted(numbers.index(each) for each in {*own} & {*numbers})
            self._take(reorder.distribute(self._nest, name, starts[1:]))

    def fuse(self, statements: Sequence[int], level: int) -> None:
        first, *others = self._loops(self._present(statements), level)
        for name in others:
            nest = self._nest
            if value_of(nest, name).substitute({name: Affine.of(first)}) != value_of(nest, first):
                nest = as_chill_counts(as_chill_counts(nest, first), name)
            self._take(steps.fuse(nest, first, name))

    def peel(self, statement: int, level: int, count: int = 1) -> None:
        """From the end, if `count` is negative. Each iteration gets new numbers, and the loop keeps the old."""
        name = self._loop(statement, level)
        story = self._nest.steps
        for _ in range(abs(in_range(self._nest, "the count", count, -MAX_UNROLL, MAX_UNROLL))):
            if name in steps.loops(self._nest):
                self._take_parts(steps.peel(self._nest, name, last=count < 0), name)
                self._nest = replace(self._nest, steps=(*story, f"peel({name}={count})"))

    def split(self, statement: int, level: int, where: str) -> None:
        """The part in which the condition holds keeps the numbers. `L2` is the counter of level 2."""
        name, nest = self._loop(statement, level), self._nest
        named = {word: int(found[1]) for word in names_in(where) if (found := _LEVEL.fullmatch(word))}
        self._loop(statement, max(named.values(), default=level))
        holds: dict[Leaf, Formula] = {}
        for leaf, path in nest.leaves_in(name):
            around = numbering.levels(nest, path)
            values = {word: value_of(nest, around[at - 1]) for word, at in named.items() if 0 < at <= len(around)}
            holds[leaf] = condition(nest, where, self._sizes | values) if len(values) == len(named) else TRUE

        def part(leaf: Leaf, is_true: bool) -> Leaf | None:
            domain = (leaf.domain & holds[leaf] if is_true else leaf.domain - holds[leaf]).simplified()
            return replace(leaf, domain=domain) if (domain & nest.known).possible else None

        true, false = (map_leaves([nest.loop(name)], partial(part, is_true=each)) for each in (True, False))
        false = tuple(reorder.copied(each, Names(nest.names)) for each in false)
        is_later = any(
            each.substitute({name: Affine.of(name) - 1}).implies(each) for each in {*holds.values()} - {TRUE}
        )
        step = f"split({name} where {_told(where)})"
        orders = [false + true, true + false] if is_later else [true + false, false + true]
        self._take_parts(first_legal(partial(proved, nest.replacing(name, *each), step) for each in orders), name)

    def skew(self, statements: Sequence[int], level: int, factors: Sequence[int]) -> None:
        if len(factors) != level:
            raise self._nest.refusal(f"level {level} takes {level} factors, not {len(factors)}")
        *outer, own = (in_range(self._nest, "a factor", each, -MAX_FACTOR, MAX_FACTOR) for each in factors)

        def offset(nest: Nest, name: str) -> Affine:
            around = zip(numbering.levels(nest, nest.around(name)), outer, strict=True)
            return sum((value_of(nest, each) * factor for each, factor in around if factor), ZERO)

        self._mapped("skew", statements, level, own, offset)

    def shift(self, statements: Sequence[int], level: int, distance: int) -> None:
        distance = in_range(self._nest, "the distance", distance, -MAX_NUMBER)
        self._mapped("shift", statements, level, 1, lambda *_: Affine.of(distance))

    def shift_to(self, statement: int, level: int, start: int) -> None:
        def offset(nest: Nest, name: str) -> Affine:
            depth = len(nest.around(name))
            runs = some(leaf.domain.exists(path[depth + 1 :]) for leaf, path in nest.leaves_in(name))
            if not isinstance(first := scan(runs, name)[0].first, Affine):
                raise nest.refusal(f"the loop {name} has several lower bounds")
            return -first + in_range(nest, "the start", start, -MAX_NUMBER)

        self._mapped("shift", numbers_in(self._nest, self._loop(statement, level)), level, 1, offset)

    def scale(self, statements: Sequence[int], level: int, factor: int) -> None:
        factor = in_range(self._nest, "the factor", factor, -MAX_FACTOR, MAX_FACTOR)
        self._mapped("scale", statements, level, factor, lambda *_: ZERO)

    def reverse(self, statements: Sequence[int], level: int) -> None:
        self._mapped("reverse", statements, level, -1, lambda *_: ZERO)

    def nonsingular(self, matrix: Sequence[Sequence[int]]) -> None:
        """The new counters are the matrix times the old ones. A further column is added to them."""
        nest, size = self._nest, len(matrix)
        deepest = max(numbers_in(nest), key=self._depth)
        self._loop(deepest, size)
        chain = loops_around(nest, deepest)[:size]
        rows = [[in_range(nest, "an entry", each, -MAX_FACTOR, MAX_FACTOR) for each in row] for row in matrix]
        is_square = all(len(row) in (size, size + 1) for row in rows)
        if not (inverse := is_square and inverse_of([row[:size] for row in rows])):
            raise nest.refusal("the matrix has no inverse")
        new, old = [Affine.of(name) - sum(row[size:]) for name, row in zip(chain, rows, strict=True)], {}
        for name, fractions in zip(chain, inverse, strict=True):
            scale = lcm(*(each.denominator for each in fractions))
            old[name] = _combined(new, [int(each * scale) for each in fractions]) // scale
        exact = every(equal(value, _combined([*old.values()], row)) for value, row in zip(new, rows, strict=True))

        def mapped(perfect: Nest) -> Nest:
            if set(numbers_in(perfect, chain[0])) != set(numbers_in(nest)):
                raise nest.refusal("nonsingular needs all statements in one nest of loops")
            for name in chain:
                perfect = as_chill_counts(perfect, name)
            plain = {name: Affine.of(name) for name in chain}
            return proved(changed(perfect, lambda leaf: recounted(leaf, plain, old, exact)), f"nonsingular({rows})")

        self._take(when_perfect(nest, chain, mapped))

    def datacopy(self, what: int | Sequence[Sequence[int | Sequence[int]]], level: int, *others: str | int) -> None:
        """Takes a statement, a level and an array; or statements with their references, and a level.

        Then come `extra_read`, the dimension that is to be the fastest, and two numbers on padding, without effect.
        """
        if isinstance(what, int):
            name, (array, *rest) = self._loop(what, level), others or [""]
            inside = self._nest.leaves_in(name)
            chosen = [(leaf, each) for leaf, _ in inside for each in _references(leaf) if each.array == array]
        else:
            chosen, rest = [pair for entry in what for pair in self._referenced(entry)], list(others)
            name = self._loop(number_of(chosen[0][0]) if chosen else 0, level)
        inside_now = {leaf for leaf, _ in self._nest.leaves_in(name)}
        if (
            not chosen
            or len({each.array for _, each in chosen}) > 1
            or any(leaf not in inside_now for leaf, _ in chosen)
        ):
            raise self._nest.refusal(f"datacopy needs references to one array, in the loop {name}")
        dimension = rest[1] if len(rest) > 1 else -1
        fastest = in_range(self._nest, "the dimension", dimension, -1, len(chosen[0][1].subscripts) - 1)
        nest = marking.marked(self._nest, name, _layout(self._nest, name, *chosen[0], fastest))
        for leaf, element in {leaf.here(element): (leaf, element) for leaf, element in chosen}.values():
            nest = marking.pack(nest, name, leaf.statement, element)
        uses = {a.written for leaf, each in chosen for a in leaf.statement.accesses if a.element == each}
        self._count += len(uses | {False} if any(rest[:1]) else uses)
        self._take(nest)

    def pragma(self, statement: int, level: int, text: str) -> None:
        self._take(steps.pragma(self._nest, self._loop(statement, level), text))

    def omp_for(self, statement: int, level: int) -> None:
        self._take(steps.parallelize(self._nest, self._loop(statement, level)))

    @property
    def _sizes(self) -> dict[str, Affine]:
        return {label: Affine.of(size.name) for label, size in self._nest.model.sizes.items()}

    def _take(self, nest: Nest) -> None:
        self._nest = numbering.completed(nest)

    def _take_parts(self, nest: Nest, name: str) -> None:
        """A statement that has a part outside the loop `name` and one inside gets a new number for the first."""
        kept = numbers_in(nest, name) if any(loop.name == name for loop, _ in loops(nest.tree)) else []
        known = {loop.name for loop, _ in loops(self._nest.tree)}
        for loop, around in loops(nest.tree):
            if loop.name not in known and around == self._nest.around(name):
                new = {each: self._next_number() for each in numbers_in(nest, loop.name) if each in kept}
                nest = changed(nest, partial(_renumbered, new), loop.name)
        self._take(nest)

    def _next_number(self) -> int:
        if self._is_unrolled:
            self._spare += 1
            return self._spare
        self._count += 1
        return self._count - 1

    def _depth(self, statement: int) -> int:
        return len(loops_around(self._nest, statement))

    def _levels(self, order: Sequence[int]) -> list[int]:
        levels = [in_range(self._nest, "a level", each) for each in order]
        if not levels or sorted(levels) != list(range(min(levels), min(levels) + len(levels))):
            raise self._nest.refusal(f"{levels} is no order of neighbouring levels")
        return levels

    def _present(self, statements: Sequence[int]) -> list[int]:
        """A statement that only computes an index has no place of its own, and is passed over."""
        present = numbers_in(self._nest)
        for number in statements:
            if in_range(self._nest, "a statement's number", number, 0) >= self._sources and number not in present:
                may_be_made = number < self._count or self._is_unrolled
                made = "; those that unroll and datacopy make have none here" if may_be_made else ""
                numbers = ", ".join(str(each) for each in present if each < _UNNUMBERED)
                raise self._nest.refusal(f"no statement has the number {number}, only {numbers}{made}")
        if not (found := [each for each in statements if each in present]):
            raise self._nest.refusal(
                f"none of the statements {list(statements)} runs, or does more than compute an index"
            )
        return found

    def _loop(self, statement: int, level: int) -> str:
        around = numbering.loops_for(self._nest, self._present([statement])[0])
        if in_range(self._nest, "a level", level) > len(around):
            kept = self._nest.model.kept
            why = f"; {kept[0].reason}" if kept else ""
            raise self._nest.refusal(f"statement {statement} has {len(around)} levels, and no level {level}{why}")
        return around[level - 1]

    def _loops(self, statements: Sequence[int], level: int) -> list[str]:
        """Those that hold any of them, in the order of the text."""
        self._loop(max(statements, key=self._depth), level)
        paths = (
            numbering.levels(self._nest, p) for leaf, p in leaves(self._nest.tree) if number_of(leaf) in statements
        )
        found = list(dict.fromkeys(path[level - 1] for path in paths if len(path) >= level))
        return found or [self._loop(statements[0], level)]

    def _mapped(
        self, step: str, statements: Sequence[int], level: int, factor: int, offset: Callable[[Nest, str], Affine]
    ) -> None:
        """The statements' counter at that level becomes `factor` times itself, plus the `offset`."""
        own, nest, told = self._present(statements), self._nest, []
        if not factor:
            raise nest.refusal("a counter cannot be multiplied by 0")
        for name in self._loops(own, level):
            nest = as_chill_counts(nest, name)
            value = Affine.of(name) * factor + offset(nest, name)
            old, exact = solved(name, value)

            def moved(leaf: Leaf, name: str = name, old: Affine = old, exact: Formula = exact) -> Leaf:
                return recounted(leaf, {name: Affine.of(name)}, {name: old}, exact) if number_of(leaf) in own else leaf

            nest = changed(nest, moved, name)
            told.append(f"{name} to {value}")
        self._take(proved(nest, f"{step}({', '.join(told)})"))

    def _referenced(self, entry: Sequence[int | Sequence[int]]) -> list[tuple[Leaf, Element]]:
        statement, *given = entry
        number = self._present([in_range(self._nest, "a statement's number", statement, 0)])[0]
        leaf = next(leaf for leaf, _ in leaves(self._nest.tree) if number_of(leaf) == number)
        references = _references(leaf)
        places = (at for each in given for at in ([each] if isinstance(each, int) else each))
        return [(leaf, references[in_range(self._nest, "a reference", at, 0, len(references) - 1)]) for at in places]


def _told(condition: str) -> str:
    """As a step's name has it, which stands on one line of a comment."""
    return " ".join(condition.split()).replace("*", " ")


def _renumbered(numbers: dict[int, int], leaf: Leaf) -> Leaf:
    return replace(leaf, notes=(Affine.of(numbers.get(number_of(leaf), number_of(leaf))), *leaf.notes[1:]))


def _combined(values: Sequence[Affine], factors: Sequence[int]) -> Affine:
    return sum((value * factor for value, factor in zip(values, factors, strict=False)), ZERO)


def _has_fixed_length(nest: Nest, name: str) -> bool:
    depth, macros = len(nest.around(name)), pinned(nest, nest.model.names)
    runs = some(leaf.domain.exists(path[depth + 1 :]) for leaf, path in macros.leaves_in(name))
    lengths = (runs & runs.renamed({name: "_other"}) & macros.known).maximum(Affine.of(name) - "_other")
    return lengths is not None and lengths < MAX_NUMBER


def _references(leaf: Leaf) -> list[Element]:
    """The left side is the first."""
    return [
        each for each in find(leaf.statement.body, Element) if each.subscripts and not isinstance(each.type, Pointer)
    ]


def _layout(nest: Nest, name: str, leaf: Leaf, element: Element, fastest: int) -> Layout:
    subscripts = list(leaf.here(element).subscripts)
    subscripts.append(subscripts.pop(fastest))
    inside = [loop.name for loop, _ in loops([nest.loop(name)])]
    order = (each for subscript in subscripts if subscript for each in inside if each in subscript.names)
    return Layout(element.array, tuple(dict.fromkeys(order)))
