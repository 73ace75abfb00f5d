"""The code of a tree, and the code that times its versions case by case."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from loopwright.ir.affine import Affine
from loopwright.ir.build import ZERO, all_of, compare
from loopwright.ir.expr import Call, Cast, Const, Expr, Var
from loopwright.ir.stmt import Assign, Block, Body, Declare, Evaluate, If
from loopwright.ir.types import DOUBLE, INDEX, INT
from loopwright.learn.tree import Branch, Tree, leaves_of, to_json
from loopwright.search import Trace
from loopwright.transform.lowering.variant import once_parameters_are_known
from loopwright.tuning.dispatch.features import expression, vocabulary
from loopwright.tuning.plan import Plan
from loopwright.tuning.rewrite import Piece, Rewrite

ORIGINAL = "the original"
_VERSION, _CASE = Var("_version", INDEX), Var("_case", INDEX)
_NO_VERDICT = Const(-1, INT), Const(0.0, DOUBLE)

Features = Mapping[str, int]


@dataclass(frozen=True, slots=True, eq=False)
class Leaf:
    """A version of the nest. It comes of `trace` in the space for the `given` values, or else in the region's own."""

    piece: Piece
    trace: Trace | None = None
    given: Features | None = None

    @property
    def title(self) -> str:
        return self.piece.recipe or ORIGINAL


@dataclass(frozen=True)
class Dispatched(Rewrite):
    """`record` is what a variant stores of its tree."""

    record: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Fork:
    """The nest of a region that gets the tree."""

    plan: Plan
    number: int

    @property
    def original(self) -> Leaf:
        return Leaf(self.unchanged.pieces[self.number])

    @property
    def unchanged(self) -> Rewrite:
        return self.plan.rewrite(self.plan.nests)

    def space(self, given: Features | None) -> Plan:
        """With values, it has no versions for the usual ones, since the tree chooses."""
        own = replace(self.plan, only=self.number)
        return own if given is None else replace(own, given=given, recorded=None, offers={})

    def rewrite(self, base: Rewrite, tree: Tree, leaves: Sequence[Leaf]) -> Dispatched:
        """The region's other nests are as in `base`."""
        versions = tuple(version for leaf in leaves for version in leaf.piece.nest.versions)
        own = self.original.piece
        title = f"dispatch({count} versions)" if (count := len(leaves_of(tree))) > 1 else "dispatch(1 version)"
        piece = replace(own, nest=replace(own.nest, earlier=versions), variant=self._code(tree, leaves), title=title)
        told = [
            {"recipe": e.title, "given": e.given, "trace": None if e.trace is None else e.trace.to_json()}
            for e in leaves
        ]
        record = {"nest": self.number, "tree": to_json(tree), "versions": told}
        return Dispatched(base.region, base.printer, self._pieces(base, piece), record=record)

    def surveying(self, features: Sequence[str]) -> str:
        """The region as it is, but that each call reports the features to probe 0."""
        values = (Affine.of(1), *map(self._value, features))
        report = self._guarded(tuple(Evaluate(_probe("value", ZERO, each)) for each in values))
        before, after = (*report, Evaluate(_probe("begin", ZERO))), (Evaluate(_probe("end", ZERO, *_NO_VERDICT)),)
        return self._around(self.unchanged, before, after)

    def timing(self, base: Rewrite, cases: Sequence[Features], leaves: Sequence[Leaf]) -> str:
        """Each case runs its leaf, under the probe of its number. Other calls run the last leaf."""
        distinct, rest = list(dict.fromkeys(leaves)), len(cases)
        tree: Tree = rest
        for number, case in reversed(list(enumerate(cases))):
            tree = Branch(tuple((name, "==", value) for name, value in case.items()), number, tree)

        def chosen(number: int) -> Body:
            return Assign(_CASE, Affine.of(number)), Assign(_VERSION, Affine.of(distinct.index(leaves[number])))

        start = Declare(_CASE, Affine.of(rest)), Declare(_VERSION, Affine.of(distinct.index(leaves[rest])))
        before = *start, *self._guarded(self._tests(tree, chosen)), Evaluate(_probe("begin", _CASE))
        return self._around(base, (*before, *_switch(distinct)), (Evaluate(_probe("end", _CASE, *_NO_VERDICT)),))

    def _code(self, tree: Tree, leaves: Sequence[Leaf]) -> Body:
        tests = self._tests(tree, lambda number: (Assign(_VERSION, Affine.of(number)),))
        return Declare(_VERSION, Affine.of(-1)), *self._guarded(tests), *_switch(leaves)

    def _tests(self, tree: Tree, chosen: Callable[[int], Body]) -> Body:
        return as_code(tree, self._value, chosen)

    def _value(self, feature: str) -> Expr:
        return expression(feature, vocabulary(self.plan, self.number))

    def _guarded(self, code: Body) -> Body:
        model = self.plan.nests[self.number].model
        return once_parameters_are_known(model, self.plan.printer.build_tests(self.plan.region, model.symbols), code)

    def _around(self, base: Rewrite, before: Body, after: Body) -> str:
        piece = replace(self.original.piece, variant=before, closing=after)
        return replace(base, pieces=self._pieces(base, piece)).code()

    def _pieces(self, base: Rewrite, piece: Piece) -> tuple[Piece, ...]:
        return *base.pieces[: self.number], piece, *base.pieces[self.number + 1 :]


def as_code(tree: Tree, value: Callable[[str], Expr], chosen: Callable[[int], Body]) -> Body:
    if isinstance(tree, int):
        return chosen(tree)
    test = all_of(compare(value(name), op, Affine.of(number)) for name, op, number in tree.tests)
    return (If(test, as_code(tree.then, value, chosen), as_code(tree.otherwise, value, chosen)),)


def _switch(leaves: Sequence[Leaf]) -> Body:
    """Each version's code stands once, however many leaves lead to it."""
    code: Body = ()
    for number, leaf in reversed(list(enumerate(leaves))):
        if leaf.piece.variant:
            block = Block(leaf.piece.variant, f"version {number}: {leaf.title}".replace("*/", "* /"))
            code = (If(compare(_VERSION, "==", Affine.of(number)), (block,), code),)
    return code


def _probe(function: str, number: Expr, *arguments: Expr) -> Call:
    return Call(f"loopwright_{function}", (Cast(number, INT), *arguments), INT)
