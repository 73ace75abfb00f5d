"""The counter of a vector's lanes, and the variables that have a copy for each of them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, constant, helper, multiply, subtract
from loopwright.ir.expr import COMPARISONS, LANE, AddressOf, Binary, Call, Const, Expr, Index, Member, SizeOf, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, For, If, Leave, Stmt, While
from loopwright.ir.types import INDEX, INT, Array, Kind, Pointer, Scalar, Type, Vector, integer
from loopwright.ir.walk import Node, children, find, names_in, walk
from loopwright.transform.lowering.vectors.certainty import is_buffer, is_index, stays_put, ways_out
from loopwright.transform.lowering.vectors.functions import has_vector_form


@dataclass(frozen=True)
class Lane:
    """Code that mentions `name` differs between the `count` lanes. A mask is an integer of type `mask` in each.

    `variables` stand for those of the loop's body, and `results` hold masks and parts of expressions.
    `holding`: each element is loaded and stored at most once.
    """

    name: str
    count: int
    mask: Scalar
    names: Names
    portable: bool
    holding: bool
    variables: set[Var] = field(default_factory=set)
    results: set[Var] = field(default_factory=set)

    @staticmethod
    def of(loop: For, count: int, names: Names, portable: bool, holding: bool, least: Scalar) -> Lane:
        """Masks are as wide as the widest value that is compared or stored, and no narrower than `least`."""
        compared = (test.left for test in find(loop.body, Binary) if test.op in COMPARISONS)
        values = (*(side for side in compared if not is_index(side)), *(a.value for a in find(loop.body, Assign)))
        sizes = (
            v.type.size for v in values if isinstance(v.type, Scalar) and has_vector_form(v.type) and not is_index(v)
        )
        return Lane(
            LANE + loop.counter, count, integer(max([least.size, *sizes]), Kind.SIGNED), names, portable, holding
        )

    def varies(self, node: Node | Body) -> bool:
        return self.name in names_in(node)

    def loop(self, statement: Stmt) -> For:
        return For(self.name, ZERO, Affine.of(self.count - 1), (statement,))

    def room_for(self, of: Scalar) -> Type:
        return Array(of, Affine.of(self.count)) if self.portable or not has_vector_form(of) else Vector(of, self.count)

    def new_result(self, label: str, of: Scalar) -> Index:
        self.results.add(variable := Var(self.names.new(label), self.room_for(of)))
        return Index(variable, Affine.of(self.name))

    def is_result(self, place: Expr) -> bool:
        return isinstance(place, Index) and place.base in self.results

    def is_variable(self, place: Expr) -> bool:
        if not isinstance(place, Index) or place.base not in self.variables:
            return False
        return constant(subtract(place.index, Affine.of(self.name))) is not None

    def owns(self, place: Expr) -> bool:
        return self.is_result(place) or self.is_variable(place)

    def is_contiguous(self, place: Expr) -> bool:
        return isinstance(place, Index) and not self.varies(place.base) and self.slope(place.index) == 1

    def spacing(self, place: Expr) -> Expr | None:
        """The bytes between the lanes' elements, if they are interleaved in one array and masks are cheap."""
        is_full = isinstance(place.type, Scalar) and place.type.size >= INT.size and place.type.size * self.count == 64
        if not (self.holding and is_full and stays_put(place)) or self.portable:
            return None
        if is_buffer(place) or self.is_contiguous(place):
            return None
        while isinstance(place, Member) or (isinstance(place, Index) and not self.varies(place.index)):
            if isinstance(place.base.type, Pointer):
                return None
            place = place.base
        if (
            not isinstance(place, Index)
            or self.varies(place.base)
            or not 0 < (step := self.slope(place.index) or 0) <= 8
        ):
            return None
        return multiply(SizeOf(Index(place.base, ZERO), INDEX), Affine.of(step))

    def slope(self, index: Expr) -> int | None:
        if isinstance(index, Affine):
            return index.slope(self.name)
        if isinstance(index, Binary) and index.op == "+" and index.type == INDEX:
            left, right = self.slope(index.left), self.slope(index.right)
            return None if left is None or right is None else left + right
        return None if self.varies(index) else 0

    def is_common(self, statement: Stmt) -> bool:
        """A scope, or a branch or a counted loop that all lanes take alike."""
        if isinstance(statement, If):
            return not self.varies(statement.condition)
        return isinstance(statement, Block | For) and not self.varies(replace(statement, body=()))

    def can_split(self, statement: Stmt) -> bool:
        """Its parts may run for all lanes in turn: what the lanes share, each uses in one piece."""
        shared = {a.target for a in find(statement, Assign) if not self.varies(a.target)}
        if not shared:
            return True
        users = [[part for part in children(statement) if place in walk(part)] for place in shared]
        if isinstance(statement, Assign | While) or not all(len(u) == 1 and isinstance(u[0], Stmt) for u in users):
            return False
        return all(not ways_out(part) or self.can_split(part) for [part] in users if isinstance(part, Stmt))

    def any(self, mask: Expr) -> tuple[Body, Body, Expr]:
        """Declarations, code, and then the test of whether a mask holds some lane."""
        assert isinstance(mask, Index)
        if not self.portable:
            return (), (), helper("any", AddressOf(mask.base), Affine.of(self.count * self.mask.size), result=INT)
        self.results.add(found := Var(self.names.new("some"), self.mask))
        none = Const(0, self.mask)
        search = Assign(found, none), Assign(found, Binary("|", found, mask, self.mask))
        return (Declare(found),), search, Binary("!=", found, none, INT)

    def _is_any(self, test: Expr) -> bool:
        """It is what `any` gives."""
        if isinstance(test, Call):
            return test.function == ".any"
        return isinstance(test, Binary) and test.left in self.results

    def is_shared(self, loop: While) -> bool:
        """Masks have made one loop of it for all lanes."""
        return self._is_any(loop.condition) or Leave("") in walk(loop.prelude)
