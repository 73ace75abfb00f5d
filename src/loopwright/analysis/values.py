"""Symbolic evaluation: integers as polynomials, conditions as formulas, pointers as places."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from loopwright.analysis.bounds import as_test, solve
from loopwright.analysis.formula import FALSE, TRUE, Formula, at_least, between, equal, less
from loopwright.analysis.parameters import LIMIT, Parameters, Point
from loopwright.analysis.places import Field, Place, Reference
from loopwright.analysis.polynomial import Polynomial
from loopwright.analysis.unknowns import Unknowns
from loopwright.analysis.variables import Variables
from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, add, convert, count, multiply, negate
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import (
    COMPARISONS,
    AddressOf,
    Binary,
    Cast,
    Const,
    Element,
    Expr,
    Index,
    Member,
    Select,
    Symbol,
    Unary,
    Var,
)  # fmt: skip
from loopwright.ir.names import Names
from loopwright.ir.types import INDEX, INT, Array, Kind, Pointer, Record, Scalar, is_integer
from loopwright.ir.walk import find, map_children, names_in

MAX_FACTOR = 1 << 24
MAX_FACTOR_IN_BOUND = 1 << 16
MAX_TERMS = 4
SMALL_OFFSET = 16


class NotAffine(Exception):
    """A condition that depends on data, or on counters in a way that formulas cannot say."""


@dataclass
class Values:
    """Evaluates expressions at a point of the nest, given the closed forms of the variables that are followed.

    An integer's polynomial is its value modulo the range of its type; `exact` adds the test that the two are equal.
    `given` has the values that some parameters are taken to have, by their identity; that is tested too.
    """

    variables: Variables
    wrapping: bool
    span: Span
    given: Mapping[str, int] = field(default_factory=dict)
    names: Names = field(default_factory=Names)
    state: dict[Var, Polynomial | Place | None] = field(default_factory=dict)
    unknowns: Unknowns = field(default_factory=Unknowns)
    references: list[Reference] = field(default_factory=list)
    hoisted: list[tuple[Reference, Expr]] = field(default_factory=list)
    unwrapped: list[tuple[Polynomial, Point, Scalar]] = field(default_factory=list)
    recording: bool = True

    def __post_init__(self) -> None:
        self.parameters = Parameters(self.names)
        self._elements: dict[Reference, Element] = {}

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Evaluate without adding guards or changing the state."""
        saved = self.recording, dict(self.state)
        self.recording = False
        try:
            yield
        finally:
            self.recording, self.state = saved

    def current(self, variable: Var, point: Point) -> Polynomial | Place | None:
        """The closed form of a followed variable; None if it has none here."""
        if variable in self.state or variable in self.variables.declared:
            return self.state.get(variable)
        if isinstance(variable.type, Pointer):
            return Place.pointed_at(self.parameters.copy_of(variable, self._at(point), safe=True))
        return self._parameter(self.variables.cells.get(variable, variable), point, safe=True)

    # Values

    def value(self, expr: Expr, point: Point) -> Expr:
        """`expr` in terms of counters, parameters and elements."""
        match expr:
            case Var() if (known := self._followed(expr, point)) is not None:
                if isinstance(known, Place):
                    return self.address(known)
                return convert(self.spell(known), expr.type)
            case Var() if self.variables.is_plain(expr):
                return expr
            case Var() | Index() | Member():
                return self._load(self.place(expr, point), expr, point)
            case AddressOf():
                return self.address(self.place(expr.place, point))
            case Select():
                places = (self._where(test, point) for test in (expr.condition, negate(expr.condition)))
                return Select(self.value(expr.condition, point), *map(self.value, (expr.then, expr.otherwise), places))
            case Binary(op="&&" | "||"):
                undecided = self._where(expr.left if expr.op == "&&" else negate(expr.left), point)
                return Binary(expr.op, self.value(expr.left, point), self.value(expr.right, undecided), expr.type)
            case Cast() if self.variables.changes_size(expr.type):
                raise Refusal("the size in this cast changes inside the nest", self.span)
        return map_children(expr, lambda operand: self.value(operand, point))

    def _where(self, test: Expr, point: Point) -> Point:
        """The point of an operand that a test guards. In `j > 0 ? a[j - 1] : 0`, the subscript stays in its row."""
        counted = (variable for variable in find(test, Var) if self.state.get(variable) is not None)
        if any(counted) and not any(find(test, Index)) and self.is_affine(test, point):
            narrower = point.where(self.condition(test, point))
            if narrower.domain.cases == point.domain.cases:
                return narrower.perhaps
        return point.perhaps

    def spell(self, value: Polynomial) -> Expr:
        """A polynomial as 64-bit arithmetic, with one affine factor for each product of parameters."""
        groups: dict[tuple[str, ...], Affine] = {}
        unknown = self.unknowns.names
        for monomial, factor in value.terms:
            ordered = sorted(monomial, key=lambda name: (name in unknown, name not in self.parameters.integers))
            inner = ordered.pop() if ordered and ordered[-1] not in unknown else 1
            groups[tuple(ordered)] = groups.get(tuple(ordered), ZERO) + Affine.of(inner) * factor
        total: Expr = ZERO
        for factors, part in sorted(groups.items(), key=lambda group: -len(group[0])):
            term: Expr = part
            for name in factors:
                term = multiply(term, self.unknowns[name] if name in unknown else Affine.of(name))
            total = add(total, term)
        return total

    def is_invariant(self, value: Expr) -> bool:
        return names_in(value) <= self.parameters.integers and not any(find(value, Element))

    # Places

    def place(self, expr: Expr, point: Point) -> Place:
        match expr:
            case Var() if expr in self.variables.cells:
                return self.place(self.variables.cells[expr], point)
            case Var():
                return Place(expr)
            case Member():
                return self.place(expr.base, point).then(Field(expr.name, expr.type))
            case Index() if isinstance(expr.base.type, Array):
                return self.place(expr.base, point).then(self._subscript(expr.index, point))
            case Index():
                return self._shift(self.pointer(expr.base, point), self._subscript(expr.index, point))
        raise Refusal("this subscripts something that is neither an array nor a pointer", self.span)

    def pointer(self, expr: Expr, point: Point) -> Place:
        match expr:
            case Var() if isinstance(known := self._followed(expr, point), Place):
                return known
            case Var() if expr in self.variables.assigned:
                way_out = "mark the loops in which it stays the same, or subscript one array"
                raise Refusal(f"the pointer {expr.name} changes in a way that cannot be followed", self.span, way_out)
            case AddressOf():
                return self.place(expr.place, point)
            case Binary(op="+" | "-"):
                offset = self._subscript(expr.right, point)
                return self._shift(self.pointer(expr.left, point), offset if expr.op == "+" else -offset)
        value = self.value(expr, point)
        if isinstance(value, Var | Element):
            return Place.pointed_at(value)
        safe = isinstance(value, Cast) and isinstance(value.operand, Var | AddressOf)
        if self.is_invariant(value) and (safe or point.certain):
            return Place.pointed_at(self.parameters.copy_of(value, self._at(point), safe))
        raise Refusal("this pointer is cast or chosen anew inside the nest", self.span, "compute it before the loops")

    def address(self, place: Place) -> Expr:
        if place.root in self.variables.declared:
            raise Refusal("the address of a variable of the nest is used as a value", self.span)
        spelled = place.spelled(self.spell)
        if isinstance(spelled, Index) and isinstance(spelled.base.type, Pointer):
            return (
                spelled.base if spelled.index == ZERO else Binary("+", spelled.base, spelled.index, spelled.base.type)
            )
        return AddressOf(spelled)

    def element(self, place: Place, point: Point) -> Element:
        """Its array and subscripts are filled in once all references are known."""
        reference = self._reference(place, point)
        if reference not in self._elements:
            self._elements[reference] = Element(str(len(self.references)), (), place.spelled(self.spell))
            self.references.append(reference)
        return self._elements[reference]

    def reference_of(self, element: Element) -> Reference:
        return self.references[int(element.array)]

    def _reference(self, place: Place, point: Point) -> Reference:
        if isinstance(place.root, Var):
            return Reference(place, (place.root, place.through), (), point, self.span)
        table = self.reference_of(place.root)
        return Reference(place, ("row", table.key), table.row + table.place.subscripts, point, self.span)

    def _load(self, place: Place, source: Expr, point: Point) -> Expr:
        if isinstance(source.type, Array | Record):
            raise Refusal("a whole structure is used as a value", self.span, "use its members")
        spelled = place.spelled(self.spell)
        if (
            isinstance(place.root, Var)
            and not place.through
            and not place.steps
            and self.variables.is_plain(place.root)
        ):
            return place.root
        if (
            self.is_invariant(spelled)
            and place.root not in self.variables.changing
            and spelled not in self.variables.stored
        ):
            safe = not place.through and not place.subscripts and not place.may_be_absent
            if safe or point.certain or self.parameters.is_computed(spelled, point) or self._is_touched(place, point):
                if self.recording:
                    self.hoisted.append((self._reference(place, point), spelled))
                return self.parameters.copy_of(spelled, self._at(point), safe)
        return self.element(place, point)

    def _is_touched(self, place: Place, point: Point) -> bool:
        """Another member of the same structure has surely been read."""
        return all(isinstance(step, Field) for step in place.steps[1:]) and any(
            (other.place.root, other.place.steps[:1]) == (place.root, place.steps[:1])
            and self.parameters.is_computed(spelled, point)
            for other, spelled in self.hoisted
        )

    def _shift(self, place: Place, offset: Polynomial) -> Place:
        if (shifted := place.shifted(offset)) is None:
            raise Refusal("a pointer to one variable or member is used as an array", self.span)
        return shifted

    def _subscript(self, expr: Expr, point: Point) -> Polynomial:
        """Small named offsets are taken at their value, since their sign decides the direction of dependences."""
        assert isinstance(expr.type, Scalar)
        value = self.integer(expr, point) if expr.type.size == INDEX.size else self.exact(expr, point)
        strides = value.part(lambda monomial: len(monomial) > 1).names
        hints = self.parameters.hints
        small = [name for name in sorted(value.names - strides) if abs(hints.get(name, LIMIT)) <= SMALL_OFFSET]
        return value.substitute({name: Polynomial.of(self.parameters.pin(name, self._at(point))) for name in small})

    # Integers

    def integer(self, expr: Expr, point: Point) -> Polynomial:
        value = self._polynomial(expr, point) if is_integer(expr.type) else None
        if value is None or any(abs(factor) > (MAX_FACTOR if m else LIMIT) for m, factor in value.terms):
            return self._whole(expr, point)
        return value

    def named(self, expr: Expr, point: Point) -> Polynomial:
        """For a variable to hold. An invariant that multiplies out to many terms becomes one parameter."""
        value = self.integer(expr, point)
        if value.degree < 2 or len(value.terms) <= MAX_TERMS or not self._is_fixed(value) or not point.certain:
            return value
        with self.trying():
            is_invariant = self.is_invariant(self.value(expr, point))
        return self._whole(expr, point) if is_invariant else value

    def exact(self, expr: Expr, point: Point) -> Polynomial:
        assert isinstance(expr.type, Scalar)
        if isinstance(expr, Const) and abs(expr.value) <= LIMIT:
            return Polynomial.of(int(expr.value))
        value = self.integer(expr, point)
        return self._in_range(value, expr, point) if self.wraps(expr.type) else value

    def wraps(self, of: Scalar) -> bool:
        return of.kind is not Kind.SIGNED or of.size < 4 or self.wrapping

    def pinned(self, value: Polynomial, point: Point) -> Polynomial:
        """`value`, or its value in this build if it is made of named constants."""
        if not value.names <= self.parameters.hints.keys():
            return value
        return value.substitute(
            {n: Polynomial.of(self.parameters.pin(n, self._at(point))) for n in sorted(value.names)}
        )

    def _polynomial(self, expr: Expr, point: Point) -> Polynomial | None:
        assert isinstance(expr.type, Scalar)
        match expr:
            case Const(value=int(number)):
                modulus = expr.type.limits[1] + 1
                is_negative = expr.type.kind is Kind.UNSIGNED and number >= modulus // 2 > MAX_FACTOR
                return Polynomial.of(number - modulus if is_negative else number)
            case Var() if isinstance(known := self._followed(expr, point), Polynomial):
                return known
            case Cast(operand=operand) if isinstance(operand.type, Scalar) and is_integer(operand.type):
                widens = expr.type.size > operand.type.size
                value = self.exact(operand, point) if widens else self.integer(operand, point)
                return value if widens or self.wraps(expr.type) else self._in_range(value, expr, point)
            case Unary(op="-"):
                return -self.integer(expr.operand, point)
            case Binary(op="-") if isinstance(expr.left.type, Pointer):
                return self.gap(expr.left, expr.right, point)
            case Binary(op="+" | "-" | "*"):
                left, right = self.integer(expr.left, point), self.integer(expr.right, point)
                if expr.op != "*":
                    return left + right if expr.op == "+" else left - right
                if (
                    expr.type.size == INDEX.size
                    and min(len(left.terms), len(right.terms)) > 1
                    and self._is_fixed(left)
                    and self._is_fixed(right)
                ):
                    return None  # Multiplied out, it could overflow where the original does not.
                return left * right if self._is_fixed(left) or self._is_fixed(right) else None
            case Binary(op="/" | "%" | "<<" | ">>" | "&"):
                return self._by_constant(expr, point)
            case Select() if self.is_affine(expr.condition, point):
                test = self.condition(expr.condition, point)
                sides = self.exact(expr.then, point.where(test)), self.exact(expr.otherwise, point.where(~test))
                return self.either(test, *sides, point)
        return None

    def _by_constant(self, expr: Binary, point: Point) -> Polynomial | None:
        with self.trying():
            left, right = self.exact(expr.left, point), self.exact(expr.right, point)
            number = right.constant if self._is_fixed(left) else self.pinned(right, point).constant
        if number is None or not 0 < number <= MAX_FACTOR_IN_BOUND or self.unknowns.affine(left) is None:
            return None
        if (expr.op in ("<<", ">>") and number > 16) or (expr.op == "&" and number & (number + 1)):
            return None
        self.pinned(self.exact(expr.right, point), point)
        left = self.exact(expr.left, point)
        divisor = {"<<": 1 << number, ">>": 1 << number, "&": number + 1}.get(expr.op, number)
        if expr.op == "<<":
            return left * Polynomial.of(divisor)
        if (top := left.affine) is None:
            return None
        definition = equal("_value", top // divisor)
        if expr.op in "/%":
            definition = (at_least(top, 0) & definition) | (less(top, 0) & equal("_value", -(-top // divisor)))
        op, operand = ("/", divisor) if expr.op in "/%" else (">>", divisor.bit_length() - 1)
        quotient = self._defined(definition, Binary(op, self.spell(left), Affine.of(operand), INDEX), point)
        return left - quotient * Polynomial.of(divisor) if expr.op in "%&" else quotient

    def either(self, test: Formula, then: Polynomial, otherwise: Polynomial, point: Point) -> Polynomial | None:
        if then == otherwise:
            return then
        taken, skipped = self.unknowns.affine(then), self.unknowns.affine(otherwise)
        if taken is None or skipped is None:
            return None
        definition = (test & equal("_value", taken)) | (~test & equal("_value", skipped))
        return self._defined(definition, Select(as_test(test), self.spell(then), self.spell(otherwise)), point)

    def series(self, first: Polynomial, second: Polynomial, length: Polynomial) -> Polynomial:
        """The sum of an arithmetic series. It is not affine, so it counts as data."""
        terms = self.spell(length)
        pairs = Binary("/", multiply(terms, self.spell(length - Polynomial.of(1))), Affine.of(2), INDEX)
        return self.unknowns.named(add(multiply(terms, self.spell(first)), multiply(pairs, self.spell(second - first))))

    def solution(self, definition: Formula, point: Point) -> Polynomial:
        """The `_value` that `definition` fixes."""
        return self._defined(definition, solve(definition, "_value"), point)

    def gap(self, left: Expr, right: Expr, point: Point) -> Polynomial | None:
        """The number of elements from one pointer to another."""
        ends = self.pointer(left, point), self.pointer(right, point)
        if not all(end.steps and isinstance(end.steps[-1], Polynomial) for end in ends):
            return None
        starts = [self.address(self._shift(end, -end.subscripts[-1])) for end in ends]
        offset = ends[0].subscripts[-1] - ends[1].subscripts[-1]
        if starts[0] == starts[1]:
            return offset
        between_starts = Binary("-", starts[0], starts[1], INDEX)
        if self.is_invariant(between_starts) and point.certain:
            return offset + self._parameter(between_starts, point, safe=False)
        return None

    def _defined(self, definition: Formula, value: Expr, point: Point) -> Polynomial:
        definition = self.unknowns.closed(definition).simplified()
        if self.is_invariant(value):
            return Polynomial.of(self.parameters.integer(value, self._at(point), safe=True, fact=definition))
        return self.unknowns.named(value, definition)

    def _whole(self, expr: Expr, point: Point) -> Polynomial:
        value = self.value(expr, point)
        safe = isinstance(value, Var | Symbol)
        if self.is_invariant(value) and (safe or point.certain) and not isinstance(value, Const):
            return self._parameter(value, point, safe)
        return self.unknowns.named(convert(value, INDEX))

    def _parameter(self, value: Expr, point: Point, safe: bool) -> Polynomial:
        name = self.parameters.integer(value, self._at(point), safe)
        key, label = self.parameters.identity(name) if self.given else ("", "")
        if key not in self.given:
            return Polynomial.of(name)
        if self.recording:
            self.parameters.require(equal(name, self.given[key]), point, f"{label} is {self.given[key]}")
        return Polynomial.of(self.given[key])

    def _in_range(self, value: Polynomial, expr: Expr, point: Point) -> Polynomial:
        assert isinstance(expr.type, Scalar)
        if self.unknowns.is_data(value):
            return self._whole(expr, point)
        if self.recording and value.affine is None:
            self.unwrapped.append((value, point, expr.type))
        elif self.recording and value.affine is not None:
            low, high = expr.type.limits
            within = self.unknowns.closed(between(low, value.affine, high))
            self.parameters.require(within, point, f"no index wraps around in {expr.type.name}")
        return value

    def _is_fixed(self, value: Polynomial) -> bool:
        return value.names <= self.parameters.integers

    def _followed(self, variable: Var, point: Point) -> Polynomial | Place | None:
        if variable not in self.variables.followed:
            return None
        known = self.current(variable, point)
        if known is None and self.recording:
            self.variables.give_up(variable)
        return known

    def _at(self, point: Point) -> Point | None:
        return point if self.recording else None

    # Conditions

    def is_affine(self, expr: Expr, point: Point) -> bool:
        with self.trying():
            try:
                self.condition(expr, point)
            except NotAffine:
                return False
        return True

    def condition(self, expr: Expr, point: Point) -> Formula:
        match expr:
            case Const():
                return TRUE if expr.value else FALSE
            case Unary(op="!"):
                return ~self.condition(expr.operand, point)
            case Binary(op="&&" | "||"):
                left = self.condition(expr.left, point)
                right = self.condition(expr.right, point.where(left if expr.op == "&&" else ~left))
                return (left & right if expr.op == "&&" else left | right).simplified()
            case Binary(op=op) if op in COMPARISONS and (gap := self.difference(expr, point)) is not None:
                return self.relation(op, gap, point)
        with self.trying():
            invariant = self.is_invariant(self.value(expr, point))
        if invariant and point.certain:
            test = negate(Unary("!", self.value(expr, point), INT))
            return at_least(self.parameters.integer(test, self._at(point), safe=False), 1)
        if not is_integer(expr.type):
            raise NotAffine
        return self.relation("!=", self.exact(expr, point), point)

    def difference(self, comparison: Binary, point: Point) -> Polynomial | None:
        """Left minus right, where both are integers or pointers into arrays."""
        if is_integer(comparison.left.type):
            return self.exact(comparison.left, point) - self.exact(comparison.right, point)
        sides = comparison.left, comparison.right
        if (
            isinstance(comparison.left.type, Pointer)
            and any(variable in self.variables.followed for side in sides for variable in find(side, Var))
            and not any(isinstance(side, Cast) for side in sides)
        ):
            return self.gap(*sides, point)
        return None

    def relation(self, op: str, gap: Polynomial, point: Point) -> Formula:
        """`gap op 0`."""
        value = self.linear(gap, point)
        if value is None or self.unknowns.is_data(gap):
            raise NotAffine
        if any(abs(factor) > MAX_FACTOR_IN_BOUND for _, factor in value.terms):
            raise NotAffine
        below, above = less(value, 0), less(0, value)
        holds = {"<": below, ">": above, "<=": ~above, ">=": ~below, "==": equal(value, 0), "!=": below | above}[op]
        return self.unknowns.closed(holds)

    def linear(self, value: Polynomial, point: Point) -> Affine | None:
        """`value` with each product of parameters as a parameter of its own."""
        terms = []
        for monomial, factor in value.terms:
            if len(monomial) > 1 and not set(monomial) <= self.parameters.integers:
                return None
            while len(monomial) > 1:
                product = count(Affine.of(monomial[0]), Affine.of(monomial[1]))
                monomial = (self.parameters.integer(product, self._at(point), safe=True), *monomial[2:])
            terms.append((monomial, factor))
        return Polynomial.sum(terms).affine
