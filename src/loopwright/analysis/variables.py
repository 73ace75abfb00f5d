"""Which variables of a nest are followed as closed forms, and which are treated as memory."""

from collections.abc import Iterable, Mapping

from loopwright.ir.expr import AddressOf, Binary, Cast, Const, Expr, Index, Member, Symbol, Unary, Var
from loopwright.ir.stmt import Assign, Body, Declare, Stmt, While
from loopwright.ir.types import Array, Kind, Pointer, Scalar, Type, is_integer
from loopwright.ir.walk import find, walk


def assigned_in(body: Body) -> frozenset[Var]:
    return frozenset(a.target for a in find(body, Assign) if isinstance(a.target, Var))


class Variables:
    """Starts out hopeful. A pass that finds a hope wrong withdraws it, and the nest is read again.

    `cells` holds the variables that stand for an element of an array.
    """

    def __init__(self, body: Body, cells: Mapping[Var, Index]) -> None:
        self.cells = cells
        self.declared = frozenset(declaration.variable for declaration in find(body, Declare))
        self.assigned = assigned_in(body)
        self.changing = self.declared | self.assigned | {v for cell in cells.values() for v in find(cell, Var)}
        self.indexing = _indexing(body)
        pointed_at = {address.place for address in find(body, AddressOf)}
        irregular = {a.target for a in find(body, Assign) if not _is_plain_sum(a.value)}
        self.followed = {
            variable
            for variable in self.assigned - pointed_at
            if not variable.exists_if
            if isinstance(variable.type, Pointer)
            or (is_integer(variable.type) and (variable in self.indexing or variable not in irregular))
        }
        self.stored: set[Expr] = set()
        self.withdrawn = False

    def is_plain(self, variable: Var) -> bool:
        """Nothing in the nest can change it."""
        return not variable.exposed and not variable.per_thread and variable not in self.changing

    def changes_size(self, of: Type) -> bool:
        """A length in this type depends on a variable that changes."""
        if isinstance(of, Array):
            return of.length is None or not self.changing.isdisjoint(find(of.length, Var)) or self.changes_size(of.of)
        return isinstance(of, Pointer) and self.changes_size(of.to)

    def followed_through(self, statement: Stmt) -> list[Var]:
        """The followed variables that it assigns and that outlive it."""
        inner = {declaration.variable for declaration in find(statement, Declare)}
        return sorted((assigned_in((statement,)) & self.followed) - inner, key=lambda v: (v.serial, v.name))

    def give_up(self, variable: Var) -> None:
        self.withdrawn |= variable in self.followed
        self.followed.discard(variable)

    def reload(self, place: Expr) -> None:
        """This place looked invariant, but the nest writes its array."""
        self.withdrawn |= place not in self.stored
        self.stored.add(place)


def _indexing(body: Body) -> frozenset[Var]:
    """The variables that subscripts, pointers and loop conditions are computed from."""
    roots: list[Expr] = [loop.condition for loop in find(body, While)]
    for node in walk(body):
        if isinstance(node, Index):
            roots.append(node.index)
        elif isinstance(node, Binary) and isinstance(node.type, Pointer):
            roots.append(node.right)
    return indexing_in(body, roots)


def indexing_in(body: Body, roots: Iterable[Expr]) -> frozenset[Var]:
    """The variables that `roots` are computed from."""
    found = {variable for root in roots for variable in find(root, Var)}
    assignments = list(find(body, Assign))
    while more := {v for a in assignments if a.target in found for v in find(a.value, Var)} - found:
        found |= more
    return frozenset(found)


def _is_plain_sum(value: Expr) -> bool:
    """It can be followed without assuming anything about wrapping."""
    if not (isinstance(value.type, Scalar) and value.type.kind is Kind.SIGNED and value.type.size >= 4):
        return False
    match value:
        case Binary(op="+" | "-" | "*"):
            return _is_plain_sum(value.left) and _is_plain_sum(value.right)
        case Unary(op="-"):
            return _is_plain_sum(value.operand)
        case Cast(operand=operand) if isinstance(operand.type, Scalar):
            return operand.type.size < value.type.size and _is_plain_sum(operand)
    return isinstance(value, Var | Const | Symbol | Member)
