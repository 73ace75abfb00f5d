"""Finding contractions: statements that update one element along some loops and reuse operands along others."""

from dataclasses import dataclass
from functools import lru_cache

from loopwright.ir.expr import Element
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.reuse import Stride, stride
from loopwright.recipes.automatic.trips import is_short, leaf_trips
from loopwright.transform.legality import Placed
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.updates import as_assignment
from loopwright.transform.tree import Leaf, Path

PASSING_TERMS = 4


@dataclass(frozen=True, slots=True)
class Roles:
    """Lanes run along `column`, and `row` is unrolled; the result does not move along the `sums`.

    A filter has no operand that a second loop reuses, and so no `row`.
    """

    result: Element
    operands: tuple[Element, ...]
    row: str | None
    column: str
    sums: tuple[str, ...]
    others: tuple[str, ...]

    @property
    def block(self) -> tuple[str, ...]:
        return (self.row, self.column) if self.row else (self.column,)

    @property
    def windows(self) -> tuple[str, ...]:
        """The sums that slide over an operand, as k does in x[i + k]."""
        return tuple(loop for loop in self.sums if any(_slides(e, loop, self.result) for e in self.operands))

    @property
    def batch(self) -> tuple[str, ...]:
        """The loops that go from one whole product to the next."""
        moves = [names_in(element) for element in (self.result, *self.operands)]
        return tuple(loop for loop in self.others if all(loop in names for names in moves))

    def operands_along(self, loop: str | None) -> list[Element]:
        return [element for element in self.operands if loop in names_in(element)]

    def companions(self, loop: str, other: str) -> list[str]:
        """The further loops that move only the operands that `loop` moves."""
        across = [names for names in map(names_in, self.operands) if other in names and loop not in names]
        moving = (name for name in self.others if name in names_in(self.result))
        return [name for name in moving if not any(name in names for names in across)]


def roles_of(nest: Nest, name: str, placed: Placed) -> list[Roles]:
    """Every way to cast the loops from `name` inwards, the best first. Short loops are never tiled."""
    leaf, path = placed
    loops = path[path.index(name) :]
    found = _castings(leaf, loops, frozenset(loop for loop in loops if is_short(nest, loop)))
    return [roles for roles in found if not _is_passing(nest, leaf, roles)]


def is_contraction(nest: Nest, name: str, placed: Placed) -> bool:
    return bool(roles_of(nest, name, placed))


def _is_passing(nest: Nest, leaf: Leaf, roles: Roles) -> bool:
    """A few terms that make a temporary, as a distance in space does, are not worth a buffer of such sums."""
    if not roles.row or len(roles.sums) > 1 or not nest.model.arrays[roles.result.array].temporary:
        return False
    return (terms := leaf_trips(nest, leaf, roles.sums[0])) is not None and terms <= PASSING_TERMS


@lru_cache(maxsize=1024)
def _castings(leaf: Leaf, loops: Path, short: frozenset[str]) -> list[Roles]:
    statement = leaf.statement
    update = as_assignment(statement.body)
    if not update or not isinstance(update.target, Element) or not has_vector_form(update.target.type):
        return []
    if update.target not in statement.incoming or not statement.is_exact(update.target):
        return []
    result = leaf.here(update.target)
    operands = tuple(leaf.here(e) for e in statement.elements if e != update.target and has_vector_form(e.type))
    moves = [names_in(element) for element in operands]
    sums = tuple(loop for loop in loops if loop not in names_in(result) and any(loop in names for names in moves))
    if short.issuperset(sums):
        return []
    free = [loop for loop in loops if loop in names_in(result) and loop not in short]

    def is_reused(along: str, across: str) -> bool:
        return any(along in names and across not in names and not names.isdisjoint(sums) for names in moves)

    def cast(row: str | None, column: str) -> Roles:
        return Roles(result, operands, row, column, sums, tuple(n for n in loops if n not in (row, column, *sums)))

    columns = sorted(free, key=lambda loop: (stride(result, loop) is not Stride.UNIT, -free.index(loop)))
    products = [
        cast(row, column)
        for column in columns
        for row in reversed(free)
        if is_reused(row, column) and is_reused(column, row)
    ]
    filters = [cast(None, column) for column in columns[:1] if _is_filter(cast(None, column))]
    return products or filters


def _is_filter(roles: Roles) -> bool:
    """Neighbouring results read overlapping windows, which vectors can load from where they are."""
    streams = roles.operands_along(roles.column)
    return (
        any(_slides(element, loop, roles.result) for element in streams for loop in roles.sums)
        and all(element.array != roles.result.array for element in roles.operands)
        and all(stride(element, roles.column) is Stride.UNIT for element in (roles.result, *streams))
    )


def _slides(operand: Element, loop: str, result: Element) -> bool:
    counters = {name for subscript in result.subscripts if subscript for name in subscript.names}
    return any(s and loop in s.names and not counters.isdisjoint(s.names) for s in operand.subscripts)
