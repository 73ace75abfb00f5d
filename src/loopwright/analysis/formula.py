"""Exact statements about named integers, decided by isl.

Counters and sizes alike are isl parameters. isl matches those by name, so there are no spaces to mismatch.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import islpy as isl

from loopwright.ir.affine import Affine, Atom, Floor
from loopwright.ir.errors import Refusal, Span

_PARAM = isl.dim_type.param
_CONTEXT = isl.DEFAULT_CONTEXT
MAX_OPERATIONS = 40_000_000


@dataclass(frozen=True, slots=True)
class Constraint:
    """`value >= 0`, or `value == 0`."""

    value: Affine
    equality: bool = False

    @property
    def formula(self) -> Formula:
        return equal(self.value, 0) if self.equality else at_least(self.value, 0)


class Formula:
    def __init__(self, points: isl.Set) -> None:
        self._points = points

    @cached_property
    def _text(self) -> str:
        return str(self._points).rpartition("->")[2]

    def __repr__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        """Equal spelling, for caches. `implies` compares meanings."""
        return isinstance(other, Formula) and self._text == other._text

    def __and__(self, other: Formula) -> Formula:
        if self is TRUE or other is TRUE:
            return other if self is TRUE else self
        return Formula(self._points.intersect(other._points))

    def __or__(self, other: Formula) -> Formula:
        return other if self is FALSE else Formula(self._points.union(other._points))

    def __sub__(self, other: Formula) -> Formula:
        return Formula(self._points.subtract(other._points))

    def __invert__(self) -> Formula:
        return TRUE - self

    @cached_property
    def possible(self) -> bool:
        return not self._points.is_empty()

    @property
    def cases(self) -> int:
        return int(self._points.n_basic_set())

    @property
    def has_quotients(self) -> bool:
        return any(isinstance(atom, Floor) for piece in self.pieces for each in piece for atom, _ in each.value.terms)

    def implies(self, other: Formula) -> bool:
        return bool(self._points.is_subset(other._points))

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(_names(self._points.drop_unused_params()))

    def simplified(self) -> Formula:
        return Formula(self._points.detect_equalities().remove_redundancies().coalesce().drop_unused_params())

    def given(self, context: Formula) -> Formula:
        """A short formula that agrees with this one wherever `context` holds."""
        return Formula(self._points.compute_divs().gist(context._points).coalesce())

    def exists(self, names: Iterable[str]) -> Formula:
        points = self._points
        for name in sorted(names):
            if (position := points.find_dim_by_name(_PARAM, name)) >= 0:
                points = points.project_out(_PARAM, position, 1)
        return Formula(points)

    def only(self, names: Iterable[str]) -> Formula:
        """What this says about `names`, whatever the other values are."""
        return self.exists(self.names - set(names))

    def relaxed(self) -> Formula:
        """A weaker formula without quotients."""
        return Formula(self._points.remove_divs().remove_redundancies().coalesce())

    def hull(self) -> Formula:
        """The constraints of this formula that hold in all of its pieces."""
        return Formula(isl.Set.from_basic_set(self._points.remove_divs().unshifted_simple_hull()))

    def renamed(self, names: Mapping[str, str]) -> Formula:
        """The new names must not be in use."""
        points = self._points.drop_unused_params()
        for position, name in enumerate(_names(points)):
            if name in names:
                points = points.set_dim_id(_PARAM, position, isl.Id(names[name]))
        return Formula(points)

    def substitute(self, values: Mapping[str, Affine]) -> Formula:
        changed = {
            name: f"_old_{name}" for name in sorted(self.names) if values.get(name, Affine.of(name)) != Affine.of(name)
        }
        return every([self.renamed(changed), *(equal(old, values[name]) for name, old in changed.items())]).exists(
            changed.values()
        )

    def apart(self) -> list[Formula]:
        """The formula as alternatives of which at most one holds."""
        return [Formula(piece.to_set()) for piece in self._points.compute_divs().make_disjoint().get_basic_sets()]

    @cached_property
    def pieces(self) -> tuple[tuple[Constraint, ...], ...]:
        """The formula as alternatives, each a list of constraints."""
        alternatives = (piece for piece in self._points.compute_divs().get_basic_sets() if not piece.is_empty())
        return tuple(
            tuple(
                Constraint(value, constraint.is_equality())
                for constraint in piece.get_constraints()
                if not constraint.is_div_constraint() and (value := _from_isl(constraint.get_aff())).terms
            )
            for piece in alternatives
        )

    def maximum(self, value: Affine) -> int | None:
        """None if there is no constant limit, or no point."""
        points = (self & equal("_value", value))._points
        position = points.find_dim_by_name(_PARAM, "_value")
        if position < 0:
            return None
        limit = points.from_params().move_dims(isl.dim_type.set, 0, _PARAM, position, 1).dim_max_val(0)
        return int(limit.to_python()) if limit.is_int() else None

    def minimum(self, value: Affine) -> int | None:
        limit = self.maximum(-value)
        return None if limit is None else -limit

    def as_points(self, names: Sequence[str]) -> isl.Set:
        """For the parts of isl that want `names` as dimensions."""
        points = self._points.align_params(_space(tuple(names))).from_params()
        return points.move_dims(isl.dim_type.set, 0, _PARAM, 0, len(names))

    @staticmethod
    def of_points(points: isl.Set, names: Sequence[str]) -> Formula:
        for position, name in enumerate(names):
            points = points.set_dim_id(isl.dim_type.set, position, isl.Id(name))
        return Formula(points.move_dims(_PARAM, 0, isl.dim_type.set, 0, len(names)).params())

    def last(self, names: Sequence[str]) -> list[tuple[Formula, dict[str, Affine]]]:
        """The lexicographically greatest values of `names`, case by case, in terms of the other names."""
        if not names:
            return [(self, {})] if self.possible else []
        greatest = self.as_points(names).lexmax_pw_multi_aff().coalesce()
        cases: list[tuple[Formula, dict[str, Affine]]] = []

        def collect(where: isl.Set, values: isl.MultiAff) -> None:
            cases.append((Formula(where.params()), {n: _from_isl(values.get_at(i)) for i, n in enumerate(names)}))

        greatest.foreach_piece(collect)
        return cases


TRUE = Formula(isl.Set("{ : }"))
FALSE = Formula(isl.Set("{ : false }"))


def at_least(larger: Affine | str | int, smaller: Affine | str | int) -> Formula:
    return _compare(Affine.of(larger) - smaller, equality=False)


def less(smaller: Affine | str | int, larger: Affine | str | int) -> Formula:
    return at_least(larger, Affine.of(smaller) + 1)


def equal(left: Affine | str | int, right: Affine | str | int) -> Formula:
    return _compare(Affine.of(left) - right, equality=True)


def between(low: Affine | str | int, value: Affine | str, high: Affine | str | int) -> Formula:
    return at_least(value, low) & at_least(high, value)


def every(formulas: Iterable[Formula]) -> Formula:
    return reduce(Formula.__and__, formulas, TRUE)


def some(formulas: Iterable[Formula]) -> Formula:
    return reduce(Formula.__or__, formulas, FALSE)


@contextmanager
def limited_effort(span: Span) -> Iterator[None]:
    """Refuse, rather than hang, when the formulas of one job grow out of hand."""
    outer_limit = _CONTEXT.get_max_operations()
    _CONTEXT.reset_operations()
    _CONTEXT.set_max_operations(MAX_OPERATIONS)
    try:
        yield
    except isl.Error as error:
        if "maximal number of operations" not in str(error):
            raise
        raise Refusal("the analysis of this nest is past its limit of effort", span, "mark a smaller part") from None
    finally:
        _CONTEXT.set_max_operations(outer_limit)


def _names(points: isl.Set | isl.Aff) -> list[str]:
    return [str(points.get_dim_name(_PARAM, position)) for position in range(points.dim(_PARAM))]


@lru_cache(maxsize=4096)
def _space(names: tuple[str, ...]) -> isl.Space:
    space = isl.Space.params_alloc(_CONTEXT, 0)
    for name in names:
        space = space.add_param_id(isl.Id(name))
    return space


@lru_cache(maxsize=8192)
def _compare(value: Affine, equality: bool) -> Formula:
    expression = isl.PwAff.from_aff(_to_isl(value, tuple(sorted(value.names))))
    return Formula(expression.zero_set() if equality else expression.nonneg_set())


def _to_isl(value: Affine, names: tuple[str, ...]) -> isl.Aff:
    total = isl.Aff.zero_on_domain(isl.LocalSpace.from_space(_space(names))).set_constant_val(_val(value.constant))
    for atom, factor in value.terms:
        if isinstance(atom, Floor):
            quotient = _to_isl(atom.numerator, names).scale_down_val(_val(atom.divisor)).floor()
            total = total.add(quotient.scale_val(_val(factor)))
        else:
            total = total.add_coefficient_val(_PARAM, names.index(atom), _val(factor))
    return total


def _val(number: int) -> isl.Val:
    return isl.Val.read_from_str(_CONTEXT, str(number))


def _from_isl(value: isl.Aff) -> Affine:
    """`value`, rounded down."""
    denominator = value.get_denominator_val()
    whole = value.scale_val(denominator)
    terms: list[tuple[Atom, int]] = [
        (name, whole.get_coefficient_val(_PARAM, position).to_python()) for position, name in enumerate(_names(whole))
    ]
    total = Affine.sum(terms, whole.get_constant_val().to_python())
    for position in range(whole.dim(isl.dim_type.div)):
        if factor := whole.get_coefficient_val(isl.dim_type.div, position).to_python():
            total += _from_isl(whole.get_div(position)) * factor
    return total // denominator.to_python()
