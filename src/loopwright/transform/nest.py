"""A modelled nest together with the order in which it is to run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Protocol

from loopwright.analysis.formula import TRUE, Formula, some
from loopwright.analysis.model import Model, Statement
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Expr
from loopwright.ir.names import fresh
from loopwright.ir.region import Passage
from loopwright.ir.target import Target
from loopwright.ir.types import is_integer
from loopwright.transform.marks import (
    Copy,
    FetchThrough,
    InRuns,
    Mark,
    Prefetch,
    Streamed,
    UsualTrips,
)
from loopwright.transform.tree import Leaf, Loop, Node, Path, leaves, loops


@dataclass(frozen=True, slots=True)
class Premise:
    """A test that the variant runs behind, under which the generated code may say `meaning` for `value`."""

    test: Expr
    purpose: str
    value: Expr
    meaning: Expr


class Text(Protocol):
    """The source that a nest was read from."""

    @property
    def passages(self) -> Sequence[Passage]: ...

    def code(self, statement: Sequence[int] | None) -> str:
        """The text of the statement at that path, or else of the whole. One character is one byte."""

    def edited(self, code: str, statement: Sequence[int] | None) -> Nest:
        """The nest that is read when `code` replaces the statement at that path, or else the whole."""


Seen = tuple[tuple[tuple[tuple[str, int], ...], float], ...]


@dataclass(frozen=True, slots=True)
class Context:
    """Where a nest stands, and what the user allows.

    `label` names its region, `index` counts the file's earlier regions with that label, and `number` the region's
    earlier nests. `short` holds the counters of the loops that the marker calls short.
    `threaded`: the user's own OpenMP runs it. `portable`: its language has no vector types or prefetch.
    `as_read` is the model before its scalars were privatised. `is_fused`: which passes share a loop has been chosen.
    `seen` has the values of its parameters in a run, by their keys, each case with its share of the time.
    `parameters` are the values of the program's `--param`s at this point of the search. The region starts at `line`.
    """

    target: Target = field(default_factory=Target)
    reassociate: bool = False
    label: str = ""
    index: int = 0
    number: int = 0
    short: frozenset[str] = frozenset()
    threaded: bool = False
    text: Text | None = None
    portable: bool = False
    as_read: Model | None = None
    is_fused: bool = False
    seen: Seen = ()
    parameters: Mapping[str, str] = field(default_factory=dict, hash=False)
    line: int = 0


@dataclass(frozen=True)
class Nest:
    """`assumed` and `premises` are what the steps so far rely on, beyond the model; `steps` says what they were.

    The original runs instead when each deepest statement has fewer than about `least_work` instances.
    The `earlier` versions are tried before this one, and the `general` one after it.
    `waived` names the dependences that the user has overruled, and `unproved` says what only a run can check.
    The `regrouped` dependences join the terms of a sum, which may come in any order.
    """

    model: Model
    tree: tuple[Node, ...]
    assumed: Formula = TRUE
    least_work: int = 0
    steps: tuple[str, ...] = ()
    context: Context = field(default_factory=Context)
    premises: tuple[Premise, ...] = ()
    earlier: tuple[Nest, ...] = ()
    general: Nest | None = None
    waived: frozenset[str] = frozenset()
    unproved: tuple[str, ...] = ()
    regrouped: frozenset[str] = frozenset()

    @staticmethod
    def of(model: Model, steps: tuple[str, ...] = ()) -> Nest:
        """The original order."""
        return Nest(model, _original(model.statements, 0), steps=steps)

    def restarted(self, model: Model) -> Nest:
        """`model` in its original order, in this nest's place."""
        return replace(self, model=model, tree=_original(model.statements, 0))

    def remodelled(self, model: Model) -> Nest:
        """The same order for a model with rewritten statements. A new one follows the statement that it ranks after."""
        known = {statement.name for statement in self.model.statements}
        named = {statement.name: statement for statement in model.statements}

        def visit(nodes: Sequence[Node]) -> Iterator[Node]:
            for node in nodes:
                if isinstance(node, Loop):
                    marks = (
                        replace(m, statement=named[m.statement.name]) if isinstance(m, Copy) else m for m in node.marks
                    )
                    yield Loop(node.name, tuple(visit(node.body)), tuple(filter(_still_applies, marks)))
                    continue
                yield replace(node, statement=named[node.statement.name])
                for new in model.statements:
                    if new.name not in known and new.rank[:-1] == node.statement.rank:
                        yield Leaf(new, node.domain & new.domain.substitute(node.binding), node.counters)

        return replace(self, model=model, tree=tuple(visit(self.tree)))

    @property
    def versions(self) -> tuple[Nest, ...]:
        """Those that differ from the original, in the order in which their guards are tried."""
        rest = self.general.versions if self.general else ()
        return (*self.earlier, *([replace(self, earlier=(), general=None)] if self.steps else []), *rest)

    @property
    def story(self) -> list[str]:
        """The steps of all versions. Each later version starts with `else`."""
        story: list[str] = []
        for version in self.versions:
            first, *rest = version.steps
            story += f"else {first}" if story else first, *rest
        return story

    @property
    def regroups_reals(self) -> bool:
        sums = (mark for loop, _ in loops(self.tree) for mark in loop.marks if isinstance(mark, Copy) and mark.op)
        are_real = (not is_integer(mark.element.type) for mark in sums)
        return self.model.regroups_reals or bool(self.regrouped) or any(are_real)

    @property
    def is_in_original_order(self) -> bool:
        return self.tree == _original(self.model.statements, 0)

    @property
    def keeps_every_store(self) -> bool:
        """It stores what the original does, in the same order. Only what it loads early must be apart from that."""

        def bare(node: Node) -> Node:
            return Loop(node.name, tuple(map(bare, node.body))) if isinstance(node, Loop) else node

        kinds = {type(mark) for loop, _ in loops(self.tree) for mark in loop.marks}
        as_written = replace(self, tree=tuple(map(bare, self.tree))).is_in_original_order
        are_harmless = bool(kinds) and kinds <= {Prefetch, FetchThrough, Streamed, InRuns, UsualTrips}
        return are_harmless and as_written and not self.model.reshaped and not self.model.accumulators

    @cached_property
    def known(self) -> Formula:
        return self.model.assumed & self.assumed

    @cached_property
    def _loops(self) -> dict[str, tuple[Loop, Path]]:
        return {loop.name: (loop, around) for loop, around in loops(self.tree)}

    @property
    def names(self) -> frozenset[str]:
        return self.model.names | frozenset(self._loops)

    def fresh(self, wanted: str) -> str:
        return fresh(wanted, self.names)

    def loop(self, name: str) -> Loop:
        if name not in self._loops:
            raise self.refusal(f"there is no loop {name}; the loops are {', '.join(self._loops)}")
        return self._loops[name][0]

    def around(self, name: str) -> Path:
        return self._loops[self.loop(name).name][1]

    def leaves_in(self, name: str) -> list[tuple[Leaf, Path]]:
        return list(leaves([self.loop(name)], self.around(name)))

    def iterations_of(self, name: str) -> Formula:
        """The values of a loop, and of those around it, for which anything in it runs."""
        depth = len(self.around(name)) + 1
        return some(leaf.domain.exists(path[depth:]) for leaf, path in self.leaves_in(name))

    def statements_in(self, name: str) -> frozenset[Statement]:
        return frozenset(leaf.statement for leaf, _ in self.leaves_in(name))

    def path_of(self, statement: Statement) -> Path:
        return next(path for leaf, path in leaves(self.tree) if leaf.statement is statement)

    def replacing(self, name: str, *nodes: Node) -> Nest:
        def visit(body: Sequence[Node]) -> Iterator[Node]:
            for node in body:
                if isinstance(node, Leaf):
                    yield node
                else:
                    yield from nodes if node.name == name else [replace(node, body=tuple(visit(node.body)))]

        return replace(self, tree=tuple(visit(self.tree)))

    def noting(self, step: str) -> Nest:
        """The same kind of step twice in a row reads as one, for the kinds that take a list."""
        kind, _, arguments = step.partition("(")
        if self.steps and kind in ("pack", "promote", "prefetch", "regroup") and self.steps[-1].startswith(f"{kind}("):
            listed = dict.fromkeys([*self.steps[-1][len(kind) + 1 : -1].split(", "), arguments[:-1]])
            return replace(self, steps=(*self.steps[:-1], f"{kind}({', '.join(listed)})"))
        return replace(self, steps=(*self.steps, step))

    def refusal(self, reason: str) -> Refusal:
        return Refusal(reason, self.model.span)


def _still_applies(mark: Mark) -> bool:
    return not isinstance(mark, Copy) or mark.element in mark.statement.elements


def _original(statements: Sequence[Statement], depth: int) -> tuple[Node, ...]:
    nodes: list[Node] = []
    for counter, group in groupby(statements, key=lambda statement: statement.counters[depth : depth + 1]):
        if counter:
            nodes.append(Loop(counter[0], _original(list(group), depth + 1)))
        else:
            nodes += map(Leaf.of, group)
    return tuple(nodes)
